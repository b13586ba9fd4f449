//! What to minimise.

use crate::constraint::{Feasible, Region};
use crate::data::Shape;
use crate::error::check_length;
use crate::memory::check_room;
use crate::penalty::Penalty;
use crate::set::Prox;
use crate::{Constraint, Data, Error, Fit, Method, Result, Settings, Start, Threads};

/// Minimise Σ w (y − X b − b0)² / (2 Σ w) + l1 |b|₁ + (l2 / 2) |b|², subject to constraints on b
/// and b0.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub(crate) data: &'a dyn Data,
    pub(crate) intercept: bool,
    pub(crate) penalty: Penalty<'a>,
    pub(crate) constraints: &'a [Constraint],
}

impl<'a> Problem<'a> {
    /// Plain least squares: no intercept, penalty or constraint.
    pub fn new(data: &'a dyn Data) -> Self {
        Self { data, intercept: false, penalty: Penalty::default(), constraints: &[] }
    }

    /// The same problem on other rows.
    pub fn on(self, data: &'a dyn Data) -> Self {
        Self { data, ..self }
    }

    /// Whether to fit b0. It is never penalised, and is constrained only where it is named.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// The strength of the lasso penalty.
    pub fn l1(self, l1: f64) -> Self {
        Self { penalty: Penalty { l1, ..self.penalty }, ..self }
    }

    /// The strength of the ridge penalty.
    pub fn l2(self, l2: f64) -> Self {
        Self { penalty: Penalty { l2, ..self.penalty }, ..self }
    }

    /// A factor on both penalties for each coefficient. Zero leaves it unpenalised.
    pub fn penalty_weights(self, weights: impl Into<Option<&'a [f64]>>) -> Self {
        Self { penalty: Penalty { weights: weights.into(), ..self.penalty }, ..self }
    }

    /// Whether to penalise each coefficient times its column's weighted population deviation.
    pub fn standardize(self, standardize: bool) -> Self {
        Self { penalty: Penalty { standardize, ..self.penalty }, ..self }
    }

    /// The constraints, in the user's units.
    pub fn subject_to(self, constraints: &'a [Constraint]) -> Self {
        Self { constraints, ..self }
    }

    /// Solves on default settings.
    pub fn solve(&self) -> Result<Fit> {
        self.solve_with(&Settings::default())
    }

    /// Solves. Bad input is an error; a run that ends unsolved is a fit whose status says so.
    pub fn solve_with(&self, settings: &Settings<'_>) -> Result<Fit> {
        self.file(self.with_task(settings, |task| crate::plan::run(task, settings))?, settings)
    }

    /// Checks everything, picks the method, and hands over the result.
    pub(crate) fn with_task<R>(
        &self,
        settings: &Settings<'_>,
        work: impl FnOnce(&Task<'_>) -> Result<R>,
    ) -> Result<R> {
        settings.check()?;
        let (shape, threads) = (self.data.shape(), settings.threads);
        self.penalty.check(shape.columns)?;
        if shape.rows == 0 {
            return Err(Error::NoRows);
        }
        if shape.targets == 0 {
            return Err(Error::Shape("y has no columns".into()));
        }
        // The answers, and the vectors of any method.
        check_room([shape.columns + 8, 2 * shape.targets + 24])?;
        let start = match settings.start {
            Start::At { coef, .. } => {
                check_length("start", coef.len(), shape.columns).map(|()| Some(coef))?
            }
            _ => None,
        };
        let feasible = &Feasible::new(self.constraints, shape.columns, self.intercept, threads)?;
        let mut task = Task {
            data: self.data,
            shape,
            intercept: self.intercept,
            penalty: self.penalty,
            constraints: self.constraints,
            feasible,
            method: settings.method,
            tol: settings.tol(),
            max_iter: settings.max_iter,
            start,
            threads,
        };
        task.method = crate::plan::choose(&task, settings)?;
        work(&task)
    }
}

/// A checked problem with the settings that every method takes, and the method chosen.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub data: &'a dyn Data,
    pub shape: Shape,
    pub intercept: bool,
    pub penalty: Penalty<'a>,
    pub constraints: &'a [Constraint],
    pub feasible: &'a Feasible,
    pub method: Method,
    pub tol: f64,
    pub max_iter: Option<usize>,
    pub start: Option<&'a [f64]>,
    pub threads: Threads<'a>,
}

impl<'a> Task<'a> {
    pub fn region(&self) -> &'a Region {
        &self.feasible.region
    }

    /// The joint projection, or why there is none. It reads no rows, so its lasso is not to scale.
    pub fn prox(&self) -> Result<Prox> {
        let lasso = (0..self.shape.columns).map(|j| self.penalty.lasso(j, 1.0)).chain([0.0]);
        Prox::new(self.feasible, lasso.collect())
    }

    /// Whether X is sparse, and stored by column.
    pub fn has_sparse_columns(&self) -> bool {
        self.data.arrays().and_then(|rows| rows.sparse).is_some_and(|x| !x.is_by_row())
    }

    pub fn is_direct(&self) -> bool {
        self.method == Method::Direct
    }
}
