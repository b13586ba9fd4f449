//! Some checked rows on their way into an online fit.

use std::ops::Range;

use crate::error::check_columns;
use crate::stream::check_one_target;
use crate::{AnyMatrix, Arrays, Dense, Error, Matrix, Result, Sparse};

/// The squares of larger values and weights would overflow.
const LARGEST: f64 = 1e150;

#[derive(Clone)]
pub struct Batch<'a> {
    /// Beside a sparse X, its own has no columns.
    pub dense: Dense<'a>,
    /// Stored by row.
    pub sparse: Option<&'a Sparse<'a>>,
    pub columns: usize,
    pub rows: Range<usize>,
}

impl<'a> Batch<'a> {
    pub fn new(Arrays { dense, sparse }: Arrays<'a>, columns: usize) -> Result<Self> {
        let sparse = sparse.map(Sparse::by_row);
        check_design(sparse.map_or(dense.x.into(), AnyMatrix::Sparse), columns)?;
        check_one_target(&dense)?;
        check_sizes("y", dense.y)?;
        check_sizes("weights", Matrix::column(dense.weights.unwrap_or_default()))?;
        Ok(Self { dense, sparse, columns, rows: 0..dense.x.rows() })
    }

    /// Runs of at most so many rows.
    pub fn pieces(&self, length: usize) -> impl Iterator<Item = Self> {
        let piece = move |start| start..self.rows.end.min(start + length);
        self.rows.clone().step_by(length).map(move |start| Self { rows: piece(start), ..*self })
    }

    /// Puts a row of `[X y]` in the first entries of `values`, and returns its weight.
    #[inline(always)]
    pub fn read(&self, row: usize, values: &mut [f64]) -> f64 {
        let x = &mut values[..self.columns];
        if let Some(sparse) = self.sparse {
            let (indices, entries) = sparse.line(row);
            x.fill(0.0);
            indices.iter().zip(entries).for_each(|(&j, &entry)| x[j as usize] = entry);
        } else {
            x.iter_mut().enumerate().for_each(|(j, value)| *value = self.dense.x.get(row, j));
        }
        values[self.columns] = self.dense.y.get(row, 0);
        self.dense.weight(row)
    }
}

pub fn check_design(x: AnyMatrix<'_>, columns: usize) -> Result<()> {
    check_columns("X", x.shape().1, columns)?;
    match x {
        AnyMatrix::Dense(x) => check_sizes("X", x),
        AnyMatrix::Sparse(x) => {
            let mut checked = Ok(());
            x.for_each(|row, column, value| {
                if !is_in_range(value) && checked.is_ok() {
                    checked = Err(refusal("X", row, column, value));
                }
            });
            checked
        }
    }
}

fn check_sizes(array: &'static str, values: Matrix<'_>) -> Result<()> {
    for row in 0..values.rows() {
        if let Some(column) = (0..values.columns()).find(|&j| !is_in_range(values.get(row, j))) {
            return Err(refusal(array, row, column, values.get(row, column)));
        }
    }
    Ok(())
}

#[inline(always)]
pub fn is_in_range(value: f64) -> bool {
    value.abs() <= LARGEST
}

fn refusal(array: &'static str, row: usize, column: usize, value: f64) -> Error {
    if !value.is_finite() {
        return Error::NotFinite { array, row, column, value };
    }
    Error::Unsupported(format!(
        "{array} has {value:e} at row {row}, column {column}; an online fit takes sizes up to \
         {LARGEST:e}"
    ))
}
