//! A few hundred rows of `[X y 1]`, copied into aligned columns that stay in cache.

use std::ops::Range;

use bytemuck::Pod;
use faer::MatMut;
use pulp::Simd;

use super::Dense;
use super::lanes::Real;
use super::pack::pack;
use super::prefetch::LINE;

/// Columns are followed by zeros up to a multiple of this, so kernels have no ragged ends.
pub(super) const PADDING: usize = 32;

/// How a column enters a block: as `(value − shift) · scale`.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// In the column's own units.
    pub shift: f64,
    /// A power of two.
    pub scale: f64,
}

impl Frame {
    /// The value as it is.
    pub const RAW: Self = Self { shift: 0.0, scale: 1.0 };
}

pub(super) struct Block<T> {
    values: Vec<T>,
    start: usize,
    stride: usize,
    rows: usize,
    factors: Vec<f64>,
}

impl<T: Real> Block<T> {
    /// Room for `rows` by `columns`, all zero.
    pub fn new(rows: usize, columns: usize) -> Self {
        let line = LINE / size_of::<T>();
        // An odd number of cache lines keeps neighbouring columns in different cache sets.
        let stride = rows.next_multiple_of(PADDING) + line;
        let values = vec![T::zeroed(); stride * columns + line];
        let start = values.as_ptr().align_offset(LINE).min(line);
        Self { values, start, stride, rows: 0, factors: vec![1.0; rows] }
    }

    /// Fills the first columns with these rows of `[X y 1]`, each times `factor(its weight)`.
    pub fn load(
        &mut self,
        data: &Dense<'_>,
        rows: Range<usize>,
        frames: &[Frame],
        factor: impl Fn(f64) -> f64,
    ) {
        self.resize(rows.len());
        let factors = &mut self.factors[..rows.len()];
        if let Some(weights) = data.weights {
            factors.iter_mut().zip(&weights[rows.clone()]).for_each(|(f, &w)| *f = factor(w));
        }
        let mut values = &mut self.values[self.start..];
        let (x_frames, y_frames) = frames.split_at(data.x.columns());
        for (matrix, frames) in [(data.x, x_frames), (data.y, y_frames)] {
            let (columns, stride) = (matrix.columns(), self.stride);
            let (part, rest) = values.split_at_mut(columns * stride);
            let target =
                MatMut::from_column_major_slice_with_stride_mut(part, rows.len(), columns, stride);
            let adjust = |column: usize| (frames[column].shift, frames[column].scale);
            pack(matrix.subrows(rows.clone()), target, adjust, factors);
            values = rest;
        }
        values.iter_mut().zip(factors).for_each(|(one, factor)| *one = T::round(*factor));
    }

    /// Sets the number of rows in use, and restores the zeros after them.
    pub fn resize(&mut self, rows: usize) {
        if rows < self.rows {
            for column in self.values[self.start..].chunks_exact_mut(self.stride) {
                column[rows..self.rows].fill(T::zeroed());
            }
        }
        self.rows = rows;
    }

    /// A column as vectors, the last filled up with zeros.
    #[inline(always)]
    pub fn column<V: Pod>(&self, column: usize) -> &[V] {
        bytemuck::cast_slice(&self.values[self.span::<V>(column)])
    }

    #[inline(always)]
    pub fn column_mut<V: Pod>(&mut self, column: usize) -> &mut [V] {
        let span = self.span::<V>(column);
        bytemuck::cast_slice_mut(&mut self.values[span])
    }

    /// The vector at `step` of each column in turn.
    #[inline(always)]
    pub fn across<V: Pod>(&self, step: usize) -> impl Iterator<Item = V> {
        let lanes = size_of::<V>() / size_of::<T>();
        let columns = self.values[self.start..].chunks_exact(self.stride);
        columns.map(move |column| bytemuck::cast_slice(&column[step * lanes..][..lanes])[0])
    }

    /// Several columns at once, in rising order.
    #[inline(always)]
    pub fn columns_mut<const N: usize>(&mut self, columns: [usize; N]) -> [&mut [T]; N] {
        let (mut rest, mut passed) = (&mut self.values[self.start..], 0);
        columns.map(|column| {
            let from_here = &mut std::mem::take(&mut rest)[(column - passed) * self.stride..];
            let (values, after) = from_here.split_at_mut(self.stride);
            (rest, passed) = (after, column + 1);
            &mut values[..self.rows]
        })
    }

    #[inline(always)]
    fn span<V>(&self, column: usize) -> Range<usize> {
        let (start, lanes) = (self.start + column * self.stride, size_of::<V>() / size_of::<T>());
        start..start + self.rows.div_ceil(lanes) * lanes
    }
}

impl Block<f64> {
    /// The Euclidean length of a column.
    #[inline(always)]
    pub fn norm<S: Simd>(&self, simd: S, column: usize) -> f64 {
        let mut squares = [simd.splat_f64s(0.0); 4];
        for values in self.column::<[S::f64s; 4]>(column) {
            for (square, &value) in squares.iter_mut().zip(values) {
                *square = simd.mul_add_e_f64s(value, value, *square);
            }
        }
        let [a, b, c, d] = squares;
        simd.reduce_sum_f64s(simd.add_f64s(simd.add_f64s(a, b), simd.add_f64s(c, d))).sqrt()
    }

    /// The largest size in a column. NaN may go unnoticed.
    #[inline(always)]
    pub fn peak<S: Simd>(&self, simd: S, column: usize) -> f64 {
        let mut peaks = [simd.splat_f64s(0.0); 4];
        for values in self.column::<[S::f64s; 4]>(column) {
            for (peak, &value) in peaks.iter_mut().zip(values) {
                *peak = simd.max_f64s(*peak, simd.abs_f64s(value));
            }
        }
        let [a, b, c, d] = peaks;
        simd.reduce_max_f64s(simd.max_f64s(simd.max_f64s(a, b), simd.max_f64s(c, d)))
    }
}

/// The row factor that drops rows of weight zero and leaves the others as they are.
pub(super) fn keep_counted(weight: f64) -> f64 {
    if weight > 0.0 { 1.0 } else { 0.0 }
}
