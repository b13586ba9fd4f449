//! Gradients and products of sparse rows, in whichever layout they are stored.

use std::ops::Range;

use faer::Mat;

use super::{Far, SparseRows, Sweeper};
use crate::data::block::blocks;
use crate::data::rows::{VisitWindow, weigh};
use crate::data::{Arrays, Combination, Rows};
use crate::linalg::Real;
use crate::{Result, Threads};

/// Sums over short runs keep the rounding of the loss from growing with the rows.
const RUN: usize = 2048;

pub struct SparseReader<'a> {
    rows: SparseRows<'a>,
    far: Far,
    /// The coefficients, with zeros for the far columns.
    near: Vec<f64>,
    parts: Vec<Part>,
}

/// The lines of one thread.
struct Part {
    lines: Range<usize>,
    /// Across those lines: for rows a sum for each column, and for columns one for each row.
    sums: Vec<f64>,
    far_slopes: Vec<f64>,
}

impl<'a> SparseReader<'a> {
    pub(in crate::data) fn new(rows: SparseRows<'a>) -> Self {
        Self { far: Far::of(&rows), rows, near: Vec::new(), parts: Vec::new() }
    }

    /// Splits off the far columns, and returns what centring the others adds to every residual.
    fn prepare(&mut self, at: Combination<'_>, threads: Threads<'_>) -> f64 {
        if self.parts.is_empty() {
            let x = self.rows.x;
            let across = if x.is_by_row() { x.columns() } else { x.rows() };
            // Together, the sums take no more memory than the matrix.
            let count = threads.ranges(x.entries(), 8).len().min(x.entries() / across.max(1));
            let far_slopes = || vec![0.0; self.far.columns.len()];
            let part = |lines| Part { lines, sums: vec![0.0; across], far_slopes: far_slopes() };
            self.parts = x.runs(count.max(1)).map(part).collect();
        }
        self.near.clear();
        self.near.extend(at.coef);
        self.far.columns.iter().for_each(|&j| self.near[j] = 0.0);
        -f64::dot(&self.near, at.centre)
    }

    fn gradient_by_row(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        let offset = self.prepare(at, threads);
        let Self { rows: SparseRows { x, rest }, far, near, parts } = self;
        let found = threads.map(&mut *parts, |Part { lines, sums, far_slopes }| {
            let (sums, mut means) = (&mut sums[..near.len()], [0.0; 2]);
            sums.fill(0.0);
            far_slopes.fill(0.0);
            for (rows, _) in blocks(lines.clone(), RUN) {
                threads.check()?;
                let mut run = [0.0; 2];
                for row in rows {
                    let line = x.line(row);
                    let fitted = gather(line, near) + offset + far.fitted(row, at);
                    let weighted = weigh(rest, at, &mut run, row, fitted);
                    scatter(line, weighted, sums);
                    far.add_slopes(row, weighted, at.centre, far_slopes);
                }
                means = [means[0] + run[0], means[1] + run[1]];
            }
            Ok(means)
        });
        slopes.fill(0.0);
        parts.iter().for_each(|part| f64::add_scaled(slopes, 1.0, &part.sums));
        let add =
            |all: [f64; 2], part: Result<[f64; 2]>| part.map(|it| [all[0] + it[0], all[1] + it[1]]);
        found.into_iter().try_fold([0.0; 2], add)
    }

    /// Leaves (x − centre) · coef of each row in the sums of the first part.
    fn fit_by_column(&mut self, at: Combination<'_>, threads: Threads<'_>) -> Result<()> {
        let offset = self.prepare(at, threads);
        let Self { rows: SparseRows { x, .. }, far, near, parts, .. } = self;
        threads.check()?;
        threads.map(&mut *parts, |Part { lines, sums, .. }| {
            sums.fill(0.0);
            let moving = lines.clone().filter(|&j| near[j] != 0.0);
            moving.for_each(|j| scatter(x.line(j), near[j], sums));
        });
        let (first, others) = parts.split_at_mut(1);
        let fitted = &mut first[0].sums;
        others.iter().for_each(|part| f64::add_scaled(fitted, 1.0, &part.sums));
        fitted.iter_mut().enumerate().for_each(|(row, it)| *it += offset + far.fitted(row, at));
        Ok(())
    }

