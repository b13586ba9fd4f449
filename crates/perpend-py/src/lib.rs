//! `perpend._native`: Python objects in, library calls, Python objects out.
//!
//! A small solve takes a few microseconds, so the way from `solve` to its `Fit` runs no Python code
//! and builds no attribute before it is asked for.

mod array;
mod autograd;
mod cluster;
mod columns;
mod curve;
mod error;
mod evidence;
mod fit;
mod functions;
mod interrupt;
mod job;
mod labels;
mod minimize;
mod nmf;
mod objects;
mod options;
mod output;
mod placed;
mod plots;
mod source;
mod sparse;
mod stack;
mod statistics;
mod stream;
mod studies;
mod tensor;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        autograd::Autograd,
        cluster::Cluster,
        curve::curve_fit,
        fit::{Fit, unpickle},
        functions::{fit, load, solve},
        minimize::{check_gradient, minimize},
        nmf::{nmf, transform},
        objects::{check, check_projection, project},
        plots::{
            Plot, plot_comparison, plot_components, plot_cross_validation, plot_path, plot_rates,
            plot_rolling, plot_sweep,
        },
        stream::{Digest, Online, rolling},
        studies::{compare, cross_validate, find_learning_rate, path, sweep},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let folders = module.py().import("sys")?.getattr("path")?.try_iter()?;
        perpend_cuda::look_in(folders.flatten().flat_map(|folder| folder.extract()).collect());
        Ok(())
    }

    /// Runs the `perpend` command, and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python<'_>, argv: Vec<OsString>) -> u8 {
        py.detach(|| perpend_cli::run(argv))
    }
}
