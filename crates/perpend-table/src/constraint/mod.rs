//! What users say about coefficients by name, before the names are known.

mod comparison;

use std::borrow::Cow;
use std::cell::OnceCell;

pub(crate) use comparison::{Form, Names, Operand, Pattern, Relation, Side};
use perpend::{Constraint, Price, Set, Specification, Unknown};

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

    /// `name >= limit` or, if not `is_lower`, `name <= limit`. `None` if that is no limit.
    ///
    /// Here and in other options, a name is a coefficient's own or, failing that, a pattern.
    pub fn bound(name: &str, limit: f64, is_lower: bool) -> Result<Option<Self>> {
        let (relation, sign, open) = match is_lower {
            true => (Relation::AtLeast, ">=", f64::NEG_INFINITY),
            false => (Relation::AtMost, "<=", f64::INFINITY),
        };
        let text = format!("{} {sign} {limit:?}", grammar::spell(name));
        if !limit.is_finite() {
            let problem = "the limit must be finite".into();
            return if limit == open { Ok(None) } else { Err(Error::Constraint { text, problem }) };
        }
        let (left, right) = ((1.0, Operand::Names(Pattern::alone(name))), (limit, Operand::One));
        Ok(Some(Self::named(text, Form::Chain(vec![left], vec![(relation, vec![right])]))))
    }

    /// The coefficients that the names and wildcards match, in that order, lie in the set.
    pub fn within(label: &str, set: Set, names: &[String]) -> Self {
        let patterns = names.iter().map(|name| Pattern::alone(name)).collect();
        Self::named(label.into(), Form::Within(set, patterns))
    }

    /// A set whose numbers have `labels`, as those of a data frame do. They are matched to the
    /// coefficients by name or, if those have no names, by position.
    pub fn labelled_set(label: &str, set: Set, labels: Vec<String>) -> Self {
        Self::named(label.into(), Form::LabelledSet(set, labels))
    }

    /// lower ≤ Σ factor · coefficient ≤ upper. Any `labels` are matched as those of a set.
    pub fn row(
        label: String,
        labels: Option<Vec<String>>,
        factors: Vec<f64>,
        [lower, upper]: [f64; 2],
    ) -> Self {
        let Some(labels) = labels else {
            let terms = (0..).map(Unknown::Coefficient).zip(factors).collect();
            return Constraint::linear(label, terms, lower, upper).into();
        };
        Self::named(label, Form::LabelledRow { labels, factors, lower, upper })
    }

    fn named(label: String, form: Form) -> Self {
        Self { kind: Kind::Named { label, form }, price: None }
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
pub struct Naming<'a> {
    given: Option<&'a [String]>,
    columns: usize,
    intercept: bool,
    names: OnceCell<Cow<'a, Names>>,
}

impl<'a> Naming<'a> {
    /// The coefficients of arrays are `x0`, `x1` and so on.
    pub fn of_arrays(columns: usize, intercept: bool) -> Self {
        Self::of_columns(None, columns, intercept)
    }

    /// The same with `names` of their own, which must be one for each column, and differ.
    pub fn of_columns(names: Option<&'a [String]>, columns: usize, intercept: bool) -> Self {
        Self { given: names, columns, intercept, names: OnceCell::new() }
    }

    pub(crate) fn of(names: &'a Names) -> Self {
        let intercept = names.first().is_some_and(|it| *it.1 == Unknown::Intercept);
        let columns = names.len() - usize::from(intercept);
        Self { given: None, columns, intercept, names: Cow::Borrowed(names).into() }
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let names = self.given.map_or_else(|| array_names(self.columns).collect(), Vec::from);
            Cow::Owned(unknowns(self.intercept, names).collect())
        })
    }

    /// The problem as the solver takes it.
    pub fn specification(
        &self,
        requirements: impl IntoIterator<Item = Requirement>,
        [l1, l2]: [f64; 2],
        standardize: bool,
        penalty_weights: Option<&PenaltyWeights>,
    ) -> Result<Specification> {
        Ok(Specification {
            intercept: self.intercept,
            l1,
            l2,
            standardize,
            constraints: self.constraints(requirements)?,
            penalty_weights: penalty_weights.map(|it| self.penalty_weights(it)).transpose()?,
        })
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
                    let found = form.constraints(&label, self.names());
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
    fn penalty_weights(&self, weights: &PenaltyWeights) -> Result<Vec<f64>> {
        let named = match weights {
            PenaltyWeights::Each(each) => return Ok(each.clone()),
            PenaltyWeights::Named(named) => named,
        };
        let mut each = vec![1.0; self.columns];
        for (name, weight) in named {
            let refusal = |problem| Error::Model(format!("in penalty_weights, {problem}"));
            let columns = Pattern::alone(name).columns(self.names()).map_err(refusal)?;
            columns.into_iter().for_each(|column| each[column] = *weight);
        }
        Ok(each)
    }
}
