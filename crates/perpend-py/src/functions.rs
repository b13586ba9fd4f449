//! `perpend.solve`, `perpend.fit` and `perpend.load`

use std::path::PathBuf;

use perpend::study::{Grid, Strengths};
use perpend_table::Model;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::job::{self, Needs, Origin};
use crate::options::Options;
use crate::studies::cross_validate;

type Any<'py> = Bound<'py, PyAny>;

/// Solves least squares on arrays, and certifies the answer.
///
///     minimise    sum(w * (y - X b - b0)^2) / (2 sum(w))  +  l1 |b|_1  +  (l2 / 2) |b|^2
///     subject to  lower <= b <= upper,  sum(b) == sum_to,  A_eq b == b_eq,  A_ub b <= b_ub,
///                 and constraints
///
/// X is n x p, and y holds n values, or is n x k for k targets. Float32 and float64 arrays are read
/// in place, in any layout. X may be a SciPy sparse matrix, which is never made dense.
/// A stack of problems, with X batch x n x p and y batch x n, gives `Fits`.
///
/// The problem: weights, intercept=False, l1=0, l2=0, standardize=False, penalty_weights.
///     l1="cv" or l2="cv" takes the choice of `cross_validate`.
/// Constraints: lower, upper, sum_to, A_eq, b_eq, A_ub, b_ub, and constraints, a list of sets and of
///     texts about Intercept and x0, x1, ... or a data frame's own names.
/// The run: method="auto", tol=1e-10, max_iter, start, seed=0, threads, and device, which is "cpu" or
///     "cuda". By default the work is done where X is.
/// Iterative methods: stop_loss, stop_gradient, stop_change, stop_step, max_time, patience, min_gain,
///     learning_rate, batch_size, momentum, decay, validation=(X, y), callback, progress, keep_coef.
///
/// Raises ValueError for bad input, and InfeasibleError for constraints that contradict each other.
/// Warns with ConvergenceWarning if the problem was not solved.
#[pyfunction]
#[pyo3(signature = (X, y, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn solve<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    if crate::stack::is_stack(X) {
        return crate::stack::solve(X, y, options);
    }
    if X.is_instance_of::<PyString>() {
        return Err(bad_input("X must hold real numbers, but holds text; for a formula, use fit"));
    }
    let (given, mut options) = (options, Options::new(options, &["device"])?);
    if [&options.l1, &options.l2].iter().any(|it| it.grid == Strengths::Auto) {
        return cross_validate(X, y, given)?.getattr("fit");
    }
    options.refuse_grid()?;
    let needs = Needs { is_single: true, ..Needs::default() };
    let fit =
        job::run(X, y, &mut options, needs, |job| job.fit(job.problem.solve_with(&job.settings)?))?;
    warn_about(X.py(), [&fit.model.fit])?;
    Ok(Bound::new(X.py(), fit)?.into_any())
}

/// Fits a formula, such as "price ~ . - id", to a table: paths, or a pandas, Polars or Arrow table.
///
/// It takes the options of `solve`, except that `weights` names a column, `standardize` is on, and
/// constraints use the coefficients' names. Rows with a missing value are dropped and counted.
///
/// Held-out rows: test_size, validation_size.
/// l1="cv" or l2="cv" cross-validates, with folds=5, groups, ordered and rule.
/// Reading: missing, separator, decimal, header_row, no_header, sheet.
#[pyfunction]
#[pyo3(signature = (formula, data, **options))]
pub fn fit<'py>(
    formula: &Bound<'py, PyString>,
    data: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Fit> {
    const SEARCH: [&str; 4] = ["folds", "groups", "ordered", "rule"];
    let mut options =
        Options::new(options, &["device", "test_size", "folds", "groups", "ordered", "rule"])?;
    let grid = Some(options.grid()).filter(|grid| *grid != Grid::default());
    if let Some(name) = SEARCH.iter().find(|name| grid.is_none() && options.extra(name).is_some()) {
        return Err(bad_input(format!("{name} needs l1=\"cv\" or l2=\"cv\"")));
    }
    let search = grid.map(|grid| options.search(grid)).transpose()?;
    let (is_searching, test_size) =
        (search.is_some(), options.extract("test_size")?.unwrap_or(0.0));
    let fit = job::run(
        formula,
        data,
        &mut options,
        Needs { search, test_size, ..Needs::default() },
        |job| match job.origin {
            Origin::Table(prepared) if is_searching => {
                Ok(prepared.cross_validate(&job.settings)?.1.into())
            }
            _ => job.fit(job.problem.solve_with(&job.settings)?),
        },
    )?;
    warn_about(data.py(), [&fit.model.fit]).map(|()| fit)
}

/// Reads a model that `Fit.save` or `perpend fit -o` wrote.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Fit> {
    py.detach(|| Model::load(path)).map(Fit::from).map_err(exception)
}
