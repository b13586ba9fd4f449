//! The residuals of sparse columns, kept up to date as one coefficient after another moves.

use super::{Far, Sparse, gather, scatter};
use crate::Dense;

/// The centres must be the means of the columns, or all zero. Then no move changes the best level.
pub struct Sweeper<'a> {
    pub(super) x: &'a Sparse<'a>,
    pub(super) rest: Dense<'a>,
    pub(super) far: &'a Far,
    /// Each residual is its entry here plus the offset, which is what centring adds to them all.
    pub(super) residuals: &'a mut [f64],
    pub(super) offset: f64,
}

impl Sweeper<'_> {
    /// The slope of the mean of r² / 2 along coefficient j, if the level is at its best.
    #[inline(always)]
    pub fn slope(&self, j: usize, centre: f64) -> f64 {
        let Self { x, rest, residuals, .. } = self;
        let weighted = |row: usize, value: f64| rest.weight(row) * value * residuals[row];
        if let Some(values) = self.far.column(j) {
            let terms = values.iter().enumerate().map(|(i, x)| weighted(i, x - centre));
            return terms.sum::<f64>() / rest.tally.weight.0;
        }
        let (rows, values) = x.line(j);
        let sum = match rest.weights {
            None => gather((rows, values), residuals),
            Some(_) => rows.iter().zip(values).map(|(&i, &x)| weighted(i as usize, x)).sum(),
        };
        sum / rest.tally.weight.0 + self.offset * centre
    }

    #[inline(always)]
    pub fn follow(&mut self, j: usize, centre: f64, change: f64) {
        if let Some(values) = self.far.column(j) {
            let rows = self.residuals.iter_mut().zip(values);
            return rows.for_each(|(residual, x)| *residual += change * (x - centre));
        }
        scatter(self.x.line(j), change, self.residuals);
        self.offset -= change * centre;
    }
}
