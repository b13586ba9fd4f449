//! Any matrix as contiguous rows or columns of doubles, and the loops that run along them.

use std::ops::Range;

use faer::{ContiguousFwd, MatMut, MatRef};

use super::Matrix;
use super::block::blocks;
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
    for (rows, _) in blocks(rows, (BLOCK_ENTRIES / x.columns().max(1)).max(8)) {
        threads.check()?;
        let block = strips(x.subrows(rows.clone()).transpose(), scratch);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for (k, row) in rows.enumerate() {
                    visit(row, block.col(k).as_slice());
                }
            },
        );
    }
    Ok(())
}

/// Σ term(a, b, c) over three slices of one length, in an order that vectorises.
#[inline(always)]
pub(super) fn sum_of(slices: [&[f64]; 3], term: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let length = slices[0].len();
    let [(a, a_rest), (b, b_rest), (c, c_rest)] =
        slices.map(|it| it[..length].as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane], c[lane]);
        }
    }
    let mut rest = 0.0;
    for ((&a, &b), &c) in a_rest.iter().zip(b_rest).zip(c_rest) {
        rest += term(a, b, c);
    }
    let mut width = LANES;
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
pub(super) fn centred_dot(row: &[f64], centre: &[f64], coef: &[f64]) -> f64 {
    sum_of([row, centre, coef], |value, centre, coef| (value - centre) * coef)
}

/// sum += factor · (row − centre)
#[inline(always)]
pub(super) fn add_centred(sum: &mut [f64], factor: f64, row: &[f64], centre: &[f64]) {
    for ((sum, value), centre) in sum.iter_mut().zip(row).zip(centre) {
        *sum += factor * (value - centre);
    }
}
