//! What the dense side of a sparse problem adds to a gradient: y, the weights and the far columns.

use std::ops::Range;

use faer::MatMut;

use super::Far;
use crate::Dense;
use crate::data::Combination;
use crate::data::strips::sum_of;
use crate::linalg::Real;

#[derive(Default)]
pub(super) struct Totals {
    /// The means of r and of r².
    pub means: [f64; 2],
    pub far_slopes: Vec<f64>,
    /// Those of one run of rows.
    pub residuals: Vec<f64>,
    pub shares: Vec<f64>,
}

impl Totals {
    pub fn clear(&mut self, far: &Far) {
        self.means = [0.0; 2];
        self.far_slopes.clear();
        self.far_slopes.resize(far.columns.len(), 0.0);
    }

    /// Finds the share of the weight of each row, and its residual but for the sparse terms.
    pub fn begin(&mut self, rest: &Dense<'_>, far: &Far, at: Combination<'_>, rows: Range<usize>) {
        let Self { residuals, shares, .. } = self;
        residuals.resize(rows.len(), 0.0);
        let targets = MatMut::from_column_major_slice_mut(residuals, rows.len(), 1);
        rest.y.subrows(rows.clone()).copy_to(targets);
        residuals.iter_mut().for_each(|y| *y = at.level - at.share * *y);
        for (j, values) in far.each() {
            let entries = residuals.iter_mut().zip(&values[rows.clone()]);
            entries.for_each(|(r, x)| *r += (x - at.centre[j]) * at.coef[j]);
        }
        let per_weight = rest.tally.weight.0.recip();
        shares.resize(rows.len(), per_weight);
        if let Some(weights) = rest.weights {
            shares.iter_mut().zip(&weights[rows]).for_each(|(share, w)| *share = w * per_weight);
        }
    }

    /// Takes in the run, once its residuals are whole.
    pub fn end(&mut self, far: &Far, centre: &[f64], rows: Range<usize>) {
        let Self { means, far_slopes, residuals: r, shares } = self;
        means[0] += f64::dot(shares, r);
        means[1] += sum_of([shares, r, r], 0, |share, r, _| share * r * r);
        for (slope, (j, values)) in far_slopes.iter_mut().zip(far.each()) {
            let term = |x: f64, r: f64, share: f64| (x - centre[j]) * r * share;
            *slope += sum_of([&values[rows.clone()], r, shares], 0, term);
        }
    }
}
