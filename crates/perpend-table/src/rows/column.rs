//! One column of one block, read as numbers or as the codes of levels.

use super::Dictionary;
use crate::Result;
use crate::error::{abridge, option};
use crate::grammar::spell;
use crate::table::Block;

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
        self.read_numbers_or(block, |name| {
            format!(
                "correct it, declare it with {} if it stands for no value, or fit with C({}) if \
                 this predictor is a category",
                option("missing"),
                spell(name)
            )
        })
    }

    /// `advice` is for a cell of this column that is no number.
    pub fn read_numbers_or(&mut self, block: &Block, advice: fn(&str) -> String) -> Result<()> {
        self.values.clear();
        self.missing.clear();
        block.plain_numbers(self.position, &mut self.values, &mut self.missing);
        // What is left is rare: missing values, numbers written for people, and mistakes.
        for &row in &self.missing {
            self.values[row] = read_number(block, row, self.position, advice)?;
        }
        self.missing.retain(|&row| self.values[row].is_nan());
        for declared in block.missing().numbers(block.notation(self.position)) {
            for (row, value) in self.values.iter_mut().enumerate().filter(|(_, v)| **v == declared)
            {
                *value = f64::NAN;
                self.missing.push(row);
            }
        }
        Ok(())
    }

    pub fn read_levels(&mut self, block: &Block, dictionary: &mut Dictionary) -> Result<()> {
        self.values.clear();
        self.missing.clear();
        dictionary.enter(block);
        for row in 0..block.rows() {
            let code = dictionary.code(block, row, self.position);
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

/// NaN if the cell is missing.
fn read_number(
    block: &Block,
    row: usize,
    position: usize,
    advice: fn(&str) -> String,
) -> Result<f64> {
    let text = block.text(row, position);
    if block.missing().has_for_number(&text) {
        return Ok(f64::NAN);
    }
    block.notation(position).read(&text).map_err(|problem| {
        let problem = problem.unwrap_or_else(|| {
            format!("is not a number; {}", advice(&block.header.names[position]))
        });
        block.cell_error(row, position, format!("\"{}\" {problem}", abridge(&text)))
    })
}
