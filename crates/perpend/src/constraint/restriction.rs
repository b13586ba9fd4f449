//! Checks constraints, and breaks them into labelled bounds, linear rows and curved sets.

use std::fmt;

use super::{Constraint, FEASIBLE, Kind, Limits, Price, Sum, Unknown};
use crate::error::{Rule, check_length};
use crate::{Error, Result, Set};

const OPEN: f64 = f64::INFINITY;

/// What the user calls a restriction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Label<'a> {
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

/// Unknowns are numbered by column, and the intercept comes last.
pub(crate) enum Restriction {
    /// `lower <= unknown <= upper`, which the user wrote times `factor`.
    Bounds {
        unknown: usize,
        lower: f64,
        upper: f64,
        factor: f64,
    },
    Row(Linear),
    Curved(Member),
    /// A row that no point meets.
    Impossible,
}

/// `lower <= Σ factor · unknown <= upper`.
#[derive(Clone, Debug)]
pub struct Linear {
    /// In the order of the unknowns.
    pub terms: Vec<(usize, f64)>,
    pub lower: f64,
    pub upper: f64,
    pub price: Option<Price>,
}

/// Some coefficients, and a set that linear rows cannot describe.
#[derive(Clone, Debug)]
pub struct Member {
    pub label: String,
    pub set: Set,
    pub columns: Vec<usize>,
}

impl Linear {
    pub(crate) fn sum(&self, value: impl Fn(usize) -> f64) -> Sum {
        Sum::of(self.terms.iter().map(|&(unknown, factor)| factor * value(unknown)))
    }

    /// Whether the point meets either limit, to within this share of the row's terms.
    pub(crate) fn is_at_limit(&self, point: &[f64], share: f64) -> bool {
        let sum = self.sum(|j| point[j]);
        [self.lower, self.upper].iter().any(|&limit| sum.excess_over(limit).abs() <= share)
    }

    /// How far the sum is outside its limits.
    pub fn slack(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.slack_at(self.sum(value).value)
    }

    /// What a soft row adds to the objective.
    pub fn cost(&self, value: impl Fn(usize) -> f64) -> f64 {
        if self.price.is_some() { self.cost_at(self.sum(value).value) } else { 0.0 }
    }

    pub fn cost_at(&self, sum: f64) -> f64 {
        match self.price {
            None => 0.0,
            Some(Price::Linear(price)) => price * self.slack_at(sum),
            Some(Price::Squared(price)) => 0.5 * price * self.slack_at(sum).powi(2),
        }
    }

    fn slack_at(&self, sum: f64) -> f64 {
        (sum - self.upper).max(self.lower - sum).max(0.0)
    }
}

/// Hands `take` each restriction that the constraints put on a model of this form.
pub(crate) fn for_each<'a>(
    constraints: &'a [Constraint],
    columns: usize,
    has_intercept: bool,
    mut take: impl FnMut(Label<'a>, Restriction),
) -> Result<()> {
    constraints.iter().try_for_each(|Constraint { kind, price }| {
        if let Some(Price::Linear(price) | Price::Squared(price)) = price {
            Rule::Positive.check("the price of a soft constraint", *price)?;
        }
        Splitter { columns, has_intercept, price: *price, take: &mut take }.split(kind)
    })
}

struct Splitter<F> {
    columns: usize,
    has_intercept: bool,
    price: Option<Price>,
    take: F,
}

impl<'a, F: FnMut(Label<'a>, Restriction)> Splitter<F> {
    fn split(&mut self, kind: &'a Kind) -> Result<()> {
        let columns = self.columns;
        match kind {
            Kind::Lower(limits) => limits.for_each("lower", columns, |j, limit| {
                self.bound(Label::Entry("lower", j), j, limit, OPEN);
            }),
            Kind::Upper(limits) => limits.for_each("upper", columns, |j, limit| {
                self.bound(Label::Entry("upper", j), j, -OPEN, limit);
            }),
            Kind::Sum(total) => {
                Rule::Finite.check("sum_to", *total)?;
                self.row("sum_to", (0..columns).map(|j| (j, 1.0)), *total, *total)
            }
            Kind::Linear { label, terms, lower, upper } => {
                let is_known = |term: &&(Unknown, f64)| match term.0 {
                    Unknown::Coefficient(j) => j < columns,
                    Unknown::Intercept => self.has_intercept,
                };
                if let Some(term) = terms.iter().find(|term| !is_known(term)) {
                    return Err(self.refusal(label, term.0));
                }
                let numbered = terms.iter().map(|&(unknown, factor)| match unknown {
                    Unknown::Coefficient(j) => (j, factor),
                    Unknown::Intercept => (columns, factor),
                });
                self.row(label, numbered, *lower, *upper)
            }
            Kind::Within { label, set, columns: None } => {
                self.within(label, set, Vec::from_iter(0..columns))
            }
            Kind::Within { label, set, columns: Some(chosen) } => {
                let mut is_chosen = vec![false; columns];
                for &j in chosen {
                    if j >= columns {
                        return Err(self.refusal(label, Unknown::Coefficient(j)));
                    }
                    if std::mem::replace(&mut is_chosen[j], true) {
                        return Err(Error::Shape(format!("`{label}` names column {j} twice")));
                    }
                }
                self.within(label, set, chosen.clone())
            }
        }
    }

