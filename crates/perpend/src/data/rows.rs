//! What gradient methods ask of the rows, and the answers of dense ones.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut};

use super::block::blocks;
use super::prefetch::{LINE, prefetch};
use super::strips::{BLOCK_ENTRIES, add_centred, centred_dot, for_each_row, strips, sum_of};
use super::{Dense, Matrix};
use crate::{Result, Threads};

/// The residual r = (x − centre) · coef + level − share · y.
#[derive(Clone, Copy)]
pub struct Combination<'a> {
    pub centre: &'a [f64],
    pub coef: &'a [f64],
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

    /// Prepares for batches. Returns the rows that count, and the largest curvature of any:
    /// its weight over the mean weight, times `base` + Σ metric · (x − centre)².
    fn open_batches(
        &mut self,
        centre: &[f64],
        metric: &[f64],
        base: f64,
        threads: Threads<'_>,
    ) -> Result<(Vec<usize>, f64)>;

    /// The estimate of [`gradient`](Self::gradient) from a batch, without the loss. The rows in
    /// `coming` will be asked for soon.
    fn batch_gradient(
        &mut self,
        batch: &[usize],
        coming: &[usize],
        at: Combination<'_>,
        slopes: &mut [f64],
    ) -> f64;
}

pub(super) struct DenseRows<'a> {
    data: Dense<'a>,
    /// X row after row, where shuffled reads of it would otherwise touch a line for each entry.
    by_row: Vec<f64>,
    parts: Vec<Part>,
    scratch: Vec<f64>,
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
        Self { data, by_row: Vec::new(), parts: Vec::new(), scratch: Vec::new() }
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
        for (rows, _) in blocks(0..data.x.rows(), 512) {
            threads.check()?;
            let block = Mat::from_fn(size, rows.len(), |k, i| {
                let (row, j) = (rows.start + i, columns[k]);
                let value = centre.get(j).map_or(1.0, |centre| data.x.get(row, j) - centre);
                value * (data.weight(row) / data.tally.weight.0).sqrt()
            });
            threads.with_faer(size * size * rows.len(), |par| {
                matmul(&mut products, Accum::Add, &block, block.transpose(), 1.0, par);
            });
        }
        Ok(products)
    }

    fn open_batches(
        &mut self,
        centre: &[f64],
        metric: &[f64],
        base: f64,
        threads: Threads<'_>,
    ) -> Result<(Vec<usize>, f64)> {
        let (data, (rows, columns)) = (self.data, (self.data.x.rows(), self.data.x.columns()));
        if data.x.is_by_column() && columns > 1 && self.by_row.is_empty() {
            self.by_row = vec![0.0; rows * columns];
            let mut rest = &mut self.by_row[..];
            let parts = threads.ranges(rows, 8 * columns);
            let parts =
                parts.filter_map(|rows| Some((rest.split_off_mut(..rows.len() * columns)?, rows)));
            threads.map(parts, |(copy, rows)| {
                for (copy, (rows, _)) in copy.chunks_mut(256 * columns).zip(blocks(rows, 256)) {
                    let copy = MatMut::from_column_major_slice_mut(copy, columns, rows.len());
                    data.x.subrows(rows).transpose().copy_to(copy);
                }
            });
        }
        let x = by_row(&data, &self.by_row);
        let parts = threads.map(threads.ranges(rows, 4 * columns), |rows| {
            let mut largest = 0.0;
            for_each_row(
                x,
                rows,
                &mut Vec::new(),
                threads,
                #[inline(always)]
                |row, values| {
                    let square = sum_of([values, centre, metric], |x, centre, m| {
                        (x - centre) * m * (x - centre)
                    });
                    largest = f64::max(largest, data.weight(row) * (base + square));
                },
            )?;
            Ok(largest)
        });
        let largest =
            parts.into_iter().try_fold(0.0, |all, part: Result<f64>| part.map(|it| it.max(all)))?;
        let mut counted = Vec::with_capacity(data.tally.rows);
        counted.extend(data.counted_rows());
        Ok((counted, largest * (data.tally.rows as f64 / data.tally.weight.0)))
    }

    fn batch_gradient(
        &mut self,
        batch: &[usize],
        coming: &[usize],
        at: Combination<'_>,
        slopes: &mut [f64],
    ) -> f64 {
        let Self { data, by_row: copy, scratch, .. } = self;
        let x = by_row(data, copy);
        let per_weight = data.tally.rows as f64 / (data.tally.weight.0 * batch.len() as f64);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut mean = 0.0;
                slopes.fill(0.0);
                for (k, &row) in batch.iter().enumerate() {
                    if let Some(&later) = coming.get(k) {
                        fetch_row(x, later);
                        fetch_row(data.y, later);
                        data.weights.inspect(|weights| prefetch(&weights[later]));
                    }
                    let values = match x.transpose().as_columns() {
                        Some(in_place) => in_place.col(row).as_slice(),
                        None => {
                            strips(x.subrows(row..row + 1).transpose(), scratch).col(0).as_slice()
                        }
                    };
                    let offset = at.level - at.share * data.y.get(row, 0);
                    let weighted = (centred_dot(values, at.centre, at.coef) + offset)
                        * (data.weight(row) * per_weight);
                    add_centred(slopes, weighted, values, at.centre);
                    mean += weighted;
                }
                mean
            },
        )
    }
}

