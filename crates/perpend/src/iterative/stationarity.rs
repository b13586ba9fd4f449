//! The certificate of a caller's function: how far a Newton step would still move x, over its size.
//! A constant added to the function changes nothing.

use super::judge::{Judge, Residual, Verdict};
use super::{Objective, Point, Space};
use crate::data::sum_of;
use crate::{Certificate, Result};

/// Curvature counts as local when it is measured over this share of the size of x.
pub const LOCAL: f64 = 1e-4;

pub struct Stationarity {
    /// The metric in which lengths are taken.
    metric: Vec<f64>,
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
    pub fn new(space: &Space, start: &Point, curvature: f64) -> Self {
        let (latest, previous, nearby) = (start.clone(), start.clone(), start.clone());
        let (metric, least_size) =
            (space.metric.clone(), space.length(&start.x).min(unit_size(space)));
        Self { metric, latest, previous, nearby, secant: 0.0, curvature, least_size }
    }

    fn secant(&self, a: &Point, b: &Point) -> f64 {
        let turn =
            sum_of([&a.gradient, &b.gradient, &self.metric], 0, |a, b, m| (a - b) * m * (a - b));
        let way = sum_of([&a.x, &b.x, &self.metric], 0, |a, b, m| (a - b) * (a - b) / m);
        Some((turn / way).sqrt()).filter(|it| it.is_finite()).unwrap_or(0.0)
    }
}

/// The length of a move of 1 in the softest unknown.
pub fn unit_size(space: &Space) -> f64 {
    space.metric.iter().fold(0.0, |most, m| m.sqrt().max(most)).recip()
}

impl<F: Objective> Judge<F> for Stationarity {
    fn curvature(&mut self, at: &Point) -> f64 {
        if at.x != self.latest.x {
            std::mem::swap(&mut self.latest, &mut self.previous);
            self.latest.copy(at);
            self.secant = self.secant(at, &self.previous);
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
        let (steepness, size) =
            (space.steepness(&residual.gradient), space.length(&at.x).max(self.least_size));
        let optimality = |secant: f64| match steepness {
            0.0 => 0.0,
            _ => steepness / space.steepness(&at.gradient).max(secant * size),
        };
        // A long step may have come from a much steeper place.
        let share = LOCAL * size / space.square(&at.x, &self.previous.x).sqrt();
        if steepness > 0.0 && optimality(self.secant) < 1e-3 && share < 0.1 {
            let toward = |(x, previous): (&f64, &f64)| x + share * (previous - x);
            self.nearby.x.clear();
            self.nearby.x.extend(at.x.iter().zip(&self.previous.x).map(toward));
            space.evaluate(function, &mut self.nearby)?;
            self.secant = self.secant(at, &self.nearby);
        }
        let optimality = optimality(self.secant);
        Ok(Verdict { optimality, certificate: Certificate::KktResidual, gap: f64::NAN })
    }
}
