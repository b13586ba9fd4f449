//! The functions that fit least squares: once, or many times over.

use std::collections::HashMap;
use std::path::PathBuf;

use numpy::PyArray1;
use perpend::{Contestant, Grid, Strengths};
use perpend_table::{Model, Requirement, Search};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::job::{self, Needs, Origin};
use crate::objects::{self, build};
use crate::options::Options;

type Any<'py> = Bound<'py, PyAny>;

const DEFAULT_TEST_SIZE: f64 = 0.2;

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
    let (given, options) = (options, Options::new(options, &["device"])?);
    if [&options.l1, &options.l2].iter().any(|it| it.grid == Strengths::Auto) {
        return cross_validate(X, y, given)?.getattr("fit");
    }
    options.refuse_grid()?;
    let needs = Needs { is_single: true, ..Needs::default() };
    let fit =
        job::run(X, y, options, needs, |job| job.fit(job.problem.solve_with(&job.settings)?))?;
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
    let options =
        Options::new(options, &["device", "test_size", "folds", "groups", "ordered", "rule"])?;
    let grid = Some(options.grid()).filter(|grid| *grid != Grid::default());
    if let Some(name) = SEARCH.iter().find(|name| grid.is_none() && options.extra(name).is_some()) {
        return Err(bad_input(format!("{name} needs l1=\"cv\" or l2=\"cv\"")));
    }
    let search = grid.map(|grid| options.search(grid)).transpose()?;
    let (is_searching, test_size) =
        (search.is_some(), options.extract("test_size")?.unwrap_or(0.0));
    let fit =
        job::run(formula, data, options, Needs { search, test_size, ..Needs::default() }, |job| {
            match job.origin {
                Origin::Table(prepared) if is_searching => {
                    Ok(prepared.cross_validate(&job.settings)?.1.into())
                }
                _ => job.fit(job.problem.solve_with(&job.settings)?),
            }
        })?;
    warn_about(data.py(), [&fit.model.fit]).map(|()| fit)
}

/// Reads a model that `Fit.save` or `perpend fit -o` wrote.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Fit> {
    py.detach(|| Model::load(path)).map(Fit::from).map_err(exception)
}

/// With neither penalty given as a list, and no single l1, the lasso takes the automatic grid.
fn grid_of(options: &Options<'_>) -> Grid {
    match options.grid() {
        grid if grid != Grid::default() => grid,
        _ if options.l1.fixed == 0.0 => Grid { l1: Strengths::Auto, ..Grid::default() },
        _ => Grid { l1: Strengths::Given(vec![options.l1.fixed]), ..Grid::default() },
    }
}

/// Fits at each strength of `l1` or `l2`: a list, in its order, or "auto". The default is l1="auto".
///
/// It takes X and y with the options of `solve`, or a formula and a table with those of `fit`.
#[pyfunction]
#[pyo3(signature = (X, y, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn path<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let (py, options) = (X.py(), Options::new(options, &["device"])?);
    let grid = grid_of(&options);
    let (l1, l2, fits) = job::run(X, y, options, Needs::default(), |job| {
        let path = job.problem.path(&grid, &job.settings)?;
        let mut fits =
            path.fits.into_iter().map(|fit| job.fit(fit)).collect::<Result<Vec<_>, _>>()?;
        fits.iter_mut()
            .enumerate()
            .for_each(|(k, fit)| fit.model.set_penalties(path.l1[k], path.l2[k]));
        Ok((path.l1, path.l2, fits))
    })?;
    warn_about(py, fits.iter().map(|fit| &fit.model.fit))?;
    build!(
        py,
        "Path",
        l1 = PyArray1::from_vec(py, l1),
        l2 = PyArray1::from_vec(py, l2),
        fits = fits
    )
}

/// Chooses `l1` or `l2` by cross-validation, from a list or "auto". The default is l1="auto".
///
/// It takes X and y with the options of `solve`, or a formula and a table with those of `fit`, and:
/// folds=5; groups, a label for each row or a table's column; ordered=True, for rows in time order;
/// rule="min" or "1se".
#[pyfunction]
#[pyo3(signature = (X, y, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn cross_validate<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let extras = &["device", "folds", "groups", "ordered", "rule", "_splits"];
    let (py, options) = (X.py(), Options::new(options, extras)?);
    let splits: Option<Vec<[Vec<usize>; 2]>> = options.extract("_splits")?;
    let search = options.search(grid_of(&options))?;
    let groups = options
        .extra("groups")
        .filter(|_| search.groups.is_none())
        .map(group_numbers)
        .transpose()?;
    let needs = Needs { search: Some(search.clone()), ..Needs::default() };
    let (found, fit) = job::run(X, y, options, needs, |job| match job.origin {
        Origin::Table(prepared) => {
            prepared.cross_validate(&job.settings).map(|(found, model)| (found, model.into()))
        }
        Origin::Arrays { .. } => {
            let (Search { grid, folds, choice, .. }, settings) = (&search, &job.settings);
            let found = match &splits {
                Some(splits) => {
                    job.problem.cross_validate_splits(grid, splits, *choice, settings)?
                }
                None => job.problem.cross_validate(
                    grid,
                    *folds,
                    groups.as_deref(),
                    *choice,
                    settings,
                )?,
            };
            job.fit(found.fit.clone()).map(|fit| (found, fit))
        }
    })?;
    warn_about(py, [&found.fit])?;
    let array = |values| PyArray1::from_vec(py, values);
    build!(
        py,
        "CrossValidation",
        l1 = found.l1[found.chosen],
        l2 = found.l2[found.chosen],
        fit = fit,
        l1_grid = array(found.l1),
        l2_grid = array(found.l2),
        errors = array(found.errors),
        std_errors = array(found.std_errors),
    )
}

