//! The library's numbers, stored target after target, in the shapes that Python users see.

use numpy::ndarray::{Array2, ArrayView, ArrayView1, ArrayView2, Dimension, ShapeBuilder};
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{PyArray, PyArray1};
use perpend::Progress;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::error::bad_input;

/// Results have a last axis of targets if `y` had one.
#[derive(Clone, Copy)]
pub struct Targets {
    pub count: usize,
    pub has_axis: bool,
}

impl Targets {
    /// A float, or an array with one value for each target.
    pub fn figure<'py>(self, py: Python<'py>, of: impl Fn(usize) -> f64) -> Bound<'py, PyAny> {
        if self.has_axis {
            PyArray1::from_iter(py, (0..self.count).map(of)).into_any()
        } else {
            pyo3::types::PyFloat::new(py, of(0)).into_any()
        }
    }

    /// A vector, or a matrix with one column for each target.
    pub fn array(self, py: Python<'_>, values: Vec<f64>) -> PyResult<Bound<'_, PyAny>> {
        if !self.has_axis {
            return Ok(values.into_pyarray(py).into_any());
        }
        let shape = (values.len() / self.count, self.count).f();
        let matrix = Array2::from_shape_vec(shape, values).map_err(|e| bad_input(e.to_string()))?;
        Ok(matrix.into_pyarray(py).into_any())
    }

    /// As [`array`](Self::array), but read-only, and without a copy.
    ///
    /// # Safety
    /// `values` must stay as they are, and where they are, for as long as `owner` lives.
    pub unsafe fn view<'py>(
        self,
        values: &[f64],
        owner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if !self.has_axis {
            // SAFETY: the caller's promise.
            return Ok(unsafe { lend(ArrayView1::from(values), owner) });
        }
        let shape = (values.len() / self.count, self.count).f();
        let matrix = ArrayView2::from_shape(shape, values).map_err(|e| bad_input(e.to_string()))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { lend(matrix, owner) })
    }
}

/// An array for each figure of a run, and for its coefficients if they were kept.
pub fn history<'py>(
    py: Python<'py>,
    entries: &[Progress],
    trail: &[f64],
    columns: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let series = |(name, field)| (name, PyArray1::from_iter(py, entries.iter().map(field)));
    let all = Progress::FIELDS.map(series).into_py_dict(py)?;
    if !trail.is_empty() {
        let points = || trail.chunks(columns + 1);
        let coef = PyArray1::from_iter(py, points().flat_map(|point| &point[..columns]).copied());
        all.set_item("coef", coef.reshape([points().len(), columns])?)?;
        all.set_item("intercept", PyArray1::from_iter(py, points().map(|point| point[columns])))?;
    }
    Ok(all)
}

/// # Safety
/// As [`Targets::view`].
unsafe fn lend<'py, D: Dimension>(
    values: ArrayView<'_, f64, D>,
    owner: &Bound<'py, PyAny>,
) -> Bound<'py, PyAny> {
    // SAFETY: the array keeps `owner` alive, and is made read-only before Python sees it. NumPy
    // lets nobody undo that, because `owner` offers no writable buffer.
    unsafe {
        let array = PyArray::borrow_from_array(&values, owner.clone());
        (*array.as_array_ptr()).fields.flags &= !NPY_ARRAY_WRITEABLE;
        array.into_any()
    }
}
