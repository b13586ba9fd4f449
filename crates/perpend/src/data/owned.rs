//! Rows in memory that own their values.

use super::{
    AnyMatrix, Arrays, Data, Dense, Matrix, Moments, Point, Precision, Residuals, Shape,
    SharedColumn, Sparse, rounded,
};
use crate::{Result, Threads};

/// The moments of so few columns cost little more than a look at each value.
const FEW_COLUMNS: usize = 48;

/// A matrix that owns its values.
#[derive(Clone)]
pub enum OwnedMatrix {
    /// Row after row.
    Dense {
        /// All the entries.
        values: Vec<f64>,
        /// The numbers of rows and of columns.
        shape: (usize, usize),
    },
    /// Each with its own owner.
    Columns {
        /// From left to right.
        columns: Vec<SharedColumn>,
        /// The length of each.
        rows: usize,
    },
    /// Only the entries that are not zero.
    Sparse(Sparse<'static>),
}

impl OwnedMatrix {
    /// It fails only if the values do not fill the shape.
    pub fn view(&self) -> Result<AnyMatrix<'_>> {
        match self {
            Self::Dense { values, shape } => {
                Ok(Matrix::row_major(values, shape.0, shape.1)?.into())
            }
            Self::Columns { columns, rows } => Ok(Matrix::of_columns(columns, *rows)?.into()),
            Self::Sparse(matrix) => Ok(matrix.into()),
        }
    }
}

/// [`Arrays`] of one target that own their values.
#[derive(Clone)]
pub struct OwnedArrays {
    x: OwnedMatrix,
    y: SharedColumn,
    weights: Option<Vec<f64>>,
    shape: Shape,
    moments: Option<Moments>,
}

impl OwnedArrays {
    /// Checks the shapes and the weights.
    pub fn new(x: OwnedMatrix, y: SharedColumn, weights: Option<Vec<f64>>) -> Result<Self> {
        let shape = Shape { rows: 0, columns: 0, targets: 1 };
        let unchecked = Self { x, y, weights, shape, moments: None };
        Ok(Self { shape: unchecked.view()?.shape(), ..unchecked })
    }

    /// Forms the moments now, if they are cheap. Returns whether that has shown every value to be
    /// finite, which saves the caller a read.
    pub fn sum_early(&mut self, threads: Threads<'_>) -> bool {
        let Shape { rows, columns, .. } = self.shape;
        let cheap = self.in_memory().filter(|_| columns <= FEW_COLUMNS && rows > columns);
        self.moments = cheap.and_then(|rows| rounded::moments::<f64>(&rows, threads).ok()?);
        self.moments.is_some()
    }

    fn view(&self) -> Result<Arrays<'_>> {
        let rows = Arrays::new(self.x.view()?, Matrix::column((*self.y).as_ref()))?;
        self.weights.as_ref().map_or(Ok(rows), |weights| rows.weighted(weights))
    }
}

impl Data for OwnedArrays {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        match self.moments.as_ref().filter(|known| known.precision >= precision) {
            Some(known) => Ok(known.clone()),
            None => self.view()?.moments(precision, threads),
        }
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        self.view()?.residuals(point, threads)
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        self.arrays()?.as_dense()
    }

    fn arrays(&self) -> Option<Arrays<'_>> {
        self.view().ok()
    }
}
