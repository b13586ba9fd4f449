//! The columns of a wide problem, centred, with row i times √(w_i / Σ w).

use faer::{MatMut, MatRef};
use qd::Quad;

use crate::linalg::arithmetic::accumulate;
use crate::linalg::{Real, add_combination, for_each_product, reciprocal_power_of_two};
use crate::runs::runs;
use crate::simd::vectorised;
use crate::{Dense, Result, Threads};

/// The mean and variance of `column / unit`.
pub struct Summary<T> {
    pub unit: f64,
    pub mean: Quad,
    pub variance: T,
}

/// `[X y]`, column after column, without the rows of weight zero.
pub struct Columns<T> {
    values: Vec<T>,
    /// √(w_i / Σ w): the column of ones, of length one.
    ones: Vec<T>,
}

impl<T: Real> Columns<T> {
    /// The centred columns, a summary of each, and the sum of the weights.
    pub fn centre(data: &Dense<'_>, threads: Threads<'_>) -> Result<(Self, Vec<Summary<T>>, f64)> {
        const BATCH: usize = 64;
        let weight_of = |i: usize| data.weights.map_or(1.0, |weights| weights[i]);
        let all_rows = data.x.rows();
        let mut kept: Vec<usize> = (0..all_rows).filter(|&i| weight_of(i) > 0.0).collect();
        // Columns are shifted by their first value, which the heaviest row puts nearest the mean.
        kept.sort_by(|&a, &b| weight_of(b).total_cmp(&weight_of(a)));
        let weight = kept.iter().fold(T::ZERO, |sum, &i| sum + T::from(weight_of(i)));
        let ones = kept.iter().map(|&i| (T::from(weight_of(i)) / weight).sqrt()).collect();

        let width = data.x.columns() + data.y.columns();
        crate::memory::check_room([size_of::<T>() / 8, kept.len(), width + 3 * kept.len()])?;
        let mut columns = Self { values: Vec::with_capacity(kept.len() * width), ones };
        let mut summaries = Vec::with_capacity(width);
        let (mut batch, mut ordered) = (vec![0.0; all_rows * BATCH], Vec::new());
        for (matrix, name) in [(data.x, "X"), (data.y, "y")] {
            for part in runs(0..matrix.columns(), BATCH).map(|run| matrix.subcolumns(run)) {
                threads.check()?;
                let mut batch = &mut batch[..all_rows * part.columns()];
                part.copy_to(MatMut::from_column_major_slice_mut(batch, all_rows, part.columns()));
                if !f64::dot(batch, batch).is_finite()
                    && batch.iter().any(|value| !value.is_finite())
                {
                    matrix.check_finite(name)?;
                }
                if data.weights.is_some() {
                    ordered.clear();
                    batch
                        .chunks(all_rows)
                        .for_each(|it| ordered.extend(kept.iter().map(|&i| it[i])));
                    batch = &mut ordered;
                }
                vectorised(
                    #[inline(always)]
                    || columns.append(batch, &mut summaries),
                );
            }
        }
        Ok((columns, summaries, weight.to_f64()))
    }

    /// Each stage goes through all the `given` columns, so that none waits for its own last stage.
    #[inline(always)]
    fn append(&mut self, given: &[f64], summaries: &mut Vec<Summary<T>>) {
        let (Self { values, ones }, known) = (self, summaries.len());
        let (rows, start) = (ones.len(), values.len());
        values.resize(start + given.len(), T::ZERO);
        let new = &mut values[start..];
        for (column, given) in new.chunks_mut(rows).zip(given.chunks(rows)) {
            let largest = given.iter().fold(0, |largest, it| it.abs().to_bits().max(largest));
            let per_unit =
                if largest > 0 { reciprocal_power_of_two(f64::from_bits(largest)) } else { 1.0 };
            let shift = given[0] * per_unit;
            for ((slot, value), &one) in column.iter_mut().zip(given).zip(&*ones) {
                *slot = (T::from(value * per_unit) - T::from(shift)) * one;
            }
            summaries.push(Summary { unit: 1.0 / per_unit, mean: shift.into(), variance: T::ZERO });
        }
        let summaries = &mut summaries[known..];
        let mut offsets = Vec::with_capacity(summaries.len());
        for_each_product(new.chunks(rows), ones, |_, offset| offsets.push(offset));
        for (column, &offset) in new.chunks_mut(rows).zip(&offsets) {
            T::add_terms(column, [-offset], [ones]);
        }
        for ((column, summary), offset) in new.chunks(rows).zip(summaries).zip(offsets) {
            summary.mean = accumulate(summary.mean, offset.to_quad());
            summary.variance = T::dot(column, column);
        }
    }

    /// Multiplies column j by `gain`, and then gives it the mean `mean`.
    pub fn rescale(&mut self, j: usize, gain: f64, mean: T) {
        let column = &mut self.values[j * self.ones.len()..][..self.ones.len()];
        vectorised(
            #[inline(always)]
            || {
                for (value, &one) in column.iter_mut().zip(&self.ones) {
                    *value = value.times(gain) + mean * one;
                }
            },
        );
    }

    pub fn rows(&self) -> usize {
        self.ones.len()
    }

    pub fn ones(&self) -> &[T] {
        &self.ones
    }

    pub fn column(&self, j: usize) -> &[T] {
        &self.values[j * self.rows()..][..self.rows()]
    }

    /// The first `count` columns.
    pub fn matrix(&self, count: usize) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.values[..self.rows() * count], self.rows(), count)
    }

    /// Σ factor · column j.
    pub fn combine(&self, terms: impl Iterator<Item = (usize, T)>) -> Vec<T> {
        let mut sum = vec![T::ZERO; self.rows()];
        add_combination(&mut sum, terms.map(|(j, factor)| (factor, self.column(j))));
        sum
    }

    /// Hands `visit` each place in `among`, with the product of that column and `v`.
    #[inline(always)]
    pub fn products(
        &self,
        among: impl IntoIterator<Item = usize>,
        v: &[T],
        visit: impl FnMut(usize, T),
    ) {
        for_each_product(among.into_iter().map(|j| self.column(j)), v, visit);
    }
}
