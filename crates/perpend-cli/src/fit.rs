//! `perpend fit`

use std::io::{self, Write};
use std::path::Path;

use perpend::Settings;
use perpend_table::Regression;

use crate::failure::Failure;
use crate::flags;
use crate::input::Input;

pub fn run(flags: &flags::Fit) -> Result<(), Failure> {
    let regression = regression(flags)?;
    let settings = Settings {
        method: flags.method,
        tol: flags.tol,
        max_iter: flags.max_iter,
        threads: flags.machine.threads()?,
        ..Settings::default()
    };
    if let Some(output) = &flags.output {
        check_output(output, &flags.input)?;
    }
    let model = regression.fit(flags.input.open_with_progress()?, &settings)?;

    // The model is saved even if nobody reads the table, and printed even if it cannot be saved.
    let saved = flags.output.iter().try_for_each(|output| model.save(output));
    let report = if flags.json { perpend_report::json } else { perpend_report::summary };
    let mut stdout = io::stdout().lock();
    let printed = stdout.write_all(report(&model).as_bytes()).and_then(|()| stdout.flush());
    saved?;
    match model.fit.status.advice() {
        Some(advice) => Err(Failure::NotSolved { status: model.fit.status.name(), advice }),
        None => printed.map_err(Failure::Output),
    }
}

fn regression(flags: &flags::Fit) -> perpend_table::Result<Regression> {
    let plain = Regression::new(&flags.formula)?.l2(flags.l2).standardize(!flags.no_standardize);
    let mut regression =
        flags.constraints.iter().try_fold(plain, |so_far, text| so_far.constraint(text))?;
    if let Some(limits) = &flags.lower {
        regression = regression.lower(limits.clone());
    }
    if let Some(limits) = &flags.upper {
        regression = regression.upper(limits.clone());
    }
    if let Some(total) = flags.sum_to {
        regression = regression.sum_to(total);
    }
    if let Some(column) = &flags.weights {
        regression = regression.weights(column);
    }
    Ok(regression)
}

/// Catches before the read what would otherwise waste it, or destroy the data.
fn check_output(output: &Path, data: &Input) -> Result<(), Failure> {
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
    Err(Failure::Usage(format!("cannot save the model as {}: {problem}", output.display())))
}
