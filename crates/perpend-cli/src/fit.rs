//! `perpend fit`

use std::path::Path;

use perpend::Settings;
use perpend_report::Report;
use perpend_table::{Model, Regression};

use crate::failure::Failure;
use crate::input::Input;
use crate::{flags, print};

pub fn run(flags: &flags::Fit) -> Result<(), Failure> {
    let job = &flags.job;
    let (regression, grid) = job.regression()?;
    let regression = Regression { search: job.problem.search(grid)?, ..regression };
    let settings = Settings { keep_coef: flags.saving.keep_coef, ..job.run.settings()? };
    flags.saving.check(&job.input)?;
    let model = regression.fit(job.input.open_with_progress()?, &settings)?;
    deliver(&model, &flags.saving, job.json, |_| {})
}

/// The model is saved even if nobody reads the table, and printed even if it cannot be saved.
pub fn deliver(
    model: &Model,
    saving: &flags::Saving,
    as_json: bool,
    complete: impl FnOnce(&mut Report),
) -> Result<(), Failure> {
    let saved = saving.output.iter().try_for_each(|output| model.save(output));
    let mut report =
        Report { text: perpend_report::summary(model), json: perpend_report::json(model) };
    if saving.history {
        report.json["history"] = perpend_report::history(model);
    }
    complete(&mut report);
    let printed = print(&report, as_json);
    saved?;
    Failure::unless_solved([&model.fit]).and(printed)
}

impl flags::Saving {
    pub fn check(&self, input: &Input) -> Result<(), Failure> {
        self.output.iter().try_for_each(|output| check_output("model", output, input))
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
