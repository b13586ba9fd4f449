//! Rows that are elsewhere. Each question goes to all of them, and the replies merge in any order.

use faer::Mat;
use qd::Quad;
use serde::{Deserialize, Serialize};

use super::rows::VisitWindow;
use super::summary::Summary;
use super::{
    Arrays, Combination, Data, Dense, Moments, Point, Precision, Residuals, Rows, Shape, Spreads,
    check_total_weight, check_width,
};
use crate::linalg::Real;
use crate::{Error, Result, Threads};

/// What a solver asks of the rows of one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question(Asked);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Asked {
    Spreads,
    Moments,
    Residuals { coef: Vec<f64>, intercept: f64, unit: Vec<f64> },
    Gradient { centre: Vec<f64>, coef: Vec<f64>, level: f64, share: f64 },
    Products { columns: Vec<usize>, centre: Vec<f64> },
}

/// What some of the rows say to a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    rows: usize,
    stored: usize,
    weight: Pair,
    said: Said,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Said {
    Spreads {
        mean: Vec<f64>,
        deviation: Vec<f64>,
    },
    Moments(Summary),
    /// Weighted sums, so that they add.
    Sums(Vec<f64>),
    ExtendedSums(Vec<Pair>),
}

/// The two words of a number in extended precision.
type Pair = (f64, f64);

fn pair(Quad(high, low): Quad) -> Pair {
    (high, low)
}

fn quad((high, low): Pair) -> Quad {
    Quad(high, low)
}

impl Question {
    /// The reply of these rows, of which at least one has a positive weight.
    pub fn put_to(&self, rows: Arrays<'_>, threads: Threads<'_>) -> Result<Reply> {
        let (shape, weight) = (rows.shape(), rows.dense.tally.weight);
        let sums =
            |means: Vec<f64>| Said::Sums(means.into_iter().map(|it| it * weight.0).collect());
        let said = match &self.0 {
            Asked::Residuals { coef: list, .. }
            | Asked::Gradient { centre: list, .. }
            | Asked::Products { centre: list, .. }
                if list.len() != shape.columns =>
            {
                return Err(mismatch());
            }
            Asked::Spreads => {
                let Spreads { mean, deviation, .. } = rows.spreads(threads)?;
                Said::Spreads { mean, deviation }
            }
            Asked::Moments => Said::Moments(rows.summary(threads)?),
            &Asked::Residuals { ref coef, intercept, ref unit } => {
                let found = rows.residuals(Point { target: 0, coef, intercept, unit }, threads)?;
                let means = found.correlation.into_iter().chain([found.mean, found.mean_square]);
                Said::ExtendedSums(means.map(|mean| pair(mean * weight)).collect())
            }
            &Asked::Gradient { ref centre, ref coef, level, share } => {
                let (at, mut slopes) = (Combination { centre, coef, level, share }, coef.clone());
                let means = rows.into_reader().gradient(at, &mut slopes, threads)?;
                sums([slopes, means.into()].concat())
            }
            Asked::Products { columns, centre } => {
                let products = rows.into_reader().products(columns, centre, threads)?;
                sums(products.col_iter().flat_map(|column| column.iter().copied()).collect())
            }
        };
        let stored = rows.stored().unwrap_or(shape.rows * shape.columns);
        Ok(Reply { rows: shape.rows, stored, weight: pair(weight), said })
    }
}

impl Reply {
    /// The reply of the rows of both.
    pub fn merged(self, other: Self) -> Result<Self> {
        let (ours, theirs) = (quad(self.weight), quad(other.weight));
        check_total_weight(ours.0 + theirs.0)?;
        let said = match (self.said, other.said) {
            (Said::Spreads { mean, deviation }, Said::Spreads { mean: m, deviation: d })
                if mean.len() == m.len() =>
            {
                let other = Spreads { weight: theirs.0, mean: m, deviation: d };
                let Spreads { mean, deviation, .. } =
                    Spreads { weight: ours.0, mean, deviation }.merged(&other);
                Said::Spreads { mean, deviation }
            }
            (Said::Moments(mut a), Said::Moments(b)) if a.width() == b.width() => {
                a.merge(&b).map(|()| Said::Moments(a))?
            }
            (Said::Sums(mut a), Said::Sums(b)) if a.len() == b.len() => {
                f64::add_scaled(&mut a, 1.0, &b);
                Said::Sums(a)
            }
            (Said::ExtendedSums(a), Said::ExtendedSums(b)) if a.len() == b.len() => {
                let add = |(a, b)| pair(quad(a).add_accurate(quad(b)));
                Said::ExtendedSums(a.into_iter().zip(b).map(add).collect())
            }
            _ => return Err(mismatch()),
        };
        let (rows, stored) = (self.rows + other.rows, self.stored + other.stored);
        Ok(Self { rows, stored, weight: pair(ours.add_accurate(theirs)), said })
    }
}

