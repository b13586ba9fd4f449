//! Tails and quantiles.

use std::f64::consts::{LN_2, SQRT_2};
use std::sync::LazyLock;

use statrs::function::{beta, erf, gamma};

use crate::Result;
use crate::error::Rule;

/// The share of the time that an interval holds the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level(f64);

impl Default for Level {
    fn default() -> Self {
        Self(0.95)
    }
}

impl Level {
    /// Above 0 and below 1.
    pub fn new(share: f64) -> Result<Self> {
        Rule::PositiveShare.check("level", share).map(|()| Self(share))
    }

    /// As a number between 0 and 1.
    pub fn share(self) -> f64 {
        self.0
    }

    /// The t for which P(|T| < t) is the level.
    pub(super) fn student(self, freedom: usize) -> f64 {
        if freedom == 0 {
            return f64::NAN;
        }
        // The secant method, on logarithms of both sides, between which the tail is nearly straight.
        let student = Student::new(freedom as f64);
        let miss = |x: f64| (student.both_tails(x.exp()) / (1.0 - self.0)).ln();
        let start = (SQRT_2 * erf::erf_inv(self.0)).ln();
        let (mut before, mut now) = ((start, miss(start)), (start + 0.01, miss(start + 0.01)));
        for _ in 0..50 {
            let next = now.0 - now.1 * (now.0 - before.0) / (now.1 - before.1);
            if !next.is_finite() || (next - now.0).abs() < 1e-14 {
                break;
            }
            (before, now) = (now, (next, miss(next)));
        }
        now.0.exp()
    }
}

/// The value below which a standard normal number falls with this chance, which is in (0, 1).
pub fn normal_quantile(chance: f64) -> f64 {
    -SQRT_2 * erf::erfc_inv(2.0 * chance)
}

/// P(χ² > value)
pub(super) fn chi_squared_tail(value: f64, freedom: usize) -> f64 {
    if value == 0.0 {
        return 1.0;
    }
    gamma::checked_gamma_ur(0.5 * freedom as f64, 0.5 * value).unwrap_or(f64::NAN)
}

/// P(F > value)
pub(super) fn fisher_tail(value: f64, above: usize, below: usize) -> f64 {
    let (above, below) = (above as f64, below as f64);
    let share = below / (below + above * value);
    beta::checked_beta_reg(0.5 * below, 0.5 * above, share).unwrap_or(f64::NAN)
}

/// Student's distribution.
///
/// With sinh² s = t² / ν, the density of s is proportional to cosh(s)^−ν, so a tail is a ratio of
/// two integrals of it. The incomplete beta function gives the same, but its usual continued
/// fraction loses digits in proportion to ν.
#[derive(Clone, Copy, Debug)]
pub(super) struct Student {
    freedom: f64,
    whole_area: f64,
}

impl Student {
    pub fn new(freedom: f64) -> Self {
        Self { freedom, whole_area: tail_area(0.0, freedom) }
    }

    /// P(|T| > |t|)
    pub fn both_tails(self, t: f64) -> f64 {
        let Self { freedom, whole_area } = self;
        if t.is_nan() || freedom == 0.0 {
            return f64::NAN;
        }
        let start = (t.abs() / freedom.sqrt()).asinh();
        // cosh(start)^−ν, written so that neither a small nor a huge t costs digits.
        let log_cosh = if start < 20.0 { 0.5 * (t * t / freedom).ln_1p() } else { start - LN_2 };
        let height = (-freedom * log_cosh).exp();
        (height * tail_area(start, freedom) / whole_area).min(1.0)
    }
}

/// ∫ (cosh(start + u) / cosh(start))^−ν du over u ≥ 0. Under u = width · exp(x − exp(−x)) the
/// integrand dies doubly exponentially at both ends, so the trapezoid rule is exact to rounding.
fn tail_area(start: f64, freedom: f64) -> f64 {
    const STEP: f64 = 1.0 / 12.0;
    static NODES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
        let node = |x: f64| {
            let place = (x - (-x).exp()).exp();
            (place, place * (1.0 + (-x).exp()))
        };
        (-44..=56).map(|index| node(f64::from(index) * STEP)).collect()
    });
    let slope = start.tanh();
    let width = (freedom * slope + freedom.sqrt()).recip();
    let height = |&(place, weight): &(f64, f64)| {
        // The growth is cosh u − 1 + slope · sinh u.
        let rise = (width * place).exp_m1();
        let growth = 0.5 * rise / (1.0 + rise) * (rise + slope * (2.0 + rise));
        (-freedom * growth.ln_1p()).exp() * weight
    };
    STEP * width * NODES.iter().map(height).take_while(|&it| it > 1e-30).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let both_tails = |t, freedom| Student::new(freedom).both_tails(t);
        for (t, freedom, expected) in cases {
            assert!((both_tails(t, freedom) / expected - 1.0).abs() < 1e-12, "{t} {freedom}");
        }
        assert_eq!([both_tails(0.0, 5.0), both_tails(f64::INFINITY, 5.0)], [1.0, 0.0]);
        assert!(both_tails(f64::NAN, 5.0).is_nan());
    }
}
