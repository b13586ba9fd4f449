//! `perpend fit`

use perpend::statistics::Observations;
use perpend_table::Regression;

use crate::failure::Failure;
use crate::flags;
use crate::output::deliver;
use crate::review::{Evidence, is_small, reread};

/// A model with more columns is diagnosed only on request.
const FEW_COLUMNS: usize = 200;

pub fn run(flags: &flags::Fit) -> Result<(), Failure> {
    let job = &flags.job;
    let (regression, grid) = job.regression()?;
    let regression = Regression { search: job.problem.search(grid)?, ..regression };
    let settings = &flags.saving.adjust(job.run.settings()?);
    flags.saving.check(&job.input.paths())?;
    let mut table = job.input.open_with_progress()?;
    let rereads = flags.saving.review.rereads(&mut table)?;
    let is_offered = (job.json || regression.test_size > 0.0) && is_small(&mut table);
    let (search, model) = match regression.search {
        Some(_) => {
            let prepared = regression.read(table, settings.method.needs_rows(), settings)?;
            prepared.cross_validate(settings).map(|(search, model)| (Some(search), model))?
        }
        None => (None, regression.fit(table, settings)?),
    };
    let is_worthwhile = model.fit.columns() <= FEW_COLUMNS && !model.fit.status.is_failure();
    let source = reread(rereads || is_offered && is_worthwhile, &model, &job.input, settings)?;
    let rows = source.as_deref().map(|source| Observations::Passes(source));
    let evidence = Evidence { rows, search: search.as_ref(), settings };
    deliver(&model, evidence, &flags.saving, job.json)
}
