//! Sums of products of all pairs of columns, in double-double precision.

use std::array::from_fn;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

use super::block::{Block, Frame, keep_counted};
use super::gram::{bands, split_rows};
use super::lanes::Anchored;
use super::prefetch::Prefetch;
use super::summary::Summary;
use super::survey::survey;
use super::{Dense, Moments};
use crate::linalg::arithmetic::{accumulate, triangle, two_sum};
use crate::runs::runs_with_next;
use crate::{Error, Result, Threads};

const BLOCK_ROWS: usize = 256;

/// A tile is this many columns by this many, with two registers for each sum.
const SIDE: usize = 2;

/// Σ w z zᵀ, where z is a row of `[X y 1]` in its frames. Weights are scaled to at most 2.
pub struct ExtendedGram {
    /// The largest size in each column.
    pub peaks: Vec<f64>,
    /// How each column was shifted and scaled.
    pub frames: Vec<Frame>,
    /// The lower triangle, row after row.
    pub sums: Vec<Quad>,
}

impl ExtendedGram {
    /// `weight` is the sum of the weights, unscaled.
    pub fn moments(self, weight: Quad) -> Moments {
        Summary::centred(self, weight).moments()
    }

    pub(super) fn of(data: &Dense<'_>, threads: Threads<'_>) -> Result<Self> {
        let (peaks, frames) = survey(data, threads)?;
        let parts =
            threads.map(split_rows(data, threads), |rows| sum_rows(data, rows, &frames, threads));
        let total = parts.into_iter().reduce(|total, part| {
            let mut total = total?;
            total.iter_mut().zip(part?).for_each(|(sum, other)| *sum = sum.add_accurate(other));
            Ok(total)
        });
        let sums = total.unwrap_or(Err(Error::NoRows))?;
        if !sums[triangle(data.width())..].iter().all(|sum| sum.0.is_finite()) {
            data.check_finite()?;
        }
        Ok(Self { peaks, frames, sums })
    }
}

fn sum_rows(
    data: &Dense<'_>,
    rows: Range<usize>,
    frames: &[Frame],
    threads: Threads<'_>,
) -> Result<Vec<Quad>> {
    let size = data.width() + 1;
    let padded = size.next_multiple_of(SIDE);
    let new_block = || Block::new(rows.len().min(BLOCK_ROWS), padded);
    let (mut high, mut low) = (new_block(), data.weights.map(|_| new_block()));
    let unshifted: Vec<_> = frames.iter().map(|&frame| Frame { shift: 0.0, ..frame }).collect();
    let (mut sums, mut norms) = (vec![Quad::ZERO; triangle(size)], vec![0.0; padded]);
    for (rows, next) in runs_with_next(rows, BLOCK_ROWS) {
        if let Some(low) = &mut low {
            high.load(data, rows.clone(), &unshifted, keep_counted);
            Arch::new().dispatch(
                #[inline(always)]
                || shift_and_weigh(data, rows, frames, &mut high, low),
            );
        } else {
            high.load(data, rows, frames, keep_counted);
        }
        let ahead = &mut Prefetch::new(data.x, next, triangle(size) / (SIDE * SIDE));
        for band in bands(size) {
            threads.check()?;
            let (sums, norms, high, low) = (&mut sums[..], &mut norms[..], &high, low.as_ref());
            Arch::new().dispatch(AddBand { sums, norms, high, low, band, ahead });
        }
    }
    Ok(sums)
}

/// Replaces each scaled value by √w · (value − shift), in a high and a low word.
#[inline(always)]
fn shift_and_weigh(
    data: &Dense<'_>,
    rows: Range<usize>,
    frames: &[Frame],
    high: &mut Block<f64>,
    low: &mut Block<f64>,
) {
    low.resize(rows.len());
    let (mut roots, mut root_lows) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
    let weight_scale = data.weight_scale();
    for (k, row) in rows.enumerate() {
        let weight = data.weight(row) * weight_scale;
        let root = weight.sqrt();
        roots[k] = root;
        root_lows[k] = root.mul_add(-root, weight) / (2.0 * root).max(f64::MIN_POSITIVE);
    }
    for (column, frame) in frames.iter().chain([&Frame::RAW]).enumerate() {
        let shift = frame.shift * frame.scale;
        let words = high.column_mut::<f64>(column).iter_mut().zip(low.column_mut::<f64>(column));
        for ((high, low), (&root, root_low)) in words.zip(roots.iter().zip(&root_lows)) {
            let Quad(value, value_low) = two_sum(*high, -shift);
            *high = value * root;
            *low = value.mul_add(root, -*high) + (value * root_low + value_low * root);
        }
    }
}

/// Bands must come in order: each finds the norms of its own columns, and uses the earlier ones.
struct AddBand<'a> {
    sums: &'a mut [Quad],
    norms: &'a mut [f64],
    high: &'a Block<f64>,
    low: Option<&'a Block<f64>>,
    band: Range<usize>,
    ahead: &'a mut Prefetch,
}

impl WithSimd for AddBand<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sums, norms, high, low, band, ahead } = self;
        for column in band.clone() {
            norms[column] = high.norm(simd, column);
        }
        for left in (0..band.end).step_by(SIDE) {
            for top in (band.start.max(left)..band.end).step_by(SIDE) {
                ahead.step();
                let pairs: [_; 4] = from_fn(|k| (top + k / SIDE, left + k % SIDE));
                let bounds = pairs.map(|(row, column)| norms[row] * norms[column]);
                let tile = tile(simd, high, low, [top, top + 1, left, left + 1], bounds);
                for ((row, column), new) in pairs.into_iter().zip(tile) {
                    if column <= row && row < band.end {
                        let sum = &mut sums[triangle(row) + column];
                        *sum = accumulate(*sum, new);
                    }
                }
            }
        }
    }
}

/// The products of the first two columns with the last two.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "one index runs along four columns")]
fn tile<S: Simd>(
    simd: S,
    high: &Block<f64>,
    low: Option<&Block<f64>>,
    columns: [usize; 2 * SIDE],
    bounds: [f64; 4],
) -> [Quad; 4] {
    let mut sums = Anchored::four(simd, bounds);
    // Two steps at a time let the sums alternate between registers, with no copies.
    let pairs = columns.map(|column| high.column::<[S::f64s; 2]>(column));
    for step in 0..pairs[0].len() {
        for half in 0..2 {
            for (k, sum) in sums.iter_mut().enumerate() {
                sum.add(simd, pairs[k / SIDE][step][half], pairs[SIDE + k % SIDE][step][half]);
            }
        }
    }
    if let Some(low) = low {
        let highs = columns.map(|column| high.column::<S::f64s>(column));
        let lows = columns.map(|column| &low.column::<S::f64s>(column)[..highs[0].len()]);
        let mut mirrored = [simd.splat_f64s(0.0); 4];
        for step in 0..highs[0].len() {
            for (k, (sum, mirrored)) in sums.iter_mut().zip(&mut mirrored).enumerate() {
                let (a, b) = (k / SIDE, SIDE + k % SIDE);
                sum.add_small(simd, highs[a][step], lows[b][step]);
                *mirrored = simd.mul_add_f64s(lows[a][step], highs[b][step], *mirrored);
            }
        }
        for (sum, mirrored) in sums.iter_mut().zip(mirrored) {
            sum.add_small(simd, mirrored, simd.splat_f64s(1.0));
        }
    }
    Anchored::totals(simd, sums, bounds)
}
