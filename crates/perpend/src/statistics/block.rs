//! Rows in blocks, centred, for products with a covariance.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use crate::AnyMatrix;
use crate::simd::vectorised;

/// With so few columns, plain loops beat a library product.
const NARROW: usize = 4;

/// Runs of rows that stay in the cache, with this many columns.
pub(super) fn blocks(rows: Range<usize>, columns: usize) -> impl Iterator<Item = Range<usize>> {
    let height = ((1 << 14) / columns.max(1)).clamp(48, 480) / 48 * 48;
    crate::runs::runs(rows, height)
}

/// Copies some rows, less the centre, with a column of ones after them.
pub(super) fn load(x: AnyMatrix<'_>, rows: Range<usize>, centre: &[f64], block: &mut Mat<f64>) {
    block.resize_with(rows.len(), centre.len() + 1, |_, _| 1.0);
    let mut columns = block.get_mut(.., ..centre.len());
    match x {
        AnyMatrix::Dense(x) => x.subrows(rows).copy_to(columns),
        AnyMatrix::Sparse(x) => {
            columns.fill(0.0);
            for (k, row) in rows.enumerate() {
                let (indices, values) = x.by_row().line(row);
                indices.iter().zip(values).for_each(|(&j, &it)| columns[(k, j as usize)] = it);
            }
        }
    }
    vectorised(
        #[inline(always)]
        || {
            for (j, centre) in centre.iter().enumerate() {
                block.col_as_slice_mut(j).iter_mut().for_each(|value| *value -= centre);
            }
        },
    );
}

/// products = block · factors, for a block whose last column is ones.
pub(super) fn multiply(block: &Mat<f64>, factors: &Mat<f64>, products: &mut Mat<f64>) {
    let ones = block.ncols() - 1;
    if ones > NARROW {
        return matmul(products, Accum::Replace, block, factors, 1.0, Par::Seq);
    }
    vectorised(
        #[inline(always)]
        || {
            for k in 0..factors.ncols() {
                let sums = products.col_as_slice_mut(k);
                sums.fill(factors[(ones, k)]);
                for j in 0..ones {
                    let (terms, factor) =
                        (sums.iter_mut().zip(block.col_as_slice(j)), factors[(j, k)]);
                    terms.for_each(|(sum, value)| *sum += factor * value);
                }
            }
        },
    );
}
