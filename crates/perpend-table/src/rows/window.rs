//! Some rows of a model, one after another: sparse if its categories make them mostly zeros.

use std::ops::Range;

use perpend::backend::OwnedMatrix;
use perpend::{AnyMatrix, Arrays, Matrix, Result, Sparse};

use super::Layout;
use super::layout::Term;
use crate::design::Design;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Window {
    columns: usize,
    terms: usize,
    /// Empty for dense rows, as are the indices.
    #[serde(with = "super::raw")]
    starts: Vec<usize>,
    #[serde(with = "super::raw")]
    indices: Vec<u32>,
    #[serde(with = "super::raw")]
    values: Vec<f64>,
    #[serde(with = "super::raw")]
    y: Vec<f64>,
    weights: Option<Vec<f64>>,
}

impl Window {
    pub fn new(design: &Design, layout: &Layout, is_weighted: bool) -> Self {
        let empty = Self::of_width(layout.columns(), layout.is_sparse(design), is_weighted);
        Self { terms: design.terms.len(), ..empty }
    }

    pub fn of_width(columns: usize, is_sparse: bool, is_weighted: bool) -> Self {
        Self {
            columns,
            terms: 0,
            starts: Vec::from_iter(is_sparse.then_some(0)),
            indices: Vec::new(),
            values: Vec::new(),
            y: Vec::new(),
            weights: is_weighted.then(Vec::new),
        }
    }

    pub fn with_room_for(&self, rows: usize) -> Self {
        let mut window = self.clone();
        window.values.reserve(rows * if self.is_sparse() { self.terms } else { self.columns });
        window.indices.reserve(if self.is_sparse() { rows * self.terms } else { 0 });
        window.y.reserve(rows);
        window
    }

    /// Sparse rows gain columns at no cost.
    pub fn widen(&mut self, columns: usize) {
        self.columns = columns;
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The most memory that a row takes.
    pub fn row_bytes(&self) -> usize {
        24 + if self.is_sparse() { 12 * self.terms } else { 8 * self.columns }
    }

    pub fn bytes(&self) -> usize {
        24 * self.rows() + 8 * self.values.len() + 4 * self.indices.len()
    }

    /// Adds one row, from its columns and their values.
    pub fn push_row(&mut self, entries: impl Iterator<Item = (usize, f64)>, y: f64, weight: f64) {
        if self.is_sparse() {
            for (column, value) in entries {
                self.indices.push(column as u32);
                self.values.push(value);
            }
            self.starts.push(self.values.len());
        } else {
            let start = self.values.len();
            self.values.resize(start + self.columns, 0.0);
            entries.for_each(|(column, value)| self.values[start + column] = value);
        }
        self.y.push(y);
        self.weights.iter_mut().for_each(|weights| weights.push(weight));
    }

    /// Adds the rows `taken` from a batch.
    pub fn push(
        &mut self,
        terms: &[Term<'_>],
        y: &[f64],
        weights: Option<&[f64]>,
        taken: &[usize],
    ) {
        for &row in taken {
            let entries = terms.iter().filter_map(|term| term.entry(row));
            self.push_row(entries, y[row], weights.map_or(1.0, |weights| weights[row]));
        }
    }

    pub fn append(&mut self, other: &Self, rows: Range<usize>) {
        let mut entries = rows.start * self.columns..rows.end * self.columns;
        if self.is_sparse() {
            entries = other.starts[rows.start]..other.starts[rows.end];
            let ends = other.starts[rows.start + 1..=rows.end].iter();
            self.starts.extend(ends.map(|end| end - entries.start + self.values.len()));
            self.indices.extend(&other.indices[entries.clone()]);
        }
        self.values.extend(&other.values[entries]);
        self.y.extend(&other.y[rows.clone()]);
        if let Some((ours, theirs)) = self.weights.as_mut().zip(other.weights.as_ref()) {
            ours.extend(&theirs[rows]);
        }
    }

    pub fn with_matrix<R>(&self, work: impl FnOnce(AnyMatrix<'_>) -> Result<R>) -> Result<R> {
        let (Self { starts, indices, values, .. }, shape) = (self, (self.rows(), self.columns));
        match self.is_sparse() {
            true => work((&Sparse::csr(shape, starts, indices, values)?).into()),
            false => work(Matrix::row_major(values, shape.0, shape.1)?.into()),
        }
    }

    /// Hands the rows to `visit`, and forgets them.
    pub fn empty_into<R>(&mut self, visit: &mut dyn FnMut(Arrays<'_>) -> Result<R>) -> Result<R> {
        let answer = self.with_matrix(|x| {
            let rows = Arrays::new(x, Matrix::column(&self.y))?;
            visit(self.weights.as_ref().map_or(Ok(rows), |weights| rows.weighted(weights))?)
        });
        self.starts.truncate(1);
        self.indices.clear();
        [&mut self.values, &mut self.y].into_iter().chain(&mut self.weights).for_each(Vec::clear);
        answer
    }

    /// X, y and the weights.
    pub fn into_parts(self) -> Result<(OwnedMatrix, Vec<f64>, Option<Vec<f64>>)> {
        let (shape, Self { starts, indices, values, y, weights, .. }) =
            ((self.rows(), self.columns), self);
        let x = match starts.is_empty() {
            true => OwnedMatrix::Dense { values, shape },
            false => OwnedMatrix::Sparse(Sparse::csr(shape, starts, indices, values)?),
        };
        Ok((x, y, weights))
    }

    fn is_sparse(&self) -> bool {
        !self.starts.is_empty()
    }
}
