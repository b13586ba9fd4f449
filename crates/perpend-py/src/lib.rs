//! `perpend._native`: Python objects in, library calls, Python objects out.
//!
//! A small solve takes a few microseconds, so the way from `solve` to its `Fit` runs no Python code
//! and builds no attribute before it is asked for.

mod array;
mod columns;
mod error;
mod fit;
mod interrupt;
mod options;
mod output;
mod solve;
mod source;
mod table;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        fit::{Fit, unpickle},
        solve::solve,
        table::{fit, load},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `perpend` command, and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python<'_>, argv: Vec<OsString>) -> u8 {
        py.detach(|| perpend_cli::run(argv))
    }
}
