//! Checks of what classical errors assume, and the errors that assume less.

use faer::Mat;

use super::Errors;
use super::covariance::Covariance;
use super::distributions::chi_squared_tail;
use super::tally::Tally;
use crate::Threads;
use crate::linalg::Real;
use crate::linalg::routines::{product, singular_values};

/// A test of an assumption, which a small p value speaks against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// It follows χ² if the assumption holds.
    pub statistic: f64,
    /// The chance of one so large in that case.
    pub p_value: f64,
}

impl Covariance {
    /// The variance of each coefficient, over what it would be if its column stood alone.
    pub fn inflation(&self) -> Vec<f64> {
        let factors = self.errors().into_iter().zip(&self.lengths);
        let factor = |(error, length): (f64, &f64)| (error * length).powi(2);
        factors.map(factor).map(|it| if it.is_nan() { f64::INFINITY } else { it }).collect()
    }

    /// The rows of F, on standardised columns, have the reciprocals of their singular values.
    pub fn condition(&self, threads: Threads<'_>) -> f64 {
        let p = self.lengths.len();
        if !self.is_identified() {
            return f64::INFINITY;
        }
        let scaled = Mat::from_fn(p, self.root.ncols(), |j, k| self.root[(j, k)] * self.lengths[j]);
        let values = singular_values(scaled.as_ref(), threads);
        // Each equality leaves a direction that cannot vary.
        let free = p.saturating_sub(self.root.ncols() - self.parameters);
        values.get(free.wrapping_sub(1)).map_or(f64::NAN, |least| values[0] / least)
    }
}

/// The roots of the diagonal of F (Σ w r² z z') F'.
pub(super) fn sandwich(
    covariance: &Covariance,
    tally: &Tally,
    errors: Errors,
    unit: f64,
) -> Vec<f64> {
    let (rows, left) = (tally.rows as f64, tally.rows.saturating_sub(covariance.parameters) as f64);
    let correction = if errors == Errors::Hc1 { rows / left } else { 1.0 };
    let error = |(j, length): (usize, f64)| {
        let direction = covariance.root.row(j) / if length > 0.0 { length } else { 1.0 };
        let weighed = product(direction.as_mat(), tally.meat.as_ref());
        let variance = product(weighed.as_ref(), direction.transpose().as_mat())[(0, 0)];
        length * unit * (correction * variance).sqrt()
    };
    covariance.errors().into_iter().enumerate().map(error).collect()
}

/// The skewness, the excess kurtosis, and their test.
pub(super) fn shape(tally: &Tally) -> (f64, f64, Test) {
    let rows = tally.rows as f64;
    let [mean, square, cube, fourth] = tally.powers.map(|sum| sum / rows);
    let variance = square - mean * mean;
    let skewness = (cube - 3.0 * mean * variance - mean.powi(3)) / variance.powf(1.5);
    let central = fourth - 4.0 * mean * cube + 6.0 * mean * mean * square - 3.0 * mean.powi(4);
    let excess = central / (variance * variance) - 3.0;
    let statistic = rows / 6.0 * (skewness * skewness + excess * excess / 4.0);
    (skewness, excess, Test { statistic, p_value: chi_squared_tail(statistic, 2) })
}

/// rows × R² of the squared residuals: on the `whole` design, or else on the predictions.
pub(super) fn breusch_pagan(tally: &Tally, whole: Option<&Covariance>) -> Test {
    let (rows, [sum, squares, products]) = (tally.rows as f64, tally.trend);
    let mean = tally.powers[1] / rows;
    let (explained, freedom) = match whole {
        Some(it) => {
            (f64::dot(&tally.scores, &tally.scores) - rows * mean * mean, it.parameters - 1)
        }
        None => ((products - sum * mean).powi(2) / (squares - sum * sum / rows), 1),
    };
    let statistic = explained.abs() / (tally.powers[3] / rows - mean * mean);
    Test { statistic, p_value: chi_squared_tail(statistic, freedom) }
}
