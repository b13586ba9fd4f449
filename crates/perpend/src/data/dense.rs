//! Rows held in memory.

use qd::Quad;

use super::summary::Summary;
use super::{Data, Matrix, Moments, Point, Precision, Residuals, Shape, residuals, rounded};
use crate::linalg::arithmetic::{two_sum, unit_of};
use crate::{Error, Result, Threads};

/// Rows in memory, read in place: X is n × p, and y is n × k.
///
/// Shapes and weights are checked at once. NaN and infinities are found when the rows are read.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) y: Matrix<'a>,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) tally: Tally,
}

/// What one look at the weights tells.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// Rows of positive weight.
    pub rows: usize,
    /// The sum of the weights.
    pub weight: Quad,
    /// The first row of the largest weight.
    pub heaviest: usize,
}

impl<'a> Dense<'a> {
    /// Rows of equal weight. X may have no columns.
    pub fn new(x: Matrix<'a>, y: Matrix<'a>) -> Result<Self> {
        Shape::check(x.rows(), y.rows(), y.columns())?;
        Ok(Self { x, y, weights: None, tally: Tally::equal(x.rows()) })
    }

    /// The same rows with a weight for each: 0 drops a row, and 2 repeats it.
    pub fn weighted(self, weights: &'a [f64]) -> Result<Self> {
        Ok(Self { weights: Some(weights), tally: Tally::of(self.x.rows(), weights)?, ..self })
    }

    /// X, y and the weights.
    pub fn parts(&self) -> (Matrix<'a>, Matrix<'a>, Option<&'a [f64]>) {
        (self.x, self.y, self.weights)
    }

    /// The number of columns of `[X y]`.
    pub(super) fn width(&self) -> usize {
        self.x.columns() + self.y.columns()
    }

    /// An entry of `[X y]`.
    #[inline]
    pub(super) fn get(&self, row: usize, column: usize) -> f64 {
        match column.checked_sub(self.x.columns()) {
            Some(target) => self.y.get(row, target),
            None => self.x.get(row, column),
        }
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The power of two that brings the largest weight near 1.
    pub(crate) fn weight_scale(&self) -> f64 {
        unit_of(self.weight(self.tally.heaviest)).recip()
    }

    /// The rows of positive weight.
    pub(crate) fn counted_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.x.rows()).filter(|&row| self.weight(row) > 0.0)
    }

    /// Runs `work` on a copy of the `chosen` rows, made in `space`.
    pub(crate) fn with_copy<R>(
        &self,
        chosen: &[usize],
        space: &mut Vec<f64>,
        threads: Threads<'_>,
        work: impl FnOnce(&Dense<'_>) -> Result<R>,
    ) -> Result<R> {
        self.gather(chosen, space, threads);
        let (all, columns) =
            (Matrix::row_major(space, chosen.len(), self.width())?, self.x.columns());
        let copy = Dense::new(all.subcolumns(0..columns), all.subcolumns(columns..self.width()))?;
        let weights =
            self.weights.map(|weights| Vec::from_iter(chosen.iter().map(|&row| weights[row])));
        // The copy counts its rows from its own first.
        work(&weights.as_ref().map_or(Ok(copy), |weights| copy.weighted(weights))?)
            .or_else(|error| self.check_finite().and(Err(error)))
    }

    /// Copies these rows of `[X y]`, one after another.
    pub fn gather(&self, rows: &[usize], copy: &mut Vec<f64>, threads: Threads<'_>) {
        let (columns, width) = (self.x.columns(), self.width());
        copy.resize(rows.len() * width, 0.0);
        let share = rows.len().div_ceil(threads.ranges(rows.len(), 8 * width).len()).max(1);
        threads.map(rows.chunks(share).zip(copy.chunks_mut(share * width)), |(rows, copy)| {
            let in_place = self.x.transpose().as_columns();
            // A few rows at a time use each cache line of a column more than once.
            for (rows, copy) in rows.chunks(16).zip(copy.chunks_mut(16 * width)) {
                for (&row, copy) in rows.iter().zip(copy.chunks_mut(width)) {
                    in_place.inspect(|x| copy[..columns].copy_from_slice(x.col(row).as_slice()));
                }
                for j in if in_place.is_some() { columns } else { 0 }..width {
                    rows.iter()
                        .enumerate()
                        .for_each(|(k, &row)| copy[k * width + j] = self.get(row, j));
                }
            }
        });
    }

    /// Refuses the first NaN or infinity.
    pub fn check_finite(&self) -> Result<()> {
        self.x.check_finite("X")?;
        self.y.check_finite("y")
    }

    pub(crate) fn check_has_rows(&self) -> Result<()> {
        if self.tally.rows == 0 { Err(Error::NoRows) } else { Ok(()) }
    }
}

impl Data for Dense<'_> {
    fn shape(&self) -> Shape {
        Shape { rows: self.tally.rows, columns: self.x.columns(), targets: self.y.columns() }
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        self.check_has_rows()?;
        super::check_width(self.width(), precision)?;
        let rounded = match precision {
            Precision::Single => rounded::moments::<f32>(self, threads)?,
            Precision::Double => rounded::moments::<f64>(self, threads)?,
            Precision::Extended => None,
        };
        rounded.map_or_else(|| Ok(Summary::of(self, threads)?.moments()), Ok)
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        self.check_has_rows()?;
        residuals::measure(self, point, threads)
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        Some(*self)
    }
}

impl Tally {
    /// Of rows that each have a weight of 1.
    pub fn equal(rows: usize) -> Self {
        Self { rows, weight: Quad::from(rows as f64), heaviest: 0 }
    }

    /// Checks that there is a good weight for each of `all` the rows.
    pub fn of(all: usize, weights: &[f64]) -> Result<Self> {
        let found = weights.len();
        if found != all {
            return Err(Error::Shape(format!("X has {all} rows, but there are {found} weights")));
        }
        let (mut rows, mut heaviest, mut largest) = (0, 0, 0.0);
        let (mut sum, mut lost) = (0.0, Quad::ZERO);
        for (chunk, weights) in weights.chunks(64).enumerate() {
            let mut lost_here = 0.0;
            for (row, &value) in (64 * chunk..).zip(weights) {
                if !(0.0..f64::INFINITY).contains(&value) {
                    return Err(Error::Weight { row, value });
                }
                if value > largest {
                    (heaviest, largest) = (row, value);
                }
                rows += usize::from(value > 0.0);
                let Quad(rounded, error) = two_sum(sum, value);
                (sum, lost_here) = (rounded, lost_here + error);
            }
            lost = lost.add_accurate(lost_here.into());
        }
        super::check_total_weight(sum)?;
        Ok(Self { rows, weight: lost.add_accurate(sum.into()), heaviest })
    }
}
