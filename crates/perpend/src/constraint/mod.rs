//! Constraints as the user states them, and the region that they leave.

mod binding;
mod conflict;
mod contradiction;
mod feasible;
mod region;
mod restriction;
#[cfg(test)]
mod tests;

pub use binding::Binding;
pub(crate) use feasible::Feasible;
pub(crate) use region::{Equality, Region, clamp};
pub(crate) use restriction::{Linear, Member, Restriction, for_each as restrictions};
use serde::{Deserialize, Serialize};

use crate::Set;

/// A row of several terms counts as met within this share of its terms.
pub(crate) const FEASIBLE: f64 = 1e-12;

/// One of the numbers that a fit finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unknown {
    /// The constant term.
    Intercept,
    /// The coefficient of this column.
    Coefficient(usize),
}

/// Bounds on one side of the coefficients. An infinite bound leaves that side open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limits {
    /// The same for every coefficient.
    All(f64),
    /// One for each coefficient.
    Each(Vec<f64>),
}

impl From<f64> for Limits {
    fn from(limit: f64) -> Self {
        Self::All(limit)
    }
}

impl From<Vec<f64>> for Limits {
    fn from(limits: Vec<f64>) -> Self {
        Self::Each(limits)
    }
}

/// What it costs to break a linear constraint by v, in the constraint's own units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Price {
    /// The objective gains price · v.
    Linear(f64),
    /// The objective gains price · v² / 2.
    Squared(f64),
}

/// A condition on the unknowns, in the user's units. It is checked when the problem is solved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constraint {
    kind: Kind,
    price: Option<Price>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Kind {
    Lower(Limits),
    Upper(Limits),
    Sum(f64),
    /// The terms are in order, with each unknown once and no factor zero.
    Linear {
        label: String,
        terms: Vec<(Unknown, f64)>,
        lower: f64,
        upper: f64,
    },
    Within {
        label: String,
        set: Set,
        columns: Option<Vec<usize>>,
    },
}

impl From<Kind> for Constraint {
    fn from(kind: Kind) -> Self {
        Self { kind, price: None }
    }
}

impl From<Set> for Constraint {
    /// All the coefficients lie in the set, whose name is the label.
    fn from(set: Set) -> Self {
        Self::within(set.name(), set, None)
    }
}

impl Constraint {
    /// No coefficient is below its limit. Labelled `lower[j]` in conflicts.
    pub fn lower(limits: impl Into<Limits>) -> Self {
        Kind::Lower(limits.into()).into()
    }

    /// No coefficient is above its limit. Labelled `upper[j]` in conflicts.
    pub fn upper(limits: impl Into<Limits>) -> Self {
        Kind::Upper(limits.into()).into()
    }

    /// The coefficients add up to `total`. Labelled `sum_to` in conflicts.
    pub fn sum_to(total: f64) -> Self {
        Kind::Sum(total).into()
    }

    /// `lower <= Σ factor · unknown <= upper`. Rows may share a label, and a conflict then counts
    /// them as one.
    pub fn linear(
        label: impl Into<String>,
        mut terms: Vec<(Unknown, f64)>,
        lower: f64,
        upper: f64,
    ) -> Self {
        terms.sort_by_key(|term| term.0);
        terms.dedup_by(|repeat, first| {
            let same = repeat.0 == first.0;
            if same {
                first.1 += repeat.1;
            }
            same
        });
        terms.retain(|term| term.1 != 0.0);
        Kind::Linear { label: label.into(), terms, lower, upper }.into()
    }

    /// The coefficients of `columns`, in that order, lie in the set. `None` is all of them.
    pub fn within(label: impl Into<String>, set: Set, columns: Option<Vec<usize>>) -> Self {
        Kind::Within { label: label.into(), set, columns }.into()
    }

    /// Whether it was made from a [`Set`].
    pub fn is_set(&self) -> bool {
        matches!(self.kind, Kind::Within { .. })
    }

    /// Whether it may be broken at a price.
    pub fn is_soft(&self) -> bool {
        self.price.is_some()
    }

    /// The same linear constraint, which may now be broken at a price.
    pub fn soft(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }
}

/// A sum of terms, and the size against which its rounding is judged.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub value: f64,
    pub size: f64,
}

impl Sum {
    pub fn of(terms: impl Iterator<Item = f64>) -> Self {
        terms.fold(Self::default(), Self::plus)
    }

    #[inline]
    pub fn plus(self, term: f64) -> Self {
        Self { value: self.value + term, size: self.size + term.abs() }
    }

    /// How far the sum is above `total`, relative to the terms. NaN if either is infinite.
    pub fn excess_over(self, total: f64) -> f64 {
        (self.value - total) / self.size.max(total.abs()).max(f64::MIN_POSITIVE)
    }

    /// How far the sum is from its limits, relative to the terms.
    pub fn breach(self, lower: f64, upper: f64) -> f64 {
        let nearest = clamp(self.value, lower, upper);
        if nearest == self.value { 0.0 } else { self.excess_over(nearest).abs() }
    }
}

/// The larger of two breaches. NaN is worse than any.
pub(crate) fn worse(a: f64, b: f64) -> f64 {
    if b > a || b.is_nan() { b } else { a }
}
