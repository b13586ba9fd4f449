//! Columns that lie apart in memory, as those of a data frame do. The names follow faer's views.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use faer::MatRef;

/// A column of doubles, whoever owns them.
pub type SharedColumn = Arc<dyn AsRef<[f64]> + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) struct Apart<'a> {
    columns: &'a [SharedColumn],
    /// The part of each column that is in view.
    first: usize,
    length: usize,
    pub is_transposed: bool,
}

impl<'a> Apart<'a> {
    /// `None` unless every column has this many rows.
    pub fn new(columns: &'a [SharedColumn], rows: usize) -> Option<Self> {
        let fits = columns.iter().all(|column| (**column).as_ref().len() == rows);
        fits.then_some(Self { columns, first: 0, length: rows, is_transposed: false })
    }

    /// Each stored column as a view of its own: a row, if this one is transposed.
    pub fn each(self) -> impl ExactSizeIterator<Item = MatRef<'a, f64>> {
        self.columns.iter().map(move |column| {
            let values = &(**column).as_ref()[self.first..][..self.length];
            let view = MatRef::from_column_major_slice(values, self.length, 1);
            if self.is_transposed { view.transpose() } else { view }
        })
    }

    pub fn nrows(self) -> usize {
        if self.is_transposed { self.columns.len() } else { self.length }
    }

    pub fn ncols(self) -> usize {
        self.transpose().nrows()
    }

    pub fn transpose(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    pub fn subrows(self, start: usize, count: usize) -> Self {
        match self.is_transposed {
            true => Self { columns: &self.columns[start..][..count], ..self },
            false => Self { first: self.first + start, length: count, ..self },
        }
    }

    pub fn subcols(self, start: usize, count: usize) -> Self {
        self.transpose().subrows(start, count).transpose()
    }
}

impl Index<(usize, usize)> for Apart<'_> {
    type Output = f64;

    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        let (row, column) = if self.is_transposed { (j, i) } else { (i, j) };
        &(*self.columns[column]).as_ref()[self.first + row]
    }
}

impl fmt::Debug for Apart<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.each()).finish()
    }
}
