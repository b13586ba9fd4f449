//! Figures of merit that need no rows.

use super::Uncertainty;
use super::distributions::fisher_tail;
use crate::Fit;

/// The figures of one target on the training rows. NaN where undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    /// The root of the weighted mean squared residual.
    pub rmse: f64,
    /// R², corrected for the number of unknowns.
    pub adjusted_r2: f64,
    /// The test of all coefficients against zero, for a linear fit without constraints.
    pub f_value: f64,
    /// The p value of that test.
    pub f_p_value: f64,
    /// −2 log likelihood + 2 k, for k free unknowns. With weights it takes a [`Diagnosis`](super::Diagnosis).
    pub aic: f64,
    /// −2 log likelihood + k log rows.
    pub bic: f64,
}

impl Fit {
    /// All but the RMSE count the unknowns, which is a matter for the `uncertainty`.
    pub fn quality(&self, uncertainty: Option<&Uncertainty>, target: usize) -> Quality {
        let excess = self.total_weight(target) / self.rows as f64 - 1.0;
        let is_weighted = self.record.is_weighted || excess.abs() > 1e-12;
        self.quality_with(uncertainty, target, if is_weighted { f64::NAN } else { 0.0 })
    }

    /// `log_weights` is the sum of their logarithms.
    pub(super) fn quality_with(
        &self,
        uncertainty: Option<&Uncertainty>,
        target: usize,
        log_weights: f64,
    ) -> Quality {
        let (outcome, rows) = (self.outcomes[target], self.rows as f64);
        let mean_square =
            if outcome.rss == 0.0 { 0.0 } else { outcome.rss / self.total_weight(target) };
        let freedom = uncertainty.map_or(0, |it| it.degrees_of_freedom);
        let left = if freedom == 0 { f64::NAN } else { freedom as f64 };
        let tested = (self.rows - freedom.min(self.rows)).saturating_sub(self.has_intercept.into());

        let terms = self.record.specification.as_ref();
        let is_free = terms.is_some_and(|it| it.constraints.is_empty()) && tested > 0;
        let unexplained = self.unexplained(target);
        // A curve has no specification, and its R² is centred.
        let is_centred = self.has_intercept || terms.is_none();
        let f_value =
            if is_free { (unexplained.recip() - 1.0) * left / tested as f64 } else { f64::NAN };
        let misfit = rows * ((std::f64::consts::TAU * outcome.rss / rows).ln() + 1.0) - log_weights;
        Quality {
            rmse: mean_square.sqrt(),
            adjusted_r2: 1.0 - unexplained * (rows - f64::from(is_centred)) / left,
            f_value,
            f_p_value: fisher_tail(f_value, tested, freedom),
            aic: misfit + 2.0 * (rows - left),
            bic: misfit + rows.ln() * (rows - left),
        }
    }

    /// Without a penalty, it follows from the objective.
    fn total_weight(&self, target: usize) -> f64 {
        let outcome = self.outcomes[target];
        let is_plain =
            self.inference.is_some() || self.specification().is_ok_and(|it| !it.has_penalty());
        let implied = is_plain.then(|| 0.5 * outcome.rss / outcome.objective);
        self.record.weight.or(implied).unwrap_or(f64::NAN)
    }

    /// 1 − R², which from the moments keeps its digits when R² is near 1.
    fn unexplained(&self, target: usize) -> f64 {
        let outcome = self.outcomes[target];
        let Some(kept) = self.record.moments.as_ref().filter(|_| !outcome.r2.is_nan()) else {
            return 1.0 - outcome.r2;
        };
        let (moments, y) = (&kept.0, self.columns() + target);
        let offset = if self.has_intercept { 0.0 } else { moments.mean[y].0.powi(2) };
        let total = moments.covariance[y * (moments.unit.len() + 1)] + offset;
        outcome.rss / moments.weight / moments.unit[y] / moments.unit[y] / total
    }
}
