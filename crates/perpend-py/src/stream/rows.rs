//! The arguments of an update: one row, or a batch.

use perpend::{AnyMatrix, Arrays, Matrix};
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use super::Any;
use crate::array::Array;
use crate::error::{bad_input, exception};
use crate::sparse::Design;

/// A vector is one row.
pub fn matrix<'a>(x: &'a Design<'_>) -> PyResult<AnyMatrix<'a>> {
    match x {
        Design::Dense(array) if is_one_row(x) => Ok(array.matrix().transpose().into()),
        _ => x.matrix(),
    }
}

pub fn is_one_row(x: &Design<'_>) -> bool {
    matches!(x, Design::Dense(array) if array.dimensions() == 1)
}

/// Hands `work` the rows.
pub fn with_rows<R>(
    x: &Any<'_>,
    y: &Any<'_>,
    weights: Option<&Any<'_>>,
    work: impl FnOnce(Arrays<'_>) -> PyResult<R>,
) -> PyResult<R> {
    let design = Design::new("X", x)?;
    // A number goes straight in, since making an array of it takes longer than the update.
    let (number, targets);
    let y = if let Ok(y) = y.cast::<PyFloat>() {
        number = [y.value()];
        Matrix::column(&number)
    } else {
        targets = Array::new("y", y)?;
        if targets.dimensions() == 0 { targets.matrix() } else { targets.targets()? }
    };
    if is_one_row(&design) && y.rows() != 1 {
        return Err(bad_input(format!(
            "a vector X is one row, but y has {} values; for a single column, pass X[:, None]",
            y.rows()
        )));
    }
    let weights = weights.map(read_weights).transpose()?;
    let rows = Arrays::new(matrix(&design)?, y)
        .and_then(|rows| weights.as_ref().map_or(Ok(rows), |w| rows.weighted(w)));
    work(rows.map_err(exception)?)
}

fn read_weights(weights: &Any<'_>) -> PyResult<Vec<f64>> {
    if let Ok(weight) = weights.cast::<PyFloat>() {
        return Ok(vec![weight.value()]);
    }
    let array = Array::new("weights", weights)?;
    if array.dimensions() == 0 { array.flat() } else { array.vector() }
}
