//! What to minimise, and the settings of the run.

use crate::constraint::Region;
use crate::data::Shape;
use crate::{Constraint, Data, Error, Fit, Method, Result, Threads};

const DEFAULT_TOL: f64 = 1e-10;

/// Minimise Σ w (y − X b − b0)² / (2 Σ w) + (l2 / 2) |b|², subject to constraints on b and b0.
#[derive(Clone)]
pub struct Problem<'a> {
    data: &'a dyn Data,
    intercept: bool,
    l2: f64,
    standardize: bool,
    constraints: &'a [Constraint],
}

impl<'a> Problem<'a> {
    /// Plain least squares: no intercept, penalty or constraint.
    pub fn new(data: &'a dyn Data) -> Self {
        Self { data, intercept: false, l2: 0.0, standardize: false, constraints: &[] }
    }

    /// Whether to fit b0. It is never penalised, and is constrained only where it is named.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// The strength of the ridge penalty.
    pub fn l2(self, l2: f64) -> Self {
        Self { l2, ..self }
    }

    /// Whether to penalise each coefficient times its column's weighted population deviation.
    pub fn standardize(self, standardize: bool) -> Self {
        Self { standardize, ..self }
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
        settings.check()?;
        if !(self.l2 >= 0.0 && self.l2.is_finite()) {
            return Err(Error::setting("l2", self.l2, "finite and at least 0"));
        }
        let shape = self.data.shape();
        if shape.rows == 0 {
            return Err(Error::NoRows);
        }
        if shape.targets == 0 {
            return Err(Error::Shape("y has no columns".into()));
        }
        if let Some(start) = settings.start.filter(|start| start.len() != shape.columns) {
            let (given, columns) = (start.len(), shape.columns);
            return Err(Error::Shape(format!(
                "start has {given} values, but X has {columns} columns"
            )));
        }
        let region = Region::new(self.constraints, shape.columns, self.intercept)?;
        crate::solve::solve(&Task {
            data: self.data,
            shape,
            intercept: self.intercept,
            l2: self.l2,
            standardize: self.standardize,
            method: settings.method.plan(&region, settings)?,
            region: &region,
            tol: settings.tol.unwrap_or(DEFAULT_TOL),
            max_iter: settings.max_iter,
            start: settings.start,
            threads: settings.threads,
        })
    }
}

/// How to run: `Settings { tol: Some(1e-6), ..Settings::default() }`.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// The method.
    pub method: Method,
    /// The largest [`Fit::optimality`] that counts as optimal. The default is 1e-10.
    pub tol: Option<f64>,
    /// The most iterations. The exact methods end by themselves, and have no limit by default.
    pub max_iter: Option<usize>,
    /// Coefficients to begin from, for every target. They are projected onto the constraints.
    pub start: Option<&'a [f64]>,
    /// The threads to use, and how to interrupt them.
    pub threads: Threads<'a>,
}

impl Settings<'_> {
    /// The checks that need no data, for callers who want them before a long read.
    pub fn check(&self) -> Result<()> {
        if let Some(tol) = self.tol.filter(|tol| !(*tol > 0.0 && *tol < 1.0)) {
            return Err(Error::setting("tol", tol, "above 0 and below 1"));
        }
        if self.max_iter == Some(0) {
            return Err(Error::setting("max_iter", 0, "at least 1"));
        }
        match self.start.unwrap_or_default().iter().enumerate().find(|(_, b)| !b.is_finite()) {
            Some((j, value)) => Err(Error::setting(format!("start[{j}]"), value, "finite")),
            None => Ok(()),
        }
    }
}

/// A checked problem with its settings, and the method chosen.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub data: &'a dyn Data,
    pub shape: Shape,
    pub intercept: bool,
    pub l2: f64,
    pub standardize: bool,
    pub region: &'a Region,
    pub method: Method,
    pub tol: f64,
    pub max_iter: Option<usize>,
    pub start: Option<&'a [f64]>,
    pub threads: Threads<'a>,
}
