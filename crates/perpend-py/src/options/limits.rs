//! The keywords that hold a number for each coefficient: bounds, rows and the weights of a penalty.

use perpend::{Constraint, Limits};
use perpend_table::{PenaltyWeights, Requirement};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyMapping};

use super::{Options, extract};
use crate::array::Array;
use crate::error::{bad_input, exception};
use crate::labels::{aligned, is_plain, labels, row_labels};

impl<'py> Options<'py> {
    /// A number, one for each coefficient, or some by name in a dict or a pandas series.
    pub(super) fn add_bounds(&mut self, is_lower: bool, given: &Bound<'py, PyAny>) -> PyResult<()> {
        let name = if is_lower { "lower" } else { "upper" };
        let Some(named) = by_name(name, given)? else {
            let bound = if is_lower { Constraint::lower } else { Constraint::upper };
            self.requirements.push(bound(limits(name, given)?).into());
            return Ok(());
        };
        for (column, limit) in named {
            let bound = Requirement::bound(&column, limit, is_lower);
            self.requirements.extend(bound.map_err(exception)?);
        }
        Ok(())
    }

    /// A x = b or A x ≤ b. A vector counts as a single row, and labelled columns go by name.
    pub(super) fn add_rows(
        &mut self,
        [a_name, b_name]: [&'static str; 2],
        a: Option<Bound<'py, PyAny>>,
        b: Option<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let (rows, limits, labels) = match (a, b) {
            (None, None) => return Ok(()),
            (Some(a), Some(b)) => {
                let b = aligned(&b, row_labels(&a))?;
                (Array::new(a_name, &a)?.rows()?, Array::new(b_name, &b)?.flat()?, labels(&a))
            }
            _ => return Err(bad_input(format!("{a_name} and {b_name} must be given together"))),
        };
        if rows.len() != limits.len() {
            return Err(bad_input(format!(
                "{a_name} has {} rows, but {b_name} has {} values",
                rows.len(),
                limits.len()
            )));
        }
        self.widths
            .extend(rows.first().filter(|_| labels.is_none()).map(|row| (a_name, row.len())));
        for (index, (row, limit)) in rows.into_iter().zip(limits).enumerate() {
            let lower = if a_name == "A_eq" { limit } else { f64::NEG_INFINITY };
            let label = format!("{a_name}[{index}]");
            self.requirements.push(Requirement::row(label, labels.clone(), row, [lower, limit]));
        }
        Ok(())
    }
}

/// One number for every coefficient, or one each.
pub fn limits(name: &'static str, object: &Bound<'_, PyAny>) -> PyResult<Limits> {
    if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
        return object.extract().map(Limits::All);
    }
    let array = Array::new(name, object)?;
    match array.dimensions() {
        0 => object.extract().map(Limits::All),
        _ => array.vector().map(Limits::Each),
    }
}

pub(super) fn penalty_weights(value: &Bound<'_, PyAny>) -> PyResult<PenaltyWeights> {
    match by_name("penalty_weights", value)? {
        Some(named) => Ok(PenaltyWeights::Named(named)),
        None => Array::new("penalty_weights", value)?.vector().map(PenaltyWeights::Each),
    }
}

/// The entries of a mapping, or of a pandas series whose labels are text.
fn by_name(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Option<Vec<(String, f64)>>> {
    let is_named =
        !is_plain(value) && (value.cast::<PyMapping>().is_ok() || labels(value).is_some());
    is_named.then(|| entries(name, value)).transpose()
}

/// The entries of a mapping from names, which is the option `name`.
pub fn entries<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<Vec<(String, T)>> {
    value.call_method0("items")?.try_iter()?.map(|entry| extract(name, &entry?)).collect()
}