/// Any labels that Python can hash, as numbers.
fn group_numbers(groups: &Any<'_>) -> PyResult<Vec<u64>> {
    let numbers = PyDict::new(groups.py());
    let number = |label: PyResult<Any<'_>>| {
        numbers.call_method1("setdefault", (label?, numbers.len()))?.extract()
    };
    groups.try_iter()?.map(number).collect()
}

/// Refits as one limit moves. `vary` is a constraint with ? for the limit, such as "x0 <= ?".
///
/// It takes X and y with the options of `solve`, or a formula and a table with those of `fit`.
#[pyfunction]
#[pyo3(signature = (X, y, vary, limits, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn sweep<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    vary: &str,
    limits: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let (py, options, limits) =
        (X.py(), Options::new(options, &["device"])?, Array::new("limits", limits)?.vector()?);
    options.refuse_grid()?;
    Requirement::with_limit(vary, 0.0).map_err(exception)?;
    let fits = job::run(X, y, options, Needs::default(), |job| {
        let naming = job.naming();
        let at = |limit| naming.constraints([Requirement::with_limit(vary, limit)?]);
        let refits = job.problem.sweep(&limits, at, &job.settings)?.into_iter();
        let fit = |it: perpend::Refit| job.fit(it.fit).map(|fit| fit.with_bindings(it.bindings));
        refits.map(|refit| refit.map(fit).transpose()).collect::<Result<Vec<_>, _>>()
    })?;
    warn_about(py, fits.iter().flatten().map(|fit| &fit.model.fit))?;
    build!(py, "Sweep", vary = vary, limits = PyArray1::from_vec(py, limits), fits = fits)
}

/// Runs several methods side by side, with `test_size` (0.2) of the rows held out.
///
/// `methods` maps names to methods, or lists methods. The default is batch, stochastic, mini-batch
/// with momentum and with decay, and the exact solution. It takes X and y with the options of
/// `solve`, or a formula and a table with those of `fit`.
#[pyfunction]
#[pyo3(signature = (X, y, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn compare<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let (py, options) = (X.py(), Options::new(options, &["device", "methods", "test_size"])?);
    options.refuse_grid()?;
    if options.run.settings.method != perpend::Method::Auto {
        return Err(bad_input("compare takes methods, not method"));
    }
    let methods =
        options.extra("methods").map_or_else(|| Ok(Contestant::usual_methods()), named_methods)?;
    let test_size = options.extract("test_size")?.unwrap_or(DEFAULT_TEST_SIZE);
    let needs =
        Needs { rows: methods.iter().any(|it| it.1.needs_rows()), test_size, ..Needs::default() };
    let (contestants, fits) = job::run(X, y, options, needs, |job| {
        let contestants = job.problem.compare(&methods, job.test, &job.settings)?;
        let fits =
            contestants.iter().map(|it| job.fit(it.fit.clone())).collect::<Result<Vec<_>, _>>()?;
        Ok((contestants, fits))
    })?;
    let results = PyDict::new(py);
    for (it, fit) in contestants.iter().zip(fits) {
        let (r2, test_r2) = (it.fit.outcomes[0].r2, it.test.map(|test| test.r2));
        let result = build!(
            py,
            "Contestant",
            fit = fit,
            r2 = r2,
            test_r2 = test_r2,
            iterations = it.fit.iterations,
            seconds = it.seconds,
            gap = it.gap,
            distance = it.distance
        );
        results.set_item(&it.name, result?)?;
    }
    build!(
        py,
        "Comparison",
        results = results,
        table = perpend_report::comparison(&contestants).text
    )
}

fn named_methods(given: &Any<'_>) -> PyResult<Vec<(String, perpend::Method)>> {
    if let Ok(named) = given.cast::<PyDict>() {
        return named
            .iter()
            .map(|(name, method)| Ok((name.str()?.to_string(), objects::method(&method)?)))
            .collect();
    }
    let mut seen = HashMap::new();
    let named = |method: PyResult<Any<'_>>| {
        let method = objects::method(&method?)?;
        let (name, count) =
            (method.name(), seen.entry(method.name()).and_modify(|count| *count += 1).or_insert(1));
        Ok((if *count == 1 { name.into() } else { format!("{name} {count}") }, method))
    };
    given.try_iter()?.map(named).collect()
}

/// Sweeps the learning rate of `method`, "gd" by default, and suggests a safe one.
///
/// Each rate takes `max_iter` steps from the same start. It takes X and y with the options of
/// `solve`, or a formula and a table with those of `fit`.
#[pyfunction]
#[pyo3(signature = (X, y, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn find_learning_rate<'py>(
    X: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let (py, options) = (X.py(), Options::new(options, &["device"])?);
    options.refuse_grid()?;
    let found = job::run(X, y, options, Needs::default(), |job| {
        Ok(job.problem.find_learning_rate(&job.settings)?)
    })?;
    let (rates, losses) =
        (PyArray1::from_vec(py, found.rates), PyArray1::from_vec(py, found.losses));
    build!(
        py,
        "RateSweep",
        learning_rate = found.learning_rate,
        stable_rate = found.stable_rate,
        rates = rates,
        losses = losses
    )
}
