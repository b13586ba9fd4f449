//! The last rows of a stream.

use serde::{Deserialize, Serialize};

use super::{Specification, read_row};
use crate::stream::rolling::Windows;
use crate::stream::{Trace, some_rows};
use crate::{Dense, Digest, Matrix, Result, Rolling, Threads};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub rolling: Rolling,
    /// The rows of `[X y]`, one after another. The first few may have left the window.
    values: Vec<f64>,
    weights: Vec<f64>,
}

impl Window {
    pub fn new(rolling: Rolling) -> Self {
        Self { rolling, values: Vec::new(), weights: Vec::new() }
    }

    pub fn has_columns(&self, columns: usize) -> bool {
        columns.checked_add(1).and_then(|width| width.checked_mul(self.weights.len()))
            == Some(self.values.len())
    }

    pub fn absorb(&mut self, rows: &Dense<'_>) {
        self.append(rows);
        self.trim(rows.x.columns());
    }

    pub fn track(
        &mut self,
        rows: &Dense<'_>,
        specification: &Specification,
        threads: Threads<'_>,
    ) -> Result<Trace> {
        let first = self.weights.len();
        self.append(rows);
        let all = self.view(rows.x.columns())?;
        let windows = Windows::new(specification.problem(&all), all, self.rolling, threads)?;
        let trace = windows.solve(first, threads)?;
        self.trim(rows.x.columns());
        Ok(trace)
    }

    pub fn digest(&self, columns: usize, threads: Threads<'_>) -> Result<Digest> {
        let mut digest = Digest::new(columns, 1);
        if let Some(last) = self.weights.len().checked_sub(1) {
            digest.update(&some_rows(&self.view(columns)?, self.rolling.rows(last))?, threads)?;
        }
        Ok(digest)
    }

    fn append(&mut self, rows: &Dense<'_>) {
        let (start, width) = (self.values.len(), rows.x.columns() + 1);
        self.values.resize(start + rows.x.rows() * width, 0.0);
        for (row, values) in self.values[start..].chunks_exact_mut(width).enumerate() {
            read_row(rows, row, values);
            self.weights.push(rows.weight(row));
        }
    }

    /// Drops the rows that have left, once they are enough to pay for moving the others.
    fn trim(&mut self, columns: usize) {
        let kept = self.rolling.rows(self.weights.len().saturating_sub(1));
        if kept.start > kept.len() / 8 {
            self.values.drain(..kept.start * (columns + 1));
            self.weights.drain(..kept.start);
        }
    }

    fn view(&self, columns: usize) -> Result<Dense<'_>> {
        let all = Matrix::row_major(&self.values, self.weights.len(), columns + 1)?;
        Dense::new(all.subcolumns(0..columns), all.subcolumns(columns..columns + 1))?
            .weighted(&self.weights)
    }
}
