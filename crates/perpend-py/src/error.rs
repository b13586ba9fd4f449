//! The library's errors and statuses as Python's exceptions and warnings.

use std::ffi::CString;
use std::io;

use perpend_table::Error;
use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(perpend, InfeasibleError);
import_exception!(perpend, ConvergenceWarning);

/// An `OSError` for a file that cannot be read or written, otherwise a `ValueError`.
pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Solver(perpend::Error::Infeasible { conflict, .. }) => {
            InfeasibleError::new_err((message, conflict))
        }
        Error::Io { source, .. } => io::Error::new(source.kind(), message).into(),
        _ => bad_input(message),
    }
}

pub fn bad_input(message: impl Into<String>) -> PyErr {
    PyValueError::new_err(message.into())
}

/// Warns, at the caller's line, about a problem that was not solved.
pub fn warn_if_unsolved(py: Python<'_>, fit: &perpend::Fit) -> PyResult<()> {
    let Some(advice) = fit.status.advice() else { return Ok(()) };
    let (status, optimality) = (fit.status.name(), fit.optimality);
    let message = format!("not solved (status {status}, optimality {optimality:.1e}): {advice}");
    PyErr::warn(py, &py.get_type::<ConvergenceWarning>(), &CString::new(message)?, 1)
}
