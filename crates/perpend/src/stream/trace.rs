//! The coefficients after each of many rows.

use std::ops::Range;

use super::{Estimate, Standing};
use crate::predict::predict_row;
use crate::{AnyMatrix, Error, Result, Threads};

/// So many take 16 GiB.
const MOST_COEFFICIENTS: usize = 1 << 31;

/// One entry for each row: the fit that ends there, and what the one before it predicted.
#[derive(Clone, Debug)]
pub struct Trace {
    /// Row after row. NaN where there is no answer.
    pub coef: Vec<f64>,
    /// Zeros in a model without one.
    pub intercept: Vec<f64>,
    /// From the coefficients of the row before, which have not seen this one.
    pub prediction: Vec<f64>,
    /// What each fit is worth.
    pub standing: Vec<Standing>,
    /// The number of coefficients in each row.
    pub columns: usize,
}

/// Some consecutive entries of a trace, for one thread to fill in.
pub(super) struct Part<'a> {
    pub rows: Range<usize>,
    pub coef: &'a mut [f64],
    pub intercept: &'a mut [f64],
    pub standing: &'a mut [Standing],
}

impl Trace {
    pub(super) fn new(rows: usize, columns: usize) -> Result<Self> {
        if rows.saturating_mul(columns) > MOST_COEFFICIENTS {
            return Err(Error::Unsupported(format!(
                "{rows} rows of {columns} coefficients are past the limit of {MOST_COEFFICIENTS}; \
                 take fewer rows at a time"
            )));
        }
        crate::memory::check_room([rows, columns + 3])?;
        Ok(Self {
            coef: vec![0.0; rows * columns],
            intercept: vec![0.0; rows],
            prediction: vec![0.0; rows],
            standing: vec![Standing::Solved; rows],
            columns,
        })
    }

    /// The coefficients after one row.
    pub fn coef_of(&self, row: usize) -> &[f64] {
        &self.coef[row * self.columns..][..self.columns]
    }

    /// All entries, where the first belongs to the row `first`.
    pub(super) fn part(&mut self, first: usize) -> Part<'_> {
        let Self { coef, intercept, standing, .. } = self;
        Part { rows: first..first + standing.len(), coef, intercept, standing }
    }

    /// Fills in the predictions. The first comes from the estimate `before`.
    pub(super) fn predict(&mut self, x: AnyMatrix<'_>, before: &Estimate, threads: Threads<'_>) {
        let mut predictions = std::mem::take(&mut self.prediction);
        let mut rest = &mut predictions[..];
        let parts = threads.ranges(x.shape().0, 4 * (self.columns + 1));
        let parts = parts.filter_map(|rows| Some((rest.split_off_mut(..rows.len())?, rows)));
        threads.map(parts, |(predictions, rows)| {
            for (prediction, row) in predictions.iter_mut().zip(rows) {
                let (coef, intercept) = match row.checked_sub(1) {
                    Some(last) => (self.coef_of(last), self.intercept[last]),
                    None => (&before.coef[..], before.intercept),
                };
                *prediction = predict_row(x, row, coef) + intercept;
            }
        });
        self.prediction = predictions;
    }
}

impl<'a> Part<'a> {
    /// Takes away the first `count` entries.
    pub fn split_off(&mut self, count: usize) -> Part<'a> {
        fn front<'a, T>(all: &mut &'a mut [T], count: usize) -> &'a mut [T] {
            all.split_off_mut(..count).unwrap_or_default()
        }
        let (values, start) = (count * self.columns(), self.rows.start);
        self.rows.start += count;
        Part {
            rows: start..start + count,
            coef: front(&mut self.coef, values),
            intercept: front(&mut self.intercept, count),
            standing: front(&mut self.standing, count),
        }
    }

    pub fn columns(&self) -> usize {
        self.coef.len() / self.rows.len().max(1)
    }

    pub fn enter(&mut self, row: usize, estimate: &Estimate) {
        let (entry, columns) = (row - self.rows.start, estimate.coef.len());
        self.coef[entry * columns..][..columns].copy_from_slice(&estimate.coef);
        (self.intercept[entry], self.standing[entry]) = (estimate.intercept, estimate.standing);
    }

    pub fn leave_blank(self) {
        self.coef.fill(f64::NAN);
        self.intercept.fill(f64::NAN);
        self.standing.fill(Standing::TooFewRows);
    }
}
