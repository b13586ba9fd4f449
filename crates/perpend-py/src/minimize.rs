//! `perpend.minimize` and `perpend.check_gradient`: the user's own function.

use numpy::PyArray1;
use numpy::prelude::*;
use perpend::Minimize;
use perpend_table::Naming;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::error::{bad_input, exception, warn_if_unsolved};
use crate::objects::build;
use crate::options::{Options, READING, refuse};
use crate::output::history;

type Any<'py> = Bound<'py, PyAny>;

const LEAST_SQUARES_ONLY: [&str; 8] = [
    "weights",
    "intercept",
    "l1",
    "l2",
    "standardize",
    "penalty_weights",
    "validation",
    "validation_size",
];

/// The function as the library calls it. The user sees x in the shape of the start.
fn adapt<'py>(
    function: &Any<'py>,
    shape: &[usize],
) -> impl FnMut(&[f64], &mut [f64]) -> perpend::Result<f64> {
    move |x, gradient| {
        let mut call = || {
            let result =
                function.call1((PyArray1::from_slice(function.py(), x).reshape(shape)?,))?;
            let parts: Vec<Any<'py>> = result.extract().unwrap_or_default();
            let [value, slopes] = &parts[..] else {
                return Err(bad_input("the function must return its value and its gradient"));
            };
            Array::new("the gradient", slopes)?.copy_to(gradient)?;
            let mut number = [0.0];
            Array::new("the function's value", value)?.copy_to(&mut number).map(|()| number[0])
        };
        call().map_err(perpend::Error::caller)
    }
}

/// Minimises a smooth function by projected gradient methods.
///
/// `function(x)` returns the value and the gradient, and `start` is a vector or a matrix. It takes
/// the constraints and the options for the run of `solve`. For a function with several minima:
/// starts, the number of seeded starts; restarts, annealed ones after those; and their spread.
#[pyfunction]
#[pyo3(signature = (function, start, **options))]
pub fn minimize<'py>(
    function: &Any<'py>,
    start: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let (py, start) = (function.py(), Array::new("start", start)?);
    refuse("minimize", options, |name| {
        LEAST_SQUARES_ONLY.contains(&name) || READING.contains(&name)
    })?;
    let options = Options::new(options, &["starts", "restarts", "spread"])?;
    let (shape, start) = (start.shape(), start.flat()?);
    let (starts, restarts, spread) =
        (options.extract("starts")?, options.extract("restarts")?, options.extract("spread")?);
    Options::check_widths(&options.widths, start.len()).map_err(exception)?;
    let constraints = &Naming::of_arrays(start.len(), false)
        .constraints(options.requirements)
        .map_err(exception)?;
    let search = Minimize {
        constraints,
        starts: starts.unwrap_or(1),
        restarts: restarts.unwrap_or(0),
        spread,
    };
    let run = |settings: &perpend::Settings<'_>| {
        search.run(&mut adapt(function, &shape), &start, settings)
    };
    let found = options.run.watched(options.run.settings.threads, run).map_err(exception)?;
    warn_if_unsolved(py, found.status, found.optimality, found.reason.as_deref())?;
    build!(
        py,
        "Minimum",
        x = PyArray1::from_vec(py, found.x).reshape(&shape[..])?,
        objective = found.objective,
        status = found.status.name(),
        reason = found.reason,
        optimality = found.optimality,
        violation = found.violation,
        method = found.method,
        iterations = found.iterations,
        history = history(py, &found.history, &found.trail, start.len())?,
        values = PyArray1::from_vec(py, found.values),
    )
}

/// Compares the gradient that `function(x)` returns, after its value, with finite differences.
#[pyfunction]
pub fn check_gradient<'py>(function: &Any<'py>, x: &Any<'py>) -> PyResult<Any<'py>> {
    let (py, x) = (function.py(), Array::new("x", x)?);
    let shape = x.shape();
    let found = perpend::iterative::check_gradient(&mut adapt(function, &shape), &x.flat()?)
        .map_err(exception)?;
    let array = |values: &[f64]| PyArray1::from_slice(py, values).reshape(&shape[..]);
    let (gradient, estimate) = (array(&found.gradient)?, array(&found.estimate)?);
    build!(
        py,
        "GradientCheck",
        ok = found.is_ok(),
        error = found.error,
        worst = found.worst,
        gradient = gradient,
        estimate = estimate
    )
}
