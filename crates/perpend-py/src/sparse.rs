//! A design that is an array or a SciPy sparse matrix.

use std::borrow::Cow;

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyUntypedArray, dtype};
use perpend::{AnyMatrix, Sparse};
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::{bad_input, exception};

pub enum Design<'py> {
    Dense(Array<'py>),
    /// The matrix borrows from the arrays beside it.
    Sparse(Box<Sparse<'py>>, #[expect(dead_code)] Vec<Bound<'py, PyAny>>),
}

impl<'py> Design<'py> {
    /// CSR and CSC matrices of float64 with 32-bit indices are read in place.
    pub fn new(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        if !is_sparse(object)? {
            return Array::new(name, object).map(Self::Dense);
        }
        let shape = object.getattr("shape")?.extract();
        let shape = shape.map_err(|_| bad_input(format!("{name} must have two dimensions")))?;
        Sparse::check_shape(shape).map_err(exception)?;
        let is_by_row = object.getattr("format")?.ne("csc")?;
        let matrix = if is_by_row { object.call_method0("tocsr")? } else { object.clone() };
        let (values, indices) = (matrix.getattr("data")?, matrix.getattr("indices")?);
        // This refuses what is not a real number.
        Array::new(name, &values)?;

        let mut owners = Vec::new();
        let values = borrow::<f64>(&values, &mut owners)?;
        let starts = borrow::<usize>(&matrix.getattr("indptr")?, &mut owners)?;
        let indices = if indices.cast::<PyUntypedArray>()?.dtype().itemsize() > 4 {
            let narrow = |&index: &i64| {
                let problem = || bad_input(format!("{name} has an index of {index}, out of range"));
                i32::try_from(index).map(i32::cast_unsigned).map_err(|_| problem())
            };
            Cow::Owned(borrow(&indices, &mut owners)?.iter().map(narrow).collect::<PyResult<_>>()?)
        } else {
            bytemuck::cast_slice(borrow::<i32>(&indices, &mut owners)?).into()
        };
        let matrix = match is_by_row {
            true => Sparse::csr(shape, starts, indices, values),
            false => Sparse::csc(shape, starts, indices, values),
        };
        Ok(Self::Sparse(Box::new(matrix.map_err(exception)?), owners))
    }

    pub fn matrix(&self) -> PyResult<AnyMatrix<'_>> {
        match self {
            Self::Dense(array) => array.design().map(AnyMatrix::Dense),
            Self::Sparse(matrix, _) => Ok(AnyMatrix::Sparse(matrix)),
        }
    }
}

pub fn is_sparse(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(!object.is_instance_of::<PyUntypedArray>() && object.hasattr("tocsr")?)
}

/// A vector as `T`, converted only if need be. It lives as long as the `owners`.
fn borrow<'py, T: Element>(
    vector: &Bound<'py, PyAny>,
    owners: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<&'py [T]> {
    let wanted = (vector, dtype::<T>(vector.py()), ["CONTIGUOUS", "ALIGNED"]);
    let array = vector.py().import("numpy")?.call_method1("require", wanted)?;
    let (start, length) = array.cast::<PyArray1<T>>().map(|it| (it.data(), it.len()))?;
    owners.push(array);
    // SAFETY: the array is contiguous and aligned. `Design` keeps its owners beside the slice, and
    // lends the slice only for its own life. The user must not write to it during the call.
    Ok(if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } })
}
