//! The arguments of an update: one row, or a batch.

use perpend::{Dense, Matrix};
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use super::Any;
use crate::array::Array;
use crate::error::{bad_input, exception};

/// A vector is one row.
pub fn design<'a>(x: &'a Array<'_>) -> PyResult<Matrix<'a>> {
    if x.dimensions() == 1 { Ok(x.matrix().transpose()) } else { x.design() }
}

/// Hands `work` the rows, with their number and that of the columns.
pub fn with_rows<R>(
    x: &Any<'_>,
    y: &Any<'_>,
    weights: Option<&Any<'_>>,
    work: impl FnOnce(&Dense<'_>, (usize, usize)) -> PyResult<R>,
) -> PyResult<R> {
    let array = Array::new("X", x)?;
    let (x, is_one_row) = (design(&array)?, array.dimensions() == 1);
    // A number goes straight in, since making an array of it takes longer than the update.
    let (number, targets);
    let y = if let Ok(y) = y.cast::<PyFloat>() {
        number = [y.value()];
        Matrix::column(&number)
    } else {
        targets = Array::new("y", y)?;
        if targets.dimensions() == 0 { targets.matrix() } else { targets.targets()? }
    };
    if is_one_row && y.rows() != 1 {
        return Err(bad_input(format!(
            "a vector X is one row, but y has {} values; for a single column, pass X[:, None]",
            y.rows()
        )));
    }
    let weights = weights.map(read_weights).transpose()?;
    let rows =
        Dense::new(x, y).and_then(|rows| weights.as_ref().map_or(Ok(rows), |w| rows.weighted(w)));
    work(&rows.map_err(exception)?, (x.rows(), x.columns()))
}

fn read_weights(weights: &Any<'_>) -> PyResult<Vec<f64>> {
    if let Ok(weight) = weights.cast::<PyFloat>() {
        return Ok(vec![weight.value()]);
    }
    let array = Array::new("weights", weights)?;
    if array.dimensions() == 0 { array.flat() } else { array.vector() }
}
