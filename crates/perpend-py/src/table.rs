//! `perpend.fit` and `perpend.load`: the functions that read files.

use std::path::PathBuf;

use perpend_table::{Model, Regression};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{exception, warn_if_unsolved};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::options::{Run, constraint_texts, limits, refuse_if};
use crate::source::Source;

/// Fits a formula, such as "price ~ . - id", to a table: paths, or a pandas, Polars or Arrow table.
///
/// `constraints` are texts about the coefficients' names, such as "area >= 0", and `weights` names
/// a column. Rows with a missing value in a column that is used are dropped and counted. The other
/// options, the exceptions and the warning are those of `solve`, but `standardize` is on.
/// `reading` takes `missing`, `separator`, `decimal`, `header_row`, `no_header` and `sheet`.
#[pyfunction]
#[pyo3(signature = (
    formula, data, *, weights=None, l1=0.0, l2=0.0, standardize=true,
    lower=None, upper=None, sum_to=None, constraints=Vec::new(),
    method="auto", tol=None, max_iter=None, start=None, seed=0, threads=None, device="cpu",
    **reading,
))]
#[expect(clippy::too_many_arguments, reason = "this is the Python signature")]
pub fn fit(
    formula: &str,
    data: &Bound<'_, PyAny>,
    weights: Option<&str>,
    l1: f64,
    l2: f64,
    standardize: bool,
    lower: Option<&Bound<'_, PyAny>>,
    upper: Option<&Bound<'_, PyAny>>,
    sum_to: Option<f64>,
    #[pyo3(from_py_with = constraint_texts)] constraints: Vec<String>,
    method: &str,
    tol: Option<f64>,
    max_iter: Option<i64>,
    start: Option<&Bound<'_, PyAny>>,
    seed: u64,
    threads: Option<i64>,
    device: &str,
    reading: Option<&Bound<'_, PyDict>>,
) -> PyResult<Fit> {
    let _ = seed; // No method draws random numbers.
    refuse_if(l1 != 0.0, "an l1 penalty")?;
    let run = Run::new(method, tol, max_iter, start, threads, device)?;
    let source = Source::new(data, reading)?;

    let mut regression = Regression::new(formula).map_err(exception)?;
    regression = regression.l2(l2).standardize(standardize);
    if let Some(column) = weights {
        regression = regression.weights(column);
    }
    if let Some(lower) = lower {
        regression = regression.lower(limits("lower", lower)?);
    }
    if let Some(upper) = upper {
        regression = regression.upper(limits("upper", upper)?);
    }
    if let Some(total) = sum_to {
        regression = regression.sum_to(total);
    }
    for text in constraints {
        regression = regression.constraint(&text).map_err(exception)?;
    }

    let model = interruptible(data.py(), run.threads(), |threads| {
        regression.fit(source.open()?, &run.settings(threads))
    })?;
    warn_if_unsolved(data.py(), &model.fit)?;
    Ok(model.into())
}

/// Reads a model that `Fit.save` or `perpend fit -o` wrote.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Fit> {
    py.detach(|| Model::load(path)).map(Fit::from).map_err(exception)
}
