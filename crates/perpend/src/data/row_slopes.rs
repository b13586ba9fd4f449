//! The slopes, in X, y and the weights, of a weighted mean over the rows.

use super::Dense;
use super::strips::for_each_row;
use crate::linalg::Real;
use crate::{Error, Result, Threads};

/// Where the slopes that are wanted are added. Those in X go row after row.
#[derive(Default)]
pub struct RowSlopes<'a> {
    pub x: Option<&'a mut [f64]>,
    pub y: Option<&'a mut [f64]>,
    pub weights: Option<&'a mut [f64]>,
}

/// The mean of f(r, q), with r = (x, 1) · point − y and q = (x, 1) · direction.
pub(crate) struct RowFunction<'a> {
    pub point: &'a [f64],
    pub direction: &'a [f64],
    /// f, and its slopes in r and in q.
    pub term: fn(f64, f64) -> [f64; 3],
    /// The columns' means, and the multiple of half of each one's variance that is added.
    pub variances: Option<(&'a [f64], &'a [f64])>,
}

impl RowFunction<'_> {
    pub fn add_slopes(
        &self,
        data: &Dense<'_>,
        mut sums: RowSlopes<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        let (rows, columns) = (data.x.rows(), data.x.columns());
        let lengths = [&sums.x, &sums.y, &sums.weights].map(|sum| sum.as_ref().map(|it| it.len()));
        if lengths.iter().zip([rows * columns, rows, rows]).any(|(a, b)| a.is_some_and(|a| a != b))
        {
            return Err(Error::Shape("the slopes must have the shapes of the rows".into()));
        }
        if lengths == [None; 3] {
            return Ok(());
        }
        let (coef, along) = (&self.point[..columns], &self.direction[..columns]);
        let (per_weight, mut mean) = (data.tally.weight.0.recip(), 0.0);
        for_each_row(data.x, 0..rows, &mut Vec::new(), threads, |row, x| {
            let r = f64::dot(x, coef) + self.point[columns] - data.y.get(row, 0);
            let q = f64::dot(x, along) + self.direction[columns];
            let ([mut value, in_r, in_q], share) =
                ((self.term)(r, q), data.weight(row) * per_weight);
            let mut of_x = sums.x.as_mut().map(|all| &mut all[row * columns..][..columns]);
            if let Some(sum) = &mut of_x {
                let (a, b) = (share * in_r, share * in_q);
                sum.iter_mut().zip(coef).zip(along).for_each(|((sum, c), u)| *sum += a * c + b * u);
            }
            if let Some((means, factors)) = self.variances {
                for (j, factor) in factors.iter().enumerate() {
                    value += 0.5 * factor * (x[j] - means[j]).powi(2);
                    of_x.iter_mut().for_each(|sum| sum[j] += share * factor * (x[j] - means[j]));
                }
            }
            sums.y.iter_mut().for_each(|sum| sum[row] -= share * in_r);
            sums.weights.iter_mut().for_each(|sum| sum[row] += value * per_weight);
            mean += share * value;
        })?;
        sums.weights.into_iter().flatten().for_each(|sum| *sum -= mean * per_weight);
        Ok(())
    }
}
