//! A fit, with what it takes to name its coefficients and to predict from a table.

use std::borrow::Cow;

use perpend::study::{Assessment, CrossValidation};
use perpend::{Binding, Fit, Unknown};

use crate::CurveModel;
use crate::design::{Design, Levels, Predictor};

/// A fit of a table or of arrays. It keeps no rows.
#[derive(Clone, Debug)]
pub struct Model {
    /// The solver's result.
    pub fit: Fit,
    /// `None` for a fit of arrays.
    pub source: Option<Source>,
    /// The constraints that hold the answer at a limit, and the soft ones.
    pub active: Vec<Binding>,
    /// `None` for a linear model.
    pub curve: Option<CurveModel>,
    /// For a fit of arrays, the names of the columns, if they came with any.
    pub columns: Option<Vec<String>>,
    /// The same for its targets.
    pub targets: Option<Vec<String>>,
    /// Whether the penalty is on standardised coefficients. An older file of arrays does not say.
    pub standardize: Option<bool>,
    /// How the strengths did, if cross-validation chose them.
    pub tuning: Option<Tuning>,
}

/// How a model was made from a table.
#[derive(Clone, Debug)]
pub struct Source {
    /// As the user wrote it.
    pub formula: String,
    /// The column of weights.
    pub weights: Option<String>,
    /// The strength of the lasso penalty.
    pub l1: f64,
    /// The strength of the ridge penalty.
    pub l2: f64,
    /// The figures on the rows that were held out.
    pub test: Option<Assessment>,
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

/// The mean squared error over the folds, and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// Their number.
    pub folds: usize,
    /// At the chosen strengths.
    pub error: f64,
    /// That of the mean over the folds.
    pub std_error: f64,
}

impl Tuning {
    /// The figures at the choice of a search over so many `folds`.
    pub fn new(found: &CrossValidation, folds: usize) -> Self {
        Self { folds, error: found.errors[found.chosen], std_error: found.std_errors[found.chosen] }
    }
}

impl Model {
    /// A fit of arrays, with any number of targets.
    pub fn new(fit: Fit) -> Self {
        Self {
            fit,
            source: None,
            active: Vec::new(),
            curve: None,
            columns: None,
            targets: None,
            standardize: None,
            tuning: None,
        }
    }

    /// The strengths of the lasso and of the ridge, if they are known.
    pub fn penalties(&self) -> Option<[f64; 2]> {
        self.source.as_ref().map(|it| [it.l1, it.l2]).or_else(|| self.fit.record.penalties())
    }

    /// The name of each coefficient, without the intercept. Unnamed columns are `x0`, `x1` and so on.
    pub fn names(&self) -> Vec<String> {
        match (&self.curve, &self.source) {
            (Some(curve), _) => curve.names.clone(),
            (_, Some(source)) => {
                source.predictors.iter().map(|column| column.name.clone()).collect()
            }
            _ => self.columns.clone().unwrap_or_else(|| array_names(self.fit.columns()).collect()),
        }
    }

    /// The names by which the columns of a data frame are matched, if the model has any.
    pub fn column_names(&self) -> Option<Cow<'_, [String]>> {
        match self.source {
            Some(_) => Some(self.input_names().into()),
            None => self.columns.as_deref().map(Cow::from),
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
