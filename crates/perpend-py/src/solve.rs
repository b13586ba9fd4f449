//! `perpend.solve`: least squares on arrays.

use perpend::{Constraint, Problem, Threads};
use perpend_table::{Model, array_constraints};
use pyo3::prelude::*;

use crate::array::Rows;
use crate::error::{exception, warn_if_unsolved};
use crate::fit::{Fit, Labelled};
use crate::interrupt::interruptible;
use crate::options::{Run, constraint_texts, limits, refuse_if};

/// A solve of this size keeps the GIL. It is over long before a busy thread would hand it back.
const FEW_ENTRIES: usize = 1 << 14;

/// Solves least squares on arrays, and certifies the answer.
///
///     minimise    sum(w * (y - X b - b0)^2) / (2 sum(w))  +  (l2 / 2) |b|^2
///     subject to  lower <= b <= upper,  sum(b) == sum_to,  constraints
///
/// X is n x p, and y holds n values, or is n x k for k targets. Float32 and float64 arrays are read
/// in place, in any layout. `lower` and `upper` are a number, or one for each column. `constraints`
/// are texts about x0, x1, ... and Intercept, such as "Intercept >= 0". `standardize` puts the
/// penalty on each coefficient times its column's deviation.
///
/// Raises ValueError for bad input, and InfeasibleError for constraints that contradict each other.
/// Warns with ConvergenceWarning if the problem was not solved.
#[pyfunction]
#[pyo3(signature = (
    X, y, *, weights=None, intercept=false, l1=0.0, l2=0.0, standardize=false,
    lower=None, upper=None, sum_to=None, A_eq=None, b_eq=None, A_ub=None, b_ub=None,
    constraints=Vec::new(),
    method="auto", tol=None, max_iter=None, start=None, seed=0, threads=None, device="cpu",
))]
#[expect(non_snake_case, clippy::too_many_arguments, reason = "this is the Python signature")]
pub fn solve<'py>(
    X: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    intercept: bool,
    l1: f64,
    l2: f64,
    standardize: bool,
    lower: Option<&Bound<'py, PyAny>>,
    upper: Option<&Bound<'py, PyAny>>,
    sum_to: Option<f64>,
    A_eq: Option<&Bound<'py, PyAny>>,
    b_eq: Option<&Bound<'py, PyAny>>,
    A_ub: Option<&Bound<'py, PyAny>>,
    b_ub: Option<&Bound<'py, PyAny>>,
    #[pyo3(from_py_with = constraint_texts)] constraints: Vec<String>,
    method: &str,
    tol: Option<f64>,
    max_iter: Option<i64>,
    start: Option<&Bound<'py, PyAny>>,
    seed: u64,
    threads: Option<i64>,
    device: &str,
) -> PyResult<Fit> {
    let _ = seed; // No method draws random numbers.
    refuse_if(l1 != 0.0, "an l1 penalty")?;
    refuse_if(A_eq.or(b_eq).is_some(), "A_eq with b_eq")?;
    refuse_if(A_ub.or(b_ub).is_some(), "A_ub with b_ub")?;
    let run = Run::new(method, tol, max_iter, start, threads, device)?;
    let rows = Rows::new(X, y, weights)?;
    let data = rows.dense()?;

    let mut labelled = Labelled::default();
    if let Some(lower) = lower {
        labelled.push("lower", Constraint::lower(limits("lower", lower)?));
    }
    if let Some(upper) = upper {
        labelled.push("upper", Constraint::upper(limits("upper", upper)?));
    }
    if let Some(total) = sum_to {
        labelled.push("sum_to", Constraint::sum_to(total));
    }
    for text in constraints {
        for row in array_constraints(&text, rows.columns()?, intercept).map_err(exception)? {
            labelled.push(text.clone(), row);
        }
    }

    let job = |threads: Threads<'_>| {
        Problem::new(&data)
            .intercept(intercept)
            .l2(l2)
            .standardize(standardize)
            .subject_to(labelled.constraints())
            .solve_with(&run.settings(threads))
    };
    let fit = if rows.entries() <= FEW_ENTRIES {
        job(run.threads()).map_err(exception)?
    } else {
        interruptible(X.py(), run.threads(), job)?
    };
    warn_if_unsolved(X.py(), &fit)?;
    Ok(Fit::new(Model::new(fit), labelled, rows.has_target_axis()))
}
