//! A refit with weights that are set against unequal variance.

use super::{Observations, Record};
use crate::{Arrays, Error, Fit, Matrix, Problem, Result, Settings, Threads};

impl Fit {
    /// Feasible weighted least squares: a regression of log r² on the columns estimates each row's
    /// variance, and the same problem is solved with each weight over that.
    pub fn reweighted(&self, rows: Observations<'_>, threads: Threads<'_>) -> Result<Fit> {
        if self.record.is_reweighted() {
            return Err(Error::unsupported("this fit is reweighted already"));
        }
        if self.rows < 5 * (self.columns() + 1) {
            return Err(Error::unsupported(
                "estimating weights takes five rows for each coefficient",
            ));
        }
        self.specification()?;
        rows.in_memory(self, threads, |rows| {
            self.recognise(rows, threads)?;
            let (dense, mut logs) = (rows.dense, self.predict(rows.x())?);
            let floor = (1e-6 * self.outcomes[0].rss / self.rows as f64).max(f64::MIN_POSITIVE);
            for (row, value) in logs.iter_mut().enumerate() {
                *value = (dense.weight(row) * (dense.y.get(row, 0) - *value).powi(2) + floor).ln();
            }
            let typical = dense.counted_rows().map(|row| logs[row]).sum::<f64>() / self.rows as f64;
            let mut weights =
                Vec::from_iter((0..logs.len()).map(|row| f64::from(dense.weight(row) > 0.0)));
            let noise = Arrays::new(rows.x(), Matrix::column(&logs))?.weighted(&weights)?;
            let settings = Settings { threads, ..Settings::default() };
            let trend = Problem::new(&noise).intercept(true).solve_with(&settings)?;

            let variance = [&trend.coef[..], &[trend.intercept() - typical]].concat();
            let (held_out, seed) = (self.record.held_out, self.record.seed);
            let record =
                Record { variance, held_out, seed, is_weighted: true, ..Record::default() };
            for (row, weight) in weights.iter_mut().enumerate() {
                *weight = dense.weight(row) / record.variance_at(rows.x(), row);
            }
            let fit = self.refit(&rows.weighted(&weights)?, threads)?;
            let Record { specification, weight, moments, .. } = fit.record;
            Ok(Fit { record: Record { specification, weight, moments, ..record }, ..fit })
        })
    }
}
