//! The functions that fit least squares many times over.

use std::collections::HashMap;

use numpy::PyArray1;
use perpend::study::Contestant;
use perpend_table::{COMPARISON_TEST_SIZE, Requirement, Search, Tuning, grid_or_default};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::job::{self, Needs, Origin};
use crate::objects::{self, build};
use crate::options::Options;

type Any<'py> = Bound<'py, PyAny>;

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
    let (py, mut options) = (X.py(), Options::new(options, &["device"])?);
    let grid = grid_or_default(options.grid(), options.l1.fixed);
    let (l1, l2, fits) = job::run(X, y, &mut options, Needs::default(), |job| {
        let path = job.problem.path(&grid, &job.settings)?;
        let fits = path.fits.into_iter().map(|fit| job.fit(fit)).collect::<Result<Vec<_>, _>>()?;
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
    let (py, mut options) = (X.py(), Options::new(options, extras)?);
    let splits: Option<Vec<[Vec<usize>; 2]>> = options.extract("_splits")?;
    let search = options.search(grid_or_default(options.grid(), options.l1.fixed))?;
    let groups = options
        .extra("groups")
        .filter(|_| search.groups.is_none())
        .map(group_numbers)
        .transpose()?;
    let needs = Needs { search: Some(search.clone()), ..Needs::default() };
    let (found, fit) = job::run(X, y, &mut options, needs, |job| match job.origin {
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
            let mut fit = job.fit(found.fit.clone())?;
            fit.model.tuning =
                Some(Tuning::new(&found, splits.as_ref().map_or(folds.count(), Vec::len)));
            Ok((found, fit))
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
    let (py, mut options, limits) =
        (X.py(), Options::new(options, &["device"])?, Array::new("limits", limits)?.vector()?);
    options.refuse_grid()?;
    Requirement::with_limit(vary, 0.0).map_err(exception)?;
    let fits = job::run(X, y, &mut options, Needs::default(), |job| {
        let naming = job.naming();
        let at = |limit| naming.constraints([Requirement::with_limit(vary, limit)?]);
        let refits = job.problem.sweep(&limits, at, &job.settings)?.into_iter();
        refits
            .map(|refit| refit.map(|it| job.fit(it.fit)).transpose())
            .collect::<Result<Vec<_>, _>>()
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
    let (py, mut options) = (X.py(), Options::new(options, &["device", "methods", "test_size"])?);
    options.refuse_grid()?;
    if options.run.settings.method != perpend::Method::Auto {
        return Err(bad_input("compare takes methods, not method"));
    }
    let methods =
        options.extra("methods").map_or_else(|| Ok(Contestant::usual_methods()), named_methods)?;
    let test_size = options.extract("test_size")?.unwrap_or(COMPARISON_TEST_SIZE);
    let needs =
        Needs { rows: methods.iter().any(|it| it.1.needs_rows()), test_size, ..Needs::default() };
    let (contestants, fits) = job::run(X, y, &mut options, needs, |job| {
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
    let (py, mut options) = (X.py(), Options::new(options, &["device"])?);
    options.refuse_grid()?;
    let found = job::run(X, y, &mut options, Needs::default(), |job| {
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