    /// For an unknown that the model lacks.
    fn refusal(&self, label: &str, unknown: Unknown) -> Error {
        let problem = match unknown {
            Unknown::Intercept => "the intercept, but the model has none".into(),
            Unknown::Coefficient(j) => {
                format!("column {j}, but there are {} columns", self.columns)
            }
        };
        Error::Shape(format!("`{label}` constrains {problem}"))
    }

    fn within(&mut self, label: &'a str, set: &Set, columns: Vec<usize>) -> Result<()> {
        set.check()?;
        set.check_size(columns.len())?;
        let (text, size) = (Label::Text(label), columns.len());
        let terms = |factors: &[f64]| Vec::from_iter(columns.iter().copied().zip(factors.to_vec()));
        match set {
            Set::Box { lower, upper } => {
                lower.for_each("lower", size, |k, at| self.bound(text, columns[k], at, OPEN))?;
                upper.for_each("upper", size, |k, at| self.bound(text, columns[k], -OPEN, at))
            }
            Set::Simplex { total, cap } => {
                columns.iter().for_each(|&j| self.bound(text, j, 0.0, *cap));
                self.row(label, columns.iter().map(|&j| (j, 1.0)), *total, *total)
            }
            Set::Affine { rows, totals } => {
                rows.iter().zip(totals).try_for_each(|(row, &total)| {
                    self.row(label, terms(row).into_iter(), total, total)
                })
            }
            Set::HalfSpace { normal, limit } => {
                self.row(label, terms(normal).into_iter(), -OPEN, *limit)
            }
            Set::Monotone { increasing } => columns.windows(2).try_for_each(|pair| {
                let sign = if *increasing { 1.0 } else { -1.0 };
                self.row(label, [(pair[0], sign), (pair[1], -sign)].into_iter(), -OPEN, 0.0)
            }),
            _ if self.price.is_some() => Err(Error::unsupported(format!(
                "`{label}` has a price, but only linear constraints can be soft"
            ))),
            Set::L1Ball { radius: 0.0 } | Set::L2Ball { radius: 0.0 } => {
                columns.iter().for_each(|&j| self.bound(text, j, 0.0, 0.0));
                Ok(())
            }
            Set::L1Ball { .. } | Set::L2Ball { .. } | Set::Psd | Set::Custom(_) => {
                let member = Member { label: label.into(), set: set.clone(), columns };
                (self.take)(text, Restriction::Curved(member));
                Ok(())
            }
        }
    }

    #[inline]
    fn bound(&mut self, label: Label<'a>, unknown: usize, lower: f64, upper: f64) {
        let restriction = match self.price {
            None => Restriction::Bounds { unknown, lower, upper, factor: 1.0 },
            Some(_) if is_empty(lower, upper) => Restriction::Impossible,
            price => Restriction::Row(Linear { terms: vec![(unknown, 1.0)], lower, upper, price }),
        };
        if (lower, upper) != (-OPEN, OPEN) {
            (self.take)(label, restriction);
        }
    }

    fn row(
        &mut self,
        label: &'a str,
        terms: impl Iterator<Item = (usize, f64)>,
        lower: f64,
        upper: f64,
    ) -> Result<()> {
        if lower.is_nan() || upper.is_nan() {
            return Err(not_a_number(format!("a limit of `{label}`")));
        }
        let mut terms = Vec::from_iter(terms);
        terms.retain(|term| term.1 != 0.0);
        terms.sort_unstable_by_key(|term| term.0);
        if let Some(term) = terms.iter().find(|term| !term.1.is_finite()) {
            Rule::Finite.check(format_args!("a factor of `{label}`"), term.1)?;
        }
        let restriction = match (&terms[..], self.price) {
            _ if is_empty(lower, upper) => Restriction::Impossible,
            _ if lower.is_infinite() && upper.is_infinite() => return Ok(()),
            ([], _) if lower <= 0.0 && upper >= 0.0 => return Ok(()),
            ([], _) => Restriction::Impossible,
            (&[(unknown, factor)], None) => {
                // Adding zero turns -0 into 0, since a bound may become a printed coefficient.
                let (a, b) = (lower / factor + 0.0, upper / factor + 0.0);
                Restriction::Bounds { unknown, lower: a.min(b), upper: a.max(b), factor }
            }
            (_, price) => Restriction::Row(Linear { terms, lower, upper, price }),
        };
        (self.take)(Label::Text(label), restriction);
        Ok(())
    }
}

impl Limits {
    fn for_each(
        &self,
        name: &'static str,
        columns: usize,
        mut take: impl FnMut(usize, f64),
    ) -> Result<()> {
        match self {
            Self::All(limit) if limit.is_nan() => return Err(not_a_number(name)),
            Self::All(limit) => (0..columns).for_each(|column| take(column, *limit)),
            Self::Each(limits) => {
                check_length(name, limits.len(), columns)?;
                if let Some(column) = limits.iter().position(|limit| limit.is_nan()) {
                    return Err(not_a_number(Label::Entry(name, column)));
                }
                limits.iter().enumerate().for_each(|(column, &limit)| take(column, limit));
            }
        }
        Ok(())
    }
}

/// Whether no finite number lies between two limits.
pub(super) fn is_empty(lower: f64, upper: f64) -> bool {
    lower > upper || lower == OPEN || upper == -OPEN
}

/// Whether two limits differ by no more than a row's tolerance.
pub(super) fn is_rounding(a: f64, b: f64) -> bool {
    Sum::default().plus(a).excess_over(b).abs() <= FEASIBLE
}

fn not_a_number(name: impl ToString) -> Error {
    Error::setting(name, "NaN", "a number, or infinite for no limit")
}
