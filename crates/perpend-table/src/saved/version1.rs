//! Version 1 of the model file. Users store these, so the structs here never change in a way that
//! an existing file would notice, whatever happens to the types that they mirror.

use perpend::{Certificate, Status, Unknown};
use serde::{Deserialize, Serialize};

use super::real::Real;
use crate::design::{self, Design};
use crate::{IndexSet, grammar};

#[derive(Serialize, Deserialize)]
pub struct Model {
    table: Option<Table>,
    fit: Fit,
    active: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    columns: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    targets: Option<Vec<String>>,
    /// These two are for arrays. A table has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    standardize: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tuning: Option<Tuning>,
}

/// The folds, their error and its standard error.
type Tuning = (usize, Real, Real);

#[derive(Serialize, Deserialize)]
struct Binding {
    label: String,
    /// `null` is the intercept.
    columns: Vec<Option<usize>>,
    multiplier: Real,
    slack: Option<Real>,
}

#[derive(Serialize, Deserialize)]
struct Table {
    formula: String,
    weights: Option<String>,
    l1: Real,
    l2: Real,
    standardize: bool,
    tuning: Option<Tuning>,
    /// The rows, residual sum of squares, root mean square and R².
    test: Option<(usize, Real, Real, Real)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    missing: Vec<String>,
    rows_dropped: usize,
    dropped_by_column: Vec<(String, usize)>,
    response: String,
    terms: Vec<Vec<Variable>>,
    levels: Vec<(String, Vec<String>)>,
    names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Variable {
    Number(String),
    Category(String),
}

#[derive(Serialize, Deserialize)]
struct Fit {
    coef: Vec<Real>,
    outcomes: Vec<Outcome>,
    has_intercept: bool,
    rows: usize,
    status: String,
    reason: Option<String>,
    optimality: Real,
    certificate: String,
    violation: Real,
    rank: Option<usize>,
    dependent: Vec<usize>,
    method: String,
    iterations: usize,
    /// Loss, gradient norm, violation, rate, validation loss and time.
    history: Vec<[Real; 6]>,
    trail: Vec<Real>,
    inference: Option<Inference>,
    /// The problem and its moments, in RON, which has infinite limits. A user's own set has no text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    intercept: Real,
    objective: Real,
    rss: Real,
    r2: Real,
}

#[derive(Serialize, Deserialize)]
struct Inference {
    degrees_of_freedom: usize,
    intercept: Real,
    coef: Vec<Real>,
}

impl From<&crate::Model> for Model {
    fn from(model: &crate::Model) -> Self {
        let column = |unknown: &Unknown| match *unknown {
            Unknown::Intercept => None,
            Unknown::Coefficient(column) => Some(column),
        };
        let active = |active: &perpend::Binding| Binding {
            label: active.label.clone(),
            columns: active.unknowns.iter().map(column).collect(),
            multiplier: Real(active.multiplier),
            slack: active.slack.map(Real),
        };
        let tuning = model.tuning.map(|it| (it.folds, Real(it.error), Real(it.std_error)));
        let standardize = model.standardize;
        Self {
            table: model
                .source
                .as_ref()
                .map(|it| Table::new(it, standardize == Some(true), tuning)),
            fit: Fit::new(&model.fit),
            active: model.active.iter().map(active).collect(),
            columns: model.columns.clone(),
            targets: model.targets.clone(),
            standardize: standardize.filter(|_| model.source.is_none()),
            tuning: tuning.filter(|_| model.source.is_none()),
        }
    }
}

impl Model {
    pub fn restore_linear(self) -> Result<crate::Model, String> {
        let model = self.restore()?;
        let shape = (model.fit.outcomes.len(), model.fit.columns());
        let is_matched = model.source.iter().all(|source| shape == (1, source.predictors.len()))
            && model.columns.iter().all(|names| names.len() == shape.1)
            && model.targets.iter().all(|names| names.len() == shape.0);
        require(is_matched, "the names do not match the coefficients").map(|()| model)
    }

