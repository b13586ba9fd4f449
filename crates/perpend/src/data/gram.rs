//! Sums of products of all pairs of columns, in single or double precision.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Zeroable;
use pulp::{Arch, Simd, WithSimd};

use super::Dense;
use super::block::{Block, Frame};
use super::lanes::{Real, vector_bytes};
use super::prefetch::{Prefetch, prefetch};
use crate::runs::{runs, runs_with_next};
use crate::{Result, Threads};

/// A tile's 3 × 4 sums and four operands fill the sixteen vector registers.
const TALL: usize = 3;
const WIDE: usize = 4;

/// This many columns of a block stay in the second-level cache while all the others pass by.
const BAND: usize = 120;

/// The lower triangle of Σ w z zᵀ, where z is a row of `[X y 1]` in its frames.
pub struct Gram {
    /// Row after row.
    pub sums: Vec<f64>,
    /// The distance from one row to the next.
    pub stride: usize,
}

impl Gram {
    /// Rounds the rows to `T`, and sums each block in `T`. Weights are scaled to at most 2.
    pub(super) fn of<T: Real>(
        data: &Dense<'_>,
        frames: &[Frame],
        threads: Threads<'_>,
    ) -> Result<Self> {
        let size = data.width() + 1;
        let parts = threads.map(split_rows(data, threads), |rows| {
            let mut block = Block::<T>::new(rows.len().min(block_rows::<T>(size)), size + WIDE - 1);
            Self::of_rows(data, rows, frames, &mut block, threads)
        });
        let total = parts.into_iter().reduce(|total, part| Ok(total?.plus(&part?)));
        total.unwrap_or(Err(crate::Error::NoRows))
    }

    fn of_rows<T: Real>(
        data: &Dense<'_>,
        rows: Range<usize>,
        frames: &[Frame],
        block: &mut Block<T>,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (size, weight_scale) = (data.width() + 1, data.weight_scale());
        let block_rows = block_rows::<T>(size);
        // Summing by halves keeps the rounding error from growing with the number of blocks.
        if T::PRECISION == super::Precision::Double && rows.len() > 64 * block_rows {
            let middle = rows.start + (rows.len() / 2).next_multiple_of(block_rows);
            let first = Self::of_rows(data, rows.start..middle, frames, block, threads)?;
            return Ok(first.plus(&Self::of_rows(data, middle..rows.end, frames, block, threads)?));
        }
        let stride = size.next_multiple_of(WIDE);
        let mut gram = Self { sums: vec![0.0; stride * size.next_multiple_of(TALL)], stride };
        for (rows, next) in runs_with_next(rows, block_rows) {
            block.load(data, rows, frames, |weight| (weight * weight_scale).sqrt());
            let mut ahead = Prefetch::new(data.x, next, size * size / (2 * TALL * WIDE));
            for band in bands(size) {
                threads.check()?;
                Arch::new().dispatch(AddBand { gram: &mut gram, block, band, ahead: &mut ahead });
            }
        }
        Ok(gram)
    }

    fn plus(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }

    pub(super) fn add(&mut self, other: &Self) {
        let rows = self.sums.chunks_mut(self.stride).zip(other.sums.chunks(self.stride));
        for (row, (sums, others)) in rows.enumerate() {
            sums.iter_mut().zip(others).take(row + 1).for_each(|(sum, other)| *sum += other);
        }
    }

    pub(super) fn times(mut self, factor: f64) -> Self {
        self.sums.iter_mut().for_each(|sum| *sum *= factor);
        self
    }
}

/// Long columns spread the cost of adding up lanes. A narrow block does better to stay in the
/// first-level cache.
fn block_rows<T>(columns: usize) -> usize {
    let column_bytes = if columns < 32 { 2048 } else { 64 * vector_bytes().max(32) };
    column_bytes / size_of::<T>()
}

/// A range of rows for each thread. Each needs sums of its own, so memory limits their number.
pub(super) fn split_rows(
    data: &Dense<'_>,
    threads: Threads<'_>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    const MOST_SUMS: usize = 1 << 28;
    let (rows, sums) = (data.x.rows(), (data.width() + 1).pow(2));
    let parts = threads.ranges(rows, sums / 2).len().min(MOST_SUMS / sums).max(1);
    (0..parts).map(move |part| part * rows / parts..(part + 1) * rows / parts)
}

/// Cuts the rows of a triangle into bands.
pub(super) fn bands(size: usize) -> impl Iterator<Item = Range<usize>> {
    runs(0..size, BAND)
}

struct AddBand<'a, T> {
    gram: &'a mut Gram,
    block: &'a Block<T>,
    band: Range<usize>,
    ahead: &'a mut Prefetch,
}

impl<T: Real> WithSimd for AddBand<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { gram: Gram { sums, stride }, block, band, ahead } = self;
        for left in (0..band.end).step_by(WIDE) {
            let across = from_fn(|k| block.column(left + k));
            for top in (band.start.max(left - left % TALL)..band.end).step_by(TALL) {
                let sums = &mut sums[top * *stride + left..];
                ahead.step();
                (0..TALL).for_each(|k| prefetch(sums.as_ptr().wrapping_add(k * *stride)));
                let tile = tile::<T, S>(simd, from_fn(|k| block.column(top + k)), across);
                for (k, row) in tile.into_iter().enumerate() {
                    let sums = &mut sums[k * *stride..][..WIDE];
                    sums.iter_mut().zip(T::totals(simd, row)).for_each(|(sum, new)| *sum += new);
                }
            }
        }
    }
}

#[inline(always)]
fn tile<T: Real, S: Simd>(
    simd: S,
    down: [&[T::Lanes<S>]; TALL],
    across: [&[T::Lanes<S>]; WIDE],
) -> [[T::Lanes<S>; WIDE]; TALL] {
    let mut sums = [[T::Lanes::<S>::zeroed(); WIDE]; TALL];
    for step in 0..down[0].len() {
        let down = down.map(|column| column[step]);
        for (j, column) in across.iter().enumerate() {
            for (row, value) in sums.iter_mut().zip(down) {
                row[j] = T::mul_add(simd, value, column[step], row[j]);
            }
        }
    }
    sums
}
