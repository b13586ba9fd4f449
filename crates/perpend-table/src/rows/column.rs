//! One column of one block, read as numbers or as the codes of levels.

use super::Dictionary;
use crate::Result;
use crate::csv::{Block, value};
use crate::error::abridge;
use crate::grammar::spell;

#[derive(Clone)]
pub struct Column {
    pub position: usize,
    /// NaN where missing.
    pub values: Vec<f64>,
    /// The rows where it is missing.
    pub missing: Vec<usize>,
}

impl Column {
    pub fn new(position: usize) -> Self {
        Self { position, values: Vec::new(), missing: Vec::new() }
    }

    pub fn read_numbers(&mut self, block: &Block) -> Result<()> {
        let bytes = block.bytes();
        self.values.clear();
        self.missing.clear();
        let cells = block.column(self.position).enumerate();
        self.values.extend(cells.map(|(row, span)| {
            value::plain_number(bytes, span).unwrap_or_else(|| {
                self.missing.push(row);
                f64::NAN
            })
        }));
        // What is left is rare: missing values, unusual spaces, and mistakes.
        for &row in &self.missing {
            let text = block.text(row, self.position);
            if !value::is_missing_number(&text) {
                let number = value::number(&*text).filter(|number| number.is_finite());
                self.values[row] = number.ok_or_else(|| {
                    let problem = not_a_number(&text, &block.header.names[self.position]);
                    block.cell_error(row, self.position, problem)
                })?;
            }
        }
        self.missing.retain(|&row| self.values[row].is_nan());
        Ok(())
    }

    pub fn read_levels(&mut self, block: &Block, dictionary: &mut Dictionary) -> Result<()> {
        let name = &block.header.names[self.position];
        self.values.clear();
        self.missing.clear();
        for (row, span) in block.column(self.position).enumerate() {
            let code = dictionary.code(block.bytes(), span, name);
            let code = code.map_err(|problem| block.cell_error(row, self.position, problem))?;
            self.missing.extend(code.is_none().then_some(row));
            self.values.push(code.map_or(f64::NAN, |code| code as f64));
        }
        Ok(())
    }

    /// Leaves only these rows, which ascend.
    pub fn keep(&mut self, rows: &[usize]) {
        for (index, &row) in rows.iter().enumerate() {
            self.values[index] = self.values[row];
        }
        self.values.truncate(rows.len());
    }
}

fn not_a_number(text: &str, column: &str) -> String {
    let shown = abridge(text);
    if value::number(text).is_some() {
        format!("\"{shown}\" is not a finite number; leave the cell empty if it is missing")
    } else if value::is_numeric(text) {
        format!(
            "\"{shown}\" is not a plain number; write numbers like -1234.5, without decimal \
             commas, thousands separators, or percent or currency signs"
        )
    } else {
        format!(
            "\"{shown}\" is not a number; correct it, leave the cell empty if it is missing, \
             or fit with C({}) if this predictor is a category",
            spell(column)
        )
    }
}
