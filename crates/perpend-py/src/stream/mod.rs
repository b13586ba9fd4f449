//! `Digest`, `Online` and `rolling`.

mod digest;
mod online;
mod rows;
mod shared;

pub use digest::Digest;
use numpy::PyArray1;
use numpy::prelude::*;
pub use online::Online;
use perpend::Rolling;
use perpend::stream::{Standing, Trace};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::{ConvergenceWarning, bad_input};
use crate::job::{self, Needs};
use crate::objects::build;
use crate::options::{Options, refuse};

type Any<'py> = Bound<'py, PyAny>;
type Keywords<'py> = Bound<'py, PyDict>;

/// The options that say what to minimise.
const PROBLEM: [&str; 14] = [
    "intercept",
    "l1",
    "l2",
    "standardize",
    "penalty_weights",
    "lower",
    "upper",
    "sum_to",
    "A_eq",
    "b_eq",
    "A_ub",
    "b_ub",
    "constraints",
    "threads",
];

/// Fits the window that ends at each row, and predicts the next row from it.
///
/// Each window gives what `solve` would on its rows, however large the rows that have left it.
/// With window=None every window starts at the first row. There is no fit until `min_rows` rows
/// have passed, by default a full window. A window with too few or dependent rows is marked in
/// `status` and holds NaN, unless there is a penalty or solve_dependent=True.
///
/// It takes weights, intercept=False, threads, and the penalties and constraints of `solve`.
#[pyfunction]
#[pyo3(signature = (X, y, window=None, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn rolling<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    window: Option<i64>,
    options: Option<&Keywords<'py>>,
) -> PyResult<Any<'py>> {
    if X.is_instance_of::<PyString>() {
        return Err(bad_input(
            "rolling takes the arrays X and y; `perpend online` takes a formula",
        ));
    }
    let mut options =
        read_options("rolling", options, &["weights"], &["min_rows", "solve_dependent"])?;
    let length = |rows| {
        usize::try_from(rows)
            .map_err(|_| bad_input(format!("window is {rows}; it must be at least 1")))
    };
    let rolling = read_rolling(window.map(length).transpose()?, &options)?;
    let trace = job::run(X, y, &mut options, Needs::default(), |job| {
        Ok(job.problem.rolling(&rolling, job.settings.threads)?)
    })?;
    to_python(X.py(), trace)
}

/// Takes the options of the problem, the usual ones that are `also` named, and the `extras`.
fn read_options<'py>(
    function: &str,
    given: Option<&Keywords<'py>>,
    also: &[&str],
    extras: &'static [&'static str],
) -> PyResult<Options<'py>> {
    refuse(function, given, |name| {
        ![&PROBLEM, also, extras].iter().any(|all| all.contains(&name))
    })?;
    let options = Options::new(given, extras)?;
    options.refuse_grid().map(|()| options)
}

fn read_rolling(window: Option<usize>, options: &Options<'_>) -> PyResult<Rolling> {
    let solve_dependent = options.extract("solve_dependent")?.unwrap_or(false);
    Ok(Rolling { window, min_rows: options.extract("min_rows")?, solve_dependent })
}

fn to_python(py: Python<'_>, trace: Trace) -> PyResult<Any<'_>> {
    let Trace { coef, intercept, prediction, standing, columns } = trace;
    standing.iter().find(|it| it.advice().is_some()).map_or(Ok(()), |&it| warn_about(py, it))?;
    build!(
        py,
        "Trace",
        coef = coef.into_pyarray(py).reshape([standing.len(), columns])?,
        intercept = intercept.into_pyarray(py),
        prediction = prediction.into_pyarray(py),
        _codes = PyArray1::from_iter(py, standing.iter().map(|&it| it as u8)),
        _names = Standing::ALL.map(Standing::name),
    )
}

fn warn_about(py: Python<'_>, standing: Standing) -> PyResult<()> {
    let Some(advice) = standing.advice() else { return Ok(()) };
    let message =
        std::ffi::CString::new(format!("not solved (status {}): {advice}", standing.name()))?;
    PyErr::warn(py, &py.get_type::<ConvergenceWarning>(), &message, 1)
}
