//! A fit for each window of an array.
//!
//! No row is ever subtracted from a sum, so a row that has left a window leaves no trace in it.
//! Windows are first solved in float64, one in each SIMD lane. Those whose error bound is too large,
//! and all of them under general constraints, go to the general solver in extended precision.

mod bounded;
mod careful;
mod moments;
mod quick;
mod sums;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::estimate::Ties;
use super::trace::Part;
use super::{Estimate, Standing, Trace, check_one_target};
use crate::constraint::Feasible;
use crate::error::check_count;
use crate::{Dense, Error, Problem, Result, Threads};

/// Which rows each fit uses: `Rolling { window: Some(250), ..Rolling::default() }`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rolling {
    /// The number of rows. Without one, every window starts at the first row.
    pub window: Option<usize>,
    /// The rows that must have passed before the first fit. By default a window must be full.
    pub min_rows: Option<usize>,
    /// Whether a window whose answers tie gets that of a fresh fit, in place of NaN.
    pub solve_dependent: bool,
}

impl Rolling {
    pub(super) fn check(&self) -> Result<()> {
        check_count("window", self.window)?;
        check_count("min_rows", self.min_rows)?;
        match self.min_rows.zip(self.window) {
            Some((least, most)) if least > most => {
                Err(Error::setting("min_rows", least, "at most the window"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn ties(&self) -> Ties {
        if self.solve_dependent { Ties::Solve } else { Ties::Blank }
    }

    /// The first row at which a fit ends.
    pub(super) fn first_fit(&self) -> usize {
        self.min_rows.or(self.window).map_or(0, |rows| rows.saturating_sub(1))
    }

    /// The rows of the window that ends at `row`.
    pub(super) fn rows(&self, row: usize) -> Range<usize> {
        (row + 1).saturating_sub(self.window.unwrap_or(usize::MAX))..row + 1
    }
}

impl Problem<'_> {
    /// Solves on the window that ends at each row, and predicts the next row from it.
    ///
    /// ```
    /// use perpend::{Dense, Matrix, Problem, Rolling, Threads};
    ///
    /// let data = Dense::new(Matrix::column(&[1.0; 4]), Matrix::column(&[1.0, 3.0, 5.0, 9.0]))?;
    /// let pairs = Rolling { window: Some(2), ..Rolling::default() };
    /// let trace = Problem::new(&data).rolling(&pairs, Threads::default())?;
    /// assert_eq!(trace.coef[1..], [2.0, 4.0, 7.0]);
    /// # Ok::<(), perpend::Error>(())
    /// ```
    pub fn rolling(&self, rolling: &Rolling, threads: Threads<'_>) -> Result<Trace> {
        let refusal = || Error::unsupported("a rolling fit needs dense rows in memory");
        let rows = self.data.in_memory().ok_or_else(refusal)?;
        let mut trace = Windows::new(*self, rows, *rolling, threads)?.solve(0, threads)?;
        trace.predict(
            rows.x.into(),
            &Estimate::blank(trace.columns, Standing::TooFewRows),
            threads,
        );
        Ok(trace)
    }
}

/// A checked problem on each window of some rows.
pub(super) struct Windows<'a> {
    problem: Problem<'a>,
    rows: Dense<'a>,
    rolling: Rolling,
    feasible: Feasible,
}

impl<'a> Windows<'a> {
    pub fn new(
        problem: Problem<'a>,
        rows: Dense<'a>,
        rolling: Rolling,
        threads: Threads<'_>,
    ) -> Result<Self> {
        rolling.check()?;
        check_one_target(&rows)?;
        let columns = rows.x.columns();
        problem.penalty.check(columns)?;
        let feasible = Feasible::new(problem.constraints, columns, problem.intercept, threads)?;
        Ok(Self { problem, rows, rolling, feasible })
    }

    /// The windows that end at the row `first` and at each later one, without predictions.
    pub fn solve(&self, first: usize, threads: Threads<'_>) -> Result<Trace> {
        let (count, columns) = (self.rows.x.rows() - first, self.rows.x.columns());
        let mut trace = Trace::new(count, columns)?;
        let mut all = trace.part(first);
        all.split_off(self.rolling.first_fit().saturating_sub(first).min(count)).leave_blank();
        if all.rows.is_empty() {
            return self.rows.check_finite().map(|()| trace);
        }
        let shares = threads.ranges(all.rows.len(), 16 * (columns + 4).pow(2));
        let parts = shares.map(|share| all.split_off(share.len()));
        let results = threads.map(parts, |part| self.solve_part(part, threads.single()));
        match results.into_iter().collect() {
            // A window counts its rows from its own first.
            Err(error @ Error::NotFinite { .. }) => self.rows.check_finite().and(Err(error)),
            result => result.map(|()| trace),
        }
    }

    fn solve_part(&self, mut part: Part<'_>, threads: Threads<'_>) -> Result<()> {
        quick::solve(self, &mut part, threads)?;
        careful::solve(self, &mut part, threads)
    }
}