    /// Whatever the coefficients belong to.
    pub fn restore(self) -> Result<crate::Model, String> {
        let fit = self.fit.restore()?;
        let (standardize, tuning) = match &self.table {
            Some(table) => (Some(table.standardize), table.tuning),
            None => (self.standardize, self.tuning),
        };
        let source = self.table.map(|table| table.restore(&fit)).transpose()?;
        let mut held = self.active.iter().flat_map(|active| &active.columns).flatten();
        require(held.all(|&column| column < fit.columns()), "a constraint holds no coefficient")?;
        let unknown =
            |column: Option<usize>| column.map_or(Unknown::Intercept, Unknown::Coefficient);
        let active = self.active.into_iter().map(|active| perpend::Binding {
            label: active.label,
            unknowns: active.columns.into_iter().map(unknown).collect(),
            multiplier: active.multiplier.0,
            slack: active.slack.map(|slack| slack.0),
        });
        Ok(crate::Model {
            fit,
            source,
            active: active.collect(),
            curve: None,
            columns: self.columns,
            targets: self.targets,
            standardize,
            tuning: tuning.map(|(folds, Real(error), Real(std_error))| crate::Tuning {
                folds,
                error,
                std_error,
            }),
        })
    }
}

impl Table {
    fn new(source: &crate::Source, standardize: bool, tuning: Option<Tuning>) -> Self {
        let variable = |variable: &design::Variable| match variable {
            design::Variable::Number(expr) => Variable::Number(expr.source()),
            design::Variable::Category(column) => Variable::Category(column.clone()),
        };
        Self {
            formula: source.formula.clone(),
            weights: source.weights.clone(),
            l1: Real(source.l1),
            l2: Real(source.l2),
            tuning,
            test: source.test.map(|it| (it.rows, Real(it.rss), Real(it.rmse), Real(it.r2))),
            standardize,
            missing: source.missing.clone(),
            rows_dropped: source.rows_dropped,
            dropped_by_column: source.dropped_by_column.clone(),
            response: source.design.response.source(),
            terms: source
                .design
                .terms
                .iter()
                .map(|term| term.iter().map(variable).collect())
                .collect(),
            levels: source.levels.clone().into_iter().collect(),
            names: source.predictors.iter().map(|predictor| predictor.name.clone()).collect(),
        }
    }

    fn restore(self, fit: &perpend::Fit) -> Result<crate::Source, String> {
        let levels: design::Levels = self.levels.into_iter().collect();
        let are_distinct = |all: &Vec<String>| IndexSet::from_iter(all).len() == all.len();
        require(levels.values().all(are_distinct), "a category repeats a level")?;
        let expr = |text: &str| grammar::arithmetic(text).map_err(|error| error.to_string());
        let variable = |variable| match variable {
            Variable::Number(text) => expr(&text).map(design::Variable::Number),
            Variable::Category(column) => {
                require(levels.contains_key(&column), "a category has no levels")
                    .map(|()| design::Variable::Category(column))
            }
        };
        let terms = self.terms.into_iter().map(|term| term.into_iter().map(variable).collect());
        let terms = terms.collect::<Result<_, _>>()?;
        let design =
            Design { response: expr(&self.response)?, intercept: fit.has_intercept, terms };
        let predictors = design.predictors(&levels).map_err(|error| error.to_string())?;
        let names = predictors.iter().map(|predictor| &predictor.name);
        require(names.eq(&self.names), "the terms do not match the names")?;
        Ok(crate::Source {
            formula: self.formula,
            weights: self.weights,
            l1: self.l1.0,
            l2: self.l2.0,
            test: self.test.map(|(rows, Real(rss), Real(rmse), Real(r2))| {
                perpend::study::Assessment { rows, rss, rmse, r2 }
            }),
            missing: self.missing,
            rows_dropped: self.rows_dropped,
            dropped_by_column: self.dropped_by_column,
            design,
            levels,
            predictors,
        })
    }
}

impl Fit {
    fn new(fit: &perpend::Fit) -> Self {
        let reals = |values: &[f64]| values.iter().copied().map(Real).collect();
        let outcomes = fit.outcomes.iter().map(|outcome| Outcome {
            intercept: Real(outcome.intercept),
            objective: Real(outcome.objective),
            rss: Real(outcome.rss),
            r2: Real(outcome.r2),
        });
        let history = fit.history.iter().map(|step| {
            [
                step.loss,
                step.gradient_norm,
                step.violation,
                step.rate,
                step.validation_loss,
                step.time,
            ]
            .map(Real)
        });
        Self {
            coef: reals(&fit.coef),
            outcomes: outcomes.collect(),
            has_intercept: fit.has_intercept,
            rows: fit.rows,
            status: fit.status.name().into(),
            optimality: Real(fit.optimality),
            certificate: fit.certificate.name().into(),
            violation: Real(fit.violation),
            rank: fit.rank,
            dependent: fit.dependent.clone(),
            reason: fit.reason.clone(),
            trail: reals(&fit.trail),
            method: fit.method.to_string(),
            iterations: fit.iterations,
            history: history.collect(),
            inference: fit.inference.as_ref().map(|inference| Inference {
                degrees_of_freedom: inference.degrees_of_freedom,
                intercept: Real(inference.intercept),
                coef: reals(&inference.coef),
            }),
            record: (fit.record.portable()).and_then(|record| ron::to_string(&record).ok()),
        }
    }