    fn gradient_by_column(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        self.fit_by_column(at, threads)?;
        let Self { rows: SparseRows { x, rest }, far, parts, .. } = self;
        let (Part { sums: weighted, far_slopes, .. }, mut means) = (&mut parts[0], [0.0; 2]);
        far_slopes.fill(0.0);
        for (rows, _) in blocks(0..x.rows(), RUN) {
            let mut run = [0.0; 2];
            for row in rows {
                weighted[row] = weigh(rest, at, &mut run, row, weighted[row]);
                far.add_slopes(row, weighted[row], at.centre, far_slopes);
            }
            means = [means[0] + run[0], means[1] + run[1]];
        }
        let (mut left, weighted) = (slopes, &parts[0].sums);
        let runs = parts.iter().filter_map(|it| Some((left.split_off_mut(..it.lines.len())?, it)));
        threads.map(runs, |(slopes, part)| {
            let columns = slopes.iter_mut().zip(part.lines.clone());
            columns.for_each(|(slope, j)| *slope = gather(x.line(j), weighted));
        });
        Ok(means)
    }
}

impl Rows for SparseReader<'_> {
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        let [mean, square] = match self.rows.x.is_by_row() {
            true => self.gradient_by_row(at, slopes, threads)?,
            false => self.gradient_by_column(at, slopes, threads)?,
        };
        f64::add_scaled(slopes, -mean, at.centre);
        for (k, &j) in self.far.columns.iter().enumerate() {
            slopes[j] = self.parts.iter().map(|part| part.far_slopes[k]).sum();
        }
        Ok([mean, 0.5 * square])
    }

    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let (x, rest, far, size) = (self.rows.x.by_row(), self.rows.rest, &self.far, columns.len());
        let mut places = vec![None; x.columns() + 1];
        columns.iter().enumerate().for_each(|(k, &j)| places[j] = Some(k));
        let (mut raw, mut means) = (Mat::<f64>::zeros(size, size), vec![0.0; size]);
        let mut entries = Vec::new();
        for (rows, _) in blocks(0..x.rows(), RUN) {
            threads.check()?;
            for row in rows {
                let (indices, values) = x.line(row);
                let stored = indices.iter().map(|&j| j as usize).zip(values.iter().copied());
                let full = far.each().map(|(j, values)| (j, values[row] - centre[j]));
                let all =
                    stored.filter(|it| !far.is_far[it.0]).chain(full).chain([(x.columns(), 1.0)]);
                entries.clear();
                entries.extend(all.filter_map(|(j, value)| Some((places[j]?, value))));
                for &(b, second) in &entries {
                    let weighted = second * (rest.weight(row) / rest.tally.weight.0);
                    means[b] += weighted;
                    entries.iter().for_each(|&(a, first)| raw[(a, b)] += first * weighted);
                }
            }
        }
        let pending = |j: usize| if far.is_far.get(j) == Some(&false) { centre[j] } else { 0.0 };
        Ok(Mat::from_fn(size, size, |a, b| {
            let (of_a, of_b) = (pending(columns[a]), pending(columns[b]));
            raw[(a, b)] - of_a * (means[b] - of_b) - means[a] * of_b
        }))
    }

    fn each_window(&mut self, _: usize, _: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool> {
        visit(Arrays { dense: self.rows.rest, sparse: Some(self.rows.x.by_row()) })
    }

    fn sweeper(
        &mut self,
        at: Combination<'_>,
        threads: Threads<'_>,
    ) -> Result<Option<Sweeper<'_>>> {
        if self.rows.x.is_by_row() {
            (self.rows.x, self.parts) = (self.rows.x.by_column(), Vec::new());
        }
        self.fit_by_column(at, threads)?;
        let (SparseRows { x, rest }, residuals) = (self.rows, &mut self.parts[0].sums);
        residuals.iter_mut().enumerate().for_each(|(row, it)| *it += at.level - rest.y.get(row, 0));
        Ok(Some(Sweeper { x, rest, far: &self.far, residuals, offset: 0.0 }))
    }
}

/// The product of a line with a dense vector.
#[inline(always)]
pub fn gather((indices, values): (&[u32], &[f64]), dense: &[f64]) -> f64 {
    let term = |(&index, value): (&u32, &f64)| value * dense[index as usize];
    if indices.len() < 64 {
        return indices.iter().zip(values).map(term).sum();
    }
    // On a long line, one sum would wait for itself.
    let ((index_fours, indices), (value_fours, values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (indices, values) in index_fours.iter().zip(value_fours) {
        (0..4).for_each(|k| sums[k] += term((&indices[k], &values[k])));
    }
    sums.into_iter().chain(indices.iter().zip(values).map(term)).sum()
}

/// dense += factor · line
#[inline(always)]
pub fn scatter((indices, values): (&[u32], &[f64]), factor: f64, dense: &mut [f64]) {
    indices.iter().zip(values).for_each(|(&index, value)| dense[index as usize] += factor * value);
}