#[inline(always)]
fn by_row<'a>(data: &Dense<'a>, copy: &'a [f64]) -> Matrix<'a> {
    if copy.is_empty() {
        return data.x;
    }
    faer::MatRef::from_row_major_slice(copy, data.x.rows(), data.x.columns()).into()
}

#[inline(always)]
fn fetch_row(matrix: Matrix<'_>, row: usize) {
    super::matrix::with_view!(matrix, |view| {
        let first = view.as_ptr().wrapping_offset(row as isize * view.row_stride());
        let bytes = first.wrapping_add(view.ncols()).addr() - (first.addr() & !(LINE - 1));
        (0..bytes).step_by(LINE).for_each(|at| prefetch(first.wrapping_byte_add(at)));
    });
}

impl Part {
    fn add_up(
        &mut self,
        data: &Dense<'_>,
        at: Combination<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        let Self { rows, slopes, means, residuals, scratch } = self;
        let per_weight = data.tally.weight.0.recip();
        slopes.fill(0.0);
        *means = [0.0; 2];
        // Sums over short runs keep the rounding of the loss from growing with the rows.
        let height = (2 * BLOCK_ENTRIES / data.x.columns().max(1)).clamp(256, 2048);
        for (rows, _) in blocks(rows.clone(), height) {
            let mut sums = [0.0; 2];
            let mut weigh = |row: usize, fitted: f64| {
                let residual = fitted + (at.level - at.share * data.y.get(row, 0));
                let weighted = residual * (data.weight(row) * per_weight);
                sums = [sums[0] + weighted, sums[1] + weighted * residual];
                weighted
            };
            if data.x.is_by_column() {
                threads.check()?;
                residuals.clear();
                residuals.resize(rows.len(), 0.0);
                let block = strips(data.x.subrows(rows.clone()), scratch);
                pulp::Arch::new().dispatch(
                    #[inline(always)]
                    || {
                        for (j, (&centre, &coef)) in at.centre.iter().zip(at.coef).enumerate() {
                            let values = residuals.iter_mut().zip(block.col(j).as_slice());
                            values
                                .for_each(|(residual, value)| *residual += (value - centre) * coef);
                        }
                        rows.zip(&mut *residuals).for_each(|(row, r)| *r = weigh(row, *r));
                        for (j, (slope, &centre)) in slopes.iter_mut().zip(at.centre).enumerate() {
                            let column = block.col(j).as_slice();
                            let next = column.as_ptr_range().end;
                            (0..size_of_val(column))
                                .step_by(LINE)
                                .for_each(|at| prefetch(next.wrapping_byte_add(at)));
                            *slope +=
                                sum_of([column, residuals, residuals], |x, r, _| (x - centre) * r);
                        }
                    },
                );
            } else {
                for_each_row(
                    data.x,
                    rows,
                    scratch,
                    threads,
                    #[inline(always)]
                    |row, values| {
                        add_centred(
                            slopes,
                            weigh(row, centred_dot(values, at.centre, at.coef)),
                            values,
                            at.centre,
                        );
                    },
                )?;
            }
            *means = [means[0] + sums[0], means[1] + sums[1]];
        }
        Ok(())
    }
}
