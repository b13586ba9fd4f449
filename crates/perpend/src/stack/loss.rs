//! The loss of any coefficients, and its slopes, for optimisers that live elsewhere.

use crate::data::{RowFunction, RowSlopes};
use crate::error::check_length;
use crate::iterative::read_rows;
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
        self.check_point(point)?;
        let (centre, mut slopes) = (vec![0.0; point.len() - 1], vec![0.0; point.len()]);
        let mut rows = self.reader().ok_or(Error::NoRows)?;
        let value = read_rows(&mut *rows, &centre, point, 1.0, &mut slopes, threads)?;
        if !value.is_finite() {
            // This names a value of the data that is not finite. Otherwise the point is to blame.
            self.spreads(threads)?;
        }
        Ok(LossSlopes { value, slopes })
    }

    /// Adds the slopes of the loss in dense rows, row after row.
    pub fn add_loss_slopes(
        &self,
        point: &[f64],
        sums: RowSlopes<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        self.check_point(point)?;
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

    fn check_point(&self, point: &[f64]) -> Result<()> {
        let shape = self.shape();
        check_length("coef", point.len().saturating_sub(1), shape.columns)?;
        if shape.targets != 1 || point.is_empty() {
            return Err(Error::Shape("a loss takes one target and one intercept".into()));
        }
        if shape.rows == 0 { Err(Error::NoRows) } else { Ok(()) }
    }
}
