//! Gradients and products of sparse rows, in whichever layout they are stored.

use std::ops::Range;

use faer::Mat;

use super::{Far, Sparse, SparseRows, Sweeper, Totals, gather, scatter};
use crate::data::rows::VisitWindow;
use crate::data::{Arrays, Combination, Rows};
use crate::linalg::Real;
use crate::runs::runs;
use crate::{Error, Result, Threads};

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
    /// For rows, each column's coefficient beside its slope, so one cache line serves both. For
    /// columns, a sum for each row.
    across: Vec<f64>,
    totals: Totals,
}

impl<'a> SparseReader<'a> {
    pub(in crate::data) fn new(rows: SparseRows<'a>) -> Self {
        Self { far: Far::of(&rows), rows, near: Vec::new(), parts: Vec::new() }
    }

    /// Splits off the far columns, and moves the centres of the others into the level.
    fn prepare<'c>(&mut self, at: Combination<'c>, threads: Threads<'_>) -> Combination<'c> {
        if self.parts.is_empty() {
            let x = self.rows.x;
            let length = if x.is_by_row() { 2 * x.columns() } else { x.rows() };
            // Together, the sums take no more memory than the matrix.
            let count = threads.ranges(x.entries(), 8).len().min(x.entries() / length.max(1));
            let part = |lines| Part { lines, across: vec![0.0; length], totals: Totals::default() };
            self.parts = x.runs(count.max(1)).map(part).collect();
        }
        self.parts.iter_mut().for_each(|part| part.totals.clear(&self.far));
        self.near.clear();
        self.near.extend(at.coef);
        self.far.columns.iter().for_each(|&j| self.near[j] = 0.0);
        Combination { level: at.level - f64::dot(&self.near, at.centre), ..at }
    }

    fn gradient_by_row(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<()> {
        let at = self.prepare(at, threads);
        let Self { rows: SparseRows { x, rest }, far, near, parts } = self;
        let done = threads.map(&mut *parts, |Part { lines, across, totals }| {
            let pairs = across.as_chunks_mut().0;
            pairs.iter_mut().zip(&*near).for_each(|(pair, &coef)| *pair = [coef, 0.0]);
            runs(lines.clone(), RUN).try_for_each(|rows| {
                totals.begin(rest, far, at, rows.clone());
                read_rows(x, rows.clone(), pairs, &mut totals.residuals, &totals.shares);
                totals.end(far, at.centre, rows);
                threads.check()
            })
        });
        slopes.fill(0.0);
        for pairs in parts.iter().map(|part| part.across.as_chunks::<2>().0) {
            slopes.iter_mut().zip(pairs).for_each(|(slope, pair)| *slope += pair[1]);
        }
        done.into_iter().collect()
    }

    /// Leaves `entry(residual, share of the weight)` of each row in the first part.
    fn fit_by_column(
        &mut self,
        at: Combination<'_>,
        threads: Threads<'_>,
        entry: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        let at = self.prepare(at, threads);
        let Self { rows: SparseRows { x, rest }, far, near, parts } = self;
        threads.map(&mut *parts, |Part { lines, across, .. }| {
            across.fill(0.0);
            let moving = lines.clone().filter(|&j| near[j] != 0.0);
            moving.for_each(|j| scatter(x.line(j), near[j], across));
        });
        let (Part { across, totals, .. }, others) = parts.split_first_mut().ok_or(Error::NoRows)?;
        for rows in runs(0..x.rows(), RUN) {
            totals.begin(rest, far, at, rows.clone());
            for sums in others.iter().map(|part| &part.across).chain([&*across]) {
                f64::add_scaled(&mut totals.residuals, 1.0, &sums[rows.clone()]);
            }
            let found = totals.residuals.iter().zip(&totals.shares);
            across[rows.clone()].iter_mut().zip(found).for_each(|(it, (&r, &w))| *it = entry(r, w));
            totals.end(far, at.centre, rows);
        }
        threads.check()
    }

    fn gradient_by_column(
        &mut self,
        at: Combination<'_>,
        mut slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<()> {
        self.fit_by_column(at, threads, |residual, share| residual * share)?;
        let (x, weighted, runs) = (self.rows.x, &self.parts[0].across, self.parts.iter());
        let runs = runs.filter_map(|it| Some((slopes.split_off_mut(..it.lines.len())?, it)));
        threads.map(runs, |(slopes, part)| {
            let columns = slopes.iter_mut().zip(part.lines.clone());
            columns.for_each(|(slope, j)| *slope = gather(x.line(j), weighted));
        });
        Ok(())
    }
}

/// Completes each residual, and adds the row's part of the gradient while it is in cache.
#[inline(never)]
fn read_rows(
    x: &Sparse<'_>,
    rows: Range<usize>,
    pairs: &mut [[f64; 2]],
    residuals: &mut [f64],
    shares: &[f64],
) {
    let (starts, indices, values) = (&x.starts[rows.start..=rows.end], &*x.indices, &*x.values);
    for ((span, residual), share) in starts.windows(2).zip(residuals).zip(shares) {
        let entries = indices[span[0]..span[1]].iter().zip(&values[span[0]..span[1]]);
        *residual += entries.clone().map(|(&j, x)| x * pairs[j as usize][0]).sum::<f64>();
        let weighted = *residual * share;
        entries.for_each(|(&j, x)| pairs[j as usize][1] += weighted * x);
    }
}

impl Rows for SparseReader<'_> {
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        match self.rows.x.is_by_row() {
            true => self.gradient_by_row(at, slopes, threads)?,
            false => self.gradient_by_column(at, slopes, threads)?,
        }
        let total = |of: &dyn Fn(&Totals) -> f64| self.parts.iter().map(|it| of(&it.totals)).sum();
        let mean: f64 = total(&|it| it.means[0]);
        f64::add_scaled(slopes, -mean, at.centre);
        for (k, &j) in self.far.columns.iter().enumerate() {
            slopes[j] = total(&|it| it.far_slopes[k]);
        }
        Ok([mean, 0.5 * total(&|it| it.means[1])])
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
        for rows in runs(0..x.rows(), RUN) {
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
        self.fit_by_column(at, threads, |residual, _| residual)?;
        let (SparseRows { x, rest }, residuals) = (self.rows, &mut self.parts[0].across);
        Ok(Some(Sweeper { x, rest, far: &self.far, residuals, offset: 0.0 }))
    }
}
