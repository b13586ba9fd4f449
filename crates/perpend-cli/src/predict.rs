//! `perpend predict`

use std::io::{self, BufWriter, IsTerminal, Write};

use perpend_table::{Keep, Model, Numbering};

use crate::failure::Failure;
use crate::flags;

pub fn run(flags: &flags::Predict) -> Result<(), Failure> {
    let (model, threads) = (Model::load(&flags.model)?, flags.machine.threads()?);
    if model.source.is_none() && model.curve.is_none() {
        return of_matrix(&model, flags);
    }
    if flags.first_index.is_some() {
        return Err(Failure::Usage("--first-index applies only to a model of matrices".into()));
    }
    let keep = match &flags.keep {
        Some(names) if names.is_empty() => Keep::All,
        names => Keep::Named(names.clone().unwrap_or_default()),
    };
    let mut stdout = io::stdout().lock();
    // On a terminal the predictions themselves show progress, and a bar would garble them.
    let table =
        if stdout.is_terminal() { flags.input.open() } else { flags.input.open_with_progress() };
    model.predict_csv(table?, &keep, threads, |text| {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::Output)
    })
}

/// A model of arrays has no names, so it takes the columns in their order.
fn of_matrix(model: &Model, flags: &flags::Predict) -> Result<(), Failure> {
    let ([path], None) = (flags.input.files(), &flags.keep) else {
        return Err(Failure::Usage(
            "a model of arrays takes one matrix file, and no --keep".into(),
        ));
    };
    let numbering =
        Numbering { first_index: flags.first_index, columns: Some(model.fit.columns()) };
    let file = flags.input.matrix(path, numbering, flags.machine.threads()?)?;
    let (all, targets) = (model.fit.predict(file.matrix.view()?)?, model.fit.outcomes.len());
    let name =
        |target| if targets > 1 { format!("prediction_{target}") } else { "prediction".into() };
    let (mut out, rows) = (BufWriter::new(io::stdout().lock()), all.len() / targets);
    let mut write = |cell: &dyn Fn(usize) -> String| {
        writeln!(out, "{}", Vec::from_iter((0..targets).map(cell)).join(","))
    };
    write(&name)
        .and_then(|()| {
            (0..rows).try_for_each(|row| write(&|k| format!("{:?}", all[k * rows + row])))
        })
        .and_then(|()| out.flush())
        .map_err(Failure::Output)
}
