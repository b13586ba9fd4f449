//! The keywords that hold a number for each coefficient: bounds, rows and the weights of a penalty.

use perpend::{Constraint, Limits, Unknown};
use perpend_table::{PenaltyWeights, Requirement};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt};

use super::Options;
use crate::array::Array;
use crate::error::{bad_input, exception};

impl<'py> Options<'py> {
    /// A number, one for each coefficient, or some by name in a dict or a pandas series.
    pub(super) fn add_bounds(&mut self, is_lower: bool, given: &Bound<'py, PyAny>) -> PyResult<()> {
        let (name, relation) = if is_lower { ("lower", ">=") } else { ("upper", "<=") };
        let Some(named) = by_name(given)? else {
            let bound = if is_lower { Constraint::lower } else { Constraint::upper };
            self.requirements.push(bound(limits(name, given)?).into());
            return Ok(());
        };
        let open = if is_lower { f64::NEG_INFINITY } else { f64::INFINITY };
        for (column, limit) in named.into_iter().filter(|it| it.1 != open) {
            let text = format!("`{column}` {relation} {limit:?}");
            self.requirements.push(Requirement::parse(&text).map_err(exception)?);
        }
        Ok(())
    }

    /// A x = b or A x ≤ b. A vector counts as a single row.
    pub(super) fn add_rows(
        &mut self,
        [a_name, b_name]: [&'static str; 2],
        a: Option<Bound<'py, PyAny>>,
        b: Option<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let (rows, limits) = match (a, b) {
            (None, None) => return Ok(()),
            (Some(a), Some(b)) => {
                (Array::new(a_name, &a)?.rows()?, Array::new(b_name, &b)?.flat()?)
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
        self.widths.extend(rows.first().map(|row| (a_name, row.len())));
        for (index, (row, limit)) in rows.into_iter().zip(limits).enumerate() {
            let terms = (0..).map(Unknown::Coefficient).zip(row).collect();
            let lower = if a_name == "A_eq" { limit } else { f64::NEG_INFINITY };
            self.requirements
                .push(Constraint::linear(format!("{a_name}[{index}]"), terms, lower, limit).into());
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
    match by_name(value)? {
        Some(named) => Ok(PenaltyWeights::Named(named)),
        None => Array::new("penalty_weights", value)?.vector().map(PenaltyWeights::Each),
    }
}

/// The entries of a dict, or of a pandas series whose labels are text.
fn by_name(value: &Bound<'_, PyAny>) -> PyResult<Option<Vec<(String, f64)>>> {
    let is_number = value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>();
    if is_number || !value.is_instance_of::<PyDict>() && crate::labels::labels(value).is_none() {
        return Ok(None);
    }
    value
        .call_method0("items")?
        .try_iter()?
        .map(|item| item?.extract())
        .collect::<PyResult<_>>()
        .map(Some)
}
