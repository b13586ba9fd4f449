//! Recursive least squares on a triangular factor of the covariance of `[X y]`.
//!
//! A row that takes the share b of the weight, leaves a to the others, and lies d from the mean,
//! turns RᵀR into a RᵀR + a b d dᵀ. Givens rotations do that without squaring or inverting, so
//! nothing blows up while a column is idle, as the inverse of the textbook recursion does.

use qd::Quad;
use serde::{Deserialize, Serialize};

use super::{Memory, read_row};
use crate::linalg::Real;
use crate::simd::vectorised;
use crate::stream::{Estimate, Standing};
use crate::{Dense, Digest, Result, Threads};

/// Rows of the factor are rotated in runs of this many values.
const RUN: usize = 8;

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
        let Triangle { size, values } = &self.factor;
        *size == self.columns.len()
            && size.checked_sub(1) == Some(columns)
            && values.len() == size * self.factor.stride()
    }

    pub fn absorb(&mut self, rows: &Dense<'_>) {
        let mut values = vec![0.0; self.factor.stride()];
        vectorised(
            #[inline(always)]
            || {
                for row in 0..rows.x.rows() {
                    read_row(rows, row, &mut values);
                    self.add(&mut values, rows.weight(row));
                }
            },
        );
    }

    #[inline(always)]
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
            let Quad(high, low) = Quad(high, low).add_accurate(step.into());
            (column.mean, *value) = ((high, low), scale * gap);
        }
        self.factor.rotate_in(values, keep);
    }

    /// The plain fit by substitution; `None` where the columns may be dependent.
    pub fn estimate(&self, intercept: bool) -> Option<Estimate> {
        let (columns, uncentred) = (self.columns.len() - 1, (!intercept).then(|| self.uncentred()));
        let factor = uncentred.as_ref().unwrap_or(&self.factor);
        let (peaks, mut coef) = (factor.peaks(), vec![0.0; columns]);
        let (mut level, mut standing) = (self.columns[columns].mean.0, Standing::Solved);
        for j in (0..columns).rev() {
            let (row, mean) = (factor.row(j), self.columns[j].mean.0);
            if peaks[j] == 0.0 {
                standing = Standing::Dependent;
            } else if row[j] > (CLEAR_PIVOT.0 * peaks[j]).max(CLEAR_PIVOT.1 * mean.abs()) {
                coef[j] = (row[columns] - f64::dot(&row[j + 1..], &coef[j + 1..])) / row[j];
                level -= mean * coef[j];
            } else {
                return None;
            }
        }
        (self.rows >= (columns + usize::from(intercept)).max(1) && level.is_finite())
            .then_some(Estimate { coef, intercept: if intercept { level } else { 0.0 }, standing })
    }

    fn uncentred(&self) -> Triangle {
        let (mut factor, mut means) = (self.factor.clone(), vec![0.0; self.factor.stride()]);
        means.iter_mut().zip(&self.columns).for_each(|(mean, column)| *mean = column.mean.0);
        vectorised(
            #[inline(always)]
            || factor.rotate_in(&mut means, 1.0),
        );
        factor
    }

    /// The moments, in which a pivot that is only rounding has become an exact dependence.
    pub fn digest(&self, threads: Threads<'_>) -> Result<Digest> {
        let size = self.columns.len();
        if self.rows == 0 {
            return Ok(Digest::new(size - 1, 1));
        }
        let remembered = (self.rows as f64).min(1.0 / (1.0 - self.forgetting));
        let rounding = 16.0 * f64::EPSILON * (remembered + size as f64).sqrt();
        let mut factor = self.factor.clone();
        for (j, peak) in self.factor.peaks().into_iter().enumerate() {
            if factor.row(j)[j] <= rounding * peak {
                factor.drop_pivot(j);
            }
        }
        let means = Vec::from_iter(self.columns.iter().map(|it| Quad(it.mean.0, it.mean.1)));
        let rows = Vec::from_iter((0..size).map(|j| &factor.row(j)[j..size]));
        Digest::of_factor(self.rows, self.weight.max(f64::MIN_POSITIVE), &means, &rows, threads)
    }
}

/// An upper triangle, row after row in a square. What lies below the diagonal means nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Triangle {
    size: usize,
    values: Vec<f64>,
}

impl Triangle {
    fn new(size: usize) -> Self {
        Self { size, values: vec![0.0; size * size.next_multiple_of(RUN)] }
    }

    fn stride(&self) -> usize {
        self.size.next_multiple_of(RUN)
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride()..][..self.size]
    }

    /// The largest size in each column.
    fn peaks(&self) -> Vec<f64> {
        let mut peaks = vec![0.0; self.size];
        for j in 0..self.size {
            for (peak, value) in peaks[j..].iter_mut().zip(&self.row(j)[j..]) {
                *peak = if value.abs() > *peak { value.abs() } else { *peak };
            }
        }
        peaks
    }

    /// Turns RᵀR into keep² RᵀR + v vᵀ. No operations are fused, so all processors agree.
    #[inline(always)]
    fn rotate_in(&mut self, new: &mut [f64], keep: f64) {
        for (j, row) in self.values.chunks_exact_mut(new.len()).enumerate() {
            let (pivot, entry) = (keep * row[j], new[j]);
            let mut length = (pivot * pivot + entry * entry).sqrt();
            if !(1e-140..1e140).contains(&length) {
                length = pivot.hypot(entry);
            }
            let (cos, sin) =
                if length > 0.0 { (pivot / length, entry / length) } else { (1.0, 0.0) };
            let (old, new) = (row.as_chunks_mut::<RUN>().0, new.as_chunks_mut::<RUN>().0);
            for (old, new) in old[j / RUN..].iter_mut().zip(&mut new[j / RUN..]) {
                let (before, added) = (*old, *new);
                *old = std::array::from_fn(|k| cos * keep * before[k] + sin * added[k]);
                *new = std::array::from_fn(|k| cos * added[k] - sin * keep * before[k]);
            }
            row[j] = length;
        }
    }

    /// Sets a pivot to zero, and leaves the rest of its row to the later ones.
    fn drop_pivot(&mut self, j: usize) {
        let stride = self.stride();
        let (row, mut rest) = (&mut self.values[j * stride..][..stride], vec![0.0; stride]);
        rest[j + 1..].copy_from_slice(&row[j + 1..]);
        row.fill(0.0);
        if rest.iter().any(|&value| value != 0.0) {
            self.rotate_in(&mut rest, 1.0);
        }
    }

    #[cold]
    fn clear_column(&mut self, j: usize) {
        let stride = self.stride();
        self.values.chunks_exact_mut(stride).for_each(|row| row[j] = 0.0);
        self.drop_pivot(j);
    }
}
