//! A formula with its constraints and options, fitted to a table.

use perpend::{Constraint, Limits, Problem, Settings};

use crate::comparison::{Comparison, Names};
use crate::design::{Design, Predictor};
use crate::formula::Formula;
use crate::model::{array_names, unknowns};
use crate::rows::{self, Digested};
use crate::{Error, Model, Result, Source, Table, grammar};

/// What to fit. Syntax is checked as it is built, before any row is read.
#[derive(Clone, Debug)]
pub struct Regression {
    text: String,
    formula: Formula,
    comparisons: Vec<Comparison>,
    /// Constraints that need no names, each with its label in the summary.
    unnamed: Vec<(&'static str, Constraint)>,
    weights: Option<String>,
    l2: f64,
    standardize: bool,
}

impl Regression {
    /// Takes a formula such as `price ~ . - id + log(area)`.
    pub fn new(formula: &str) -> Result<Self> {
        Ok(Self {
            text: formula.to_owned(),
            formula: grammar::formula(formula)?,
            comparisons: Vec::new(),
            unnamed: Vec::new(),
            weights: None,
            l2: 0.0,
            standardize: true,
        })
    }

    /// Adds a constraint on coefficients by name, such as `0 <= tv <= 2` or `sum(*) == 1`.
    pub fn constraint(mut self, text: &str) -> Result<Self> {
        self.comparisons.push(grammar::comparison(text)?);
        Ok(self)
    }

    /// Bounds the coefficients from below: all by one value, or each by its own in model order.
    pub fn lower(self, limits: impl Into<Limits>) -> Self {
        self.subject_to("lower", Constraint::lower(limits))
    }

    /// Bounds the coefficients from above: all by one value, or each by its own in model order.
    pub fn upper(self, limits: impl Into<Limits>) -> Self {
        self.subject_to("upper", Constraint::upper(limits))
    }

    /// Fixes the sum of the coefficients, without the intercept.
    pub fn sum_to(self, total: f64) -> Self {
        self.subject_to("sum_to", Constraint::sum_to(total))
    }

    fn subject_to(mut self, label: &'static str, constraint: Constraint) -> Self {
        self.unnamed.push((label, constraint));
        self
    }

    /// Takes each row's weight from this column, which `.` then leaves out.
    pub fn weights(self, column: &str) -> Self {
        Self { weights: Some(column.to_owned()), ..self }
    }

    /// Adds the ridge penalty `(strength / 2) |b|²`.
    pub fn l2(self, strength: f64) -> Self {
        Self { l2: strength, ..self }
    }

    /// Whether the penalty is on coefficients times their column's deviation. It is by default.
    pub fn standardize(self, on: bool) -> Self {
        Self { standardize: on, ..self }
    }

    /// Reads the table once, and solves.
    pub fn fit(&self, mut table: Table, settings: &Settings<'_>) -> Result<Model> {
        settings.check()?;
        let weights = self.weights.as_deref();
        let design = self.formula.expand(&mut table, weights, settings.threads)?;
        let missing = table.missing().to_vec();
        let Digested { design, levels, predictors, digest, rows_dropped, dropped_by_column } =
            rows::digest(table, design, weights, settings.threads)?;

        let (labels, constraints) = self.constraints(&names(&design, &predictors)?)?;
        let fit = Problem::new(&digest)
            .intercept(design.intercept)
            .l2(self.l2)
            .standardize(self.standardize)
            .subject_to(&constraints)
            .solve_with(settings)?;

        let source = Source {
            formula: self.text.clone(),
            weights: self.weights.clone(),
            l2: self.l2,
            standardize: self.standardize,
            missing,
            rows_dropped,
            dropped_by_column,
            design,
            levels,
            predictors,
        };
        let mut model = Model { source: Some(source), ..Model::new(fit) };
        for (label, constraint) in labels.into_iter().zip(&constraints) {
            model.mark_active(label, constraint);
        }
        Ok(model)
    }

    /// Every constraint as the solver takes it, and the label of each.
    fn constraints(&self, names: &Names) -> Result<(Vec<&str>, Vec<Constraint>)> {
        let mut labelled: Vec<(&str, _)> = self.unnamed.clone();
        for comparison in &self.comparisons {
            labelled
                .extend(comparison.rows(names)?.into_iter().map(|row| (&*comparison.text, row)));
        }
        Ok(labelled.into_iter().unzip())
    }
}

/// The unknowns by name. Names must differ, since results and constraints are keyed by them.
fn names(design: &Design, predictors: &[Predictor]) -> Result<Names> {
    let mut names = Names::default();
    let coefficients = predictors.iter().map(|predictor| predictor.name.clone());
    for (name, unknown) in unknowns(design.intercept, coefficients) {
        if names.insert(name.clone(), unknown).is_some() {
            let problem = format!("two coefficients would be named `{name}`; leave one out");
            return Err(Error::Formula(problem));
        }
    }
    Ok(names)
}

/// The rows of a constraint on a fit of arrays, whose coefficients are named `x0`, `x1` and so on.
pub fn array_constraints(text: &str, columns: usize, intercept: bool) -> Result<Vec<Constraint>> {
    let names = unknowns(intercept, array_names(columns));
    grammar::comparison(text)?.rows(&names.collect())
}
