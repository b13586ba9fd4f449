//! Rows in memory, whether X is dense or sparse.

use std::ops::Range;

use super::rows::DenseRows;
use super::sparse::{SparseReader, SparseRows};
use super::summary::Summary;
use super::{
    Data, Dense, Matrix, Moments, Point, Precision, Residuals, Rows, Shape, Sparse, Spreads,
};
use crate::{Result, Threads};

/// A borrowed matrix of either kind.
#[derive(Clone, Copy, Debug)]
pub enum AnyMatrix<'a> {
    /// Every entry.
    Dense(Matrix<'a>),
    /// Only the entries that are not zero.
    Sparse(&'a Sparse<'a>),
}

impl<'a> From<Matrix<'a>> for AnyMatrix<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Dense(matrix)
    }
}

impl<'a> From<&'a Sparse<'a>> for AnyMatrix<'a> {
    fn from(matrix: &'a Sparse<'a>) -> Self {
        Self::Sparse(matrix)
    }
}

impl AnyMatrix<'_> {
    /// The numbers of rows and of columns.
    pub fn shape(self) -> (usize, usize) {
        match self {
            Self::Dense(x) => (x.rows(), x.columns()),
            Self::Sparse(x) => (x.rows(), x.columns()),
        }
    }
}

/// As [`Dense`], but X may also be sparse. It is never made dense as a whole.
///
/// ```
/// use perpend::{Arrays, Matrix, Problem, Sparse};
///
/// let x = Sparse::from_entries((3, 2), &[(0, 0, 2.0), (2, 1, 4.0)])?;
/// let data = Arrays::new(&x, Matrix::column(&[6.0, 1.0, 2.0]))?;
/// assert!((Problem::new(&data).solve()?.coef[0] - 3.0).abs() < 1e-14);
/// # Ok::<(), perpend::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Arrays<'a> {
    /// Beside a sparse X, its own has no columns.
    pub(crate) dense: Dense<'a>,
    pub(crate) sparse: Option<&'a Sparse<'a>>,
}

impl<'a> From<Dense<'a>> for Arrays<'a> {
    fn from(dense: Dense<'a>) -> Self {
        Self { dense, sparse: None }
    }
}

impl<'a> Arrays<'a> {
    /// Rows of equal weight.
    pub fn new(x: impl Into<AnyMatrix<'a>>, y: Matrix<'a>) -> Result<Self> {
        let (x, sparse) = match x.into() {
            AnyMatrix::Dense(x) => (x, None),
            AnyMatrix::Sparse(x) => (Matrix::column_major::<f64>(&[], x.rows(), 0)?, Some(x)),
        };
        Ok(Self { dense: Dense::new(x, y)?, sparse })
    }

    /// The same rows with a weight for each: 0 drops a row, and 2 repeats it.
    pub fn weighted(self, weights: &'a [f64]) -> Result<Self> {
        Ok(Self { dense: self.dense.weighted(weights)?, ..self })
    }

    /// The design.
    pub fn x(&self) -> AnyMatrix<'a> {
        self.sparse.map_or(self.dense.x.into(), AnyMatrix::Sparse)
    }

    /// `None` if X is sparse.
    pub fn as_dense(&self) -> Option<Dense<'a>> {
        self.sparse.is_none().then_some(self.dense)
    }

    /// The same rows with only these targets.
    pub(crate) fn targets(self, targets: Range<usize>) -> Self {
        Self { dense: Dense { y: self.dense.y.subcolumns(targets), ..self.dense }, ..self }
    }

    pub(super) fn summary(&self, threads: Threads<'_>) -> Result<Summary> {
        match self.sparse_rows() {
            Some(rows) => rows.summary(threads),
            None => Summary::of(&self.dense, threads),
        }
    }

    pub(super) fn into_reader(self) -> Box<dyn Rows + 'a> {
        match self.sparse_rows() {
            Some(rows) => Box::new(SparseReader::new(rows)),
            None => Box::new(DenseRows::new(self.dense)),
        }
    }

    fn sparse_rows(&self) -> Option<SparseRows<'a>> {
        self.sparse.map(|x| SparseRows { x, rest: self.dense })
    }
}

impl Data for Arrays<'_> {
    fn shape(&self) -> Shape {
        Shape { columns: self.x().shape().1, ..self.dense.shape() }
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        match self.sparse_rows() {
            Some(rows) => rows.moments(precision, threads),
            None => self.dense.moments(precision, threads),
        }
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        match self.sparse_rows() {
            Some(rows) => rows.residuals(point, threads),
            None => self.dense.residuals(point, threads),
        }
    }

    fn spreads(&self, threads: Threads<'_>) -> Result<Spreads> {
        match self.sparse_rows() {
            Some(rows) => rows.spreads(threads),
            None => self.dense.spreads(threads),
        }
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        self.as_dense()
    }

    fn arrays(&self) -> Option<Arrays<'_>> {
        Some(*self)
    }
}