    fn restore(self) -> Result<perpend::Fit, String> {
        let columns = self.coef.len().checked_div(self.outcomes.len()).ok_or("it has no target")?;
        let is_whole = columns * self.outcomes.len() == self.coef.len()
            && self.trail.len().is_multiple_of(columns + 1)
            && self.dependent.iter().all(|&column| column < columns)
            && self.inference.iter().all(|inference| inference.coef.len() == columns);
        require(is_whole, "its lists differ in length")?;
        let mut estimates = self.coef.iter().chain(self.outcomes.iter().map(|one| &one.intercept));
        require(estimates.all(|real| real.0.is_finite()), "a coefficient is not finite")?;

        let values = |reals: Vec<Real>| reals.into_iter().map(|real| real.0).collect();
        let outcomes = self.outcomes.iter().map(|outcome| perpend::Outcome {
            intercept: outcome.intercept.0,
            objective: outcome.objective.0,
            rss: outcome.rss.0,
            r2: outcome.r2.0,
        });
        let history = self.history.iter().map(|step| {
            let [loss, gradient_norm, violation, rate, validation_loss, time] =
                step.map(|real| real.0);
            perpend::Progress { loss, gradient_norm, violation, rate, validation_loss, time }
        });
        let status = Status::ALL.into_iter().find(|status| status.name() == self.status);
        let certificate = Certificate::ALL.into_iter().find(|kind| kind.name() == self.certificate);
        let record = self.record.as_deref().map(ron::from_str).transpose();
        let fit = perpend::Fit {
            record: record.map_err(|error| format!("in its record, {error}"))?.unwrap_or_default(),
            coef: values(self.coef),
            outcomes: outcomes.collect(),
            has_intercept: self.has_intercept,
            rows: self.rows,
            status: status.ok_or("its status is unknown")?,
            optimality: self.optimality.0,
            certificate: certificate.ok_or("its certificate is unknown")?,
            violation: self.violation.0,
            rank: self.rank,
            dependent: self.dependent,
            reason: self.reason,
            trail: values(self.trail),
            multipliers: Vec::new(),
            method: self.method.into(),
            iterations: self.iterations,
            history: history.collect(),
            inference: self.inference.map(|inference| perpend::Inference {
                degrees_of_freedom: inference.degrees_of_freedom,
                intercept: inference.intercept.0,
                coef: values(inference.coef),
            }),
        };
        require(fit.record.belongs_to(&fit), "its record is of another size").map(|()| fit)
    }
}

pub fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.into()) }
}
