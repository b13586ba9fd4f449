//! A borrowed matrix of either float type, in any memory layout.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::apart::{Apart, SharedColumn};
use crate::runs::runs;
use crate::{Error, Result};

/// A borrowed `f32` or `f64` matrix, read in place. Any [`faer::MatRef`] converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a>(pub(super) View<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum View<'a> {
    F32(MatRef<'a, f32>),
    F64(MatRef<'a, f64>),
    Apart(Apart<'a>),
}

/// Runs the same expression on the typed view behind a [`Matrix`], whichever it is. One that needs
/// strides comes with another, for columns that lie apart.
macro_rules! with_view {
    ($matrix:expr, |$view:ident| $body:expr) => {
        $crate::data::matrix::with_view!($matrix, |$view| $body, |$view| $body)
    };
    ($matrix:expr, |$view:ident| $body:expr, |$apart:ident| $otherwise:expr) => {
        match $matrix.0 {
            $crate::data::matrix::View::F32($view) => $body,
            $crate::data::matrix::View::F64($view) => $body,
            $crate::data::matrix::View::Apart($apart) => $otherwise,
        }
    };
}
pub(super) use with_view;

/// The types that a [`Matrix`] can hold: `f32` and `f64`.
pub trait Element: Copy + Into<f64> {
    /// The same entries, with their type hidden.
    fn erase(view: MatRef<'_, Self>) -> Matrix<'_>;
}

impl Element for f32 {
    fn erase(view: MatRef<'_, Self>) -> Matrix<'_> {
        Matrix(View::F32(view))
    }
}

impl Element for f64 {
    fn erase(view: MatRef<'_, Self>) -> Matrix<'_> {
        Matrix(View::F64(view))
    }
}

impl<'a, T: Element> From<MatRef<'a, T>> for Matrix<'a> {
    fn from(view: MatRef<'a, T>) -> Self {
        T::erase(view)
    }
}

impl<'a> From<Apart<'a>> for Matrix<'a> {
    fn from(view: Apart<'a>) -> Self {
        Self(View::Apart(view))
    }
}

impl<'a> Matrix<'a> {
    /// Values stored row after row, as in C and NumPy.
    pub fn row_major<T: Element>(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        check_length(values.len(), rows, columns)?;
        Ok(MatRef::from_row_major_slice(values, rows, columns).into())
    }

    /// Values stored column after column, as in Fortran and R.
    pub fn column_major<T: Element>(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        check_length(values.len(), rows, columns)?;
        Ok(MatRef::from_column_major_slice(values, rows, columns).into())
    }

    /// Columns that lie apart in memory, as those of a data frame do.
    pub fn of_columns(columns: &'a [SharedColumn], rows: usize) -> Result<Self> {
        let uneven = || Error::Shape(format!("every column must have {rows} rows"));
        Apart::new(columns, rows).map(Self::from).ok_or_else(uneven)
    }

    /// A matrix of one column.
    pub fn column<T: Element>(values: &'a [T]) -> Self {
        MatRef::from_column_major_slice(values, values.len(), 1).into()
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        with_view!(self, |view| view.nrows())
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        with_view!(self, |view| view.ncols())
    }

    #[inline(always)]
    pub(crate) fn get(self, row: usize, column: usize) -> f64 {
        with_view!(self, |view| widen(view[(row, column)]))
    }

    /// The same entries, with rows for columns.
    #[inline(always)]
    pub fn transpose(self) -> Self {
        with_view!(self, |view| view.transpose().into())
    }

    /// Some of the rows, which must exist.
    pub fn subrows(self, rows: Range<usize>) -> Self {
        with_view!(self, |view| view.subrows(rows.start, rows.len()).into())
    }

    pub(crate) fn subcolumns(self, columns: Range<usize>) -> Self {
        with_view!(self, |view| view.subcols(columns.start, columns.len()).into())
    }

    /// Copies every entry to a matrix of the same shape. Fastest if that is column-major.
    pub fn copy_to(self, mut target: MatMut<'_, f64>) {
        static ONES: [f64; 2048] = [1.0; 2048];
        for rows in runs(0..self.rows(), ONES.len()) {
            let (part, ones) =
                (target.rb_mut().subrows_mut(rows.start, rows.len()), &ONES[..rows.len()]);
            super::pack::pack(self.subrows(rows), part, |_| (0.0, 1.0), ones);
        }
    }

    /// The same view, if it holds doubles and each of its columns is contiguous.
    #[inline(always)]
    pub(crate) fn as_columns(self) -> Option<MatRef<'a, f64, usize, usize, faer::ContiguousFwd>> {
        match self.0 {
            View::F64(view) => view.try_as_col_major(),
            View::F32(_) | View::Apart(_) => None,
        }
    }

    /// Whether the entries of a column lie nearer each other than those of a row.
    pub(super) fn is_by_column(self) -> bool {
        with_view!(
            self,
            |view| view.row_stride().unsigned_abs() < view.col_stride().unsigned_abs(),
            |apart| !apart.is_transposed
        )
    }

    /// Refuses the first NaN or infinity in reading order, calling this matrix `array`.
    pub(crate) fn check_finite(self, array: &'static str) -> Result<()> {
        let mut places = (0..self.rows()).flat_map(|i| (0..self.columns()).map(move |j| (i, j)));
        match with_view!(self, |view| first_not_finite(view), |apart| places
            .find(|&at| !apart[at].is_finite()))
        {
            Some((row, column)) => {
                Err(Error::NotFinite { array, row, column, value: self.get(row, column) })
            }
            None => Ok(()),
        }
    }
}

#[inline(always)]
pub(super) fn widen(value: impl Element) -> f64 {
    value.into()
}

fn check_length(length: usize, rows: usize, columns: usize) -> Result<()> {
    if rows.checked_mul(columns) == Some(length) {
        return Ok(());
    }
    Err(Error::Shape(format!("{length} values do not make {rows} rows of {columns} columns")))
}

fn first_not_finite<T: Element>(view: MatRef<'_, T>) -> Option<(usize, usize)> {
    let is_bad = |value: &T| !widen(*value).is_finite();
    if view.row_stride().unsigned_abs() <= view.col_stride().unsigned_abs() {
        let columns = view.col_iter().enumerate();
        columns.filter_map(|(j, column)| Some((column.iter().position(is_bad)?, j))).min()
    } else {
        view.row_iter().enumerate().find_map(|(i, row)| Some((i, row.iter().position(is_bad)?)))
    }
}
