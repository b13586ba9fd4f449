//! `perpend.Plot`, and the plots of results that hold more than one fit.

use std::path::PathBuf;

use numpy::PyArray1;
use perpend::faer::MatRef;
use perpend::iterative::RateSweep;
use perpend_report::plot;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::error::{bad_input, exception};
use crate::evidence::Evidence;
use crate::fit::Fit;

type Any<'py> = Bound<'py, PyAny>;

/// A picture as SVG. A notebook shows it.
#[pyclass(frozen, module = "perpend")]
pub struct Plot(pub perpend_report::Plot);

#[pymethods]
impl Plot {
    /// The text of the picture.
    #[getter]
    fn svg(&self) -> &str {
        self.0.svg()
    }

    /// Writes an .svg file atomically.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(&path)).map_err(exception)
    }

    fn _repr_svg_(&self) -> &str {
        self.0.svg()
    }
}

impl Fit {
    /// The curve of a Python function over x and y, if this is one and both are given.
    pub fn function_plot(&self, [x, y]: [Option<&Any<'_>>; 2]) -> Option<PyResult<plot::Plot>> {
        let (function, x, y) = (self.function.as_ref()?, x?, y?);
        let predict = |along: &[f64]| {
            let along = PyArray1::from_slice(x.py(), along);
            crate::curve::predict(function.bind(x.py()), &along, &self.model.fit.coef)
        };
        let draw = || {
            let (x, y) = (Array::new("x", x)?.vector()?, Array::new("y", y)?.vector()?);
            check_lengths(&[x.len(), y.len()])?;
            let points = Vec::from_iter(x.into_iter().zip(y).map(<[f64; 2]>::from));
            plot::curve_over(&points, ["x", "y"].map(String::from), predict)
        };
        Some(draw())
    }
}

fn check_lengths(lengths: &[usize]) -> PyResult<()> {
    if lengths.iter().all(|&length| length == lengths[0] && length > 0) {
        return Ok(());
    }
    Err(bad_input("a plot needs lists of one length, which are not empty"))
}

#[pyfunction]
pub fn plot_path(l1: Vec<f64>, l2: Vec<f64>, fits: Vec<Py<Fit>>) -> PyResult<Plot> {
    check_lengths(&[l1.len(), l2.len(), fits.len()])?;
    let models = Vec::from_iter(fits.iter().map(|fit| &fit.get().model));
    plot::path(&l1, &l2, &models).map(Plot).map_err(exception)
}

#[pyfunction]
pub fn plot_cross_validation(grid: [Vec<f64>; 4], chosen: (f64, f64)) -> PyResult<Plot> {
    check_lengths(&grid.each_ref().map(Vec::len))?;
    let [l1, l2, errors, std_errors] = &grid;
    let chosen = (0..l1.len()).position(|k| (l1[k], l2[k]) == chosen).unwrap_or(0);
    Ok(Plot(plot::cross_validation(l1, l2, [errors, std_errors], chosen)))
}

#[pyfunction]
pub fn plot_sweep(
    name: &str,
    vary: &str,
    limits: Vec<f64>,
    fits: Vec<Option<Py<Fit>>>,
) -> PyResult<Plot> {
    let models = Vec::from_iter(fits.iter().map(|fit| Some(&fit.as_ref()?.get().model)));
    plot::limit_sweep(name, vary, &limits, &models).map(Plot).map_err(exception)
}

#[pyfunction]
pub fn plot_rates(rates: Vec<f64>, losses: Vec<f64>, learning_rate: f64, stable_rate: f64) -> Plot {
    Plot(plot::rate_sweep(&RateSweep { rates, losses, learning_rate, stable_rate }))
}

#[pyfunction]
#[pyo3(signature = (name, fits, rows, **options))]
pub fn plot_comparison<'py>(
    py: Python<'py>,
    name: &str,
    fits: Vec<(String, Py<Fit>)>,
    rows: [Option<Any<'py>>; 2],
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Plot> {
    check_lengths(&[fits.len()])?;
    let named = Vec::from_iter(fits.iter().map(|(name, fit)| (&**name, &fit.get().model.fit)));
    let (first, model) = (fits[0].1.get(), &fits[0].1.get().model);
    let evidence = Evidence::new(py, first, rows.each_ref().map(Option::as_ref), options, &[])?;
    evidence
        .run(model, |request| plot::comparison(name, &named, &model.response_name(), request))
        .map(Plot)
}

fn with_matrix(
    given: &Any<'_>,
    draw: impl FnOnce(MatRef<'_, f64>) -> PyResult<Plot>,
) -> PyResult<Plot> {
    let array = Array::new("the values", given)?;
    let [rows, columns] = array.shape()[..] else { return Err(bad_input("a plot needs a matrix")) };
    draw(MatRef::from_row_major_slice(&array.flat()?, rows, columns))
}

#[pyfunction]
pub fn plot_rolling(coef: &Any<'_>, names: Vec<String>) -> PyResult<Plot> {
    with_matrix(coef, |coef| {
        check_lengths(&[names.len(), coef.ncols()])?;
        Ok(Plot(plot::rolling(&names, &|row| row as f64, coef)))
    })
}

#[pyfunction]
pub fn plot_components(h: &Any<'_>) -> PyResult<Plot> {
    with_matrix(h, |h| Ok(Plot(plot::components(h))))
}
