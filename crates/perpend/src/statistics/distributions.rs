//! Tails and quantiles.

use std::f64::consts::SQRT_2;

use statrs::function::{beta, erf, gamma};

use crate::Result;
use crate::error::Rule;
use crate::inference::both_tails;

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
        let miss = |x: f64| (both_tails(x.exp(), freedom as f64) / (1.0 - self.0)).ln();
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
