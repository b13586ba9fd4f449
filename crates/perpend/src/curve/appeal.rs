//! Two ways in which a point that no step improves is stationary, though Gauss-Newton sees a gain.

use fastrand::Rng;

use super::job::{Job, Site};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::magnitude;
use crate::random::normal;

const PROBES: usize = 4;

impl Job<'_> {
    /// The optimality of a point at which a run has stalled.
    pub fn appeal(&self, at: &Site) -> Result<f64> {
        let beyond_noise = at.optimality().min(at.share(at.newton.gain - self.measure_noise(at)?));
        if beyond_noise <= self.tol {
            return Ok(beyond_noise);
        }
        Ok(self.true_gain(at)?.map_or(beyond_noise, |gain| beyond_noise.min(at.share(gain))))
    }

    /// The gain that the model's own rounding makes up, as in single precision or by cancellation.
    /// A nudge changes every rounding, and would leave the end of an exact step where it was.
    fn measure_noise(&self, at: &Site) -> Result<f64> {
        let (rng, nudge) = (&mut Rng::with_seed(0), at.linear.precision.powf(2.0 / 3.0));
        let mut noise = 0.0_f64;
        for _ in 0..PROBES {
            let nudged = at.point.iter().zip(self.feasible.region.bounds());
            let nudged = nudged
                .map(|(it, bounds)| clamp(it * (1.0 + nudge * normal(rng)), bounds.0, bounds.1));
            let Some(probe) = self.visit(nudged.collect(), at.linear.care, f64::INFINITY)? else {
                continue;
            };
            let apart = self.moving.iter().map(|&j| probe.newton.point[j] - at.newton.point[j]);
            noise = noise.max(at.linear.half_square(&Vec::from_iter(apart)));
        }
        // More than this is no rounding, but a model that is rough or has no minimum.
        Ok((4.0 * noise).min(nudge.sqrt() * at.loss + (nudge * at.size).powi(2)))
    }

    /// The gain of a step on the whole Hessian, from differences of the gradient, if it is definite.
    /// J'J alone is wrong where J loses rank at a minimum, as it does where two terms coincide.
    fn true_gain(&self, at: &Site) -> Result<Option<f64>> {
        let mut curved = at.linear.clone();
        let is_held = |k: usize| self.is_on_bound(&at.point, self.moving[k]);
        for (k, &j) in self.moving.iter().enumerate() {
            let spacing = at.linear.errors[k].sqrt().max(1e-6) * magnitude(at.point[j]);
            let (lower, upper) = self.feasible.region.bounds_of(j);
            let ends = [-spacing, spacing].map(|by| clamp(at.point[j] + by, lower, upper));
            let [below, above] = ends.map(|end| {
                let mut point = at.point.clone();
                point[j] = end;
                self.model.linearise(&point, at.linear.care, f64::INFINITY)
            });
            let (Some(below), Some(above)) = (below?, above?) else { return Ok(None) };
            for i in 0..=k {
                let entry = (below.pull::<f64>(i) - above.pull::<f64>(i)) / (ends[1] - ends[0]);
                // The curvature into a bound does not matter, and need not be positive.
                let stand_in = if i == k { at.linear.square(k) } else { 0.0 };
                curved.set_curvature(i, k, if is_held(i) || is_held(k) { stand_in } else { entry });
            }
        }
        let step = self.step(&at.point, &curved, &self.least_damping(&at.point, &at.linear))?;
        Ok((curved.is_finite() && step.is_definite).then_some(step.gain))
    }
}
