//! A mergeable summary of any number of rows.

use std::borrow::Cow;

use qd::Quad;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::summary::Summary;
use super::{
    Arrays, Data, Dense, Matrix, Moments, Point, Precision, Residuals, Shape, check_total_weight,
};
use crate::{Error, Result, Threads};

/// A stored digest of up to this many columns holds moments, however few its rows.
const MOST_COLUMNS_SUMMARISED: usize = 1_000;

/// All that least squares needs to know about rows that are no longer at hand.
///
/// It holds means and second moments in extended precision, so one pass is enough even for badly
/// conditioned data. While it has no more rows than columns it keeps the rows instead, so a wide
/// table needs no p × p matrix. It is serialisable, and then holds rows only if it also has over
/// 1,000 columns.
#[derive(Clone, Debug)]
pub struct Digest {
    shape: Shape,
    contents: Contents,
    /// The sum of the weights, while the rows are kept.
    weight: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Contents {
    /// The rows of `[X y]` one after another, and their weights, all positive.
    Rows {
        values: Vec<f64>,
        weights: Vec<f64>,
    },
    Summary(Summary),
}

impl Digest {
    /// A digest of no rows.
    pub fn new(columns: usize, targets: usize) -> Self {
        let contents = Contents::Rows { values: Vec::new(), weights: Vec::new() };
        Self { shape: Shape { rows: 0, columns, targets }, contents, weight: 0.0 }
    }

    /// Of one target, from its means and a factor R of its covariance RᵀR. Row j of R starts at
    /// its diagonal.
    pub(crate) fn of_factor(
        rows: usize,
        weight: f64,
        means: &[Quad],
        factor: &[&[f64]],
        threads: Threads<'_>,
    ) -> Result<Self> {
        let contents = Contents::Summary(Summary::of_factor(weight, means, factor, threads)?);
        let shape = Shape { rows, columns: means.len() - 1, targets: 1 };
        Ok(Self { shape, contents, weight: 0.0 })
    }

    /// The number of columns of X.
    pub fn columns(&self) -> usize {
        self.shape.columns
    }

    /// The number of rows of positive weight.
    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    /// Takes in more rows. A bad batch leaves the digest as it was.
    ///
    /// It is fastest on column-major `f64` batches of 1,000 rows or more.
    pub fn update(&mut self, rows: &Dense<'_>, threads: Threads<'_>) -> Result<()> {
        let added = rows.shape();
        self.check_matches(added)?;
        if added.rows == 0 {
            return rows.check_finite();
        }
        match &mut self.contents {
            Contents::Rows { values, weights } if weights.len() + added.rows <= added.columns => {
                rows.check_finite()?;
                check_total_weight(self.weight + rows.tally.weight.0)?;
                self.weight += rows.tally.weight.0;
                append(rows, values, weights);
                self.shape.rows += added.rows;
                Ok(())
            }
            _ => self.absorb(Cow::Owned(Summary::of(rows, threads)?), added.rows, threads),
        }
    }

    /// The same for rows that may be sparse. A sparse batch costs its non-zeros, and p² besides.
    pub fn update_arrays(&mut self, rows: &Arrays<'_>, threads: Threads<'_>) -> Result<()> {
        self.check_matches(rows.shape())?;
        match (rows.sparse, rows.shape().rows) {
            (None, _) => self.update(&rows.dense, threads),
            (Some(x), 0) => x.check_finite().and(rows.dense.check_finite()),
            (Some(_), added) => self.absorb(Cow::Owned(rows.summary(threads)?), added, threads),
        }
    }

    /// Takes in only the rows with these numbers.
    pub fn update_some(
        &mut self,
        rows: &Dense<'_>,
        chosen: &[usize],
        threads: Threads<'_>,
    ) -> Result<()> {
        if let Some(row) = chosen.iter().find(|&&row| row >= rows.x.rows()) {
            return Err(Error::Shape(format!("there is no row {row}")));
        }
        rows.with_copy(chosen, &mut Vec::new(), threads, |copy| self.update(copy, threads))
    }

    /// Takes in the rows behind another digest of the same columns.
    pub fn merge(&mut self, other: &Digest, threads: Threads<'_>) -> Result<()> {
        self.check_matches(other.shape)?;
        match &other.contents {
            Contents::Summary(summary) => {
                self.absorb(Cow::Borrowed(summary), other.rows(), threads)
            }
            Contents::Rows { values, weights } => {
                self.update(&view(other.shape, values, weights)?, threads)
            }
        }
    }

    /// The digest of other columns of X: `Some(j)` is column j, and `None` a column of zeros.
    pub fn select(&self, columns: &[Option<usize>]) -> Result<Digest> {
        let (known, width) = (self.columns(), self.columns() + self.shape.targets);
        if let Some(column) = columns.iter().flatten().find(|&&column| column >= known) {
            return Err(Error::Shape(format!(
                "a digest of {known} columns has no column {column}"
            )));
        }
        let picks: Vec<_> = columns.iter().copied().chain((known..width).map(Some)).collect();
        self.pick(&picks, Shape { columns: columns.len(), ..self.shape })
    }

