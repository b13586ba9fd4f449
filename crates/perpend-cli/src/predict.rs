//! `perpend predict`

use std::io::{self, IsTerminal, Write};

use perpend_table::{Model, Table};

use crate::failure::Failure;
use crate::{flags, input};

pub fn run(flags: &flags::Predict) -> Result<(), Failure> {
    let (model, threads) = (Model::load(&flags.model)?, flags.machine.threads()?);
    let mut stdout = io::stdout().lock();
    // On a terminal the predictions themselves show progress, and a bar would garble them.
    let table = if stdout.is_terminal() {
        Table::open(&flags.file)
    } else {
        input::open_with_progress(&flags.file)
    };

    // The header waits for the first block, so that an early error leaves no output.
    let mut text = String::from("prediction\n");
    let mut write = |predictions: &[f64]| {
        let mut digits = ryu::Buffer::new();
        for &prediction in predictions {
            // An empty cell is quoted, since most readers would skip an empty line.
            text += if prediction.is_nan() { "\"\"" } else { digits.format(prediction) };
            text += "\n";
        }
        let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        text.clear();
        written.map_err(Failure::Output)
    };
    model.predict_each(table?, threads, &mut write)?;
    write(&[])
}
