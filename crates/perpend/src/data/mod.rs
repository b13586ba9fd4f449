//! The rows of a problem, behind the few questions that solvers ask of them.

mod apart;
mod arrays;
mod batches;
mod block;
mod dense;
mod digest;
mod extended;
mod gram;
mod lanes;
mod matrix;
mod owned;
mod pack;
mod prefetch;
mod remembered;
mod remote;
mod residuals;
mod rounded;
mod row_slopes;
mod rows;
mod sparse;
mod spreads;
mod streamed;
mod strips;
mod summary;
mod survey;
#[cfg(test)]
mod tests;

pub use apart::SharedColumn;
pub use arrays::{AnyMatrix, Arrays};
pub(crate) use batches::Batch;
pub use batches::Batches;
pub use block::Frame;
pub use dense::{Dense, Tally};
pub use digest::Digest;
pub use extended::ExtendedGram;
pub use gram::Gram;
pub use matrix::{Element, Matrix};
pub use owned::{OwnedArrays, OwnedMatrix};
pub(crate) use prefetch::{Prefetch, prefetch};
use qd::Quad;
pub(crate) use remembered::Remembered;
pub use remote::{Question, Remote, Reply};
pub use rounded::{guarded_moments, sampled_rows};
pub(crate) use row_slopes::RowFunction;
pub use row_slopes::RowSlopes;
pub(crate) use rows::AHEAD;
pub use rows::{Combination, Rows, VisitWindow};
pub use sparse::{Sparse, Sweeper};
pub use spreads::Spreads;
pub use streamed::{Source, Streamed};
pub(crate) use strips::sum_of;

use crate::{Error, Result, Threads};

/// The most columns of `[X y]` whose moments are formed: they take 3.2 GB in double precision.
pub(crate) const MOST_COLUMNS: usize = 20_000;

/// Rows that can be read again are better streamed than digested, past this many columns.
pub const WIDEST_DIGEST: usize = 10_000;

/// The most columns of sparse rows whose moments are formed, always in extended precision.
pub(crate) const MOST_TO_FACTOR: usize = 5_000;

/// A design X, its targets y, and a weight for each row.
pub trait Data: Sync {
    /// The sizes of X and y.
    fn shape(&self) -> Shape;

    /// The moments of `[X y]`, in at least the given precision.
    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments>;

    /// What a fit leaves of one target, worked out in extended precision.
    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals>;

    /// The mean and deviation of each column of `[X y]`.
    fn spreads(&self, threads: Threads<'_>) -> Result<Spreads> {
        match self.arrays() {
            Some(Arrays { dense, sparse: None }) => Spreads::of_rows(&dense, threads),
            Some(sparse) => sparse.spreads(threads),
            None => Ok(Spreads::of_moments(&self.moments(Precision::Double, threads)?)),
        }
    }

    /// The rows themselves, if they are dense and in memory.
    fn in_memory(&self) -> Option<Dense<'_>>;

    /// The rows themselves, if they are in memory.
    fn arrays(&self) -> Option<Arrays<'_>> {
        self.in_memory().map(Arrays::from)
    }

    /// The number of entries of X, if it is sparse.
    fn stored(&self) -> Option<usize> {
        self.arrays()?.sparse.map(Sparse::entries)
    }

    /// The same X with only this target, which must exist.
    fn one_target(&self, target: usize) -> Result<Box<dyn Data + '_>> {
        let refusal = || Error::unsupported("with this method, a GPU takes only one target");
        Ok(Box::new(self.arrays().ok_or_else(refusal)?.targets(target..target + 1)))
    }

    /// Whether the rows are elsewhere, and meant to send only gradients.
    fn is_remote(&self) -> bool {
        false
    }

    /// A reader of the rows of a single target, if they can be read again and again.
    fn reader(&self) -> Option<Box<dyn Rows + '_>> {
        self.arrays().map(Arrays::into_reader)
    }

    /// The rows, if they are not in memory and yet can be split into folds.
    fn reweigh(&self) -> Option<&dyn Reweigh> {
        None
    }
}

