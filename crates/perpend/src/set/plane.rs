//! Limits on one sum a·x. The answer is x(λ) = place(v − λ · step · a), where a·x(λ) is piecewise
//! linear and falls as λ grows.

use super::prox::{Coupling, Terms, shrink};
use super::root::{Trial, root};
use crate::Result;
use crate::constraint::{FEASIBLE, Sum, clamp};

/// Each round removes about 15 digits of cancellation, and a float spans 630.
const MOST_ROUNDS: usize = 42;

pub struct Plane {
    pub factors: Vec<f64>,
    pub lower: f64,
    pub upper: f64,
}

impl Coupling for Plane {
    fn apply(&mut self, point: &mut [f64], terms: Terms<'_>) -> Result<()> {
        // With the steepest term at 1, squares stay in range.
        let slopes = self.factors.iter().zip(terms.steps).map(|(a, step)| a.abs() * step.sqrt());
        let scale = slopes.fold(f64::MIN_POSITIVE, f64::max).recip();
        let total = if self.lower == self.upper {
            Some(self.lower)
        } else {
            let sum = self.piece(point, terms, 1.0, 0.0).0.value;
            Some(clamp(sum, self.lower, self.upper)).filter(|nearest| *nearest != sum)
        };
        // v − λ · step · a has the same answer as v. Where a distant v has cost digits, another
        // round wins them back.
        for total in total.into_iter().cycle().take(MOST_ROUNDS) {
            let (multiplier, excess) =
                root(|at| self.trial(point, terms, scale, total * scale, at));
            for ((value, a), step) in point.iter_mut().zip(&self.factors).zip(terms.steps) {
                *value -= multiplier * (a * scale * step);
            }
            if excess.is_nan() || excess.abs() <= 1e-14 || multiplier == 0.0 {
                break;
            }
        }
        terms.place_all(point);
        self.settle(point, terms, total);
        Ok(())
    }
}

impl Plane {
    fn trial(&self, point: &[f64], terms: Terms<'_>, scale: f64, total: f64, at: f64) -> Trial {
        let (sum, offset, slope) = self.piece(point, terms, scale, at);
        let excess = sum.excess_over(total);
        // With every value on a bound, the sum may be as near as it can get.
        let excess = if slope == 0.0 && excess.abs() <= FEASIBLE { 0.0 } else { excess };
        let stride = (sum.value - total) / point.len() as f64;
        Trial { excess, newton: (offset - total) / slope, stride }
    }

    /// The sum at one λ, and the line offset − λ · slope that it follows there.
    fn piece(&self, point: &[f64], terms: Terms<'_>, scale: f64, at: f64) -> (Sum, f64, f64) {
        let (mut sum, mut offset, mut slope) = (Sum::default(), 0.0, 0.0);
        for ((&value, a), term) in point.iter().zip(&self.factors).zip(terms.each()) {
            let (a, threshold) = (a * scale, term.step * term.lasso);
            let moved = value - at * (a * term.step);
            let shrunk = shrink(moved, threshold);
            let placed = clamp(shrunk, term.lower, term.upper);
            // A mask, since a branch on which values are free would be hard to predict.
            let free = u64::from((placed == shrunk) & (moved.abs() >= threshold)).wrapping_neg();
            let pick =
                |yes: f64, no: f64| f64::from_bits(yes.to_bits() & free | no.to_bits() & !free);
            sum = sum.plus(a * placed);
            offset += a * pick(value - threshold.copysign(moved), placed);
            slope += pick(a * term.step * a, 0.0);
        }
        (sum, offset, slope)
    }

    /// Shrinking by a large threshold rounds the sum. The free values make that up, each by the same
    /// share of itself.
    fn settle(&self, point: &mut [f64], terms: Terms<'_>, total: Option<f64>) {
        let sum = Sum::of(point.iter().zip(&self.factors).map(|(value, a)| a * value));
        let Some(total) = total.filter(|&total| sum.excess_over(total).abs() > 1e-14) else {
            return;
        };
        let entries = || self.factors.iter().zip(terms.each());
        let room = |value: f64, (a, term): (&f64, super::prox::Term)| {
            if term.lower < value && value < term.upper { value.abs().copysign(*a) } else { 0.0 }
        };
        let reach: f64 = point.iter().zip(entries()).map(|(&v, it)| it.0 * room(v, it)).sum();
        let share = (total - sum.value) / reach;
        for (value, it) in point.iter_mut().zip(entries()).filter(|_| share.is_finite()) {
            *value = clamp(*value + share * room(*value, it), it.1.lower, it.1.upper);
        }
    }
}
