//! Constraints as the user states them, and the region that they leave.

mod conflict;
mod projection;
mod region;
mod restriction;
#[cfg(test)]
mod tests;

pub(crate) use region::{Equality, Region};

use crate::Fit;

/// A row of several terms counts as met within this share of its terms.
pub(crate) const FEASIBLE: f64 = 1e-12;

/// One of the numbers that a fit finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    Intercept,
    /// The coefficient of this column.
    Coefficient(usize),
}

/// Bounds on one side of the coefficients. An infinite bound leaves that side open.
#[derive(Clone, Debug, PartialEq)]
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

impl Limits {
    fn of(&self, column: usize) -> Option<f64> {
        match self {
            Self::All(limit) => Some(*limit),
            Self::Each(limits) => limits.get(column).copied(),
        }
    }
}

/// A condition on the unknowns, in the user's units. It is checked when the problem is solved.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint(Kind);

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Lower(Limits),
    Upper(Limits),
    Sum(f64),
    Linear(Row),
}

#[derive(Clone, Debug, PartialEq)]
struct Row {
    label: String,
    /// In order, each unknown once, and no factor zero.
    terms: Vec<(Unknown, f64)>,
    lower: f64,
    upper: f64,
}

impl Constraint {
    /// No coefficient is below its limit. Labelled `lower[j]` in conflicts.
    pub fn lower(limits: impl Into<Limits>) -> Self {
        Self(Kind::Lower(limits.into()))
    }

    /// No coefficient is above its limit. Labelled `upper[j]` in conflicts.
    pub fn upper(limits: impl Into<Limits>) -> Self {
        Self(Kind::Upper(limits.into()))
    }

    /// The coefficients add up to `total`. Labelled `sum_to` in conflicts.
    pub fn sum_to(total: f64) -> Self {
        Self(Kind::Sum(total))
    }

    /// `lower <= Σ factor · unknown <= upper`.
    ///
    /// Rows of one term are bounds. One equality of several coefficients is solved too; any other
    /// row is [`Unsupported`](crate::Error::Unsupported). Rows may share a label, and a conflict
    /// then counts them as one.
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
        Self(Kind::Linear(Row { label: label.into(), terms, lower, upper }))
    }

    /// The unknowns that this constraint holds at a limit in the fit of one target: every term of
    /// an active row.
    pub fn active(&self, fit: &Fit, target: usize) -> Vec<Unknown> {
        let columns = 0..fit.columns();
        match &self.0 {
            Kind::Lower(limits) | Kind::Upper(limits) => columns
                .filter(|&column| limits.of(column) == Some(fit.coef_of(target)[column]))
                .map(Unknown::Coefficient)
                .collect(),
            Kind::Sum(_) => columns.map(Unknown::Coefficient).collect(),
            Kind::Linear(row) if row.is_active(|unknown| fit.value(unknown, target)) => {
                row.terms.iter().map(|term| term.0).collect()
            }
            Kind::Linear(_) => Vec::new(),
        }
    }
}

impl Row {
    fn is_active(&self, value: impl Fn(Unknown) -> f64) -> bool {
        let sum = Sum::of(self.terms.iter().map(|&(unknown, factor)| factor * value(unknown)));
        [self.lower, self.upper].into_iter().any(|limit| match self.terms[..] {
            [(unknown, factor)] => value(unknown) == limit / factor,
            _ => sum.excess_over(limit).abs() <= FEASIBLE,
        })
    }
}

/// A sum of terms, and the size against which its rounding is judged.
#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    size: f64,
}

impl Sum {
    fn of(terms: impl Iterator<Item = f64>) -> Self {
        terms.fold(Self::default(), Self::plus)
    }

    fn plus(self, term: f64) -> Self {
        Self { value: self.value + term, size: self.size + term.abs() }
    }

    /// How far the sum is above `total`, relative to the terms. NaN if either is infinite.
    fn excess_over(self, total: f64) -> f64 {
        (self.value - total) / self.size.max(total.abs()).max(f64::MIN_POSITIVE)
    }
}