/// Rows that take other weights without being copied.
pub trait Reweigh {
    /// One for each row.
    fn weights(&self) -> Vec<f64>;

    /// The same rows under these weights.
    fn under(&self, weights: Vec<f64>) -> Result<Box<dyn Data + '_>>;
}

/// The sizes of a problem.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Rows of positive weight.
    pub rows: usize,
    /// Those of X.
    pub columns: usize,
    /// The columns of y.
    pub targets: usize,
}

impl Shape {
    /// Refuses an X and a y that do not belong together.
    pub fn check(rows: usize, target_rows: usize, targets: usize) -> Result<()> {
        if target_rows != rows {
            return Err(Error::Shape(format!("X has {rows} rows, but y has {target_rows}")));
        }
        if targets == 0 { Err(Error::Shape("y has no columns".into())) } else { Ok(()) }
    }
}

/// The arithmetic in which second moments are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// About 7 digits.
    Single,
    /// About 16 digits.
    Double,
    /// Double-double: about 29 digits.
    Extended,
}

/// Weighted means and centred second moments of the m columns of `[X y]`, each over its unit.
#[derive(Clone, Debug)]
pub struct Moments {
    /// That of the sums.
    pub precision: Precision,
    /// The sum of the weights.
    pub weight: f64,
    /// Powers of two that keep squares in range: the rest describes `column / unit`.
    pub unit: Vec<f64>,
    /// Σ w a / Σ w, for each column a.
    pub mean: Vec<Quad>,
    /// Σ w (a − ā)(b − b̄) / Σ w: m × m, both triangles. Exactly zero for a constant column.
    pub covariance: Vec<f64>,
    /// The low words of `covariance` in extended precision; otherwise empty.
    pub covariance_low: Vec<f64>,
}

/// A candidate fit of one target, in the user's units.
#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    /// The column of y.
    pub target: usize,
    /// One for each column of X.
    pub coef: &'a [f64],
    /// Zero in a model without one.
    pub intercept: f64,
    /// The units of `[X y]` in which to answer, as in [`Moments`].
    pub unit: &'a [f64],
}

impl Point<'_> {
    /// The scales of `[X y]` for this target, and r as a combination of those columns and of ones.
    pub fn scales_and_factors(&self) -> (Vec<f64>, Vec<f64>) {
        let columns = self.coef.len();
        let (units, unit) = (&self.unit[..columns], self.unit[columns + self.target]);
        let slopes = self.coef.iter().zip(units).map(|(coef, own)| -coef * own / unit);
        let scales = units.iter().chain([&unit]).map(|unit| unit.recip());
        (scales.collect(), slopes.chain([1.0, -self.intercept / unit]).collect())
    }
}

/// Weighted means over the rows, with r = (y − X b − b0) / unit of y. None of them is centred.
#[derive(Clone, Debug)]
pub struct Residuals {
    /// The mean of r.
    pub mean: Quad,
    /// The mean of r².
    pub mean_square: Quad,
    /// The mean of r · x / unit of x, for each column.
    pub correlation: Vec<Quad>,
}

/// Refuses more columns of `[X y]` than moments are formed for, or than they have room for.
pub fn check_width(width: usize, precision: Precision) -> Result<()> {
    if width <= MOST_COLUMNS {
        // The moments, a scaled copy, and a factor with its workspace.
        let squares = if precision == Precision::Extended { 8 } else { 5 };
        return crate::memory::check_room([squares, width, width]);
    }
    Err(Error::Unsupported(format!(
        "this needs the products of {width} columns with each other; the limit is {MOST_COLUMNS}"
    )))
}

fn check_total_weight(weight: f64) -> Result<()> {
    if weight.is_finite() {
        return Ok(());
    }
    Err(Error::setting("the sum of the weights", f64::INFINITY, "finite"))
}
