//! Balls about zero, together with bounds and a lasso.

use super::plane::Plane;
use super::prox::{Coupling, Terms, shrink};
use super::root::{Trial, root};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::unit_of;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    One,
    Two,
}

impl Norm {
    pub fn of(self, values: impl Iterator<Item = f64> + Clone) -> f64 {
        if self == Self::One {
            return values.map(f64::abs).sum();
        }
        let unit = unit_of(values.clone().fold(0.0, |peak, value| value.abs().max(peak)));
        values.map(|value| (value / unit).powi(2)).sum::<f64>().sqrt() * unit
    }
}

/// Σ |x| ≤ radius. The ball changes no sign, so within that orthant it is a half-space.
pub struct L1Ball {
    plane: Plane,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl L1Ball {
    pub fn new(size: usize, radius: f64) -> Self {
        let zeros = || vec![0.0; size];
        let plane = Plane { factors: zeros(), lower: f64::NEG_INFINITY, upper: radius };
        Self { plane, lower: zeros(), upper: zeros() }
    }
}

impl Coupling for L1Ball {
    fn apply(&mut self, point: &mut [f64], terms: Terms<'_>) -> Result<()> {
        for (j, (&value, term)) in point.iter().zip(terms.each()).enumerate() {
            (self.plane.factors[j], self.lower[j], self.upper[j]) =
                if clamp(value, term.lower, term.upper) >= 0.0 {
                    (1.0, term.lower.max(0.0), term.upper)
                } else {
                    (-1.0, term.lower, term.upper.min(0.0))
                };
        }
        self.plane.apply(point, Terms { lower: &self.lower, upper: &self.upper, ..terms })
    }
}

/// |x| ≤ radius, by x(λ) = clamp(shrink(v) / (1 + λ · step)). 1 / |x(λ)| is nearly linear in λ.
pub struct L2Ball {
    pub radius: f64,
}

impl Coupling for L2Ball {
    fn apply(&mut self, point: &mut [f64], terms: Terms<'_>) -> Result<()> {
        let longest = terms.steps.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let entries = point.iter_mut().zip(terms.each());
        entries.for_each(|(value, term)| *value = shrink(*value, term.step * term.lasso));
        let pulled = |value: f64, step: f64, at: f64| value / (1.0 + at * (step / longest));
        let placed = |at: f64| {
            let entries = point.iter().zip(terms.each());
            entries.map(move |(&v, term)| clamp(pulled(v, term.step, at), term.lower, term.upper))
        };
        let (multiplier, _) = root(|at| {
            let (length, mut slope) = (Norm::Two.of(placed(at)), 0.0);
            for (value, term) in placed(at).zip(terms.each()) {
                if term.lower < value && value < term.upper {
                    slope += (value / length).powi(2) / (longest / term.step + at);
                }
            }
            let excess = length / self.radius - 1.0;
            let excess = if at == 0.0 { excess.max(0.0) } else { excess };
            Trial { excess, newton: at + excess / slope, stride: excess }
        });
        for (value, term) in point.iter_mut().zip(terms.each()) {
            *value = clamp(pulled(*value, term.step, multiplier), term.lower, term.upper);
        }
        Ok(())
    }
}
