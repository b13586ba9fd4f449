//! `perpend.curve_fit`: a formula on a table, or the user's own function on arrays.

mod function;

pub use function::{predict, score};
use perpend::curve::CurveSearch;
use perpend_table::{CurveRegression, Model, Parameters};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::options::{Extras, Options, entries, refuse};
use crate::source::Source;

type Any<'py> = Bound<'py, PyAny>;

const OWN: Extras = &["start", "fixed", "method", "starts", "spread", "jacobian"];

const LINEAR_ONLY: Extras =
    &["intercept", "l1", "l2", "standardize", "penalty_weights", "validation", "validation_size"];

/// Fits a model that is nonlinear in its parameters.
///
///     curve_fit("y ~ b1*(1 - exp(-b2*x))", table, start={"b1": 500, "b2": 1e-4})
///     curve_fit(function, x, y, start=[500, 1e-4])      # function(x, b1, b2)
///
/// A formula gets exact derivatives, and its table is any that `fit` reads. A function gets finite
/// differences, unless `jacobian`, with the same arguments, returns an n x p array.
///
/// Parameters: start; fixed, a dict of values or a list of names; lower and upper, by name or in
///     order; and the linear constraints of `solve`.
/// The run: weights, method="levenberg-marquardt" or "gauss-newton", tol=1e-10, max_iter=2000,
///     starts=1, spread, seed=0, threads.
///
/// "optimal" means a stationary point. Warns with ConvergenceWarning if none was found, and with
/// UserWarning about parameters that the data cannot determine.
#[pyfunction]
#[pyo3(signature = (model, data, y=None, **options))]
pub fn curve_fit<'py>(
    model: &Any<'py>,
    data: &Any<'py>,
    y: Option<&Any<'py>>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Fit> {
    refuse("curve_fit", options, |name| LINEAR_ONLY.contains(&name))?;
    let (py, options) = (model.py(), Options::new(options, OWN)?);
    let fit = match (model.cast::<PyString>(), y) {
        (Ok(formula), None) => fit_formula(formula.to_str()?, data, &options)?.into(),
        (Ok(_), Some(_)) => {
            return Err(bad_input("a formula takes one table, such as {\"x\": x, \"y\": y}"));
        }
        (Err(_), _) if !model.is_callable() => {
            return Err(bad_input("the model must be a formula or a function"));
        }
        (Err(_), Some(y)) => {
            Fit::from(function::fit(model, data, y, &options)?).with_function(Some(model))
        }
        (Err(_), None) => {
            return Err(bad_input(
                "a function takes x and y: curve_fit(function, x, y, start=...)",
            ));
        }
    };
    warn_about(py, [&fit.model.fit])?;
    if let Some(note) = perpend_report::undetermined(&fit.model) {
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &std::ffi::CString::new(note)?, 1)?;
    }
    Ok(fit)
}

fn fit_formula(formula: &str, data: &Any<'_>, options: &Options<'_>) -> PyResult<Model> {
    if options.extra("jacobian").is_some() {
        return Err(bad_input("a formula has exact derivatives, and takes no jacobian"));
    }
    let unnamed = |_| Err(bad_input("for a formula, start must map names to values"));
    let mut curve =
        CurveRegression::new(formula, parameters(options, unnamed)?).map_err(exception)?;
    let weights = options.weights.as_ref().map(|weights| weights.extract()).transpose();
    curve.weights =
        weights.map_err(|_: PyErr| bad_input("for a table, weights must name a column"))?;
    let (source, run) = (Source::new(data, options.reading.as_ref())?, &options.run);
    interruptible(data.py(), run.settings.threads, |threads| {
        run.watched(threads, |settings| curve.fit(source.open()?, settings))
    })
}

fn parameters(
    options: &Options<'_>,
    name_list: impl FnOnce(usize) -> PyResult<Vec<String>>,
) -> PyResult<Parameters> {
    let method = options.extract::<String>("method")?.map(|name| name.parse());
    let search = CurveSearch {
        method: method.transpose().map_err(exception)?.unwrap_or_default(),
        starts: options.extract("starts")?.unwrap_or(1),
        spread: options.extract("spread")?,
    };
    let start = match options.extra("start") {
        None => Vec::new(),
        Some(start) if start.hasattr("items")? => entries("start", start)?,
        Some(start) => {
            let values = Array::new("start", start)?.flat()?;
            name_list(values.len())?.into_iter().zip(values).collect()
        }
    };
    let fixed = match options.extra("fixed") {
        None => Vec::new(),
        Some(fixed) if fixed.hasattr("items")? => entries("fixed", fixed)?,
        Some(fixed) if fixed.is_instance_of::<PyString>() => vec![(fixed.extract()?, None)],
        Some(_) => Vec::from_iter(
            options.extract::<Vec<String>>("fixed")?.into_iter().flatten().map(|name| (name, None)),
        ),
    };
    let parameters =
        Parameters { start, fixed, requirements: options.requirements.clone(), search };
    Options::check_widths(&options.widths, parameters.names().len()).map_err(exception)?;
    Ok(parameters)
}
