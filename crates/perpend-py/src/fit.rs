//! `perpend.Fit`: a solved problem, whose attributes become Python objects when they are read.

use std::borrow::Cow;
use std::path::PathBuf;

use numpy::PyArray1;
use perpend::{Constraint, Outcome, Progress, Significance, Threads, Unknown};
use perpend_table::Model;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::array::{Array, Rows};
use crate::error::{bad_input, exception};
use crate::interrupt::interruptible;
use crate::output::Targets;
use crate::source::Source;

/// The constraints of an array fit, each with the label that marks it in a summary.
#[derive(Default)]
pub struct Labelled {
    labels: Vec<Cow<'static, str>>,
    constraints: Vec<Constraint>,
}

impl Labelled {
    pub fn push(&mut self, label: impl Into<Cow<'static, str>>, constraint: Constraint) {
        self.labels.push(label.into());
        self.constraints.push(constraint);
    }

    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }
}

/// A solved problem, in the user's units. It keeps no rows, and never changes.
///
/// With k targets, `coef` is p x k, and each figure of a target is an array of length k.
#[pyclass(frozen, module = "perpend")]
pub struct Fit {
    model: Model,
    /// Constraints that `model` does not know yet: few callers ask which of them are active.
    unmarked: Labelled,
    targets: Targets,
}

impl Fit {
    pub fn new(model: Model, unmarked: Labelled, has_target_axis: bool) -> Self {
        let count = model.fit.outcomes.len();
        let targets = Targets { count, has_axis: has_target_axis || count > 1 };
        Self { model, unmarked, targets }
    }

    /// The model, with its active constraints.
    fn marked(&self) -> Model {
        let mut model = self.model.clone();
        for (label, constraint) in self.unmarked.labels.iter().zip(&self.unmarked.constraints) {
            model.mark_active(label, constraint);
        }
        model
    }

    fn outcome<'py>(&self, py: Python<'py>, field: fn(&Outcome) -> f64) -> Bound<'py, PyAny> {
        self.targets.figure(py, |target| field(&self.model.fit.outcomes[target]))
    }

    fn by_name<'py>(
        &self,
        py: Python<'py>,
        value: impl Fn(Unknown, usize) -> f64,
    ) -> PyResult<Bound<'py, PyDict>> {
        let figure = |unknown| self.targets.figure(py, |target| value(unknown, target));
        let unknowns = self.model.unknowns().into_iter();
        unknowns.map(|(name, unknown)| (name, figure(unknown))).into_py_dict(py)
    }

    fn significance<'py>(
        &self,
        py: Python<'py>,
        field: fn(Significance) -> f64,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let fit = &self.model.fit;
        let value = |unknown, target| fit.significance(unknown, target).map_or(f64::NAN, field);
        fit.inference.as_ref().map(|_| self.by_name(py, value)).transpose()
    }
}

impl From<Model> for Fit {
    fn from(model: Model) -> Self {
        Self::new(model, Labelled::default(), false)
    }
}

