//! `perpend fit`

use std::path::Path;

use perpend::Settings;
use perpend_report::Report;
use perpend_table::Regression;

use crate::failure::Failure;
use crate::input::Input;
use crate::{flags, print};

pub fn run(flags: &flags::Fit) -> Result<(), Failure> {
    let job = &flags.job;
    let (regression, grid) = job.problem.regression(&job.formula)?;
    let regression = Regression { search: job.problem.search(grid)?, ..regression };
    let settings = Settings { keep_coef: flags.keep_coef, ..job.run.settings()? };
    if let Some(output) = &flags.output {
        check_output("model", output, &job.input)?;
    }
    let model = regression.fit(job.input.open_with_progress()?, &settings)?;

    // The model is saved even if nobody reads the table, and printed even if it cannot be saved.
    let saved = flags.output.iter().try_for_each(|output| model.save(output));
    let mut report =
        Report { text: perpend_report::summary(&model), json: perpend_report::json(&model) };
    if flags.history {
        report.json["history"] = perpend_report::history(&model);
    }
    let printed = print(&report, job.json);
    saved?;
    Failure::unless_solved([&model.fit]).and(printed)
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
