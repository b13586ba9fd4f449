//! `perpend.Fit`: a solved problem, whose attributes become Python objects when they are read.

use std::borrow::Cow;
use std::path::PathBuf;

use perpend::statistics::{Interval, Level, Uncertainty};
use perpend::{Binding, Outcome, Threads, Unknown};
use perpend_table::Model;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use crate::array::{Array, Rows};
use crate::curve;
use crate::error::{bad_input, exception};
use crate::interrupt::interruptible;
use crate::objects::build;
use crate::options::stated;
use crate::output::{Targets, history};
use crate::source::Source;
use crate::sparse::Design;

/// A solved problem, in the user's units. It keeps no rows, and never changes.
///
/// With k targets, `coef` is p x k, and each figure of a target is an array of length k.
#[pyclass(frozen, module = "perpend")]
pub struct Fit {
    pub model: Model,
    /// Whether `model` lists its active constraints. Few callers ask for them.
    is_marked: bool,
    pub targets: Targets,
    /// The model of a curve that has no formula.
    pub function: Option<Py<PyAny>>,
}

impl Fit {
    pub fn new(model: Model, has_target_axis: bool) -> Self {
        let count = model.fit.outcomes.len();
        let targets = Targets { count, has_axis: has_target_axis || count > 1 };
        Self { model, is_marked: true, targets, function: None }
    }

    /// For a fresh fit, whose active constraints are found from its record when they are wanted.
    pub fn unmarked(model: Model, has_target_axis: bool) -> Self {
        Self { is_marked: false, ..Self::new(model, has_target_axis) }
    }

    pub fn with_function(self, function: Option<&Bound<'_, PyAny>>) -> Self {
        Self { function: function.map(|function| function.clone().unbind()), ..self }
    }

    /// A data frame with the columns of the fit, in their order.
    pub fn in_order<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        crate::labels::in_order(x, self.model.column_names().as_deref())
    }

    fn bindings(&self) -> Cow<'_, [Binding]> {
        let Model { fit, active, .. } = &self.model;
        match fit.record.constraints() {
            all if self.is_marked || all.is_empty() => active.into(),
            all => fit.bindings(all).into(),
        }
    }

    /// The model, with its active constraints.
    pub fn marked(&self) -> Model {
        Model { active: self.bindings().into(), ..self.model.clone() }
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

    /// `None` where the fit has no intervals.
    pub fn uncertainty(&self, py: Python<'_>, level: Level) -> PyResult<Option<Uncertainty>> {
        let fit = &self.model.fit;
        interruptible(py, Threads::default(), |threads| fit.uncertainty(level, threads))
            .map(Result::ok)
    }

    pub fn inferred<'py>(
        &self,
        py: Python<'py>,
        known: Option<&Uncertainty>,
        field: fn(Interval) -> f64,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        known
            .map(|it| self.by_name(py, |unknown, target| field(it.of(unknown, target))))
            .transpose()
    }

    fn significance<'py>(
        &self,
        py: Python<'py>,
        field: fn(Interval) -> f64,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.inferred(py, self.uncertainty(py, Level::default())?.as_ref(), field)
    }
}

impl From<Model> for Fit {
    fn from(model: Model) -> Self {
        Self::new(model, false)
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

    /// "optimal", "stopped", "max_iterations", "stalled" or "diverged": the worst of any target.
    #[getter]
    fn status(&self) -> &'static str {
        self.model.fit.status.name()
    }

    /// Why the run ended and what to do about it; None if it is optimal.
    #[getter]
    fn reason(&self) -> Option<&str> {
        self.model.fit.reason.as_deref()
    }

