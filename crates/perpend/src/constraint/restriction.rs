//! Checks constraints, and breaks them into labelled bounds and equalities.

use std::fmt;

use super::{Constraint, Equality, Kind, Limits, Row, Unknown};
use crate::{Error, Result};

/// What the user calls a restriction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Label<'a> {
    /// An entry of an array of bounds.
    Entry(&'static str, usize),
    Text(&'a str),
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entry(array, index) => write!(out, "{array}[{index}]"),
            Self::Text(text) => out.write_str(text),
        }
    }
}

pub(super) enum Restriction {
    /// The lower and the upper bound of one unknown.
    Bounds(Unknown, f64, f64),
    Equality(Equality),
    /// A row that no point meets.
    Impossible,
}

impl Constraint {
    /// Hands `take` each restriction that this constraint puts on a model of this form.
    pub(super) fn restrictions<'a>(
        &'a self,
        columns: usize,
        has_intercept: bool,
        mut take: impl FnMut(Label<'a>, Restriction) -> Result<()>,
    ) -> Result<()> {
        let bounds =
            |column, lower, upper| Restriction::Bounds(Unknown::Coefficient(column), lower, upper);
        match &self.0 {
            Kind::Lower(limits) => limits.for_each("lower", columns, |column, limit| {
                take(Label::Entry("lower", column), bounds(column, limit, f64::INFINITY))
            }),
            Kind::Upper(limits) => limits.for_each("upper", columns, |column, limit| {
                take(Label::Entry("upper", column), bounds(column, f64::NEG_INFINITY, limit))
            }),
            Kind::Sum(total) if !total.is_finite() => {
                Err(Error::setting("sum_to", total, "finite"))
            }
            Kind::Sum(total) if columns == 0 && *total == 0.0 => Ok(()),
            Kind::Sum(total) => {
                let sum = Equality { factors: vec![1.0; columns], total: *total };
                take(Label::Text("sum_to"), Restriction::Equality(sum))
            }
            Kind::Linear(row) => {
                row.check(columns, has_intercept)?;
                row.restriction(columns)?.map_or(Ok(()), |it| take(Label::Text(&row.label), it))
            }
        }
    }
}

impl Limits {
    fn for_each(
        &self,
        name: &'static str,
        columns: usize,
        mut take: impl FnMut(usize, f64) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::All(limit) if limit.is_nan() => Err(not_a_number(name)),
            Self::All(limit) => (0..columns).try_for_each(|column| take(column, *limit)),
            Self::Each(limits) if limits.len() != columns => Err(Error::Shape(format!(
                "{name} has {} values, but X has {columns} columns",
                limits.len()
            ))),
            Self::Each(limits) => limits.iter().enumerate().try_for_each(|(column, &limit)| {
                if limit.is_nan() {
                    return Err(not_a_number(Label::Entry(name, column)));
                }
                take(column, limit)
            }),
        }
    }
}

impl Row {
    fn check(&self, columns: usize, has_intercept: bool) -> Result<()> {
        let label = &self.label;
        if self.lower.is_nan() || self.upper.is_nan() {
            return Err(not_a_number(format!("a limit of `{label}`")));
        }
        self.terms.iter().try_for_each(|&(unknown, factor)| match unknown {
            _ if !factor.is_finite() => {
                Err(Error::setting(format!("a factor of `{label}`"), factor, "finite"))
            }
            Unknown::Intercept if !has_intercept => Err(Error::Shape(format!(
                "`{label}` constrains the intercept, but the model has none"
            ))),
            Unknown::Coefficient(column) if column >= columns => Err(Error::Shape(format!(
                "`{label}` constrains column {column}, but X has {columns} columns"
            ))),
            _ => Ok(()),
        })
    }

    /// `None` for a row that every point meets.
    fn restriction(&self, columns: usize) -> Result<Option<Restriction>> {
        let Self { lower, upper, .. } = *self;
        Ok(match self.terms[..] {
            _ if is_empty(lower, upper) => Some(Restriction::Impossible),
            _ if lower.is_infinite() && upper.is_infinite() => None,
            [] => (lower > 0.0 || upper < 0.0).then_some(Restriction::Impossible),
            [(unknown, factor)] => {
                // Adding zero turns -0 into 0, since a bound may become a printed coefficient.
                let (first, second) = (lower / factor + 0.0, upper / factor + 0.0);
                Some(Restriction::Bounds(unknown, first.min(second), first.max(second)))
            }
            _ if lower < upper => {
                return Err(unsupported(&self.label, "an inequality of several terms"));
            }
            _ => {
                let mut factors = vec![0.0; columns];
                for &(unknown, factor) in &self.terms {
                    let Unknown::Coefficient(column) = unknown else {
                        return Err(unsupported(&self.label, "a sum that includes the intercept"));
                    };
                    factors[column] = factor;
                }
                Some(Restriction::Equality(Equality { factors, total: lower }))
            }
        })
    }
}

/// Whether no finite number lies between two limits.
pub(super) fn is_empty(lower: f64, upper: f64) -> bool {
    lower > upper || lower == f64::INFINITY || upper == f64::NEG_INFINITY
}

pub(super) fn unsupported(label: impl fmt::Display, what: &str) -> Error {
    Error::Unsupported(format!(
        "`{label}` is {what}; only bounds and one equality of coefficients are supported"
    ))
}

fn not_a_number(name: impl ToString) -> Error {
    Error::setting(name, "NaN", "a number, or infinite for no limit")
}
