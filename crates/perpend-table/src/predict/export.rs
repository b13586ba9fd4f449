//! Predictions as CSV, beside any columns of the input.

use std::borrow::Cow;

use perpend::Threads;
use perpend::statistics::Band;

use super::Lane;
use crate::cell::{self, Mark};
use crate::error::{abridge, option};
use crate::table::{Block, Header};
use crate::{Error, Model, Result, Table};

/// The last two come with a band.
const ADDED: [&str; 3] = ["prediction", "lower", "upper"];

/// The columns of the input that stand before the prediction.
#[derive(Clone, Debug)]
pub enum Keep {
    /// Every one, in the input's order.
    All,
    /// In this order. There may be none.
    Named(Vec<String>),
}

impl Keep {
    fn positions(&self, header: &Header, added: &[&str]) -> Result<Vec<usize>> {
        let positions = match self {
            Self::All => (0..header.names.len()).collect(),
            Self::Named(names) => header.find_all(names.iter().map(String::as_str))?,
        };
        if let Some(name) =
            added.iter().find(|&it| positions.iter().any(|&at| header.names[at] == *it))
        {
            let option = option("keep");
            let problem =
                format!("a column is named `{name}` already; list the others in {option}");
            return Err(header.error(problem));
        }
        Ok(positions)
    }
}

impl Model {
    /// Hands `write` a CSV file, piece by piece, with a row for each of the table's. An error in the
    /// first rows leaves no output.
    pub fn predict_csv<E: From<Error>>(
        &self,
        table: Table,
        keep: &Keep,
        band: Option<&Band<'_>>,
        threads: Threads<'_>,
        mut write: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let header = table.header();
        let added = &ADDED[..if band.is_some() { 3 } else { 1 }];
        let kept = keep.positions(&header, added)?;
        let mut names = String::new();
        kept.iter().for_each(|&position| push_cell(&mut names, &header.names[position]));
        let mut names = Some(names + &added.join(",") + "\n");
        let format = |lane: &mut Lane<'_>, block: &Block| {
            let ends = band.map(|band| lane.ends(block, band, threads)).transpose()?;
            rows(block, &kept, &lane.all(block)?, &ends.unwrap_or_default())
        };
        self.stream(table, &kept, threads, format, |rows| {
            names.take().into_iter().chain([rows]).try_for_each(|text| write(&text))
        })?;
        names.map_or(Ok(()), |names| write(&names))
    }
}

fn rows(block: &Block, kept: &[usize], predictions: &[f64], ends: &[[f64; 2]]) -> Result<String> {
    let (mut text, mut digits) = (String::new(), ryu::Buffer::new());
    for (row, &prediction) in predictions.iter().enumerate() {
        for &position in kept {
            push_cell(&mut text, &kept_cell(block, row, position)?);
        }
        if !prediction.is_nan() {
            text += digits.format(prediction);
        } else if kept.is_empty() {
            // Most readers would skip an empty line.
            text += "\"\"";
        }
        for &end in ends.get(row).into_iter().flatten() {
            text.push(',');
            text += if end.is_nan() { "" } else { digits.format(end) };
        }
        text.push('\n');
    }
    Ok(text)
}

/// As it was written, except that numbers take a decimal point, like the predictions beside them.
fn kept_cell(block: &Block, row: usize, position: usize) -> Result<Cow<'_, str>> {
    let (text, notation) = (block.verbatim(row, position), block.notation(position));
    if text.contains(char::REPLACEMENT_CHARACTER) {
        let problem = format!("\"{}\" is not valid text; save the file in UTF-8", abridge(&text));
        return Err(block.cell_error(row, position, problem));
    }
    if notation.mark == Mark::Comma
        && text.contains(['.', ','])
        && let Ok(number) = notation.read(&block.text(row, position))
    {
        return Ok(number.to_string().into());
    }
    Ok(text)
}

/// Appends a cell and its comma. An apostrophe keeps a spreadsheet from running text as a formula.
pub fn push_cell(line: &mut String, text: &str) {
    let is_formula = text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && !is_signed_number(text.trim()));
    let guard = if is_formula { "'" } else { "" };
    // Some locales split a CSV file at semicolons, which would start a new cell inside this one.
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        line.extend(["\"", guard, &text.replace('"', "\"\""), "\","]);
    } else {
        line.extend([guard, text, ","]);
    }
}

fn is_signed_number(text: &str) -> bool {
    cell::number(text).is_some_and(f64::is_finite)
        || (text.starts_with('-') && cell::is_numeric(text))
}
