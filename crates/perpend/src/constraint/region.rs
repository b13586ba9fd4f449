//! A box, cut by at most one hyperplane: the constraints that the fastest methods take.

use super::restriction::is_empty;
use super::{FEASIBLE, Linear, Sum, worse};

const OPEN: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// Bounds, and perhaps one equality of the coefficients.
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
    pub fn whole_space(columns: usize) -> Self {
        let (lower, upper) = (vec![OPEN.0; columns], vec![OPEN.1; columns]);
        Self { lower, upper, intercept: OPEN, equality: None }
    }

    /// Whether nothing is constrained, the intercept included.
    pub fn is_whole_space(&self) -> bool {
        self.equality.is_none()
            && self.intercept == OPEN
            && self.bounds().all(|bounds| bounds == OPEN)
    }

    /// The largest breach of a constraint, relative to its terms.
    pub fn violation(&self, coef: &[f64], intercept: f64) -> f64 {
        let breach = |(&value, (lower, upper))| Sum::default().plus(value).breach(lower, upper);
        let is_outside = |&(value, (lower, upper)): &(&f64, _)| !(lower..=upper).contains(value);
        let of_sum = |equality: &Equality| equality.sum(coef).excess_over(equality.total).abs();
        let outside = coef.iter().zip(self.bounds()).filter(is_outside).map(breach);
        let worst = outside.fold(breach((&intercept, self.intercept)), worse);
        self.equality.as_ref().map(of_sum).into_iter().fold(worst, worse)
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

    /// The bounds of a column or, one past the last, of the intercept.
    pub fn bounds_of(&self, unknown: usize) -> (f64, f64) {
        self.lower.get(unknown).map_or(self.intercept, |&lower| (lower, self.upper[unknown]))
    }

    /// Returns whether the unknown has any value left.
    #[inline]
    pub(super) fn narrow(&mut self, unknown: usize, at_least: f64, at_most: f64) -> bool {
        let (lower, upper) = match self.lower.get_mut(unknown) {
            Some(lower) => (lower, &mut self.upper[unknown]),
            None => (&mut self.intercept.0, &mut self.intercept.1),
        };
        (*lower, *upper) = (lower.max(at_least), upper.min(at_most));
        !is_empty(*lower, *upper)
    }

    pub fn reaches_total(&self) -> bool {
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

    /// The row, if it is a hard equality that leaves the intercept out.
    pub fn of(row: &Linear, columns: usize) -> Option<Self> {
        if row.lower != row.upper || row.price.is_some() {
            return None;
        }
        let mut factors = vec![0.0; columns];
        for &(unknown, factor) in &row.terms {
            *factors.get_mut(unknown)? = factor;
        }
        Some(Self { factors, total: row.lower })
    }

    pub fn to_row(&self) -> Linear {
        let terms = self.factors.iter().copied().enumerate().filter(|term| term.1 != 0.0);
        Linear { terms: terms.collect(), lower: self.total, upper: self.total, price: None }
    }
}

/// The least that factor · value can be within the bounds.
pub(super) fn least_term(factor: f64, (lower, upper): (f64, f64)) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * if factor > 0.0 { lower } else { upper } }
}

/// As [`f64::clamp`], but without a check that could panic.
#[inline(always)]
pub fn clamp(value: f64, lower: f64, upper: f64) -> f64 {
    let raised = if value <= lower { lower } else { value };
    if raised >= upper { upper } else { raised }
}
