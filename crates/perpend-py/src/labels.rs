//! The names of a data frame that is given as an array. Later frames are matched by them.

use numpy::PyUntypedArray;
use perpend_table::labels::{are_usable, positions};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};

use crate::error::exception;

/// A number, a list or an array, which has no names. Looking for some would slow a small fit.
pub fn is_plain(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyUntypedArray>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyList>()
}

/// Of a frame's columns, or of the entries of a pandas series. `None` unless all are text.
pub fn labels(object: &Bound<'_, PyAny>) -> Option<Vec<String>> {
    if is_plain(object) {
        return None;
    }
    let holders = ["column_names", "columns", "index"];
    let holder =
        holders.into_iter().find(|&name| object.get_type().hasattr(name).unwrap_or(false))?;
    texts(&object.getattr(holder).ok()?)
}

/// The same, if they can name coefficients.
pub fn names(object: &Bound<'_, PyAny>) -> Option<Vec<String>> {
    labels(object).filter(|names| are_usable(names))
}

/// The `wanted` columns, in their order. What has no names is left as it is.
pub fn in_order<'py>(
    object: &Bound<'py, PyAny>,
    wanted: Option<&[String]>,
) -> PyResult<Bound<'py, PyAny>> {
    match wanted.and_then(|wanted| Some((wanted, labels(object)?))) {
        Some((wanted, given)) if wanted != given => {
            positions(wanted, &given).map_err(exception)?;
            match object.get_type().hasattr("column_names")? {
                true => object.call_method1("select", (wanted,)),
                false => object.get_item(wanted),
            }
        }
        _ => Ok(object.clone()),
    }
}

/// A series with as many entries as are `wanted`, in their order. Anything else is left as it is.
pub fn aligned<'py>(
    object: &Bound<'py, PyAny>,
    wanted: Option<Vec<String>>,
) -> PyResult<Bound<'py, PyAny>> {
    let suits = |wanted: &&[String]| {
        labels(object).is_some_and(|given| given.len() == wanted.len())
            && !object.hasattr("columns").unwrap_or(true)
    };
    in_order(object, wanted.as_deref().filter(suits))
}

/// Those of a pandas frame's rows.
pub fn row_labels(object: &Bound<'_, PyAny>) -> Option<Vec<String>> {
    let is_frame = !is_plain(object) && object.hasattr("columns").ok()?;
    is_frame.then(|| texts(&object.getattr("index").ok()?))?
}

fn texts(all: &Bound<'_, PyAny>) -> Option<Vec<String>> {
    all.try_iter().ok()?.map(|label| label.ok()?.extract().ok()).collect()
}
