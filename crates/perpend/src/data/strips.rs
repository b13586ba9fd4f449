//! Any matrix as contiguous rows or columns of doubles, and the loops that run along them.

use std::ops::Range;

use faer::{ContiguousFwd, MatMut, MatRef};

use super::Matrix;
use super::prefetch::prefetch;
use crate::runs::runs;
use crate::simd::vectorised;
use crate::{Result, Threads};

/// Enough independent sums for the widest vectors, twice over.
const LANES: usize = 16;

/// A block of this many entries stays in the second-level cache.
pub(super) const BLOCK_ENTRIES: usize = 1 << 15;

/// A matrix whose columns are slices.
pub(super) type Strips<'a> = MatRef<'a, f64, usize, usize, ContiguousFwd>;

/// The columns of `matrix`, in place if possible, and otherwise as a copy in `scratch`.
pub(super) fn strips<'a>(matrix: Matrix<'a>, scratch: &'a mut Vec<f64>) -> Strips<'a> {
    if let Some(in_place) = matrix.as_columns() {
        return in_place;
    }
    let (rows, columns) = (matrix.rows(), matrix.columns());
    scratch.resize(scratch.len().max(rows * columns), 0.0);
    let copy = &mut scratch[..rows * columns];
    matrix.copy_to(MatMut::from_column_major_slice_mut(copy, rows, columns));
    MatRef::from_column_major_slice(copy, rows, columns).try_as_col_major().expect("it is a slice")
}

/// Hands `visit` each of these rows with its number, compiled for the best instruction set.
/// `visit` must be `#[inline(always)]`.
#[inline(always)]
pub(super) fn for_each_row(
    x: Matrix<'_>,
    rows: Range<usize>,
    scratch: &mut Vec<f64>,
    threads: Threads<'_>,
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    for rows in runs(rows, (BLOCK_ENTRIES / x.columns().max(1)).max(8)) {
        threads.check()?;
        let block = strips(x.subrows(rows.clone()).transpose(), scratch);
        vectorised(
            #[inline(always)]
            || {
                for (k, row) in rows.clone().enumerate() {
                    visit(row, block.col(k).as_slice());
                }
            },
        );
    }
    Ok(())
}

/// Σ term(a, b, c) over three slices of one length, in an order that vectorises. Meanwhile it asks
/// memory for what lies `ahead` entries past the first slice's.
#[inline(always)]
pub(crate) fn sum_of(
    slices: [&[f64]; 3],
    ahead: usize,
    term: impl Fn(f64, f64, f64) -> f64,
) -> f64 {
    let length = slices[0].len();
    let (a, a_rest) = slices[0].as_chunks::<LANES>();
    let (b, b_rest) = slices[1][..length].as_chunks::<LANES>();
    let (c, c_rest) = slices[2][..length].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        if ahead > 0 {
            prefetch(a.as_ptr().wrapping_add(ahead));
            prefetch(a.as_ptr().wrapping_add(ahead + LANES / 2));
        }
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane], c[lane]);
        }
    }
    let mut rest = 0.0;
    for ((&a, &b), &c) in a_rest.iter().zip(b_rest).zip(c_rest) {
        rest += term(a, b, c);
    }
    // Left to see the halving below, the compiler would keep every sum in the narrowest vectors.
    let (mut sums, mut width) = (std::hint::black_box(sums), LANES);
    while width > 1 {
        width /= 2;
        for lane in 0..width {
            sums[lane] += sums[lane + width];
        }
    }
    sums[0] + rest
}

/// (row − centre) · coef
#[inline(always)]
pub(super) fn centred_dot(row: &[f64], ahead: usize, centre: &[f64], coef: &[f64]) -> f64 {
    sum_of([row, centre, coef], ahead, |value, centre, coef| (value - centre) * coef)
}

/// sum[i] += Σ factor(k) · (entry i of strip k − centre(k, i)). Four strips at a time keep more
/// reads in flight, and write the sum less often.
#[inline(always)]
pub(super) fn add_strips(
    sum: &mut [f64],
    block: Strips<'_>,
    mut factor: impl FnMut(usize) -> f64,
    centre: impl Fn(usize, usize) -> f64,
) {
    let (length, whole) = (sum.len(), block.ncols() - block.ncols() % 4);
    for k in (0..whole).step_by(4) {
        let factors = [factor(k), factor(k + 1), factor(k + 2), factor(k + 3)];
        let strip = |offset: usize| &block.col(k + offset).as_slice()[..length];
        let strips = [strip(0), strip(1), strip(2), strip(3)];
        for (i, sum) in sum.iter_mut().enumerate() {
            let term =
                |offset: usize| factors[offset] * (strips[offset][i] - centre(k + offset, i));
            *sum += (term(0) + term(1)) + (term(2) + term(3));
        }
    }
    for k in whole..block.ncols() {
        let (factor, values) = (factor(k), sum.iter_mut().zip(block.col(k).as_slice()));
        values.enumerate().for_each(|(i, (sum, value))| *sum += factor * (value - centre(k, i)));
    }
}
