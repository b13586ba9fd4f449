//! The loss of any coefficients, and its slopes, for optimisers that live elsewhere.

use crate::data::{Combination, RowFunction, RowSlopes};
use crate::error::check_length;
use crate::{Data, Error, Result, Threads};

/// Half the weighted mean squared residual.
#[derive(Clone, Debug)]
pub struct LossSlopes {
    /// The loss itself.
    pub value: f64,
    /// In the coefficients, and then in the intercept.
    pub slopes: Vec<f64>,
}

impl dyn Data + '_ {
    /// In one read of the rows. `point` holds the coefficients, and then the intercept.
    pub fn loss(&self, point: &[f64], threads: Threads<'_>) -> Result<LossSlopes> {
        let (coef, level) = self.split_point(point)?;
        let (centre, mut slopes) = (&vec![0.0; coef.len()], vec![0.0; coef.len()]);
        let at = Combination { centre, coef, level, share: 1.0 };
        let [mean, value] =
            self.reader().ok_or(Error::NoRows)?.gradient(at, &mut slopes, threads)?;
        if !value.is_finite() {
            // This names a value of the data that is not finite. Otherwise the point is to blame.
            self.spreads(threads)?;
        }
        slopes.push(mean);
        Ok(LossSlopes { value, slopes })
    }

    /// Adds the slopes of the loss in dense rows, row after row.
    pub fn add_loss_slopes(
        &self,
        point: &[f64],
        sums: RowSlopes<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        self.split_point(point)?;
        let refusal = || Error::unsupported("gradients for the rows need a dense X in memory");
        let direction = &vec![0.0; point.len()];
        let function = RowFunction {
            point,
            direction,
            term: |r: f64, _| [0.5 * r * r, r, 0.0],
            variances: None,
        };
        function.add_slopes(&self.in_memory().ok_or_else(refusal)?, sums, threads)
    }

    fn split_point<'p>(&self, point: &'p [f64]) -> Result<(&'p [f64], f64)> {
        let (shape, (&intercept, coef)) = (self.shape(), point.split_last().unwrap_or((&0.0, &[])));
        check_length("coef", coef.len(), shape.columns)?;
        if shape.targets != 1 || point.is_empty() {
            return Err(Error::Shape("a loss takes one target and one intercept".into()));
        }
        if shape.rows == 0 { Err(Error::NoRows) } else { Ok((coef, intercept)) }
    }
}
