//! What inequalities do to each unknown: whether they hold it, and how far they let it go.

use crate::constraint::{FEASIBLE, Feasible, clamp};
use crate::set::Prox;
use crate::{Result, Threads};

/// With more entries in the rows, the projections would take seconds, and only bounds cut.
const MOST_ENTRIES: usize = 5000;

/// How much more freely the other unknowns move in a projection.
const FREEDOM: f64 = 1e8;

impl Feasible {
    /// Whether there is any constraint but equalities.
    pub(crate) fn has_inequalities(&self) -> bool {
        let limits = (0..=self.columns()).map(|j| self.region.bounds_of(j));
        let mut limits = limits.chain(self.rows.iter().map(|row| (row.lower, row.upper)));
        !self.members.is_empty()
            || limits
                .any(|(lower, upper)| lower < upper && (lower.is_finite() || upper.is_finite()))
    }

    /// Which unknowns are on a bound, in an inequality at its limit, or on the edge of a curved set.
    pub(super) fn holds(&self, point: &[f64]) -> Vec<bool> {
        let is_on_bound = |(j, value)| <[f64; 2]>::from(self.region.bounds_of(j)).contains(value);
        let mut is_held = Vec::from_iter(point.iter().enumerate().map(is_on_bound));
        for row in self.rows.iter().filter(|row| row.lower < row.upper) {
            if row.is_at_limit(point, FEASIBLE) {
                row.terms.iter().for_each(|term| is_held[term.0] = true);
            }
        }
        for member in &self.members {
            let values = member.columns.iter().map(|&j| point[j]);
            if member.set.ball().is_none_or(|(norm, r)| norm.of(values) >= r * (1.0 - 1e-9)) {
                member.columns.iter().for_each(|&j| is_held[j] = true);
            }
        }
        is_held
    }

    /// Moves both ends of each unknown's interval to the nearest value that it can take.
    ///
    /// Past the bounds, that is a projection of the feasible `point`, with the one unknown at the
    /// end, in a metric that barely counts the others. A second one removes their last pull.
    pub(super) fn cut(
        &self,
        intervals: &mut [[f64; 2]],
        point: &[f64],
        threads: Threads<'_>,
    ) -> Result<()> {
        let steps = intervals.iter().map(|[lower, upper]| (upper - lower).powi(2));
        let mut steps = Vec::from_iter(steps.map(|step| if step.is_normal() { step } else { 1.0 }));
        let is_affordable = self.rows.len() * point.len() <= MOST_ENTRIES
            && self.members.iter().all(|member| member.set.ball().is_some());
        let is_coupled = self.region.equality.is_some() || !self.is_region();
        let mut prox = (is_coupled && is_affordable)
            .then(|| Prox::new(self, vec![0.0; point.len()]).ok())
            .flatten();
        for (j, ends) in intervals.iter_mut().enumerate() {
            threads.check()?;
            let ((lower, upper), step) = (self.region.bounds_of(j), steps[j]);
            steps[j] = step / FREEDOM;
            for (end, outward) in ends.iter_mut().zip([-1.0, 1.0]).filter(|it| it.0.is_finite()) {
                *end = clamp(*end, lower, upper);
                let Some(prox) = &mut prox else { continue };
                let mut nearest = point.to_vec();
                for _ in 0..2 {
                    nearest[j] = *end;
                    prox.apply(&mut nearest, &steps)?;
                }
                let error = 1e-9 * step.sqrt();
                if (nearest[j] - *end).abs() > error {
                    *end =
                        clamp(outward * round_up(outward * nearest[j], error) + 0.0, lower, upper);
                }
            }
            steps[j] = step;
        }
        Ok(())
    }
}

/// Rounds to the decimal place of `error`, and upward unless it is there already. A projection may
/// stop just short of a corner, and an interval that ended there would miss a truth on it.
fn round_up(value: f64, error: f64) -> f64 {
    let scale = 10f64.powf(-error.log10().floor());
    let rounded = (value * scale - 1e-3).ceil() / scale;
    if rounded.is_finite() { rounded } else { value }
}