    /// Of these columns of `[X y]`.
    fn pick(&self, picks: &[Option<usize>], shape: Shape) -> Result<Digest> {
        let width = self.columns() + self.shape.targets;
        let contents = match &self.contents {
            Contents::Summary(summary) => Contents::Summary(summary.select(picks)?),
            Contents::Rows { values, weights } => {
                let values = (0..weights.len()).flat_map(|row| {
                    picks.iter().map(move |pick| pick.map_or(0.0, |j| values[row * width + j]))
                });
                Contents::Rows { values: values.collect(), weights: weights.clone() }
            }
        };
        Ok(Self { shape, contents, ..*self })
    }

    fn absorb(&mut self, new: Cow<'_, Summary>, rows: usize, threads: Threads<'_>) -> Result<()> {
        match &mut self.contents {
            Contents::Summary(summary) => summary.merge(&new)?,
            Contents::Rows { values, weights } => {
                let mut summary = new.into_owned();
                if !weights.is_empty() {
                    summary.merge(&Summary::of(&view(self.shape, values, weights)?, threads)?)?;
                }
                self.contents = Contents::Summary(summary);
            }
        }
        self.shape.rows += rows;
        Ok(())
    }

    fn check_matches(&self, new: Shape) -> Result<()> {
        let Shape { columns, targets, .. } = self.shape;
        if (new.columns, new.targets) == (columns, targets) {
            return Ok(());
        }
        Err(Error::Shape(format!(
            "the digest has {columns} columns and {targets} targets, but the new rows have {} and {}",
            new.columns, new.targets
        )))
    }
}

impl Data for Digest {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        match &self.contents {
            Contents::Summary(summary) => Ok(summary.moments()),
            Contents::Rows { values, weights } => {
                view(self.shape, values, weights)?.moments(precision, threads)
            }
        }
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        match &self.contents {
            Contents::Summary(summary) => Ok(summary.residuals(point)),
            Contents::Rows { values, weights } => {
                view(self.shape, values, weights)?.residuals(point, threads)
            }
        }
    }

    fn one_target(&self, target: usize) -> Result<Box<dyn Data + '_>> {
        let picks = Vec::from_iter((0..self.columns()).chain([self.columns() + target]).map(Some));
        Ok(Box::new(self.pick(&picks, Shape { targets: 1, ..self.shape })?))
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        match &self.contents {
            Contents::Summary(_) => None,
            Contents::Rows { values, weights } => view(self.shape, values, weights).ok(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    rows: usize,
    columns: usize,
    targets: usize,
    contents: Cow<'a, Contents>,
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { shape: Shape { rows, columns, targets }, .. } = *self;
        let mut contents = Cow::Borrowed(&self.contents);
        let is_summarised = rows > 0 && columns + targets <= MOST_COLUMNS_SUMMARISED + 1;
        if let Some(kept) = self.in_memory().filter(|_| is_summarised) {
            let summary = Summary::of(&kept, Threads::default()).map_err(ser::Error::custom)?;
            contents = Cow::Owned(Contents::Summary(summary));
        }
        Stored { rows, columns, targets, contents }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { rows, columns, targets, contents } = Stored::deserialize(deserializer)?;
        let (shape, width) = (Shape { rows, columns, targets }, columns.checked_add(targets));
        let weight = match &*contents {
            Contents::Summary(summary) => (width == Some(summary.width())).then_some(0.0),
            Contents::Rows { values, weights } => (width
                .and_then(|_| view(shape, values, weights).ok()))
            .filter(|kept| kept.tally.rows == rows)
            .map(|kept| kept.tally.weight.0),
        };
        let weight = weight.ok_or_else(|| de::Error::custom("its lists differ in length"))?;
        Ok(Self { shape, contents: contents.into_owned(), weight })
    }
}

fn view<'a>(shape: Shape, values: &'a [f64], weights: &'a [f64]) -> Result<Dense<'a>> {
    let width = shape.columns + shape.targets;
    let all = Matrix::row_major(values, weights.len(), width)?;
    let rows = Dense::new(all.subcolumns(0..shape.columns), all.subcolumns(shape.columns..width))?;
    if weights.iter().all(|&weight| weight == 1.0) { Ok(rows) } else { rows.weighted(weights) }
}

fn append(rows: &Dense<'_>, values: &mut Vec<f64>, weights: &mut Vec<f64>) {
    for row in rows.counted_rows() {
        values.extend((0..rows.width()).map(|column| rows.get(row, column)));
        weights.push(rows.weight(row));
    }
}
