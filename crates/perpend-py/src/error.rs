//! The library's errors and statuses as Python's exceptions and warnings.

use std::ffi::CString;
use std::io;

use perpend::Status;
use perpend_table::Error;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(perpend, InfeasibleError);
import_exception!(perpend, ConvergenceWarning);

/// An `OSError` for a file that cannot be read or written, otherwise a `ValueError`.
pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Solver(perpend::Error::Infeasible { conflict, relaxation, .. }) => {
            InfeasibleError::new_err((message, conflict, relaxation))
        }
        Error::Solver(perpend::Error::Caller(own)) => match own.0.downcast_ref::<PyErr>() {
            Some(raised) => Python::attach(|py| raised.clone_ref(py)),
            None => bad_input(message),
        },
        Error::Solver(perpend::Error::OutOfMemory(_)) => PyMemoryError::new_err(message),
        Error::Io { source, .. } => io::Error::new(source.kind(), message).into(),
        _ => bad_input(message),
    }
}

pub fn bad_input(message: impl Into<String>) -> PyErr {
    PyValueError::new_err(message.into())
}

/// Warns, at the caller's line, about a problem that was not solved.
pub fn warn_if_unsolved(
    py: Python<'_>,
    status: Status,
    optimality: f64,
    reason: Option<&str>,
) -> PyResult<()> {
    if !status.is_failure() {
        return Ok(());
    }
    let (status, advice) = (status.name(), reason.unwrap_or_default());
    let message = format!("not solved (status {status}, optimality {optimality:.1e}): {advice}");
    PyErr::warn(py, &py.get_type::<ConvergenceWarning>(), &CString::new(message)?, 1)
}

/// Warns once, about the worst of some fits.
pub fn warn_about<'a>(
    py: Python<'_>,
    fits: impl IntoIterator<Item = &'a perpend::Fit>,
) -> PyResult<()> {
    let worst = fits.into_iter().max_by_key(|fit| fit.status);
    worst.map_or(Ok(()), |fit| {
        warn_if_unsolved(py, fit.status, fit.optimality, fit.reason.as_deref())
    })
}
