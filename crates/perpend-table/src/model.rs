//! A fit, with what it takes to name its coefficients and to predict from a table.

use perpend::{Constraint, Fit, Unknown};

use crate::design::{Design, Levels, Predictor};

/// A fit of a table or of arrays. It keeps no rows.
#[derive(Clone, Debug)]
pub struct Model {
    /// The solver's result.
    pub fit: Fit,
    /// `None` for a fit of arrays.
    pub source: Option<Source>,
    /// The constraints that hold the answer at a limit.
    pub active: Vec<Active>,
}

/// How a model was made from a table.
#[derive(Clone, Debug)]
pub struct Source {
    /// As the user wrote it.
    pub formula: String,
    /// The column of weights.
    pub weights: Option<String>,
    /// The strength of the ridge penalty.
    pub l2: f64,
    /// Whether the penalty is on standardised coefficients.
    pub standardize: bool,
    /// The declared spellings of a missing value, which hold for predictions too.
    pub missing: Vec<String>,
    /// The rows left out for a missing value.
    pub rows_dropped: usize,
    /// The same by column, in the table's order. A row that lacks two values counts twice.
    pub dropped_by_column: Vec<(String, usize)>,
    pub(crate) design: Design,
    pub(crate) levels: Levels,
    pub(crate) predictors: Vec<Predictor>,
}

/// A constraint that is met with equality.
#[derive(Clone, Debug, PartialEq)]
pub struct Active {
    /// The user's text, or the name of the option.
    pub label: String,
    /// The unknowns that it holds.
    pub unknowns: Vec<Unknown>,
}

impl Model {
    /// A fit of arrays, with any number of targets.
    pub fn new(fit: Fit) -> Self {
        Self { fit, source: None, active: Vec::new() }
    }

    /// Records the unknowns that `constraint` holds at a limit, if the fit has a single target.
    pub fn mark_active(&mut self, label: &str, constraint: &Constraint) {
        if self.fit.outcomes.len() > 1 {
            return;
        }
        let unknowns = constraint.active(&self.fit, 0);
        match self.active.iter_mut().rfind(|active| active.label == label) {
            Some(active) => active.unknowns.extend(unknowns),
            None if unknowns.is_empty() => {}
            None => self.active.push(Active { label: label.to_owned(), unknowns }),
        }
    }

    /// The name of each coefficient, without the intercept. Those of arrays are `x0`, `x1` and so on.
    pub fn names(&self) -> Vec<String> {
        match &self.source {
            Some(source) => source.predictors.iter().map(|column| column.name.clone()).collect(),
            None => array_names(self.fit.columns()).collect(),
        }
    }

    /// The intercept if there is one, and then each coefficient, with its name.
    pub fn unknowns(&self) -> Vec<(String, Unknown)> {
        unknowns(self.fit.has_intercept, self.names()).collect()
    }
}

pub(crate) fn array_names(columns: usize) -> impl Iterator<Item = String> {
    (0..columns).map(|column| format!("x{column}"))
}

pub(crate) fn unknowns(
    intercept: bool,
    names: impl IntoIterator<Item = String>,
) -> impl Iterator<Item = (String, Unknown)> {
    let intercept = intercept.then(|| ("Intercept".to_owned(), Unknown::Intercept));
    intercept.into_iter().chain(names.into_iter().zip((0..).map(Unknown::Coefficient)))
}
