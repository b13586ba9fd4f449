//! A block of Arrow arrays.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, downcast_integer_array};
use arrow_schema::DataType;

use super::value;
use crate::IndexMap;
use crate::cell::Notation;
use crate::table::Cells;

pub struct Arrays {
    /// By position. A Parquet file has only those that were selected.
    pub columns: IndexMap<usize, ArrayRef>,
    pub rows: usize,
    /// How many rows of the file come before these.
    pub first_row: usize,
    pub notation: Notation,
}

impl Cells for Arrays {
    fn rows(&self) -> usize {
        self.rows
    }

    fn plain_numbers(&self, column: usize, values: &mut Vec<f64>, others: &mut Vec<usize>) {
        let (array, start) = (&*self.columns[&column], values.len());
        append_numbers(array, values);
        let values = &values[start..];
        if !all_finite(values) || array.null_count() > 0 {
            others.extend(
                (0..self.rows).filter(|&row| !values[row].is_finite() || array.is_null(row)),
            );
        }
    }

    fn spelling(&self, row: usize, column: usize) -> &[u8] {
        value::spelling(&self.columns[&column], row)
    }

    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        value::text(&self.columns[&column], row)
    }

    fn notation(&self, column: usize) -> Notation {
        let is_text = value::is_text(self.columns[&column].data_type());
        if is_text { self.notation } else { Notation::default() }
    }

    fn is_blank(&self, _row: usize) -> bool {
        false
    }

    fn line(&self, row: usize, _column: usize) -> usize {
        self.first_row + row + 1
    }
}

/// Without an early exit, this runs on whole vectors.
pub fn all_finite(values: &[f64]) -> bool {
    let mut sums = [0.0; 16];
    let (chunks, rest) = values.as_chunks::<16>();
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += 0.0 * value);
    }
    sums.iter().chain(rest).all(|value| value.is_finite())
}

/// NaN stands for a value that has to be read from its text.
#[allow(clippy::unnecessary_cast, reason = "the same code serves every integer type")]
pub fn append_numbers(array: &dyn Array, values: &mut Vec<f64>) {
    fn natives<T: ArrowPrimitiveType>(array: &dyn Array) -> impl Iterator<Item = T::Native> {
        array.as_primitive::<T>().values().iter().copied()
    }
    downcast_integer_array!(
        array => values.extend(array.values().iter().map(|&value| value as f64)),
        DataType::Float64 => values.extend(natives::<Float64Type>(array)),
        DataType::Float32 => values.extend(natives::<Float32Type>(array).map(f64::from)),
        DataType::Float16 => values.extend(natives::<Float16Type>(array).map(f64::from)),
        DataType::Boolean => values.extend(array.as_boolean().values().iter().map(f64::from)),
        &DataType::Decimal128(_, scale @ 0..=18) => {
            // A quotient of two exact numbers is rounded once, as the text would be.
            let unit = 10_i64.pow(scale as u32) as f64;
            let quotient = |n: i128| if n.unsigned_abs() >> 53 == 0 { n as i64 as f64 / unit } else { f64::NAN };
            values.extend(natives::<Decimal128Type>(array).map(quotient));
        }
        _ => values.extend(std::iter::repeat_n(f64::NAN, array.len())),
    )
}
