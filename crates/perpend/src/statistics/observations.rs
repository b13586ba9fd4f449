//! The rows behind a fit, brought back and dealt as they were: to training, testing or validation.

use std::sync::Arc;

use super::Record;
use crate::data::{OwnedArrays, OwnedMatrix, VisitWindow};
use crate::error::check_columns;
use crate::predict::predict_row;
use crate::study::Holdout;
use crate::{AnyMatrix, Arrays, Data, Error, Fit, Result, Source, Sparse, Streamed, Threads};

/// An estimated variance stays within this factor of the typical one.
const WIDEST_RATIO: f64 = 100.0;

/// Rows of one target.
#[derive(Clone, Copy)]
pub enum Observations<'a> {
    /// Held in arrays.
    Memory(Arrays<'a>),
    /// Read window by window.
    Passes(&'a dyn Source),
}

/// Some rows with their weights in training, and their weights in testing if any are held out.
pub(super) type Visit<'a> = &'a mut dyn FnMut(Arrays<'_>, Option<&[f64]>) -> Result<()>;

impl Record {
    /// The variance of a row of weight 1, over the typical one.
    pub(super) fn variance_at(&self, x: AnyMatrix<'_>, row: usize) -> f64 {
        let Some((level, slopes)) = self.variance.split_last() else { return 1.0 };
        (predict_row(x, row, slopes) + level).exp().clamp(WIDEST_RATIO.recip(), WIDEST_RATIO)
    }
}

impl Observations<'_> {
    /// Visits the rows as they come.
    pub(super) fn each_window(
        self,
        fit: &Fit,
        threads: Threads<'_>,
        visit: &mut dyn FnMut(Arrays<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut checked = |rows: Arrays<'_>| {
            let found = rows.shape();
            if found.targets != 1 || fit.outcomes.len() != 1 {
                return Err(Error::unsupported("this needs a single target"));
            }
            check_columns("X", found.columns, fit.columns())?;
            visit(rows).map(|()| true)
        };
        match self {
            Self::Memory(rows) => checked(rows),
            Self::Passes(source) => source.pass(1, threads, &mut checked),
        }
        .map(drop)
    }

    /// Visits the rows with the weights that they had in the fit.
    pub(super) fn deal(self, fit: &Fit, threads: Threads<'_>, visit: Visit<'_>) -> Result<()> {
        let record @ Record { held_out, seed, .. } = &fit.record;
        let mut tested = Holdout::new("test_size", held_out[0], *seed)?;
        let mut watched = Holdout::new("validation_size", held_out[1], !*seed)?;
        self.each_window(fit, threads, &mut |rows| {
            if *held_out == [0.0; 2] && !record.is_reweighted() {
                return visit(rows, None);
            }
            let mut split = |row: usize| match rows.dense.weight(row) {
                0.0 => (0.0, 0.0),
                weight if tested.takes_next() => (0.0, weight),
                _ if watched.takes_next() => (0.0, 0.0),
                weight => (weight / record.variance_at(rows.x(), row), 0.0),
            };
            let (training, test): (Vec<f64>, Vec<f64>) =
                (0..rows.x().shape().0).map(&mut split).unzip();
            visit(rows.weighted(&training)?, (held_out[0] > 0.0).then_some(&test))
        })
    }

    /// Runs `work` on the training rows.
    pub(super) fn with_training<R>(
        self,
        fit: &Fit,
        threads: Threads<'_>,
        work: impl Fn(&dyn Data) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::Memory(_) => self.in_memory(fit, threads, |rows| work(&rows)),
            Self::Passes(_) => work(&Streamed::new(Training { rows: self, fit }, threads)?),
        }
    }

    /// The same for work that reads them many times. Streamed rows are gathered first.
    pub(super) fn in_memory<R>(
        self,
        fit: &Fit,
        threads: Threads<'_>,
        work: impl Fn(Arrays<'_>) -> Result<R>,
    ) -> Result<R> {
        let (mut answer, mut gathered) = (None, Gathered::default());
        self.deal(fit, threads, &mut |rows, _| {
            match self {
                Self::Memory(_) => answer = Some(work(rows)?),
                Self::Passes(_) => gathered.append(rows),
            }
            Ok(())
        })?;
        answer.map_or_else(
            || work(gathered.finish(fit.columns())?.arrays().ok_or(Error::NoRows)?),
            Ok,
        )
    }
}

struct Training<'a> {
    rows: Observations<'a>,
    fit: &'a Fit,
}

impl Source for Training<'_> {
    /// Only moments are asked of it, which take every window and no batches.
    fn pass(&self, _: usize, threads: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool> {
        let mut counted = |rows: Arrays<'_>, _: Option<&[f64]>| {
            if rows.shape().rows > 0 { visit(rows).map(drop) } else { Ok(()) }
        };
        self.rows.deal(self.fit, threads, &mut counted).map(|()| true)
    }
}

/// Rows of positive weight, one after another.
#[derive(Default)]
struct Gathered {
    /// Empty for dense rows, as are the indices.
    ends: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

impl Gathered {
    fn append(&mut self, rows: Arrays<'_>) {
        for row in rows.dense.counted_rows() {
            match rows.x() {
                AnyMatrix::Dense(x) => self.values.extend((0..x.columns()).map(|j| x.get(row, j))),
                AnyMatrix::Sparse(x) => {
                    let (indices, values) = x.by_row().line(row);
                    self.indices.extend(indices);
                    self.values.extend(values);
                    self.ends.push(self.values.len());
                }
            }
            self.y.push(rows.dense.y.get(row, 0));
            self.weights.push(rows.dense.weight(row));
        }
    }

    fn finish(self, columns: usize) -> Result<OwnedArrays> {
        let (shape, Self { ends, indices, values, y, weights }) = ((self.y.len(), columns), self);
        let x = match ends.is_empty() {
            true => OwnedMatrix::Dense { values, shape },
            false => {
                OwnedMatrix::Sparse(Sparse::csr(shape, [vec![0], ends].concat(), indices, values)?)
            }
        };
        OwnedArrays::new(x, Arc::new(y), Some(weights))
    }
}

impl<'a> Arrays<'a> {
    /// The same targets and weights beside another design.
    pub fn with_x(self, x: crate::Matrix<'a>) -> Result<Self> {
        let rows = Self::new(x, self.dense.y)?;
        self.dense.weights.map_or(Ok(rows), |weights| rows.weighted(weights))
    }
}
