//! Which figures of a diagnosis deserve a word. A departure must be both sure and large, since
//! with enough rows every test rejects.

use super::{Case, Diagnosis};

const SIGNIFICANT: f64 = 0.01;
const HIGH_INFLATION: f64 = 10.0;
const LARGE_DISTANCE: f64 = 0.5;

/// New rows must be predicted this much worse.
const OVERFIT: f64 = 1.2;

/// The share of the variation of the squared residuals that must follow the columns.
const UNEQUAL: f64 = 0.01;

/// Something that should change how a fit is read.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// These columns, from the worst down, are nearly combinations of the others.
    Collinear(Vec<usize>),
    /// The RMSE on rows that the fit has not seen: test rows, or each row left out in turn.
    Overfitting(f64),
    /// There are no more rows than unknowns, and the fit passes through all of them.
    Saturated,
    /// The residuals are larger in some parts of the data.
    UnequalVariance,
    /// The residuals are far from normal.
    NonNormal,
    /// The fit would move far without any one of these rows.
    Influential(Vec<Case>),
}

impl Finding {
    /// The word that programs see.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Collinear(_) => "collinear",
            Self::Overfitting(_) | Self::Saturated => "overfitting",
            Self::UnequalVariance => "unequal_variance",
            Self::NonNormal => "non_normal",
            Self::Influential(_) => "influential",
        }
    }
}

impl Diagnosis {
    /// Whether they are more than rounding, and so worth testing.
    pub fn has_residuals(&self) -> bool {
        self.training.rmse > self.rounding()
    }

    fn rounding(&self) -> f64 {
        let y = self.means.len() - 1;
        1e-12 * self.means[y].hypot(self.deviations[y])
    }

    /// Empty if all is well.
    pub fn findings(&self) -> Vec<Finding> {
        let inflation = &self.inflation;
        let mut inflated =
            Vec::from_iter((0..inflation.len()).filter(|&j| inflation[j] > HIGH_INFLATION));
        inflated.sort_by(|&a, &b| inflation[b].total_cmp(&inflation[a]));
        let collinear = (!inflated.is_empty()).then_some(Finding::Collinear(inflated));

        // The mean square of m normal errors varies by √(2 / m) of itself.
        let (unseen, chance) = self.test.as_ref().map_or((self.leave_one_out, 1.0), |test| {
            (test.rmse, (1.0 + 3.0 * (2.0 / test.rows as f64).sqrt()).sqrt())
        });
        let y = self.means.len() - 1;
        let is_overfit = unseen > (OVERFIT.max(chance) * self.training.rmse).max(self.rounding());

        let is_unequal = self.equal_variance.p_value < SIGNIFICANT
            && self.equal_variance.statistic > UNEQUAL * self.training.rows as f64;
        let is_misshapen = self.normality.p_value < SIGNIFICANT
            && (self.skewness.abs() > 0.5 || self.excess_kurtosis.abs() > 1.0);
        let pulling = self.influential.iter().filter(|case| case.distance > LARGE_DISTANCE);
        let pulling = Vec::from_iter(pulling.copied());
        let about_residuals = [
            is_unequal.then_some(Finding::UnequalVariance),
            is_misshapen.then_some(Finding::NonNormal),
            (!pulling.is_empty()).then_some(Finding::Influential(pulling)),
        ];
        let about_residuals = about_residuals.into_iter().filter(|_| self.has_residuals());
        let is_saturated =
            self.training.rows <= y + 1 && self.training.rmse <= 1e-6 * self.deviations[y];
        let overfitting = is_overfit.then_some(Finding::Overfitting(unseen));
        let about_model = [collinear, overfitting.or(is_saturated.then_some(Finding::Saturated))];
        about_model.into_iter().chain(about_residuals).flatten().collect()
    }
}
