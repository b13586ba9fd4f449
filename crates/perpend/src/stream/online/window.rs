//! The last rows of a stream.

use serde::{Deserialize, Serialize};

use super::{Batch, Specification};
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

    pub fn absorb(&mut self, batch: &Batch<'_>) {
        self.append(batch);
        self.trim(batch.columns);
    }

    pub fn track(
        &mut self,
        batch: &Batch<'_>,
        specification: &Specification,
        threads: Threads<'_>,
    ) -> Result<Trace> {
        let first = self.weights.len();
        self.append(batch);
        let all = self.view(batch.columns)?;
        let windows = Windows::new(specification.problem(&all), all, self.rolling, threads)?;
        let trace = windows.solve(first, threads)?;
        self.trim(batch.columns);
        Ok(trace)
    }

    pub fn digest(&self, columns: usize, threads: Threads<'_>) -> Result<Digest> {
        let mut digest = Digest::new(columns, 1);
        if let Some(last) = self.weights.len().checked_sub(1) {
            digest.update(&some_rows(&self.view(columns)?, self.rolling.rows(last))?, threads)?;
        }
        Ok(digest)
    }

    fn append(&mut self, batch: &Batch<'_>) {
        let (start, width) = (self.values.len(), batch.columns + 1);
        self.values.resize(start + batch.rows.len() * width, 0.0);
        for (row, values) in batch.rows.clone().zip(self.values[start..].chunks_exact_mut(width)) {
            self.weights.push(batch.read(row, values));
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
