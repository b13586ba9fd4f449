//! Copies any matrix into columns, as `(value − shift) · row factor · scale`.

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::Matrix;
use super::lanes::Real;
use super::matrix::{widen, with_view};

/// `adjust(column)` is that column's shift and scale, and `factors` has an entry for each row.
/// A factor of zero wipes out any finite value, but lets NaN and infinities show.
pub(super) fn pack<T: Real>(
    source: Matrix<'_>,
    mut target: MatMut<'_, T>,
    adjust: impl Fn(usize) -> (f64, f64) + Copy,
    factors: &[f64],
) {
    with_view!(source, |source| pack_view(source, target, adjust, factors), |apart| {
        for (k, line) in apart.each().enumerate() {
            match apart.is_transposed {
                true => pack_view(line, target.rb_mut().subrows_mut(k, 1), adjust, &factors[k..=k]),
                false => pack_view(line, target.rb_mut().subcols_mut(k, 1), |_| adjust(k), factors),
            }
        }
    });
}

fn pack_view<E: Real, T: Real>(
    source: MatRef<'_, E>,
    mut target: MatMut<'_, T>,
    adjust: impl Fn(usize) -> (f64, f64) + Copy,
    factors: &[f64],
) {
    let (rows, columns) = source.shape();
    assert!(target.shape() == (rows, columns) && factors.len() == rows);
    if target.row_stride() == 1 && source.row_stride() == 1 {
        return pulp::Arch::new().dispatch(
            #[inline(always)]
            || copy_columns(source, target, adjust, factors),
        );
    }
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if let Some(avx) = crate::simd::Avx::detect()
        && (target.row_stride(), source.col_stride()) == (1, 1)
        && columns >= 4
    {
        done = rows - rows % 4;
        avx.run(
            #[inline(always)]
            || transpose_rows(avx, source, target.rb_mut(), adjust, &factors[..done]),
        );
    }
    // Short strips keep the lines of both matrices in cache, whatever their strides.
    for start in (done..rows).step_by(64) {
        let strip = start..rows.min(start + 64);
        for column in 0..columns {
            let (shift, scale) = adjust(column);
            let values = source.col(column).get(strip.clone()).iter().zip(&factors[strip.clone()]);
            let slots = target.rb_mut().col_mut(column).get_mut(strip.clone()).iter_mut();
            for (slot, (&value, factor)) in slots.zip(values) {
                *slot = T::round((widen(value) - shift) * factor * scale);
            }
        }
    }
}

#[inline(always)]
fn copy_columns<E: Real, T: Real>(
    source: MatRef<'_, E>,
    target: MatMut<'_, T>,
    adjust: impl Fn(usize) -> (f64, f64),
    factors: &[f64],
) {
    let (Some(source), Some(mut target)) =
        (source.try_as_col_major(), target.try_as_col_major_mut())
    else {
        return;
    };
    for column in 0..source.ncols() {
        let (shift, scale) = adjust(column);
        let values = source.col(column).as_slice().iter().zip(factors);
        for (slot, (&value, factor)) in
            target.rb_mut().col_mut(column).as_slice_mut().iter_mut().zip(values)
        {
            *slot = T::round((widen(value) - shift) * factor * scale);
        }
    }
}

/// Moves as many rows as there are factors, in squares of four by four.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_rows<E: Real, T: Real>(
    avx: crate::simd::Avx,
    source: MatRef<'_, E>,
    target: MatMut<'_, T>,
    adjust: impl Fn(usize) -> (f64, f64),
    factors: &[f64],
) {
    use std::array::from_fn;
    const STRIP: usize = 16;

    let columns = source.ncols();
    assert!(source.col_stride() == 1 && target.row_stride() == 1 && columns >= 4);
    assert!(source.shape() == target.shape() && factors.len() <= source.nrows());
    let (row_stride, column_stride) = (source.row_stride(), target.col_stride());
    let (source, target) = (source.as_ptr(), target.as_ptr_mut());
    for (strip, factors) in factors.chunks(STRIP).enumerate() {
        for square in 0..columns.div_ceil(4) {
            // The last square overlaps its neighbour rather than the edge.
            let column = (4 * square).min(columns - 4);
            let adjustments: [_; 4] = from_fn(|k| adjust(column + k));
            let row = (STRIP * strip) as isize;
            let mut from = source.wrapping_offset(row * row_stride + column as isize);
            let mut to = target.wrapping_offset(column as isize * column_stride + row);
            for &factors in factors.as_chunks::<4>().0 {
                // SAFETY: the square lies inside `source`, whose rows are contiguous.
                let rows = from_fn(|k| unsafe { avx.load(from.offset(k as isize * row_stride)) });
                let values = avx.transpose(rows);
                for (k, (shift, scale)) in adjustments.into_iter().enumerate() {
                    let values = avx.adjust(values[k], shift, factors, scale);
                    // SAFETY: the square lies inside `target`, whose columns are contiguous.
                    unsafe { avx.store(to.offset(k as isize * column_stride), values) };
                }
                (from, to) = (from.wrapping_offset(4 * row_stride), to.wrapping_add(4));
            }
        }
    }
}
