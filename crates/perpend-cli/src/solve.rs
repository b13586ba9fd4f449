//! `perpend solve`

use std::path::Path;

use perpend::{Arrays, Data, Matrix, Observations, Problem};
use perpend_cuda::GpuRows;
use perpend_table::{MatrixFile, Model, Naming, Numbering};

use crate::failure::Failure;
use crate::flags;
use crate::flags::Terms;
use crate::review::Evidence;

pub fn run(flags: &flags::Solve) -> Result<(), Failure> {
    let settings = flags.saving.adjust(flags.run.settings()?);
    let (Terms { requirements, l1, l2, grid }, problem) = (flags.problem.terms()?, &flags.problem);
    let search = problem.search(grid)?;
    problem.refuse_table_flags()?;
    let gpu = flags.run.gpu()?;
    flags.saving.check(&flags.input)?;
    let (x, y) = match flags.input.files() {
        [x] => (x, None),
        [x, y] => (x, Some(y)),
        _ => return Err(Failure::Usage("solve takes two files: X and y".into())),
    };

    let numbering = Numbering { first_index: flags.first_index, columns: None };
    let read = |path: &Path, numbering| flags.input.matrix(path, numbering, settings.threads);
    let MatrixFile { matrix, labels, names, .. } = read(x, numbering)?;
    let names = names.filter(|names| perpend_table::labels::are_usable(names));
    let (x, (rows, columns)) = (matrix.view()?, matrix.view()?.shape());
    let beside = |path: &Path| read(path, Numbering::default())?.into_dense(rows);
    let (y, targets) = match (y, labels) {
        (Some(path), None) => beside(path)?,
        (None, Some(labels)) => (labels, 1),
        _ => return Err(Failure::Usage("solve takes X and y, or an svmlight file alone".into())),
    };
    let weights = problem.weights.as_ref().map(|path| beside(path.as_ref())).transpose()?;
    let data = Arrays::new(x, Matrix::row_major(&y, rows, targets)?)?;
    let data = weights.as_ref().map_or(Ok(data), |(weights, _)| data.weighted(weights))?;
    let on_gpu = gpu.map(|gpu| GpuRows::of_host(&gpu, data)).transpose()?;
    let placed = on_gpu.as_ref().map_or(&data as &dyn Data, |rows| rows);

    let naming = Naming::of_columns(names.as_deref(), columns, flags.intercept);
    let constraints = naming.constraints(requirements)?;
    let factors =
        problem.penalty_weights.as_ref().map(|it| naming.penalty_weights(it)).transpose()?;
    let posed = (Problem::new(placed).intercept(flags.intercept).l1(l1).l2(l2))
        .standardize(problem.standardize)
        .penalty_weights(factors.as_deref())
        .subject_to(&constraints);
    let found = search
        .as_ref()
        .map(|it| posed.cross_validate(&it.grid, it.folds, None, it.choice, &settings));
    let found = found.transpose()?;
    let (fit, [l1, l2]) = match &found {
        Some(found) => (found.fit.clone(), [found.l1[found.chosen], found.l2[found.chosen]]),
        None => (posed.solve_with(&settings)?, [l1, l2]),
    };
    let model =
        Model { active: fit.bindings(&constraints), columns: names.clone(), ..Model::new(fit) };
    let review = &flags.saving.review;
    let reads =
        if model.fit.outcomes.len() > 1 { review.needs_rows() } else { review.wants_rows() };
    let rows = reads.then_some(Observations::Memory(data));
    let evidence = Evidence { rows, search: found.as_ref(), settings: &settings };
    crate::fit::deliver(&model, evidence, &flags.saving, flags.json, |report| {
        (report.json["l1"], report.json["l2"]) = (l1.into(), l2.into());
        report.json["standardize"] = problem.standardize.into();
        if search.is_some() {
            report.text += &format!("Chosen by cross-validation: l1 = {l1:e}, l2 = {l2:e}\n");
        }
    })
}
