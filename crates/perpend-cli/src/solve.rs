//! `perpend solve`

use std::path::Path;

use perpend::statistics::Observations;
use perpend::{Arrays, Data, Matrix};
use perpend_cuda::GpuRows;
use perpend_table::labels::are_usable;
use perpend_table::{MatrixFile, Model, Naming, Numbering, Tuning};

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
    let mut inputs = flags.input.paths();
    inputs.extend(problem.weights.as_deref().map(Path::new));
    flags.saving.check(&inputs)?;
    let (x, y) = match flags.input.files() {
        [x] => (x, None),
        [x, y] => (x, Some(y)),
        _ => return Err(Failure::Usage("solve takes two files: X and y".into())),
    };

    let numbering = Numbering { first_index: flags.first_index, columns: None };
    let read = |path: &Path, numbering| flags.input.matrix(path, numbering, settings.threads);
    let MatrixFile { matrix, targets, names, .. } = read(x, numbering)?;
    let names = names.filter(|names| are_usable(names));
    let (x, (rows, columns)) = (matrix.view()?, matrix.view()?.shape());
    let beside = |path: &Path| read(path, Numbering::default());
    let (target_names, (y, targets)) = match (y.map(|path| beside(path)).transpose()?, targets) {
        (Some(mut file), None) => (file.names.take(), file.into_dense(rows)?),
        (None, Some(y)) => (None, (y, 1)),
        _ => return Err(Failure::Usage("solve takes X and y, or an svmlight file alone".into())),
    };
    let weights = problem.weights.as_ref().map(|path| beside(path.as_ref())?.into_dense(rows));
    let weights = weights.transpose()?;
    let data = Arrays::new(x, Matrix::row_major(&y, rows, targets)?)?;
    let data = weights.as_ref().map_or(Ok(data), |(weights, _)| data.weighted(weights))?;
    let on_gpu = gpu.map(|gpu| GpuRows::of_host(&gpu, data)).transpose()?;
    let placed = on_gpu.as_ref().map_or(&data as &dyn Data, |rows| rows);

    let naming = Naming::of_columns(names.as_deref(), columns, flags.intercept);
    let factors = problem.penalty_weights.as_ref();
    let specification =
        naming.specification(requirements, [l1, l2], problem.standardize, factors)?;
    let posed = specification.problem(placed);
    let found = search
        .as_ref()
        .map(|it| posed.cross_validate(&it.grid, it.folds, None, it.choice, &settings));
    let found = found.transpose()?;
    let fit =
        found.as_ref().map_or_else(|| posed.solve_with(&settings), |it| Ok(it.fit.clone()))?;
    let model = Model {
        active: fit.bindings(&specification.constraints),
        columns: names.clone(),
        targets: target_names.filter(|names| names.len() == targets),
        standardize: Some(problem.standardize),
        tuning: found.as_ref().zip(search).map(|(found, it)| Tuning::new(found, it.folds.count())),
        ..Model::new(fit)
    };
    let review = &flags.saving.review;
    let reads =
        if model.fit.outcomes.len() > 1 { review.needs_rows() } else { review.wants_rows() };
    let rows = reads.then_some(Observations::Memory(data));
    let evidence = Evidence { rows, search: found.as_ref(), settings: &settings };
    crate::output::deliver(&model, evidence, &flags.saving, flags.json)
}
