//! The matrix V, or a stand-in of low rank, behind the one thing that is asked of it: a product.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::low_rank::{LowRank, cross};
use crate::simd::vectorised;
use crate::{Result, Sparse, Threads};

/// Rows of a factor are worked on in blocks of this many.
pub const BLOCK: usize = 256;

/// The most columns of a factor whose sums stay in registers.
const WIDEST_STRIP: usize = 32;

/// A factor has a row for each row of V, as W does, or for each column, as H' does.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Rows,
    Columns,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Dense(MatRef<'a, f64>),
    Sparse(&'a Sparse<'a>),
    LowRank(&'a LowRank),
}

/// V or V' times a factor, ready to be worked out a block at a time.
pub enum Product<'a> {
    Dense(MatRef<'a, f64>, Cow<'a, Mat<f64>>),
    /// The factor in strips of the given width, each row after row.
    Sparse(&'a Sparse<'a>, Vec<Vec<f64>>, usize),
}

impl Side {
    /// This side's one of a pair, and then the other.
    pub fn first<T>(self, rows: T, columns: T) -> (T, T) {
        if self == Self::Rows { (rows, columns) } else { (columns, rows) }
    }
}

impl<'a> Source<'a> {
    pub fn shape(self) -> (usize, usize) {
        match self {
            Self::Dense(v) => v.shape(),
            Self::Sparse(v) => (v.rows(), v.columns()),
            Self::LowRank(v) => (v.left.nrows(), v.right.nrows()),
        }
    }

    /// About how many multiplications a product takes for each column of the factor.
    pub fn cost(self) -> usize {
        let (rows, columns) = self.shape();
        match self {
            Self::Dense(_) => rows * columns,
            Self::Sparse(v) => 4 * v.entries(),
            Self::LowRank(v) => (rows + columns) * v.left.ncols(),
        }
    }

    /// The product with the `other` factor, which has a row for each of this `side`.
    pub fn times(self, side: Side, other: &'a Mat<f64>, threads: Threads<'_>) -> Product<'a> {
        match self {
            Self::Dense(v) => Product::Dense(side.first(v, v.transpose()).0, Cow::Borrowed(other)),
            Self::LowRank(v) => {
                let (near, far) = side.first(&v.left, &v.right);
                Product::Dense(near.as_ref(), Cow::Owned(cross(far, other, threads)))
            }
            Self::Sparse(v) => {
                let width = other.ncols().next_multiple_of(8).min(WIDEST_STRIP);
                let mut strips =
                    vec![vec![0.0; other.nrows() * width]; other.ncols().div_ceil(width)];
                for (strip, first) in strips.iter_mut().zip((0..).step_by(width)) {
                    let count = width.min(other.ncols() - first);
                    let strip = MatMut::from_row_major_slice_mut(strip, other.nrows(), width);
                    strip.subcols_mut(0, count).copy_from(other.subcols(first, count));
                }
                let lines = if side == Side::Rows { v.by_row() } else { v.by_column() };
                Product::Sparse(lines, strips, width)
            }
        }
    }

    /// The same product, whole.
    pub fn multiply(
        self,
        side: Side,
        other: &'a Mat<f64>,
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let ((rows, columns), product) = (self.shape(), self.times(side, other, threads));
        let mut all = Mat::zeros(side.first(rows, columns).0, other.ncols());
        let work = |rows, block: MatMut<'_, f64>| {
            product.write(rows, block);
            Ok(())
        };
        each_block(all.as_mut(), self.cost() * other.ncols(), threads, work)?;
        Ok(all)
    }
}

impl Product<'_> {
    pub fn write(&self, rows: Range<usize>, mut out: MatMut<'_, f64>) {
        match self {
            Self::Dense(a, b) => {
                matmul(out, Accum::Replace, a.subrows(rows.start, rows.len()), &**b, 1.0, Par::Seq);
            }
            Self::Sparse(lines, strips, width) => vectorised(
                #[inline(always)]
                || {
                    for (strip, first) in strips.iter().zip((0..).step_by(*width)) {
                        let out = out.rb_mut().get_mut(.., first..);
                        match width {
                            8 => gather::<8>(lines, rows.start, strip, out),
                            16 => gather::<16>(lines, rows.start, strip, out),
                            24 => gather::<24>(lines, rows.start, strip, out),
                            _ => gather::<WIDEST_STRIP>(lines, rows.start, strip, out),
                        }
                    }
                },
            ),
        }
    }
}

#[inline(always)]
fn gather<const WIDTH: usize>(
    lines: &Sparse<'_>,
    first: usize,
    strip: &[f64],
    mut out: MatMut<'_, f64>,
) {
    let strip = strip.as_chunks::<WIDTH>().0;
    for row in 0..out.nrows() {
        let ((indices, values), mut sums) = (lines.line(first + row), [0.0; WIDTH]);
        for (&index, value) in indices.iter().zip(values) {
            for (sum, factor) in sums.iter_mut().zip(&strip[index as usize]) {
                *sum += value * factor;
            }
        }
        // A copy lets the sums themselves stay in registers.
        let finished = std::hint::black_box(sums);
        out.rb_mut().row_mut(row).iter_mut().zip(finished).for_each(|(out, sum)| *out = sum);
    }
}

/// Runs `work` on each block of a factor's rows, which takes `cost` multiplications in all. Threads
/// take blocks as they come free, and the results keep their order, so their number changes nothing.
pub fn each_block<R: Send>(
    factor: MatMut<'_, f64>,
    cost: usize,
    threads: Threads<'_>,
    work: impl Fn(Range<usize>, MatMut<'_, f64>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (count, mut rest) = (factor.nrows().div_ceil(BLOCK), Some(factor));
    let queue = Mutex::new((0..count).filter_map(move |index| {
        let rows = rest.as_ref()?.nrows().min(BLOCK);
        let (block, others) = rest.take()?.split_at_row_mut(rows);
        rest = Some(others);
        Some((index * BLOCK..index * BLOCK + rows, block))
    }));
    let done = threads.map(threads.ranges(count, cost / count.max(1)), |_| {
        let blocks = std::iter::from_fn(|| queue.lock().ok()?.next());
        let finish = |(rows, block): (Range<usize>, _)| {
            threads.check()?;
            Ok((rows.start, work(rows, block)?))
        };
        blocks.map(finish).collect::<Result<Vec<_>>>()
    });
    let mut done: Vec<_> =
        done.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    done.sort_by_key(|(first, _)| *first);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
