//! The certificate of a caller's function: how far a Newton step would still move x, over its size.
//! Each entry is held to its own size too, so that a huge one loosens no other. A constant added to
//! the function changes nothing.

use crate::data::sum_of;
use crate::iterative::judge::{Judge, Residual, Verdict};
use crate::iterative::{Objective, Point, Space};
use crate::{Certificate, Result};

/// Curvature counts as local when it is measured over this share of the size of x.
pub const LOCAL: f64 = 1e-4;

/// After this many verdicts without a new low, what is left of the gradient may be rounding.
const IDLE: usize = 100;

/// The share of the size of x by which rounding may move any entry.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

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
    unit_size: f64,
    /// The lowest optimality so far, and the verdicts since.
    lowest: (f64, usize),
}

impl Stationarity {
    pub fn new(space: &Space, start: &Point, curvature: f64) -> Self {
        let (latest, previous, nearby) = (start.clone(), start.clone(), start.clone());
        let (metric, unit_size, lowest) =
            (space.metric.clone(), unit_size(space), (f64::INFINITY, 0));
        let least_size = space.length(&start.x).min(unit_size);
        Self {
            metric,
            latest,
            previous,
            nearby,
            secant: 0.0,
            curvature,
            least_size,
            unit_size,
            lowest,
        }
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
        let roots = || space.metric.iter().map(|m| m.sqrt());
        // An entry near zero has no size of its own.
        let least = size.min(self.unit_size);
        let sizes = || at.x.iter().zip(roots()).map(|(x, root)| (x.abs() / root).max(least));
        let slope = space.steepness(&at.gradient);
        let whole =
            |secant: f64| if steepness == 0.0 { 0.0 } else { steepness / slope.max(secant * size) };

        // A long step may have come from a much steeper place.
        let moves =
            at.x.iter().zip(&self.previous.x).zip(roots()).map(|((a, b), root)| (a - b) / root);
        let share =
            LOCAL / moves.zip(sizes()).fold(0.0, |most, (by, size)| (by.abs() / size).max(most));
        if steepness > 0.0 && whole(self.secant) < 1e-3 && share < 0.1 {
            let toward = |(x, previous): (&f64, &f64)| x + share * (previous - x);
            self.nearby.x.clear();
            self.nearby.x.extend(at.x.iter().zip(&self.previous.x).map(toward));
            space.evaluate(function, &mut self.nearby)?;
            self.secant = self.secant(at, &self.nearby);
        }

        // Steps that are lost in rounding show no curvature, so a longer one must.
        let (lowest, idle) = self.lowest;
        let is_probed = steepness > 0.0 && idle > 0 && idle.is_multiple_of(IDLE);
        if is_probed {
            let rate = LOCAL * least / steepness;
            let moves = at.x.iter().zip(&residual.gradient).zip(&space.metric);
            self.nearby.x.clear();
            self.nearby.x.extend(moves.map(|((x, slope), m)| x - rate * m * slope));
            space.prox()?.apply(&mut self.nearby.x, &space.metric)?;
            space.evaluate(function, &mut self.nearby)?;
            self.secant = self.secant(at, &self.nearby);
        }

        let beyond = |rounding: f64| {
            let slopes =
                residual.gradient.iter().zip(roots()).map(|(s, root)| s.abs() * root - rounding);
            let entries =
                slopes.zip(sizes()).map(|(own, size)| own / slope.max(self.secant * size));
            entries.fold(whole(self.secant), |most, own| if own > most { own } else { most })
        };
        let strict = beyond(0.0);
        let optimality = if idle < IDLE { strict } else { beyond(ROUNDING * size * self.secant) };
        self.lowest =
            (lowest.min(strict), if strict < lowest && !is_probed { 0 } else { idle + 1 });
        Ok(Verdict { optimality, certificate: Certificate::KktResidual, gap: f64::NAN })
    }
}
