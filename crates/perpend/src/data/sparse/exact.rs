//! Moments and residuals of sparse rows in double-double precision, at the cost of their non-zeros.

use qd::Quad;

use super::{Far, SparseRows};
use crate::data::block::Frame;
use crate::data::extended::ExtendedGram;
use crate::data::summary::Summary;
use crate::data::{MOST_TO_FACTOR, Moments, Point, Precision, Residuals, check_width, prefetch};
use crate::linalg::arithmetic::{accumulate, scaled, triangle, two_sum, unit_of};
use crate::runs::runs;
use crate::simd::vectorised;
use crate::{Error, Result, Threads};

const ROWS_BETWEEN_CHECKS: usize = 256;

/// This many sums stay in the second-level cache.
const CACHED_SUMS: usize = 1 << 16;

/// The words of the product overlap, as [`accumulate`] allows.
#[inline(always)]
fn times(a: Quad, b: f64) -> Quad {
    let high = a.0 * b;
    Quad(high, a.0.mul_add(b, -high) + a.1 * b)
}

impl SparseRows<'_> {
    pub fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        if precision < Precision::Extended && self.is_filled(precision) {
            self.check_for_products()?;
            if let Some(moments) = self.moments_of_windows(threads)? {
                return Ok(moments);
            }
        }
        Ok(self.summary(threads)?.moments())
    }

    pub fn summary(&self, threads: Threads<'_>) -> Result<Summary> {
        self.check_for_products()?;
        if self.is_filled(Precision::Extended) {
            return self.summary_of_windows(threads);
        }
        let (Self { x, rest }, columns) = (*self, self.x.columns());
        let (x, far, targets) = (x.by_row(), Far::of(self), rest.y.columns());
        let is_full = |j: usize| j >= columns || far.is_far[j];
        let full = Vec::from_iter((0..columns + targets).filter(|&j| is_full(j)));
        let value = |row: usize, k: usize| match k.checked_sub(far.columns.len()) {
            Some(target) => rest.y.get(row, target),
            None => far.values[k * x.rows() + row],
        };

        let mut peaks = vec![0.0f64; columns + targets];
        x.for_each(|row, j, value| {
            peaks[j] = peaks[j].max(if rest.weight(row) > 0.0 { value.abs() } else { 0.0 });
        });
        let mut frames = vec![Frame::RAW; peaks.len()];
        for (k, &j) in full.iter().enumerate() {
            let values = || rest.counted_rows().map(|row| value(row, k));
            let origin = value(rest.tally.heaviest, k);
            peaks[j] = values().fold(0.0, |peak, value| value.abs().max(peak));
            if values().all(|value| two_sum(value, -origin).1 == 0.0) {
                frames[j].shift = origin;
            }
        }
        frames.iter_mut().zip(&peaks).for_each(|(it, &peak)| it.scale = unit_of(peak).recip());

        let (ones, weight_scale) = (peaks.len(), rest.weight_scale());
        let pairs = (x.entries() / x.rows() + full.len() + 1).pow(2);
        let sums = self.add_up(triangle(ones + 1), 8 * pairs, threads, {
            #[inline(always)]
            |row, sums: &mut [Quad], entries: &mut Vec<(usize, f64)>| {
                let (indices, values) = x.line(row);
                let stored = indices.iter().map(|&j| j as usize).zip(values.iter().copied());
                entries.clear();
                entries.extend(stored.filter(|it| !far.is_far[it.0]));
                entries.extend(full.iter().enumerate().map(|(k, &j)| (j, value(row, k))));
                entries
                    .iter_mut()
                    .for_each(|(j, v)| *v = (*v - frames[*j].shift) * frames[*j].scale);
                entries.push((ones, 1.0));
                let weight = Quad::from(rest.weight(row) * weight_scale);
                for (k, &(a, first)) in entries.iter().enumerate() {
                    let weighted = times(weight, first);
                    // The sums of a later entry come from memory while this one's are added.
                    let later = entries.get(k + 2).filter(|_| sums.len() > CACHED_SUMS);
                    for &(b, second) in &entries[..=k] {
                        later
                            .inspect(|it| prefetch(sums.as_ptr().wrapping_add(triangle(it.0) + b)));
                        let sum = &mut sums[triangle(a.max(b)) + a.min(b)];
                        *sum = accumulate(*sum, times(weighted, second));
                    }
                }
            }
        })?;
        Ok(Summary::centred(ExtendedGram { peaks, frames, sums }, rest.tally.weight))
    }

    pub fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        let (x, rest, columns) = (self.x.by_row(), self.rest, self.x.columns());
        rest.check_has_rows()?;
        let (per_unit, weight_scale) =
            (point.unit[columns + point.target].recip(), rest.weight_scale());
        let scales = Vec::from_iter(point.unit.iter().map(|unit| unit.recip()));
        let mut sums = self.add_up(columns + 2, 32 * (x.entries() / x.rows() + 1), threads, {
            #[inline(always)]
            |row, sums: &mut [Quad], _: &mut Vec<()>| {
                let (indices, values) = x.line(row);
                let entries = indices.iter().map(|&j| j as usize).zip(values);
                let mut residual = two_sum(rest.y.get(row, point.target), -point.intercept);
                for (j, &value) in entries.clone() {
                    residual = accumulate(residual, times(point.coef[j].into(), -value));
                }
                let residual = scaled(residual, per_unit);
                let weighted = times(residual, rest.weight(row) * weight_scale);
                for (j, &value) in entries {
                    sums[j] = accumulate(sums[j], times(weighted, value * scales[j]));
                }
                sums[columns] = accumulate(sums[columns], weighted);
                sums[columns + 1] = accumulate(sums[columns + 1], weighted * residual);
            }
        })?;
        let per_weight = scaled(rest.tally.weight, weight_scale).recip();
        sums.iter_mut().for_each(|sum| *sum *= per_weight);
        let (mean, mean_square) = (sums[columns], sums[columns + 1]);
        if !mean_square.0.is_finite() {
            self.check()?;
        }
        sums.truncate(columns);
        Ok(Residuals { mean, mean_square, correlation: sums })
    }

    fn check_for_products(&self) -> Result<()> {
        let columns = self.x.columns();
        if columns > MOST_TO_FACTOR {
            return Err(Error::unsupported(format!(
                "this needs the products of {columns} sparse columns with each other; the limit \
                 is {MOST_TO_FACTOR}. An iterative fit of the rows does without them"
            )));
        }
        check_width(columns + self.rest.y.columns(), Precision::Extended)?;
        self.check()
    }

    fn check(&self) -> Result<()> {
        self.rest.check_has_rows()?;
        self.x.check_finite()?;
        self.rest.check_finite()
    }

    /// Lets `add` enter each row that counts in `length` sums, with scratch space of its own.
    fn add_up<T>(
        &self,
        length: usize,
        work_per_row: usize,
        threads: Threads<'_>,
        add: impl Fn(usize, &mut [Quad], &mut Vec<T>) + Sync,
    ) -> Result<Vec<Quad>> {
        let parts = threads.map(threads.ranges(self.x.rows(), work_per_row), |rows| {
            let (mut sums, mut scratch) = (vec![Quad::ZERO; length], Vec::new());
            for rows in runs(rows, ROWS_BETWEEN_CHECKS) {
                threads.check()?;
                vectorised(
                    #[inline(always)]
                    || {
                        for row in rows.clone().filter(|&row| self.rest.weight(row) > 0.0) {
                            add(row, &mut sums, &mut scratch);
                        }
                    },
                );
            }
            Ok(sums)
        });
        let total = parts.into_iter().reduce(|total, part| {
            let mut total = total?;
            total.iter_mut().zip(part?).for_each(|(sum, other)| *sum = sum.add_accurate(other));
            Ok(total)
        });
        total.unwrap_or(Err(Error::NoRows))
    }
}
