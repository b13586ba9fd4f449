//! A run of rows, whose columns stand in the table's order whatever their file's.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::slice::Slice;
use super::{Cells, Header};
use crate::Error;
use crate::cell::{self, Missing, Notation};

/// One file of a table.
#[derive(Clone)]
pub struct Part {
    /// Its place among the files, from 0.
    pub number: usize,
    pub header: Arc<Header>,
    /// For each column of the table, its position in this file.
    pub columns: Vec<usize>,
    pub missing: Missing,
}

pub struct Block {
    /// That of the table.
    pub header: Arc<Header>,
    /// Its place among the table's blocks, from 0: the same on every run and every pass.
    pub index: usize,
    pub(super) part: Arc<Part>,
    pub(super) cells: Arc<dyn Cells>,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.cells.rows()
    }

    /// Some of its rows, as a block of their own.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let cells = Arc::new(Slice { whole: Arc::clone(&self.cells), rows });
        Self { header: self.header.clone(), index: self.index, part: self.part.clone(), cells }
    }

    /// Which of the table's files the rows come from.
    pub fn file(&self) -> usize {
        self.part.number
    }

    pub fn missing(&self) -> &Missing {
        &self.part.missing
    }

    pub fn notation(&self, position: usize) -> Notation {
        self.cells.notation(self.part.columns[position])
    }

    /// See [`Cells::plain_numbers`].
    pub fn plain_numbers(&self, position: usize, values: &mut Vec<f64>, others: &mut Vec<usize>) {
        self.cells.plain_numbers(self.part.columns[position], values, others);
    }

    /// See [`Cells::spelling`].
    #[inline]
    pub fn spelling(&self, row: usize, position: usize) -> &[u8] {
        self.cells.spelling(row, self.part.columns[position])
    }

    /// The cell as it was written.
    pub fn verbatim(&self, row: usize, position: usize) -> Cow<'_, str> {
        self.cells.text(row, self.part.columns[position])
    }

    pub fn text(&self, row: usize, position: usize) -> Cow<'_, str> {
        cell::tidy(self.verbatim(row, position))
    }

    /// The texts of a column that are not missing.
    pub fn values(&self, position: usize) -> impl Iterator<Item = Cow<'_, str>> {
        let texts = (0..self.rows()).map(move |row| self.text(row, position));
        texts.filter(move |text| !self.is_missing(position, text))
    }

    /// Whether `text` marks a missing value in this column, be it of numbers or of levels.
    pub fn is_missing(&self, position: usize, text: &str) -> bool {
        let (missing, notation) = (self.missing(), self.notation(position));
        let is_it = |declared: &f64| notation.read(text) == Ok(*declared);
        missing.has(text) || missing.numbers(notation).iter().any(is_it)
    }

    /// Whether the row holds nothing but separators.
    pub fn is_blank(&self, row: usize) -> bool {
        self.cells.is_blank(row)
    }

    pub fn row_error(&self, row: usize, problem: String) -> Error {
        self.part.header.origin.error(self.cells.line(row, 0), problem)
    }

    pub fn cell_error(&self, row: usize, position: usize, problem: String) -> Error {
        let Header { origin, names, .. } = &*self.part.header;
        let column = self.part.columns[position];
        Error::Cell {
            path: origin.path.clone(),
            place: (origin.place)(self.cells.line(row, column)),
            column: names[column].clone(),
            problem,
        }
    }
}