    /// For each active constraint, how fast the objective falls as an inequality is loosened, or
    /// as the right side of an equality rises.
    #[getter]
    fn multipliers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.bindings().iter().map(|it| (&it.label, it.multiplier)).into_py_dict(py)
    }

    /// How far each soft constraint is broken.
    #[getter]
    fn slacks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.bindings().iter().filter_map(|it| Some((&it.label, it.slack?))).into_py_dict(py)
    }

    /// The strength of the lasso, given or chosen.
    #[getter]
    fn l1(&self) -> Option<f64> {
        self.model.penalties().map(|[l1, _]| l1)
    }

    /// The strength of the ridge, given or chosen.
    #[getter]
    fn l2(&self) -> Option<f64> {
        self.model.penalties().map(|[_, l2]| l2)
    }

    /// The figures on the rows that `test_size` held out, or None.
    #[getter]
    fn test<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(it) = self.model.source.as_ref().and_then(|source| source.test) else {
            return Ok(None);
        };
        build!(py, "Assessment", rows = it.rows, rss = it.rss, rmse = it.rmse, r2 = it.r2).map(Some)
    }

    /// An estimate of (objective - optimum) / objective: the largest of any target.
    #[getter]
    fn optimality(&self) -> f64 {
        self.model.fit.optimality
    }

    /// Where `optimality` comes from: "duality_gap", "newton_step" or "kkt_residual".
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
    fn method(&self) -> &str {
        &self.model.fit.method
    }

    /// The most iterations that any target took.
    #[getter]
    fn iterations(&self) -> usize {
        self.model.fit.iterations
    }

    /// Arrays of loss, gradient_norm, violation, rate, validation_loss and time, with the start at
    /// entry 0; and under `keep_coef`, of coef and intercept. They are empty with several targets.
    #[getter]
    fn history<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fit = &self.model.fit;
        history(py, &fit.history, &fit.trail, fit.columns())
    }

    /// Standard errors by name; NaN on a bound, and None where `summary` says why.
    #[getter]
    fn std_errors<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.significance(py, |significance| significance.std_error)
    }

    /// The p x p covariance of a curve's parameters; None for a linear fit, or with soft constraints.
    #[getter]
    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let entries = self.model.curve.as_ref().and_then(|curve| curve.covariance.clone());
        let square = Targets { count: self.model.fit.columns(), has_axis: true };
        entries.map(|entries| square.array(py, entries)).transpose()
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
    fn residual_deviation<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let known = self.uncertainty(py, Level::default())?;
        Ok(known.map(|known| self.targets.figure(py, |target| known.deviations[target])))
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
        if let Some(function) = self.function.as_ref().filter(|_| stated(reading).count() == 0) {
            return self
                .targets
                .array(py, curve::predict(function.bind(py), X, &self.model.fit.coef)?);
        }
        let source = Source::of_table(X, self.model.source.is_some(), reading)?;
        let predictions = if let Some(source) = source {
            interruptible(py, Threads::default(), |threads| {
                self.model.predict(source.open()?, threads)
            })?
        } else if self.model.curve.is_some() {
            let array = Array::new("X", X)?;
            let columns = array.targets()?;
            py.detach(|| self.model.predict_curve(columns)).map_err(exception)?
        } else {
            let given = Design::new("X", &self.in_order(X)?)?;
            let design = given.matrix()?;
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
            (None, Some(y), _) if self.model.curve.is_some() => {
                vec![curve::score(&self.predict(X, None)?, y, weights)?]
            }
            (None, Some(y), _) => {
                let rows = Rows::new(&self.in_order(X)?, y, weights)?;
                let data = rows.arrays()?;
                py.detach(|| self.model.fit.score(data)).map_err(exception)?
            }
            _ => return Err(bad_input("score takes the arrays X and y, or a table alone")),
        };
        Ok(self.targets.figure(py, |target| scores[target]))
    }

    /// Writes the model atomically, for `perpend.load` and `perpend predict`.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.marked().save(path)).map_err(exception)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let unpickle = py.import("perpend._native")?.getattr("unpickle")?;
        (unpickle, (self.marked().to_json(), self.targets.has_axis, &self.function))
            .into_pyobject(py)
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
#[pyo3(signature = (model, has_target_axis, function=None))]
pub fn unpickle(
    model: &str,
    has_target_axis: bool,
    function: Option<&Bound<'_, PyAny>>,
) -> PyResult<Fit> {
    let model = Model::from_json(model).map_err(exception)?;
    Ok(Fit::new(model, has_target_axis).with_function(function))
}
