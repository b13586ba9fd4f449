//! How well fits predict other rows, which may be known only by their digest.

use faer::Mat;

use crate::data::{Combination, Point, Precision, WIDEST_DIGEST};
use crate::error::check_columns;
use crate::linalg::{Real, add_combination};
use crate::{Data, Fit, Result, Threads};

/// The figures of a fit on some rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assessment {
    /// Those of positive weight.
    pub rows: usize,
    /// The weighted sum of squared residuals.
    pub rss: f64,
    /// The root of their weighted mean.
    pub rmse: f64,
    /// Centred with an intercept, uncentred without. NaN when the target does not vary.
    pub r2: f64,
}

impl Fit {
    /// The figures of the first target on `data`.
    pub fn assess(&self, data: &dyn Data, threads: Threads<'_>) -> Result<Assessment> {
        let (shape, columns) = (data.shape(), self.columns());
        check_columns("X", shape.columns, columns)?;
        let spreads = data.spreads(threads)?;
        let (coef, unit) = (self.coef_of(0), &spreads.units());
        let found =
            data.residuals(Point { target: 0, coef, intercept: self.intercept(), unit }, threads)?;
        let rmse = found.mean_square.0.max(0.0).sqrt() * unit[columns];
        let baseline =
            if self.has_intercept { spreads.deviation[columns] } else { spreads.size(columns) };
        let r2 = if baseline > 0.0 { 1.0 - (rmse / baseline).powi(2) } else { f64::NAN };
        Ok(Assessment { rows: shape.rows, rss: rmse * rmse * spreads.weight, rmse, r2 })
    }
}

/// The mean squared residual of each fit, in plain double precision. Zeros cost nothing.
pub(super) fn mean_squares(
    data: &dyn Data,
    fits: &[Fit],
    threads: Threads<'_>,
) -> Result<Vec<f64>> {
    let shape = data.shape();
    if let Some(rows) = data.in_memory().filter(|_| shape.columns > shape.rows) {
        let counted = Vec::from_iter(rows.counted_rows());
        let mut columns = Mat::zeros(counted.len(), shape.columns);
        rows.with_copy(&counted, &mut Vec::new(), threads, |copy| {
            copy.x.copy_to(columns.as_mut());
            Ok(())
        })?;
        let of_fit = |fit: &Fit| {
            let mut fitted = vec![fit.intercept(); counted.len()];
            let terms = fit.coef.iter().enumerate().map(|(j, &b)| (b, columns.col_as_slice(j)));
            add_combination(&mut fitted, terms);
            let square = |(&row, fitted): (&usize, f64)| {
                rows.weight(row) * (rows.y.get(row, 0) - fitted).powi(2)
            };
            counted.iter().zip(fitted).map(square).sum::<f64>() / rows.tally.weight.0
        };
        return Ok(fits.iter().map(of_fit).collect());
    }
    let is_too_wide = data.stored().is_some() || shape.columns > WIDEST_DIGEST;
    if let Some(mut rows) = data.reader().filter(|_| is_too_wide) {
        let (centre, mut slopes) = (&vec![0.0; shape.columns], vec![0.0; shape.columns]);
        let of_fit = |fit: &Fit| {
            let at = Combination { centre, coef: &fit.coef, level: fit.intercept(), share: 1.0 };
            Ok(2.0 * rows.gradient(at, &mut slopes, threads)?[1])
        };
        return fits.iter().map(of_fit).collect();
    }
    let (moments, width) = (data.moments(Precision::Double, threads)?, shape.columns + 1);
    let of_fit = |fit: &Fit| {
        let factors = Vec::from_iter(
            fit.coef.iter().chain([&-1.0]).zip(&moments.unit).map(|(b, unit)| b * unit),
        );
        let (mut mean, mut variance) = (fit.intercept(), 0.0);
        for (j, &factor) in factors.iter().enumerate().filter(|it| *it.1 != 0.0) {
            mean += factor * moments.mean[j].0;
            variance += factor * f64::dot(&moments.covariance[j * width..][..width], &factors);
        }
        variance.max(0.0) + mean * mean
    };
    Ok(fits.iter().map(of_fit).collect())
}
