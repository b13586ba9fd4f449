//! Tests whether a function is the projection onto a convex set.

use fastrand::Rng;

use super::{Norm, Set};
use crate::Result;
use crate::error::{Rule, check_count};
use crate::random::normal;

const TRIALS: usize = 60;
const ALLOWED: f64 = 1e-9;

/// The worst that random points showed, relative to their size. Both are zero for a projection.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionCheck {
    /// How far projecting twice is from projecting once.
    pub idempotence: f64,
    /// How much nearer a point is to the line toward another result than to its own projection.
    pub nearness: f64,
}

impl ProjectionCheck {
    /// Whether both are no more than rounding.
    pub fn is_ok(&self) -> bool {
        self.idempotence <= ALLOWED && self.nearness <= ALLOWED
    }
}

/// Projects points of `size` values, from a hundredth to a hundred times `scale`. P is the
/// projection onto a convex set only if P(P(v)) = P(v) and (v − P(v)) · (P(u) − P(v)) ≤ 0.
pub fn check_projection(set: &Set, size: usize, scale: f64, seed: u64) -> Result<ProjectionCheck> {
    check_count("size", size)?;
    Rule::Positive.check("scale", scale)?;
    let project = |point: &[f64]| {
        let mut nearest = vec![0.0; size];
        set.project(point, &mut nearest).map(|()| nearest)
    };
    let length = |v: &[f64]| Norm::Two.of(v.iter().copied()).max(f64::MIN_POSITIVE);
    let (rng, mut pairs) = (&mut Rng::with_seed(seed), Vec::new());
    for trial in 0..TRIALS {
        let spread = scale * 10f64.powi(trial as i32 % 5 - 2);
        let point: Vec<f64> = (0..size).map(|_| spread * normal(rng)).collect();
        pairs.push((project(&point)?, point));
    }
    let mut check = ProjectionCheck { idempotence: 0.0, nearness: 0.0 };
    for (nearest, point) in &pairs {
        let size = length(point).max(length(nearest));
        let again = project(nearest)?;
        let drift = Norm::Two.of(again.iter().zip(nearest).map(|(a, b)| a - b));
        check.idempotence = check.idempotence.max(drift / size);
        for (other, _) in &pairs {
            let terms = point.iter().zip(nearest).zip(other);
            let product: f64 = terms.map(|((v, p), u)| (v - p) / size * (u - p)).sum();
            check.nearness = check.nearness.max(product / size.max(length(other)));
        }
    }
    Ok(check)
}
