//! Standard errors, t values and p values of a fit without constraints or a penalty.

use std::f64::consts::LN_2;

use crate::{Fit, Unknown};

/// Standard errors for a residual deviation of 1; NaN where the data cannot determine the unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    /// The rows of positive weight, less the rank.
    pub degrees_of_freedom: usize,
    /// That of the intercept.
    pub intercept: f64,
    /// That of each coefficient.
    pub coef: Vec<f64>,
}

/// How sure the data is of one unknown. NaN where undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Significance {
    /// x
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
pub(crate) fn both_tails(t: f64, freedom: f64) -> f64 {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dense, Matrix, Problem};

    #[test]
    fn p_values_match_scipy() {
        // 2 * scipy.stats.t.sf(t, freedom)
        let cases = [
            (0.001, 1.0, 0.9993633804398159),
            (2.0, 1.0, 0.2951672353008665),
            (1e100, 1.0, 6.366197723675814e-101),
            (0.5, 2.0, 0.6666666666666667),
            (40.0, 3.0, 3.4380680789158506e-05),
            (-2.1, 10.0, 0.06207724420221853),
            (300.0, 30.0, 1.0019335007160198e-53),
            (1.96, 500.0, 0.05055078981976597),
            (45.0, 2000.0, 4.617832507389955e-306),
            (1e-06, 2000000.0, 0.9999992021155389),
            (3.0, 2000000.0, 0.0026998293022321342),
            (1.0, 1000000000.0, 0.3173105081048848),
            (37.0, 1000000000.0, 1.1456516857555965e-299),
        ];
        for (t, freedom, expected) in cases {
            assert!((both_tails(t, freedom) / expected - 1.0).abs() < 1e-12, "{t} {freedom}");
        }
        assert_eq!([both_tails(0.0, 5.0), both_tails(f64::INFINITY, 5.0)], [1.0, 0.0]);
        assert!(both_tails(f64::NAN, 5.0).is_nan());
    }

    #[test]
    fn a_straight_line_has_its_textbook_errors() {
        let (x, y) = ([1.0, 2.0, 3.0, 4.0, 5.0], [2.0, 4.0, 5.0, 4.0, 5.0]);
        let data = Dense::new(Matrix::column(&x), Matrix::column(&y)).unwrap();
        let problem = Problem::new(&data).intercept(true);
        let fit = problem.solve().unwrap();
        let variance = |unknown| fit.significance(unknown, 0).unwrap().std_error.powi(2);
        assert!((fit.residual_deviation(0).unwrap().powi(2) - 0.8).abs() < 1e-14);
        assert!((variance(Unknown::Coefficient(0)) - 0.08).abs() < 1e-14);
        assert!((variance(Unknown::Intercept) - 0.88).abs() < 1e-14);
        assert_eq!(problem.l2(1.0).solve().unwrap().significance(Unknown::Intercept, 0), None);
    }
}
