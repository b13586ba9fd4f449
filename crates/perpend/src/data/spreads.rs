//! The mean and deviation of each column: all that it takes to scale a problem.

use super::strips::for_each_row;
use super::{Dense, Matrix, Moments};
use crate::linalg::unit_of;
use crate::{Error, Result, Threads};

/// Describes the columns of `[X y]`, in the user's units.
#[derive(Clone, Debug)]
pub struct Spreads {
    /// The sum of the weights.
    pub weight: f64,
    /// The weighted mean.
    pub mean: Vec<f64>,
    /// The weighted population deviation.
    pub deviation: Vec<f64>,
}

impl Spreads {
    pub(crate) fn of_moments(moments: &Moments) -> Self {
        let Moments { weight, unit, mean, covariance, .. } = moments;
        let variances = covariance.iter().step_by(unit.len() + 1);
        Self {
            weight: *weight,
            mean: mean.iter().zip(unit).map(|(mean, unit)| mean.0 * unit).collect(),
            deviation: variances
                .zip(unit)
                .map(|(square, unit)| square.max(0.0).sqrt() * unit)
                .collect(),
        }
    }

    pub(super) fn of_rows(data: &Dense<'_>, threads: Threads<'_>) -> Result<Self> {
        data.check_has_rows()?;
        let (mean, deviation): (Vec<f64>, Vec<f64>) =
            [describe(data, data.x, threads)?, describe(data, data.y, threads)?]
                .concat()
                .into_iter()
                .unzip();
        if !deviation.iter().all(|deviation| deviation.is_finite()) {
            data.check_finite()?;
            return Err(Self::overflow());
        }
        Ok(Self { weight: data.tally.weight.0, mean, deviation })
    }

    /// The mean and deviation of a column, from the means of its distance from `origin` and of the
    /// square of that.
    pub fn about(origin: f64, offset: f64, square: f64) -> (f64, f64) {
        let variance = square - offset * offset;
        (origin + offset, if variance < 0.0 { 0.0 } else { variance.sqrt() })
    }

    /// The error for finite columns whose deviations are not.
    pub fn overflow() -> Error {
        Error::unsupported("the squares of the data are beyond float64; rescale X or y")
    }

    /// Those of two sets of rows together.
    pub(super) fn merged(mut self, other: &Self) -> Self {
        let weight = self.weight + other.weight;
        let (a, b) = (self.weight / weight, other.weight / weight);
        for (j, (mean, deviation)) in self.mean.iter_mut().zip(&mut self.deviation).enumerate() {
            let gap = other.mean[j] - *mean;
            let within = a * deviation.powi(2) + b * other.deviation[j].powi(2);
            (*mean, *deviation) = (*mean + b * gap, (within + a * b * gap * gap).sqrt());
        }
        Self { weight, ..self }
    }

    /// Whether these, of some `rows`, lie further from those of `all` than a random sample's would.
    pub(crate) fn are_unlike(&self, all: &Self, rows: usize) -> bool {
        let mut columns = self.mean.iter().zip(&all.mean).zip(&all.deviation);
        let margin = 10.0 / (rows as f64).sqrt();
        columns.any(|((own, mean), &deviation)| {
            deviation > 0.0 && (own - mean).abs() > margin * deviation
        })
    }

    /// The root mean square of a column.
    pub(crate) fn size(&self, column: usize) -> f64 {
        self.mean[column].hypot(self.deviation[column])
    }

    /// Powers of two near the sizes.
    pub(crate) fn units(&self) -> Vec<f64> {
        (0..self.mean.len()).map(|column| unit_of(self.size(column))).collect()
    }

    /// The mean square of the last target.
    pub(crate) fn target_square(&self) -> f64 {
        self.size(self.mean.len() - 1).powi(2)
    }

    /// What rounding can add to the objective of a method that works in double precision.
    pub(crate) fn rounding_cost(&self, coef: &[f64], intercept: f64) -> f64 {
        let sizes =
            self.mean.iter().zip(&self.deviation).map(|(mean, deviation)| mean.abs() + deviation);
        let terms =
            coef.iter().zip(sizes).map(|(b, size)| b.abs() * size).sum::<f64>() + intercept.abs();
        0.5 * (f64::EPSILON * terms).powi(2).max(1e-25 * self.target_square())
    }
}

/// Measuring from one of the rows keeps the digits of a large mean, and a constant column exact.
fn describe(data: &Dense<'_>, matrix: Matrix<'_>, threads: Threads<'_>) -> Result<Vec<(f64, f64)>> {
    let (columns, per_weight) = (matrix.columns(), data.tally.weight.0.recip());
    let origin = Vec::from_iter((0..columns).map(|j| matrix.get(data.tally.heaviest, j)));
    let parts = threads.map(threads.ranges(matrix.rows(), 4 * columns), |rows| {
        let (mut sums, mut squares) = (vec![0.0; columns], vec![0.0; columns]);
        for_each_row(
            matrix,
            rows,
            &mut Vec::new(),
            threads,
            #[inline(always)]
            |row, values| {
                let share = data.weight(row) * per_weight;
                let entries = sums.iter_mut().zip(&mut squares).zip(values.iter().zip(&origin));
                for ((sum, square), (value, origin)) in entries {
                    let weighted = share * (value - origin);
                    (*sum, *square) = (*sum + weighted, *square + weighted * (value - origin));
                }
            },
        )?;
        Ok((sums, squares))
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let of_column = |j: usize| {
        let (offset, square) =
            parts.iter().fold((0.0, 0.0), |all, it| (all.0 + it.0[j], all.1 + it.1[j]));
        Spreads::about(origin[j], offset, square)
    };
    Ok((0..columns).map(of_column).collect())
}