/// The [`Data`] of rows that only answer questions. Iterative methods ask them for gradients, and
/// never for moments.
pub struct Remote<A> {
    ask: A,
    shape: Shape,
    stored: usize,
    spreads: Spreads,
}

impl<A: Fn(&Question) -> Result<Reply> + Sync> Remote<A> {
    /// `ask` merges the replies of all the rows. The first question is for the columns' sizes.
    pub fn new(ask: A) -> Result<Self> {
        let Reply { rows, stored, weight, said } = ask(&Question(Asked::Spreads))?;
        let Said::Spreads { mean, deviation } = said else { return Err(mismatch()) };
        let shape = Shape { rows, columns: mean.len().saturating_sub(1), targets: 1 };
        Ok(Self { ask, shape, stored, spreads: Spreads { weight: weight.0, mean, deviation } })
    }

    fn ask(&self, asked: Asked, threads: Threads<'_>) -> Result<(Said, Quad)> {
        threads.check()?;
        let Reply { rows, weight, said, .. } = (self.ask)(&Question(asked))?;
        if rows != self.shape.rows {
            let before = self.shape.rows;
            return Err(Error::Shape(format!(
                "the rows changed during the fit: there were {before}, and now there are {rows}"
            )));
        }
        Ok((said, quad(weight)))
    }

    fn means(&self, asked: Asked, count: usize, threads: Threads<'_>) -> Result<Vec<f64>> {
        match self.ask(asked, threads)? {
            (Said::Sums(sums), weight) if sums.len() == count => {
                Ok(sums.into_iter().map(|sum| sum / weight.0).collect())
            }
            _ => Err(mismatch()),
        }
    }
}

impl<A: Fn(&Question) -> Result<Reply> + Sync> Data for Remote<A> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, _: Precision, threads: Threads<'_>) -> Result<Moments> {
        check_width(self.shape.columns + 1, Precision::Extended)?;
        match self.ask(Asked::Moments, threads)? {
            (Said::Moments(summary), _) => Ok(summary.moments()),
            _ => Err(mismatch()),
        }
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        let Point { coef, intercept, unit, .. } = point;
        let asked = Asked::Residuals { coef: coef.into(), intercept, unit: unit.into() };
        let (Said::ExtendedSums(sums), weight) = self.ask(asked, threads)? else {
            return Err(mismatch());
        };
        let mut correlation = Vec::from_iter(sums.into_iter().map(|sum| quad(sum) / weight));
        let (mean_square, mean) = correlation.pop().zip(correlation.pop()).ok_or_else(mismatch)?;
        Ok(Residuals { mean, mean_square, correlation })
    }

    fn spreads(&self, _: Threads<'_>) -> Result<Spreads> {
        Ok(self.spreads.clone())
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        None
    }

    fn stored(&self) -> Option<usize> {
        Some(self.stored)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn reader(&self) -> Option<Box<dyn Rows + '_>> {
        Some(Box::new(self))
    }
}

impl<A: Fn(&Question) -> Result<Reply> + Sync> Rows for &Remote<A> {
    fn gradient(
        &mut self,
        Combination { centre, coef, level, share }: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        let columns = slopes.len();
        let (centre, coef) = (centre[..columns].into(), coef[..columns].into());
        let means =
            self.means(Asked::Gradient { centre, coef, level, share }, columns + 2, threads)?;
        slopes.copy_from_slice(&means[..columns]);
        Ok([means[columns], means[columns + 1]])
    }

    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let (size, asked) =
            (columns.len(), Asked::Products { columns: columns.into(), centre: centre.into() });
        let means = self.means(asked, size * size, threads)?;
        Ok(Mat::from_fn(size, size, |i, j| means[j * size + i]))
    }

    fn each_window(&mut self, _: usize, _: Threads<'_>, _: VisitWindow<'_>) -> Result<bool> {
        Err(Error::unsupported("batches need rows that are at hand; use a full-batch method"))
    }
}

fn mismatch() -> Error {
    Error::Shape("the replies of the rows do not match the question".into())
}