#[pymethods]
impl Fit {
    /// One coefficient for each column, without the intercept. The array is read-only.
    #[getter]
    fn coef<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the class is frozen, so its coefficients neither move nor change.
        unsafe { this.get().targets.view(&this.get().model.fit.coef, this) }
    }

    /// The intercept; 0 in a model without one.
    #[getter]
    fn intercept<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.outcome(py, |outcome| outcome.intercept)
    }

    /// The coefficients by name, the intercept first. An array's columns are x0, x1, ...
    #[getter]
    fn coefficients<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.by_name(py, |unknown, target| self.model.fit.value(unknown, target))
    }

    /// Half the weighted mean squared residual, plus the penalty.
    #[getter]
    fn objective<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.outcome(py, |outcome| outcome.objective)
    }

    /// The weighted sum of squared residuals.
    #[getter]
    fn rss<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.outcome(py, |outcome| outcome.rss)
    }

    /// R²: centred with an intercept, uncentred without.
    #[getter]
    fn r2<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.outcome(py, |outcome| outcome.r2)
    }

    /// "optimal", "max_iterations" or "stalled": the worst of any target.
    #[getter]
    fn status(&self) -> &'static str {
        self.model.fit.status.name()
    }

    /// An estimate of (objective - optimum) / objective: the largest of any target.
    #[getter]
    fn optimality(&self) -> f64 {
        self.model.fit.optimality
    }

    /// Where `optimality` comes from: "duality_gap" or "newton_step".
    #[getter]
    fn certificate(&self) -> &'static str {
        self.model.fit.certificate.name()
    }

    /// The largest breach of a constraint, relative to its terms.
    #[getter]
    fn violation(&self) -> f64 {
        self.model.fit.violation
    }

    /// The rank of the design, its intercept included; None unless all of it was factorised.
    #[getter]
    fn rank(&self) -> Option<usize> {
        self.model.fit.rank
    }

    /// The names of the columns that take part in a linear dependence, where `rank` is known.
    #[getter]
    fn dependent(&self) -> Vec<String> {
        let names = self.model.names();
        self.model.fit.dependent.iter().map(|&column| names[column].clone()).collect()
    }

    /// The method that ran.
    #[getter]
    fn method(&self) -> &'static str {
        self.model.fit.method.name()
    }

    /// The most iterations that any target took.
    #[getter]
    fn iterations(&self) -> usize {
        self.model.fit.iterations
    }

    /// Arrays of loss, gradient_norm, violation, rate and time, with the start at entry 0.
    /// They are empty with several targets.
    #[getter]
    fn history<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let history = &self.model.fit.history;
        let series =
            |field: fn(&Progress) -> f64| PyArray1::from_iter(py, history.iter().map(field));
        [
            ("loss", series(|entry| entry.loss)),
            ("gradient_norm", series(|entry| entry.gradient_norm)),
            ("violation", series(|entry| entry.violation)),
            ("rate", series(|entry| entry.rate)),
            ("time", series(|entry| entry.time)),
        ]
        .into_py_dict(py)
    }

    /// Standard errors by name; None for a fit with constraints or a penalty.
    #[getter]
    fn std_errors<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.significance(py, |significance| significance.std_error)
    }

    /// Each coefficient over its standard error, by name; None without standard errors.
    #[getter]
    fn t_values<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.significance(py, |significance| significance.t_value)
    }

    /// Two-sided p values by name; None without standard errors.
    #[getter]
    fn p_values<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.significance(py, |significance| significance.p_value)
    }

    /// The root of `rss` over the degrees of freedom; None without standard errors.
    #[getter]
    fn residual_deviation<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let fit = &self.model.fit;
        let deviation = |target| fit.residual_deviation(target).unwrap_or(f64::NAN);
        fit.inference.as_ref().map(|_| self.targets.figure(py, deviation))
    }

    /// The number of rows that were used: those that are complete and of positive weight.
    #[getter]
    fn rows(&self) -> usize {
        self.model.fit.rows
    }

    /// The number of a table's rows that were dropped for a missing value.
    #[getter]
    fn rows_dropped(&self) -> usize {
        self.model.source.as_ref().map_or(0, |source| source.rows_dropped)
    }

    /// X b + b0. For a fit of a formula, X may be a table as `fit` reads it, and a row with a
    /// missing value gives NaN.
    #[pyo3(signature = (X, **reading))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn predict<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        reading: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = X.py();
        let source = Source::of_table(X, self.model.source.is_some(), reading)?;
        let predictions = if let Some(source) = source {
            interruptible(py, Threads::default(), |threads| {
                self.model.predict(source.open()?, threads)
            })?
        } else {
            let array = Array::new("X", X)?;
            let design = array.design()?;
            py.detach(|| self.model.fit.predict(design)).map_err(exception)?
        };
        self.targets.array(py, predictions)
    }

    /// R² on other rows: the arrays X and y or, for a fit of a formula, a table.
    #[pyo3(signature = (X, y=None, *, weights=None, **reading))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn score<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        y: Option<&Bound<'py, PyAny>>,
        weights: Option<&Bound<'py, PyAny>>,
        reading: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = X.py();
        let source = Source::of_table(X, self.model.source.is_some(), reading)?;
        let scores = match (source, y, weights) {
            (Some(source), None, None) => vec![interruptible(py, Threads::default(), |threads| {
                self.model.score(source.open()?, threads)
            })?],
            (None, Some(y), _) => {
                let rows = Rows::new(X, y, weights)?;
                let data = rows.dense()?;
                py.detach(|| self.model.fit.score(&data)).map_err(exception)?
            }
            _ => return Err(bad_input("score takes the arrays X and y, or a table alone")),
        };
        Ok(self.targets.figure(py, |target| scores[target]))
    }

    /// The table that `perpend fit` prints.
    fn summary(&self) -> String {
        perpend_report::summary(&self.marked())
    }

    /// Writes the model atomically, for `perpend.load` and `perpend predict`.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.marked().save(path)).map_err(exception)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String, bool))> {
        let unpickle = py.import("perpend._native")?.getattr("unpickle")?;
        Ok((unpickle, (self.marked().to_json(), self.targets.has_axis)))
    }

    fn __repr__(&self) -> String {
        let fit = &self.model.fit;
        let (status, method) = (self.status(), self.method());
        let outcome = match self.targets.count {
            1 => format!("objective {:.6e}", fit.objective()),
            count => format!("{count} targets"),
        };
        format!("<Fit: {status}, {method}, {} × {}, {outcome}>", fit.rows, fit.columns())
    }
}

/// Rebuilds a pickled `Fit`.
#[pyfunction]
pub fn unpickle(model: &str, has_target_axis: bool) -> PyResult<Fit> {
    let model = Model::from_json(model).map_err(exception)?;
    Ok(Fit::new(model, Labelled::default(), has_target_axis))
}
