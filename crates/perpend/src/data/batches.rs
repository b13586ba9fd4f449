//! Gradients from a few rows at a time. The rows must be stored one after another.

use std::ops::Range;

use super::prefetch::{LINE, prefetch};
use super::rows::AHEAD;
use super::sparse::{gather, scatter};
use super::strips::{centred_dot, for_each_row, strips, sum_of};
use super::{Arrays, Combination, Matrix};
use crate::linalg::Real;
use crate::{Result, Threads};

/// The rows of one step, and those that will be asked for soon.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub rows: &'a [usize],
    pub coming: &'a [usize],
    /// One over the mean weight of all rows, and over the size of the batch.
    pub per_weight: f64,
}

/// The same questions, for rows on another processor.
pub trait Batches {
    /// The largest of weight · (`base` + Σ metric · (x − centre)²) in any row.
    fn largest_curvature(
        &mut self,
        centre: &[f64],
        metric: &[f64],
        base: f64,
        threads: Threads<'_>,
    ) -> Result<f64>;

    /// Adds the numbers of the rows of positive weight.
    fn list_rows(&self, order: &mut Vec<usize>);

    /// Sets the order in which batches take some of those rows.
    fn arrange(&mut self, order: &[usize]) -> Result<()>;

    /// Over these places in the order, writes the sum of weight · `per_weight` · r · (x − centre),
    /// and returns the like sum of r.
    fn batch_gradient(
        &mut self,
        places: Range<usize>,
        per_weight: f64,
        at: Combination<'_>,
        slopes: &mut [f64],
    ) -> Result<f64>;
}

impl Arrays<'_> {
    /// The largest of weight · (`base` + Σ metric · (x − centre)²) in any row.
    pub(crate) fn largest_curvature(
        &self,
        centre: &[f64],
        metric: &[f64],
        base: f64,
        threads: Threads<'_>,
    ) -> Result<f64> {
        let Self { dense, sparse } = *self;
        if let Some(x) = sparse {
            let empty = centre.iter().zip(metric).fold(base, |sum, (c, m)| sum + c * m * c);
            let of_row = |row: usize| {
                let (indices, values) = x.line(row);
                let entries = indices.iter().map(|&j| j as usize).zip(values);
                entries.fold(empty, |sum, (j, x)| sum + x * metric[j] * (x - 2.0 * centre[j]))
            };
            return Ok((0..x.rows())
                .map(|row| dense.weight(row) * of_row(row))
                .fold(0.0, f64::max));
        }
        let parts = threads.map(threads.ranges(dense.x.rows(), 4 * centre.len()), |rows| {
            let mut largest = 0.0;
            for_each_row(
                dense.x,
                rows,
                &mut Vec::new(),
                threads,
                #[inline(always)]
                |row, values| {
                    let square = sum_of([values, centre, metric], AHEAD, |x, centre, m| {
                        (x - centre) * m * (x - centre)
                    });
                    largest = f64::max(largest, dense.weight(row) * (base + square));
                },
            )?;
            Ok(largest)
        });
        parts.into_iter().try_fold(0.0, |all, part: Result<f64>| part.map(|it| it.max(all)))
    }

    /// Writes the batch's estimate of the mean of r · (x − centre), and returns that of r.
    #[inline(always)]
    pub(crate) fn batch_gradient(
        &self,
        batch: Batch<'_>,
        at: Combination<'_>,
        slopes: &mut [f64],
        scratch: &mut Vec<f64>,
    ) -> f64 {
        let (Self { dense, sparse }, mut mean) = (self, 0.0);
        if let Some(x) = sparse {
            let offset = at.level - f64::dot(at.centre, at.coef);
            slopes.fill(0.0);
            for &row in batch.rows {
                let weighted =
                    self.weigh(batch, row, gather(x.line(row), at.coef) + offset, at.share);
                scatter(x.line(row), weighted, slopes);
                mean += weighted;
            }
            f64::add_scaled(slopes, -mean, at.centre);
            return mean;
        }
        let in_place = dense.x.transpose().as_columns();
        for (k, &row) in batch.rows.iter().enumerate() {
            if let Some(&later) = batch.coming.get(k) {
                self.fetch(later);
            }
            let values = match in_place {
                Some(rows) => rows.col(row).as_slice(),
                None => {
                    strips(dense.x.subrows(row..row + 1).transpose(), scratch).col(0).as_slice()
                }
            };
            let fitted = centred_dot(values, 0, at.centre, at.coef) + at.level;
            let weighted = self.weigh(batch, row, fitted, at.share);
            let entries = slopes.iter_mut().zip(values).zip(at.centre);
            if k == 0 {
                entries.for_each(|((slope, x), centre)| *slope = weighted * (x - centre));
            } else {
                entries.for_each(|((slope, x), centre)| *slope += weighted * (x - centre));
            }
            mean += weighted;
        }
        mean
    }

    /// A row's part in the batch's mean of fitted − share · y.
    #[inline(always)]
    pub(crate) fn weigh(&self, batch: Batch<'_>, row: usize, fitted: f64, share: f64) -> f64 {
        (fitted - share * self.dense.y.get(row, 0)) * (self.dense.weight(row) * batch.per_weight)
    }

    /// Asks memory for a row.
    #[inline(always)]
    pub(crate) fn fetch(&self, row: usize) {
        match self.sparse.map(|x| x.line(row)) {
            Some((indices, values)) => {
                fetch(indices.as_ptr(), indices.len());
                fetch(values.as_ptr(), values.len());
            }
            None => fetch_row(self.dense.x, row),
        }
        fetch_row(self.dense.y, row);
        self.dense.weights.inspect(|weights| prefetch(&weights[row]));
    }
}

#[inline(always)]
fn fetch_row(matrix: Matrix<'_>, row: usize) {
    super::matrix::with_view!(
        matrix,
        |view| {
            fetch(view.as_ptr().wrapping_offset(row as isize * view.row_stride()), view.ncols());
        },
        |_apart| ()
    );
}

#[inline(always)]
fn fetch<T>(first: *const T, length: usize) {
    let bytes = first.wrapping_add(length).addr() - (first.addr() & !(LINE - 1));
    for line in 0..bytes.div_ceil(LINE) {
        prefetch(first.wrapping_byte_add(line * LINE));
    }
}
