//! Residuals and their products with every column, to about 30 digits, in one read of the rows.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

use super::block::{Block, Frame, PADDING, keep_counted};
use super::lanes::Anchored;
use super::prefetch::Prefetch;
use super::{Dense, Point, Residuals};
use crate::linalg::arithmetic::{accumulate, scaled, two_sum};
use crate::runs::runs_with_next;
use crate::{Result, Threads};

/// A block of this many entries leaves room in the second-level cache for the next.
const BLOCK_ENTRIES: usize = 1 << 14;
const MOST_ROWS: usize = 256;

/// Four sums at once hide the latency of each.
type Group<S> = [<S as Simd>::f64s; 4];

pub(super) fn measure(
    data: &Dense<'_>,
    point: Point<'_>,
    threads: Threads<'_>,
) -> Result<Residuals> {
    let columns = data.x.columns();
    let one_target = Dense { y: data.y.subcolumns(point.target..point.target + 1), ..*data };
    let (scales, factors) = point.scales_and_factors();
    let frames = Vec::from_iter(scales.into_iter().map(|scale| Frame { shift: 0.0, scale }));

    let parts = threads.map(threads.ranges(data.x.rows(), 8 * factors.len()), |rows| {
        Arch::new().dispatch(SumRows {
            data: &one_target,
            rows,
            frames: &frames,
            factors: &factors,
            threads,
        })
    });
    let mut parts = parts.into_iter();
    let mut sums = parts.next().unwrap_or(Err(crate::Error::NoRows))?;
    for part in parts {
        sums.iter_mut().zip(part?).for_each(|(sum, other)| *sum = sum.add_accurate(other));
    }
    let per_weight = scaled(data.tally.weight, data.weight_scale()).recip();
    sums.iter_mut().for_each(|sum| *sum *= per_weight);
    let (mean, mean_square) =
        (sums[columns + 1], sums[columns + 2].add_accurate(sums[columns + 3]));
    if !mean_square.0.is_finite() {
        data.check_finite()?;
    }
    sums.truncate(columns);
    Ok(Residuals { mean, mean_square, correlation: sums })
}

/// Sums w r times each column of `[X y 1]`, then times the high and the low word of r.
struct SumRows<'a> {
    data: &'a Dense<'a>,
    rows: Range<usize>,
    frames: &'a [Frame],
    factors: &'a [f64],
    threads: Threads<'a>,
}

impl WithSimd for SumRows<'_> {
    type Output = Result<Vec<Quad>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { data, rows, frames, factors, threads } = self;
        let (size, padded) = (factors.len(), (factors.len() + 2).next_multiple_of(4));
        let block_rows = (BLOCK_ENTRIES / size).next_multiple_of(PADDING).clamp(PADDING, MOST_ROWS);
        // After the columns that are summed come the two words of w r.
        let mut block = Block::new(rows.len().min(block_rows), padded + 2);
        let (mut sums, mut peaks) = (vec![Quad::ZERO; padded], vec![0.0; padded]);
        for (rows, next) in runs_with_next(rows, block_rows) {
            threads.check()?;
            block.load(data, rows.clone(), frames, keep_counted);
            let steps = size * block.column::<Group<S>>(0).len();
            let mut ahead = Prefetch::new(data.x, next, steps / 2);
            let mut bound = 0.0;
            for (column, factor) in factors.iter().enumerate() {
                peaks[column] = block.peak(simd, column);
                bound += peaks[column] * factor.abs();
            }
            combine(simd, &mut block, factors, bound, &mut ahead);
            weigh(data, rows.clone(), &mut block, size, padded);
            for column in [size, size + 1] {
                peaks[column] = block.peak(simd, column);
            }
            let reach = block.peak(simd, padded) * rows.len() as f64;
            for (group, sums) in sums.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let bounds = std::array::from_fn(|k| reach * peaks[4 * group + k]);
                let new = correlate(simd, &block, 4 * group, padded, bounds, &mut ahead);
                sums.iter_mut().zip(new).for_each(|(sum, new)| *sum = accumulate(*sum, new));
            }
        }
        Ok(sums)
    }
}

/// Writes the combination of the first columns into the two that follow them.
#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    block: &mut Block<f64>,
    factors: &[f64],
    bound: f64,
    ahead: &mut Prefetch,
) {
    for step in 0..block.column::<Group<S>>(0).len() {
        let mut sums = [Anchored::new(simd, bound); 4];
        for (column, (&factor, values)) in factors.iter().zip(block.across(step)).enumerate() {
            if column % 4 == 0 {
                ahead.step();
            }
            let values: Group<S> = values;
            for (sum, values) in sums.iter_mut().zip(values) {
                sum.add(simd, values, simd.splat_f64s(factor));
            }
        }
        for (k, sum) in sums.into_iter().enumerate() {
            for (word, values) in sum.finish(simd, bound).into_iter().enumerate() {
                block.column_mut::<Group<S>>(factors.len() + word)[step][k] = values;
            }
        }
    }
}

/// Normalises the two words of r at column `from`, and writes those of w r at column `to`.
#[inline(always)]
fn weigh(data: &Dense<'_>, rows: Range<usize>, block: &mut Block<f64>, from: usize, to: usize) {
    let [high, low, weighted, weighted_low] = block.columns_mut([from, from + 1, to, to + 1]);
    for (high, low) in high.iter_mut().zip(&mut *low) {
        Quad(*high, *low) = two_sum(*high, *low);
    }
    weighted.copy_from_slice(high);
    weighted_low.copy_from_slice(low);
    if let Some(weights) = data.weights {
        let scale = data.weight_scale();
        for ((high, low), weight) in weighted.iter_mut().zip(weighted_low).zip(&weights[rows]) {
            let weight = weight * scale;
            let product = *high * weight;
            (*high, *low) = (product, high.mul_add(weight, -product) + *low * weight);
        }
    }
}

/// The products of four columns from `first` with the two words at column `weighted`.
#[inline(always)]
fn correlate<S: Simd>(
    simd: S,
    block: &Block<f64>,
    first: usize,
    weighted: usize,
    bounds: [f64; 4],
    ahead: &mut Prefetch,
) -> [Quad; 4] {
    let mut sums = Anchored::four(simd, bounds);
    let columns: [_; 4] = std::array::from_fn(|k| block.column::<S::f64s>(first + k));
    let words = block.column(weighted).iter().zip(block.column(weighted + 1));
    for (step, (&high, &low)) in words.enumerate() {
        if step % 4 == 0 {
            ahead.step();
        }
        for (sum, column) in sums.iter_mut().zip(columns) {
            sum.add_double(simd, column[step], high, low);
        }
    }
    Anchored::totals(simd, sums, bounds)
}
