//! `perpend fit`

use std::path::Path;

use perpend::{Observations, Settings};
use perpend_report::Report;
use perpend_table::{Model, Regression};

use crate::failure::Failure;
use crate::input::Input;
use crate::review::{Evidence, is_small, reread};
use crate::{flags, print};

/// A model with more columns is diagnosed only on request.
const FEW_COLUMNS: usize = 200;

pub fn run(flags: &flags::Fit) -> Result<(), Failure> {
    let job = &flags.job;
    let (regression, grid) = job.regression()?;
    let regression = Regression { search: job.problem.search(grid)?, ..regression };
    let settings = &flags.saving.adjust(job.run.settings()?);
    flags.saving.check(&job.input)?;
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
    deliver(&model, evidence, &flags.saving, job.json, |_| {})
}

/// The model is saved even if nobody reads the table, and printed even if it cannot be saved.
pub fn deliver(
    model: &Model,
    evidence: Evidence<'_>,
    saving: &flags::Saving,
    as_json: bool,
    complete: impl FnOnce(&mut Report),
) -> Result<(), Failure> {
    let reweighted = saving.review.reweighted(model, evidence)?;
    let model = reweighted.as_ref().unwrap_or(model);
    let saved = saving.output.iter().try_for_each(|output| model.save(output));
    let analysis = saving.review.analyse(model, evidence)?;
    let drawn = saving.review.save(&analysis, evidence.search);
    let mut report = match as_json {
        true => Report { text: String::new(), json: analysis.json() },
        false => Report { text: analysis.summary(), json: ().into() },
    };
    if saving.history {
        report.json["history"] = perpend_report::history(model);
    }
    complete(&mut report);
    let printed = print(&report, as_json);
    saved?;
    drawn?;
    Failure::unless_solved([&model.fit]).and(printed)
}

impl flags::Saving {
    pub fn check(&self, input: &Input) -> Result<(), Failure> {
        self.output.iter().try_for_each(|output| check_output("model", output, input))?;
        self.review.check(input, self.output.as_ref())
    }

    /// The settings, with the iterates kept if any output shows them.
    pub fn adjust<'a>(&self, settings: Settings<'a>) -> Settings<'a> {
        Settings {
            keep_coef: self.keep_coef || self.review.wants_path(settings.method),
            ..settings
        }
    }
}

/// Catches before the read what would otherwise waste it, or destroy the data.
pub fn check_output(what: &str, output: &Path, data: &Input) -> Result<(), Failure> {
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
    let problem = if output.is_dir() {
        "it is a folder"
    } else if folder.is_some_and(|folder| !folder.is_dir()) {
        "its folder does not exist"
    } else if data.reads(output) {
        "it is the data file"
    } else {
        return Ok(());
    };
    Err(Failure::Usage(format!("cannot save the {what} as {}: {problem}", output.display())))
}
