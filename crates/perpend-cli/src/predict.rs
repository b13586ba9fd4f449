//! `perpend predict`

use std::io::{self, IsTerminal, Write};

use perpend_table::{Keep, Model};

use crate::failure::Failure;
use crate::flags;

pub fn run(flags: &flags::Predict) -> Result<(), Failure> {
    let (model, threads) = (Model::load(&flags.model)?, flags.machine.threads()?);
    let keep = match &flags.keep {
        Some(names) if names.is_empty() => Keep::All,
        names => Keep::Named(names.clone().unwrap_or_default()),
    };
    let level = flags.level.map(perpend::Level::new).transpose()?.unwrap_or_default();
    let band = flags.interval.map(|reach| model.fit.band(reach, level, threads)).transpose()?;
    let mut stdout = io::stdout().lock();
    // On a terminal the predictions themselves show progress, and a bar would garble them.
    let table =
        if stdout.is_terminal() { flags.input.open() } else { flags.input.open_with_progress() };
    model.predict_csv(table?, &keep, band.as_ref(), threads, |text| {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::Output)
    })
}
