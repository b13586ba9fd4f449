//! What gradient methods ask of the rows, and the answers of dense ones.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut};
use memmap2::MmapMut;

use super::strips::{BLOCK_ENTRIES, Strips, add_strips, centred_dot, strips, sum_of};
use super::{Arrays, Batches, Dense, Matrix, Sweeper};
use crate::runs::runs;
use crate::simd::vectorised;
use crate::{Error, Result, Threads};

/// Rows that follow each other are fetched this many entries early.
pub(crate) const AHEAD: usize = 800;

/// The residual r = (x − centre) · coef + level − share · y.
#[derive(Clone, Copy)]
pub struct Combination<'a> {
    /// What is taken from each column first.
    pub centre: &'a [f64],
    /// One for each column.
    pub coef: &'a [f64],
    /// The prediction at the centre.
    pub level: f64,
    /// 1 for a gradient, and 0 for a product with the Hessian.
    pub share: f64,
}

/// The rows of one target. All means are weighted.
pub trait Rows {
    /// In one read, writes the mean of r · (x − centre), and returns those of r and of r² / 2.
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]>;

    /// The mean products of these centred columns. One past the last is a column of ones.
    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>>;

    /// For batches of this size, hands over the rows as [`Source::pass`](super::Source::pass) does,
    /// stored one after another. Rows in memory make a single window.
    fn each_window(
        &mut self,
        batch: usize,
        threads: Threads<'_>,
        visit: VisitWindow<'_>,
    ) -> Result<bool>;

    /// The same for a seeded sample from all the rows, about as large as a window.
    fn sample(&mut self, _seed: u64, threads: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool> {
        self.each_window(1, threads, visit)
    }

    /// Takes the place of windows, for rows that work out their own batches.
    fn batches(&mut self) -> Option<&mut dyn Batches> {
        None
    }

    /// The residuals at a point, if they can follow one coefficient at the cost of its non-zeros.
    fn sweeper(&mut self, _: Combination<'_>, _: Threads<'_>) -> Result<Option<Sweeper<'_>>> {
        Ok(None)
    }
}

/// Takes some rows, and returns whether it wants more.
pub type VisitWindow<'a> = &'a mut dyn FnMut(Arrays<'_>) -> Result<bool>;

pub(super) struct DenseRows<'a> {
    data: Dense<'a>,
    /// X row after row, where shuffled reads of it would otherwise touch a line for each entry.
    by_row: Option<MmapMut>,
    parts: Vec<Part>,
}

/// The rows of one thread, and its sums.
#[derive(Default)]
struct Part {
    rows: Range<usize>,
    slopes: Vec<f64>,
    means: [f64; 2],
    residuals: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'a> DenseRows<'a> {
    pub fn new(data: Dense<'a>) -> Self {
        Self { data, by_row: None, parts: Vec::new() }
    }
}

impl Rows for DenseRows<'_> {
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        let Self { data, parts, .. } = self;
        if parts.is_empty() {
            let part = |rows| Part { rows, slopes: slopes.to_vec(), ..Part::default() };
            parts.extend(threads.ranges(data.x.rows(), 4 * data.x.columns()).map(part));
        }
        match &mut parts[..] {
            [only] => only.add_up(data, at, threads)?,
            all => threads
                .map(all, |part| part.add_up(data, at, threads))
                .into_iter()
                .collect::<Result<()>>()?,
        }
        slopes.fill(0.0);
        Ok(parts.iter().fold([0.0; 2], |means, part| {
            slopes.iter_mut().zip(&part.slopes).for_each(|(sum, slope)| *sum += slope);
            [means[0] + part.means[0], means[1] + 0.5 * part.means[1]]
        }))
    }

    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let (data, size) = (self.data, columns.len());
        let mut products = Mat::zeros(size, size);
        for rows in runs(0..data.x.rows(), 512) {
            threads.check()?;
            let (mut block, x) = (Mat::zeros(size, rows.len()), data.x.transpose());
            for (i, row) in rows.clone().enumerate() {
                let root = (data.weight(row) / data.tally.weight.0).sqrt();
                let in_place = x.as_columns().map(|x| x.col(row).as_slice());
                let get = |j| in_place.map_or_else(|| x.get(j, row), |values| values[j]);
                for (entry, &j) in block.col_as_slice_mut(i).iter_mut().zip(columns) {
                    *entry = root * centre.get(j).map_or(1.0, |centre| get(j) - centre);
                }
            }
            threads.with_faer(size * size * rows.len(), |par| {
                matmul(&mut products, Accum::Add, &block, block.transpose(), 1.0, par);
            });
        }
        Ok(products)
    }

    fn each_window(
        &mut self,
        _: usize,
        threads: Threads<'_>,
        visit: VisitWindow<'_>,
    ) -> Result<bool> {
        let (data, (rows, columns)) = (self.data, (self.data.x.rows(), self.data.x.columns()));
        if data.x.is_by_column() && columns > 1 && self.by_row.is_none() {
            let mut rest: &mut [f64] =
                cast_slice_mut(self.by_row.insert(large_buffer(rows * columns)?));
            let parts = threads.ranges(rows, 8 * columns);
            let parts =
                parts.filter_map(|rows| Some((rest.split_off_mut(..rows.len() * columns)?, rows)));
            threads.map(parts, |(copy, rows)| {
                for (copy, rows) in copy.chunks_mut(256 * columns).zip(runs(rows, 256)) {
                    let copy = MatMut::from_column_major_slice_mut(copy, columns, rows.len());
                    data.x.subrows(rows).transpose().copy_to(copy);
                }
            });
        }
        let copy =
            self.by_row.as_ref().map(|it| Matrix::row_major::<f64>(cast_slice(it), rows, columns));
        visit(Dense { x: copy.unwrap_or(Ok(data.x))?, ..data }.into())
    }
}

