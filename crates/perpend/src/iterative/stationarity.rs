//! The certificate of a caller's function: how far a Newton step would still move x, over its size.
//! A constant added to the function changes nothing.

use super::judge::{Judge, Residual, Verdict};
use super::{Objective, Point, Space};
use crate::linalg::length;
use crate::{Certificate, Result};

/// Curvature counts as local when it is measured over this share of the size of x.
const LOCAL: f64 = 1e-4;

pub struct Stationarity {
    /// The last two distinct points.
    latest: Point,
    previous: Point,
    nearby: Point,
    /// Along the last step, and along the last that had any.
    secant: f64,
    curvature: f64,
    least_size: f64,
}

impl Stationarity {
    pub fn new(start: &Point, curvature: f64) -> Self {
        let (latest, previous, nearby) = (start.clone(), start.clone(), start.clone());
        let least_size = length(&start.x).min(1.0);
        Self { latest, previous, nearby, secant: 0.0, curvature, least_size }
    }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn secant(a: &Point, b: &Point) -> Option<f64> {
    Some(distance(&a.gradient, &b.gradient) / distance(&a.x, &b.x)).filter(|it| it.is_finite())
}

impl<F: Objective> Judge<F> for Stationarity {
    fn curvature(&mut self, at: &Point) -> f64 {
        if at.x != self.latest.x {
            std::mem::swap(&mut self.latest, &mut self.previous);
            self.latest.copy(at);
            self.secant = secant(at, &self.previous).unwrap_or(0.0);
            self.curvature = if self.secant.is_normal() { self.secant } else { self.curvature };
        }
        self.curvature
    }

    fn verdict(
        &mut self,
        space: &Space,
        function: &mut F,
        at: &Point,
        residual: &Residual,
    ) -> Result<Verdict> {
        let (steepness, size) = (length(&residual.gradient), length(&at.x).max(self.least_size));
        let optimality = |secant: f64| match steepness {
            0.0 => 0.0,
            _ => steepness / length(&at.gradient).max(secant * size),
        };
        // A long step may have come from a much steeper place.
        let share = LOCAL * size / distance(&at.x, &self.previous.x);
        if steepness > 0.0 && optimality(self.secant) < 1e-3 && share < 0.1 {
            let toward = |(x, previous): (&f64, &f64)| x + share * (previous - x);
            self.nearby.x.clear();
            self.nearby.x.extend(at.x.iter().zip(&self.previous.x).map(toward));
            space.evaluate(function, &mut self.nearby)?;
            self.secant = secant(at, &self.nearby).unwrap_or(0.0);
        }
        let optimality = optimality(self.secant);
        Ok(Verdict { optimality, certificate: Certificate::KktResidual, gap: f64::NAN })
    }
}
