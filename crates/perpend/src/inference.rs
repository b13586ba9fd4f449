//! Standard errors, t values and p values of a fit without constraints or a penalty.

use std::f64::consts::LN_2;

use crate::{Fit, Unknown};

/// Standard errors for a residual deviation of 1; NaN where the data cannot determine the unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    /// The rows of positive weight, less the rank.
    pub degrees_of_freedom: usize,
    pub intercept: f64,
    pub coef: Vec<f64>,
}

/// How sure the data is of one unknown. NaN where undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Significance {
    pub std_error: f64,
    /// The value over its standard error.
    pub t_value: f64,
    /// The chance of a t value this far from zero, on either side, if the unknown were zero.
    pub p_value: f64,
}

impl Fit {
    /// The fitted value of one unknown; NaN if the fit has no such column or target.
    pub fn value(&self, unknown: Unknown, target: usize) -> f64 {
        let Some(outcome) = self.outcomes.get(target) else { return f64::NAN };
        unknown.pick(outcome.intercept, self.coef_of(target))
    }

    /// √(rss / degrees of freedom), or NaN if there are none. `None` without [`Fit::inference`].
    pub fn residual_deviation(&self, target: usize) -> Option<f64> {
        let freedom = self.inference.as_ref()?.degrees_of_freedom;
        let rss = self.outcomes.get(target)?.rss;
        Some(if freedom == 0 { f64::NAN } else { (rss / freedom as f64).sqrt() })
    }

    /// The t test of one unknown against zero. `None` without [`Fit::inference`].
    pub fn significance(&self, unknown: Unknown, target: usize) -> Option<Significance> {
        let inference = self.inference.as_ref()?;
        let unit_error = unknown.pick(inference.intercept, &inference.coef);
        let std_error = unit_error * self.residual_deviation(target)?;
        let t_value = self.value(unknown, target) / std_error;
        let p_value = both_tails(t_value, inference.degrees_of_freedom as f64);
        Some(Significance { std_error, t_value, p_value })
    }
}

impl Unknown {
    fn pick(self, intercept: f64, coef: &[f64]) -> f64 {
        match self {
            Self::Intercept => intercept,
            Self::Coefficient(column) => coef.get(column).copied().unwrap_or(f64::NAN),
        }
    }
}

/// P(|T| > |t|) for Student's distribution.
///
/// With sinh² s = t² / ν, the density of s is proportional to cosh(s)^−ν, so the answer is a ratio
/// of two integrals of it. The incomplete beta function gives the same, but its usual continued
/// fraction loses digits in proportion to ν.
fn both_tails(t: f64, freedom: f64) -> f64 {
    if t.is_nan() || freedom == 0.0 {
        return f64::NAN;
    }
    let start = (t.abs() / freedom.sqrt()).asinh();
    // cosh(start)^−ν, written so that neither a small nor a huge t costs digits.
    let log_cosh = if start < 20.0 { 0.5 * (t * t / freedom).ln_1p() } else { start - LN_2 };
    let height = (-freedom * log_cosh).exp();
    (height * tail_area(start, freedom) / tail_area(0.0, freedom)).min(1.0)
}

/// ∫ (cosh(start + u) / cosh(start))^−ν du over u ≥ 0. Under u = width · exp(x − exp(−x)) the
/// integrand dies doubly exponentially at both ends, so the trapezoid rule is exact to rounding.
fn tail_area(start: f64, freedom: f64) -> f64 {
    const STEP: f64 = 1.0 / 12.0;
    let slope = start.tanh();
    let width = (freedom * slope + freedom.sqrt()).recip();
    let node = |index: i32| {
        let x = f64::from(index) * STEP;
        let u = width * (x - (-x).exp()).exp();
        let growth = 2.0 * (0.5 * u).sinh().powi(2) + slope * u.sinh();
        (-freedom * growth.ln_1p()).exp() * u * (1.0 + (-x).exp())
    };
    STEP * (-48..=56).map(node).sum::<f64>()
}
