//! `perpend.nmf`, and the transform of its result.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use perpend::faer::Mat;
use perpend::{Nmf, Settings, Start};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::error::{bad_input, warn_if_unsolved};
use crate::interrupt::interruptible;
use crate::labels;
use crate::objects::build;
use crate::options::{Extras, Options, extract, refuse};
use crate::output::history;
use crate::sparse::Design;

type Any<'py> = Bound<'py, PyAny>;

const LINEAR_ONLY: Extras =
    &["weights", "intercept", "standardize", "penalty_weights", "validation", "validation_size"];

/// Factorises an n x m matrix, dense or sparse, as W H with W >= 0 (n x rank) and H >= 0 (rank x m).
///
///     minimise    |V - W H|^2 / (2 n m)  +  l1 (|W|_1 / n + |H|_1 / m)
///                                        +  (l2 / 2) (|W|^2 / n + |H|^2 / m)
///
/// The problem: l1=0, l2=0.
/// The start: start="anchors", the purest rows or columns of V; "random"; or an H. restarts=0 more
///     runs begin at random, by seed=0.
/// The run: tol=1e-10, max_iter=5000, threads, stop_loss, stop_change, max_time, callback, progress.
///
/// "optimal" means a stationary point. Warns with ConvergenceWarning if none was found.
#[pyfunction]
#[pyo3(signature = (V, rank, **options))]
#[expect(non_snake_case, reason = "this is the Python signature")]
pub fn nmf<'py>(
    V: &Any<'py>,
    rank: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    refuse("nmf", options, |name| LINEAR_ONLY.contains(&name))?;
    let (py, options) = (V.py(), Options::new(options, &["start", "restarts"])?);
    options.refuse_grid()?;
    if !options.requirements.is_empty() || options.reading.is_some() {
        return Err(bad_input("nmf takes no constraints, and no options for reading"));
    }
    let rank = extract("rank", rank)?;
    let restarts = options.extract("restarts")?.unwrap_or(0);
    let problem = Nmf { rank, l1: options.l1.fixed, l2: options.l2.fixed, restarts };
    let given = Design::new("V", V)?;
    let (v, run, coef) = (given.matrix()?, &options.run, &mut Vec::new());
    let start = match options.extra("start").map(|start| (start.extract::<&str>(), start)) {
        None | Some((Ok("anchors"), _)) => Start::Zero,
        Some((Ok("random"), _)) => Start::Random,
        Some((Ok(_), start)) => {
            return Err(bad_input(format!(
                "start is {start:?}; it must be \"anchors\", \"random\" or an H"
            )));
        }
        Some((Err(_), start)) => {
            let (start, wanted) = (Array::new("start", start)?, [rank, v.shape().1]);
            if start.shape() != wanted {
                return Err(bad_input(format!(
                    "start has the shape {:?}, but H has {wanted:?}",
                    start.shape()
                )));
            }
            *coef = start.flat()?;
            Start::At { coef, intercept: None }
        }
    };
    let found = interruptible(py, run.settings.threads, |threads| {
        run.watched(threads, |settings| problem.fit(v, &Settings { start, ..*settings }))
    })?;
    warn_if_unsolved(py, found.status, found.optimality, found.reason.as_deref())?;
    let names = labels::names(V);
    build!(
        py,
        "Factorization",
        W = array(py, &found.w),
        H = array(py, &found.h),
        objective = found.objective,
        rss = found.rss,
        r2 = found.r2,
        status = found.status.name(),
        reason = &found.reason,
        optimality = found.optimality,
        iterations = found.iterations,
        l1 = problem.l1,
        l2 = problem.l2,
        history = history(py, &found.history, &[], 0)?,
        values = PyArray1::from_slice(py, &found.values),
        names = &names,
        _summary = perpend_report::factor_summary(&found, names.as_deref()),
    )
}

/// The best W for the rows `v` and the components `h`.
#[pyfunction]
pub fn transform<'py>(
    v: &Any<'py>,
    h: &Any<'py>,
    names: Option<Vec<String>>,
    l1: f64,
    l2: f64,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let v = &labels::in_order(v, names.as_deref())?;
    let (py, v, h) = (v.py(), Design::new("V", v)?, Array::new("H", h)?);
    let (v, h) = (v.matrix()?, h.design()?);
    let threads =
        threads.map(perpend::Threads::new).transpose().map_err(crate::error::exception)?;
    let problem = Nmf { l1, l2, ..Nmf::new(h.rows()) };
    let w =
        interruptible(py, threads.unwrap_or_default(), |threads| problem.transform(v, h, threads))?;
    Ok(array(py, &w))
}

fn array<'py>(py: Python<'py>, factor: &Mat<f64>) -> Bound<'py, PyArray2<f64>> {
    Array2::from_shape_fn(factor.shape(), |at| factor[at]).into_pyarray(py)
}