/// Room for this many doubles. Ordinary pages would take longer to fault in than to fill.
fn large_buffer(length: usize) -> Result<MmapMut> {
    let refusal = |_| {
        Error::OutOfMemory("there is no room for a copy of X; pass it in row-major order".into())
    };
    let buffer = MmapMut::map_anon(length * size_of::<f64>()).map_err(refusal)?;
    #[cfg(target_os = "linux")]
    let _ = buffer.advise(memmap2::Advice::HugePage);
    Ok(buffer)
}

impl Part {
    fn add_up(
        &mut self,
        data: &Dense<'_>,
        at: Combination<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        let Self { rows, slopes, means, residuals, scratch } = self;
        slopes.fill(0.0);
        *means = [0.0; 2];
        let (is_by_column, columns) = (data.x.is_by_column(), data.x.columns());
        // Sums over short runs keep the rounding of the loss from growing with the rows.
        let height = match (3 * BLOCK_ENTRIES / 2 / columns.max(1)).min(2048) {
            fitting if is_by_column => fitting.max(256).next_multiple_of(16),
            fitting => fitting.max(4),
        };
        for rows in runs(rows.clone(), height) {
            threads.check()?;
            let (part, sums) = (data.x.subrows(rows.clone()), &mut [0.0; 2]);
            let block = strips(if is_by_column { part } else { part.transpose() }, scratch);
            residuals.clear();
            residuals.resize(if is_by_column { rows.len() } else { 0 }, 0.0);
            vectorised(
                #[inline(always)]
                || {
                    if is_by_column {
                        add_by_column(data, at, block, rows.start, sums, residuals, slopes);
                    } else {
                        add_by_row(data, at, block, rows.start, sums, slopes);
                    }
                },
            );
            *means = [means[0] + sums[0], means[1] + sums[1]];
        }
        Ok(())
    }
}

/// Each row is still in the first-level cache when its residual is known.
#[inline(always)]
fn add_by_row(
    data: &Dense<'_>,
    at: Combination<'_>,
    rows: Strips<'_>,
    first: usize,
    sums: &mut [f64; 2],
    slopes: &mut [f64],
) {
    let centre = &at.centre[..slopes.len()];
    add_strips(
        slopes,
        rows,
        #[inline(always)]
        |k| {
            weigh(
                data,
                at,
                sums,
                first + k,
                centred_dot(rows.col(k).as_slice(), AHEAD, centre, at.coef),
            )
        },
        |_, j| centre[j],
    );
}

/// The second sweep finds the block in cache, and fetches the next one as it goes.
#[inline(always)]
fn add_by_column(
    data: &Dense<'_>,
    at: Combination<'_>,
    columns: Strips<'_>,
    first: usize,
    sums: &mut [f64; 2],
    residuals: &mut [f64],
    slopes: &mut [f64],
) {
    let (rows, per_weight) = (first..first + residuals.len(), data.tally.weight.0.recip());
    let targets = MatMut::from_column_major_slice_mut(residuals, rows.len(), 1);
    data.y.subrows(rows.clone()).copy_to(targets);
    residuals.iter_mut().for_each(|y| *y = at.level - at.share * *y);
    add_strips(residuals, columns, |j| at.coef[j], |j, _| at.centre[j]);
    if let Some(weights) = data.weights.map(|all| &all[rows]) {
        sums[1] = sum_of([residuals, weights, weights], 0, |r, w, _| r * (w * per_weight) * r);
        residuals.iter_mut().zip(weights).for_each(|(r, w)| *r *= w * per_weight);
    } else {
        sums[1] = sum_of([&*residuals; 3], 0, |r, _, _| r * per_weight * r);
        residuals.iter_mut().for_each(|r| *r *= per_weight);
    }
    sums[0] = sum_of([&*residuals; 3], 0, |r, _, _| r);
    for (j, (slope, &centre)) in slopes.iter_mut().zip(at.centre).enumerate() {
        let column = columns.col(j).as_slice();
        *slope += sum_of([column, residuals, residuals], column.len(), |x, r, _| (x - centre) * r);
    }
}

/// Completes a row's residual r, adds its shares of the means of r and r², and returns the first.
#[inline(always)]
fn weigh(
    data: &Dense<'_>,
    at: Combination<'_>,
    sums: &mut [f64; 2],
    row: usize,
    fitted: f64,
) -> f64 {
    let residual = fitted + (at.level - at.share * data.y.get(row, 0));
    let weighted = residual * (data.weight(row) / data.tally.weight.0);
    *sums = [sums[0] + weighted, sums[1] + weighted * residual];
    weighted
}
