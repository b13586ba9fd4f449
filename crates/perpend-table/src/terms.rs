//! What users say about coefficients by name, before the names are known.

use std::cell::LazyCell;

use perpend::{Constraint, Price, Set, Unknown};

use crate::comparison::{Form, Names};
use crate::model::{array_names, unknowns};
use crate::{Error, Result, grammar};

/// A constraint. Its syntax is checked when it is made, before any row is read.
#[derive(Clone, Debug)]
pub struct Requirement {
    kind: Kind,
    price: Option<Price>,
}

#[derive(Clone, Debug)]
enum Kind {
    Numbered(Constraint),
    Named { label: String, form: Form },
}

impl From<Constraint> for Requirement {
    fn from(constraint: Constraint) -> Self {
        Self { kind: Kind::Numbered(constraint), price: None }
    }
}

impl Requirement {
    /// Reads a text such as `0 <= tv <= 2`, `norm1(media_*) <= 1` or `sum(*) == 1 price 10`.
    pub fn parse(text: &str) -> Result<Self> {
        let (form, price) = grammar::comparison(text)?;
        Ok(Self { kind: Kind::Named { label: text.into(), form }, price })
    }

    /// A text whose last `?` stands for `limit`.
    pub fn with_limit(text: &str, limit: f64) -> Result<Self> {
        let Some((before, after)) = text.rsplit_once('?') else {
            let problem = "a `?` must stand for the limit that moves, as in `area <= ?`".into();
            return Err(Error::Constraint { text: text.into(), problem });
        };
        let (form, price) = grammar::comparison(&format!("{before}{limit:?}{after}"))?;
        Ok(Self { kind: Kind::Named { label: text.into(), form }, price })
    }

    /// The coefficients that the names and wildcards match, in that order, lie in the set.
    pub fn within(label: &str, set: Set, names: &[String]) -> Result<Self> {
        let patterns = names.iter().map(|name| grammar::pattern(name)).collect::<Result<_>>()?;
        Ok(Self {
            kind: Kind::Named { label: label.into(), form: Form::Within(set, patterns) },
            price: None,
        })
    }

    /// The same, which may now be broken at a price.
    pub fn soft(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }
}

/// A factor on the penalties of each coefficient.
#[derive(Clone, Debug)]
pub enum PenaltyWeights {
    /// In model order.
    Each(Vec<f64>),
    /// By name or wildcard. The last match counts, and the rest have 1.
    Named(Vec<(String, f64)>),
}

/// The names of a model's unknowns, made when they are first needed.
pub struct Naming<'a>(LazyCell<Names, Box<dyn FnOnce() -> Names + 'a>>);

impl<'a> Naming<'a> {
    /// The coefficients of arrays are `x0`, `x1` and so on.
    pub fn of_arrays(columns: usize, intercept: bool) -> Self {
        Self(LazyCell::new(Box::new(move || unknowns(intercept, array_names(columns)).collect())))
    }

    /// The same with `names` of their own, which must be one for each column, and differ.
    pub fn of_columns(names: Option<&'a [String]>, columns: usize, intercept: bool) -> Self {
        let Some(names) = names else { return Self::of_arrays(columns, intercept) };
        Self(LazyCell::new(Box::new(move || unknowns(intercept, names.iter().cloned()).collect())))
    }

    pub(crate) fn of(names: &'a Names) -> Self {
        Self(LazyCell::new(Box::new(|| names.clone())))
    }

    /// The constraints as the solver takes them.
    pub fn constraints(
        &self,
        requirements: impl IntoIterator<Item = Requirement>,
    ) -> Result<Vec<Constraint>> {
        let mut all = Vec::new();
        for Requirement { kind, price } in requirements {
            let priced =
                |constraint: Constraint| price.into_iter().fold(constraint, Constraint::soft);
            match kind {
                Kind::Numbered(constraint) => all.push(priced(constraint)),
                Kind::Named { label, form } => {
                    let found = form.constraints(&label, &self.0);
                    all.extend(
                        found
                            .map_err(|problem| Error::Constraint { text: label, problem })?
                            .into_iter()
                            .map(priced),
                    );
                }
            }
        }
        Ok(all)
    }

    /// One weight for each coefficient.
    pub fn penalty_weights(&self, weights: &PenaltyWeights) -> Result<Vec<f64>> {
        let named = match weights {
            PenaltyWeights::Each(each) => return Ok(each.clone()),
            PenaltyWeights::Named(named) => named,
        };
        let mut each = vec![1.0; self.0.values().filter(|it| **it != Unknown::Intercept).count()];
        for (name, weight) in named {
            let refusal = |problem| Error::Model(format!("in penalty_weights, {problem}"));
            let columns = grammar::pattern(name)?.columns(&self.0).map_err(refusal)?;
            columns.into_iter().for_each(|column| each[column] = *weight);
        }
        Ok(each)
    }
}
