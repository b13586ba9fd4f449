//! `perpend predict`

use std::io::{self, BufWriter, IsTerminal, Write};

use perpend::statistics::{Band, Level};
use perpend_table::{Keep, Model, Numbering, push_cell};

use crate::failure::Failure;
use crate::flags;

pub fn run(flags: &flags::Predict) -> Result<(), Failure> {
    let (model, threads) = (Model::load(&flags.model)?, flags.machine.threads()?);
    let level = flags.level.map(Level::new).transpose()?.unwrap_or_default();
    let band = flags.interval.map(|reach| model.fit.band(reach, level, threads)).transpose()?;
    if model.source.is_none() && model.curve.is_none() {
        return of_matrix(&model, band.as_ref(), flags);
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
    model.predict_csv(table?, &keep, band.as_ref(), threads, |text| {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::Output)
    })
}

/// Columns are matched by name where both the model and the file have names, and else by position.
fn of_matrix(
    model: &Model,
    band: Option<&Band<'_>>,
    flags: &flags::Predict,
) -> Result<(), Failure> {
    let ([path], None) = (flags.input.files(), &flags.keep) else {
        return Err(Failure::Usage(
            "a model of arrays takes one matrix file, and no --keep".into(),
        ));
    };
    let numbering =
        Numbering { first_index: flags.first_index, columns: Some(model.fit.columns()) };
    let threads = flags.machine.threads()?;
    let file = flags.input.matrix(path, numbering, threads)?.in_order(model.columns.as_deref())?;
    let (x, targets) = (file.matrix.view()?, model.fit.outcomes.len());
    let mut all = model.fit.predict(x)?;
    let rows = all.len() / targets;
    let mut names = match (targets, &model.targets) {
        (1, _) => vec!["prediction".into()],
        (_, Some(own)) => Vec::from_iter(own.iter().map(|name| format!("prediction_{name}"))),
        _ => Vec::from_iter((0..targets).map(|target| format!("prediction_{target}"))),
    };
    if let Some(ends) = band.map(|band| band.at(x, threads)).transpose()? {
        names.extend(["lower", "upper"].map(String::from));
        all.extend((0..2).flat_map(|side| ends.iter().map(move |ends| ends[side])));
    }
    let mut header = String::new();
    names.iter().for_each(|name| push_cell(&mut header, name));
    header.pop();
    let line = |row: usize| {
        Vec::from_iter((0..names.len()).map(|k| format!("{:?}", all[k * rows + row]))).join(",")
    };
    let mut out = BufWriter::new(io::stdout().lock());
    (std::iter::once(header).chain((0..rows).map(line)))
        .try_for_each(|line| writeln!(out, "{line}"))
        .and_then(|()| out.flush())
        .map_err(Failure::Output)
}
