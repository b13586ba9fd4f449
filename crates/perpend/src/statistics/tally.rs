//! The sums that one read of the rows leaves.

use faer::Mat;

use super::sample::{Lowest, lot};
use super::{Case, Errors};
use crate::linalg::Real;

/// The rows kept for plots, and the most influential rows kept.
const SAMPLED: usize = 10_000;
const INFLUENTIAL: usize = 10;

/// Few rows are kept, so this many are ruled out at once.
const RUN: usize = 32;

/// Sums over the rows of positive weight, with e the error and r = √w e.
#[derive(Clone)]
pub(super) struct Tally {
    pub rows: usize,
    /// Whether any weight differs from 1.
    pub is_weighted: bool,
    /// Of w, w |e|, w y, w y² and log w.
    pub weighted: [f64; 5],
    /// Of r, r², r³ and r⁴.
    pub powers: [f64; 4],
    /// Of ŷ, ŷ² and ŷ r².
    pub trend: [f64; 3],
    /// Of r² when each row is predicted from the others.
    pub left_out: f64,
    /// Of r² z.
    pub scores: Vec<f64>,
    /// Of w r² z z', with the correction of the robust errors.
    pub meat: Mat<f64>,
    pub sample: Lowest,
    /// Their distances are not yet over the residual variance and the number of unknowns.
    pub influential: Lowest,
}

impl Tally {
    pub fn new(size: usize, errors: Errors) -> Self {
        let side = if errors == Errors::Classical { 0 } else { size };
        Self {
            rows: 0,
            is_weighted: false,
            weighted: [0.0; 5],
            powers: [0.0; 4],
            trend: [0.0; 3],
            left_out: 0.0,
            scores: vec![0.0; size],
            meat: Mat::zeros(side, side),
            sample: Lowest::new(SAMPLED),
            influential: Lowest::new(INFLUENTIAL),
        }
    }

    /// Rules out at once the lots that, of so many rows, will not be among the lowest.
    pub fn expecting(mut self, rows: usize) -> Self {
        self.sample.bar = f64::from(u32::MAX) * 1.2 * SAMPLED as f64 / rows as f64;
        self
    }

    /// Keeps what it wants of a block whose first row has the number `first`.
    #[inline(always)]
    pub fn offer(
        &mut self,
        first: usize,
        weights: &[f64],
        distances: &[f64],
        case: impl Fn(usize) -> Case,
    ) {
        for (start, run) in (0..).step_by(RUN).zip(distances.chunks(RUN)) {
            let rows = (start..start + run.len()).filter(|&k| weights[k] > 0.0);
            let lowest =
                (0..RUN as u32).map(|k| lot(((first + start) as u32).wrapping_add(k))).min();
            if lowest.is_some_and(|lot| f64::from(lot) <= self.sample.bar) {
                for k in rows.clone() {
                    let lot = f64::from(lot((first + k) as u32));
                    if lot <= self.sample.bar {
                        self.sample.offer(lot, case(k));
                    }
                }
            }
            let bar = self.influential.bar;
            if run.iter().fold(false, |found, distance| found | (-distance < bar)) {
                for k in rows.filter(|&k| -distances[k] < bar) {
                    self.influential.offer(-distances[k], case(k));
                }
            }
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        f64::add_scaled(&mut self.weighted, 1.0, &other.weighted);
        f64::add_scaled(&mut self.powers, 1.0, &other.powers);
        f64::add_scaled(&mut self.trend, 1.0, &other.trend);
        f64::add_scaled(&mut self.scores, 1.0, &other.scores);
        (self.rows, self.left_out) = (self.rows + other.rows, self.left_out + other.left_out);
        self.is_weighted |= other.is_weighted;
        self.meat += other.meat;
        self.sample.merge(other.sample);
        self.influential.merge(other.influential);
        self
    }
}
