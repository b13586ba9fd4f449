//! The feasible set: a box, cut by at most one hyperplane.

use super::restriction::{Restriction, is_empty, unsupported};
use super::{Constraint, FEASIBLE, Sum, Unknown, conflict};
use crate::Result;

const OPEN: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// The points that meet all constraints. It is never empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Region {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// The lower and the upper bound of the intercept.
    pub intercept: (f64, f64),
    pub equality: Option<Equality>,
}

/// Σ factor · coefficient = total.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Equality {
    /// One for each column.
    pub factors: Vec<f64>,
    pub total: f64,
}

impl Region {
    /// Checks the constraints, and that some point meets them all.
    pub fn new(constraints: &[Constraint], columns: usize, has_intercept: bool) -> Result<Self> {
        let (lower, upper) = (vec![OPEN.0; columns], vec![OPEN.1; columns]);
        let mut region = Self { lower, upper, intercept: OPEN, equality: None };
        let mut consistent = true;
        for constraint in constraints {
            constraint.restrictions(columns, has_intercept, |label, restriction| {
                consistent &= match (restriction, &region.equality) {
                    (Restriction::Bounds(unknown, lower, upper), _) => {
                        region.narrow(unknown, lower, upper)
                    }
                    (Restriction::Equality(second), Some(first)) => first
                        .agrees_with(&second)
                        .ok_or_else(|| unsupported(label, "a second equality"))?,
                    (Restriction::Equality(first), None) => {
                        region.equality = Some(first);
                        true
                    }
                    (Restriction::Impossible, _) => false,
                };
                Ok(())
            })?;
        }
        if consistent && region.reaches_total() {
            return Ok(region);
        }
        Err(conflict::explain(constraints, columns, has_intercept))
    }

    /// Whether nothing is constrained, the intercept included.
    pub fn is_whole_space(&self) -> bool {
        self.equality.is_none()
            && self.intercept == OPEN
            && self.bounds().all(|bounds| bounds == OPEN)
    }

    /// The largest breach of a constraint, relative to its terms.
    pub fn violation(&self, coef: &[f64], intercept: f64) -> f64 {
        let breach = |(&value, (lower, upper)): (&f64, (f64, f64))| {
            let nearest = clamp(value, lower, upper);
            if nearest == value {
                0.0
            } else {
                Sum::default().plus(value).excess_over(nearest).abs()
            }
        };
        let of_sum = |equality: &Equality| equality.sum(coef).excess_over(equality.total).abs();
        (coef.iter().zip(self.bounds()).chain([(&intercept, self.intercept)]).map(breach))
            .chain(self.equality.as_ref().map(of_sum))
            .fold(
                0.0,
                |worst, breach| if breach > worst || breach.is_nan() { breach } else { worst },
            )
    }

    /// Spreads a rounding error in the equality over the coefficients that are strictly inside
    /// their bounds, in proportion to their terms, so each changes by the same share of itself.
    pub fn settle(&self, coef: &mut [f64]) {
        let Some(equality) = &self.equality else { return };
        let room = |value: f64, (lower, upper), factor: f64| {
            if lower < value && value < upper { (factor * value).abs() } else { 0.0 }
        };
        let columns = || self.bounds().zip(&equality.factors);
        let all_room: f64 = coef
            .iter()
            .zip(columns())
            .map(|(&value, (bounds, &factor))| room(value, bounds, factor))
            .sum();
        let share = (equality.total - equality.sum(coef).value) / all_room;
        if share == 0.0 || !share.is_finite() {
            return;
        }
        for (value, (bounds, &factor)) in coef.iter_mut().zip(columns()) {
            if room(*value, bounds, factor) > 0.0 {
                *value = clamp(*value + share * value.abs().copysign(factor), bounds.0, bounds.1);
            }
        }
    }

    /// The lower and the upper bound of each coefficient.
    pub fn bounds(&self) -> impl Iterator<Item = (f64, f64)> {
        self.lower.iter().copied().zip(self.upper.iter().copied())
    }

    /// Returns whether the unknown has any value left.
    #[inline]
    fn narrow(&mut self, unknown: Unknown, at_least: f64, at_most: f64) -> bool {
        let (lower, upper) = match unknown {
            Unknown::Intercept => (&mut self.intercept.0, &mut self.intercept.1),
            Unknown::Coefficient(column) => (&mut self.lower[column], &mut self.upper[column]),
        };
        (*lower, *upper) = (lower.max(at_least), upper.min(at_most));
        !is_empty(*lower, *upper)
    }

    fn reaches_total(&self) -> bool {
        let Some(Equality { factors, total }) = &self.equality else { return true };
        ![1.0, -1.0].into_iter().any(|sign| {
            let terms = factors.iter().zip(self.bounds());
            let least = Sum::of(terms.map(|(factor, bounds)| least_term(sign * factor, bounds)));
            least.excess_over(sign * total) > FEASIBLE
        })
    }
}

impl Equality {
    pub(super) fn sum(&self, coef: &[f64]) -> Sum {
        Sum::of(self.factors.iter().zip(coef).map(|(factor, value)| factor * value))
    }

    /// Whether two parallel equalities are the same. `None` if they are not parallel.
    pub(super) fn agrees_with(&self, other: &Self) -> Option<bool> {
        let pairs = || self.factors.iter().zip(&other.factors);
        let ratio = pairs().find(|pair| *pair.0 != 0.0).map_or(1.0, |(ours, theirs)| theirs / ours);
        let matches =
            |(ours, theirs): (&f64, &f64)| (ratio * ours - theirs).abs() <= FEASIBLE * theirs.abs();
        (ratio != 0.0 && pairs().all(matches)).then(|| matches((&self.total, &other.total)))
    }
}

/// The least that factor · value can be within the bounds.
pub(super) fn least_term(factor: f64, (lower, upper): (f64, f64)) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * if factor > 0.0 { lower } else { upper } }
}

/// As [`f64::clamp`], but without a check that could panic.
#[inline]
pub(super) fn clamp(value: f64, lower: f64, upper: f64) -> f64 {
    let raised = if value <= lower { lower } else { value };
    if raised >= upper { upper } else { raised }
}
