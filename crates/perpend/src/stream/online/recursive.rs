//! Recursive least squares on a triangular factor of the covariance of `[X y]`.
//!
//! A row that takes the share b of the weight, leaves a to the others, and lies d from the mean,
//! turns RᵀR into a RᵀR + a b d dᵀ. Givens rotations do that without squaring or inverting, so
//! nothing blows up while a column is idle, as the inverse of the textbook recursion does.

use std::borrow::Cow;

use qd::Quad;
use serde::{Deserialize, Serialize};

use super::triangle::Triangle;
use super::{Batch, Memory, Specification};
use crate::linalg::Real;
use crate::linalg::arithmetic::accumulate;
use crate::stream::{Estimate, Standing};
use crate::{Dense, Digest, Matrix, Result, Settings, Threads};

/// A column is constant once the rows in which it was not have this share of the weight.
const FADED: f64 = 1e-120;

/// Substitution is trusted while each pivot has this share of its column, and of that one's mean.
const CLEAR_PIVOT: (f64, f64) = (1e-5, 1e-13);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recursive {
    forgetting: f64,
    /// The rows of positive weight.
    rows: usize,
    weight: f64,
    columns: Vec<Column>,
    factor: Triangle,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Column {
    /// A high and a low word, so that a large level costs no digits.
    mean: (f64, f64),
    last: f64,
    /// At least the share of the weight in rows with another value than the last.
    varied: f64,
}

impl Recursive {
    pub fn new(columns: usize, forgetting: f64) -> Self {
        let (columns, factor) = (vec![Column::default(); columns + 1], Triangle::new(columns + 1));
        Self { forgetting, rows: 0, weight: 0.0, columns, factor }
    }

    pub fn memory(&self) -> Memory {
        Memory::Recursive { forgetting: self.forgetting }
    }

    pub fn has_columns(&self, columns: usize) -> bool {
        self.columns.len().checked_sub(1) == Some(columns) && self.factor.has_size(columns + 1)
    }

    pub fn absorb(&mut self, batch: &Batch<'_>) {
        let mut values = vec![0.0; self.factor.stride()];
        for row in batch.rows.clone() {
            let weight = batch.read(row, &mut values);
            self.add(&mut values, weight);
        }
    }

    fn add(&mut self, values: &mut [f64], weight: f64) {
        let earlier = self.weight * self.forgetting;
        self.weight = earlier + weight;
        if weight == 0.0 {
            return;
        }
        self.rows += 1;
        let (a, b) = (earlier / self.weight, weight / self.weight);
        let (keep, scale) = (a.sqrt(), a.sqrt() * b.sqrt());
        for (j, (column, value)) in self.columns.iter_mut().zip(&mut *values).enumerate() {
            let was_varied = column.varied > 0.0;
            column.varied = if *value == column.last { a * column.varied } else { a };
            column.last = *value;
            if column.varied < FADED {
                (column.mean, column.varied) = ((*value, 0.0), 0.0);
                if was_varied {
                    self.factor.clear_column(j);
                }
            }
            let gap = (*value - column.mean.0) - column.mean.1;
            // Stepping from the heavier side keeps a far, light row from costing digits.
            let ((high, low), step) =
                if a >= b { (column.mean, b * gap) } else { ((*value, 0.0), -a * gap) };
            let Quad(high, low) = accumulate(Quad(high, low), step.into());
            (column.mean, *value) = ((high, low), scale * gap);
        }
        self.factor.rotate_in(values, keep);
    }

    /// The estimate, where the factor gives it without the detour of a digest. Its rows, as data,
    /// have the covariance of the stream, and so the same coefficients.
    pub fn estimate(
        &self,
        specification: &Specification,
        is_separable: bool,
        threads: Threads<'_>,
    ) -> Result<Option<Estimate>> {
        let (columns, intercept) = (self.columns.len() - 1, specification.intercept);
        let factor =
            if intercept { Cow::Borrowed(&self.factor) } else { Cow::Owned(self.uncentred()) };
        let is_short = self.rows < (columns + usize::from(intercept)).max(1);
        let mut estimate = match self.substitute(&factor).filter(|_| !is_short) {
            Some(estimate) if specification.is_plain() => estimate,
            plain if is_separable && self.rows > 0 && (is_short || plain.is_some()) => {
                let penalty = specification.penalty();
                let standing = match plain.map_or(Standing::TooFewRows, |plain| plain.standing) {
                    _ if penalty.settles_ties(columns) => Standing::Solved,
                    standing if standing.is_tie() && !penalty.is_none() => return Ok(None),
                    standing => standing,
                };
                let (values, rows) = factor.into_owned().without_noise(self.rounding()).as_data();
                let all = Matrix::row_major(&values, rows, columns + 1)?;
                let data =
                    Dense::new(all.subcolumns(0..columns), all.subcolumns(columns..columns + 1))?;
                let settings = Settings { threads, ..Settings::default() };
                Estimate::of_fit(
                    specification.problem(&data).intercept(false).solve_with(&settings)?,
                    standing,
                )
            }
            _ => return Ok(None),
        };
        if intercept {
            let terms =
                self.columns.iter().zip(&estimate.coef).map(|(column, b)| column.mean.0 * b);
            estimate.intercept = self.columns[columns].mean.0 - terms.sum::<f64>();
        }
        Ok(Some(estimate).filter(|it| it.coef.iter().sum::<f64>().is_finite()))
    }

    /// The plain coefficients; `None` where columns that vary may be dependent.
    fn substitute(&self, factor: &Triangle) -> Option<Estimate> {
        let (columns, peaks) = (self.columns.len() - 1, factor.peaks());
        let (mut coef, mut standing) = (vec![0.0; columns], Standing::Solved);
        for j in (0..columns).rev() {
            let (row, mean) = (factor.row(j), self.columns[j].mean.0);
            if peaks[j] == 0.0 {
                standing = Standing::Dependent;
            } else if row[0] > (CLEAR_PIVOT.0 * peaks[j]).max(CLEAR_PIVOT.1 * mean.abs()) {
                coef[j] = (row[columns - j] - f64::dot(&row[1..], &coef[j + 1..])) / row[0];
            } else {
                return None;
            }
        }
        Some(Estimate { coef, intercept: 0.0, standing })
    }

    fn uncentred(&self) -> Triangle {
        let (mut factor, mut means) = (self.factor.clone(), vec![0.0; self.factor.stride()]);
        means.iter_mut().zip(&self.columns).for_each(|(mean, column)| *mean = column.mean.0);
        factor.rotate_in(&mut means, 1.0);
        factor
    }

    /// The relative error that the rotations leave in the factor.
    fn rounding(&self) -> f64 {
        let remembered = (self.rows as f64).min(1.0 / (1.0 - self.forgetting));
        16.0 * f64::EPSILON * (remembered + self.columns.len() as f64).sqrt()
    }

    pub fn digest(&self, threads: Threads<'_>) -> Result<Digest> {
        if self.rows == 0 {
            return Ok(Digest::new(self.columns.len() - 1, 1));
        }
        let factor = self.factor.clone().without_noise(self.rounding());
        let means = Vec::from_iter(self.columns.iter().map(|it| Quad(it.mean.0, it.mean.1)));
        let rows = Vec::from_iter((0..means.len()).map(|j| factor.row(j)));
        Digest::of_factor(self.rows, self.weight.max(f64::MIN_POSITIVE), &means, &rows, threads)
    }
}
