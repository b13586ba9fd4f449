//! Two-metric projection, for bounds, a lasso and one equality where no factor is affordable.
//!
//! One product gives the exact length of each step. Once the free set settles, this is conjugate
//! gradient.

use super::compass::Compass;
use super::coordinate::{Patience, sweep};
use super::{Loss, Point, Space, Stepper};
use crate::Result;
use crate::linalg::Real;

const MEMORY: usize = 6;

pub struct TwoMetric {
    at: Point,
    compass: Compass,
    rate: f64,
    /// The loss when it last came from the data, and not from the recurrence.
    measured: f64,
    is_measured: bool,
    /// Whether the last step ran into bounds that spoilt it.
    is_jammed: bool,
    /// The tolerance, for as long as sweeps of coordinate descent do better.
    sweeps_to: Option<f64>,
}

impl TwoMetric {
    pub fn new(space: &Space, at: Point, sweeps_to: Option<f64>) -> Self {
        Self {
            compass: Compass::new(space, 1.0, 1e12),
            rate: f64::NAN,
            measured: at.loss,
            is_measured: true,
            is_jammed: false,
            sweeps_to,
            at,
        }
    }
}

impl<'a> Stepper<Loss<'a>> for TwoMetric {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.rate
    }

    fn step(&mut self, space: &Space, loss: &mut Loss<'a>, _gap: f64) -> Result<()> {
        if let Some(tol) = self.sweeps_to {
            let is_quick = sweep(space, loss, &mut self.at, tol, Patience::WhileQuick)?;
            (self.sweeps_to, self.rate) = ((is_quick == Some(true)).then_some(tol), 1.0);
            self.measured = self.at.loss;
            return Ok(());
        }
        let Self { at, compass, .. } = self;
        compass.face.find(space, at)?;
        let [mut step, mut change] = compass.spare_pair(MEMORY);
        let mut slope =
            if self.is_jammed { 0.0 } else { compass.aim(space, at, MEMORY, &mut step)? };
        if slope >= 0.0 || slope.is_nan() {
            slope = compass.aim(space, at, 0, &mut step)?;
        }
        loss.product(&step, &mut change)?;

        let (bend, room) = (f64::dot(&step, &change), compass.face.room(&at.x, &step));
        let best = if bend > 0.0 { (-slope / bend).max(0.0) } else { 1.0 };
        // Past half of the best length the whole step still gains, and it lands on its bounds.
        self.rate = if room <= 1.0 && best > 0.5 { 1.0 } else { best.min(room) };
        self.is_jammed = room <= 1.0 && best < 0.1 && !self.is_jammed;
        let rate = self.rate;
        at.smooth += rate * (f64::dot(&at.gradient, &step) + 0.5 * rate * bend);
        f64::add_scaled(&mut at.gradient, rate, &change);
        compass.advance(space, &mut at.x, rate, &step);
        at.loss = at.smooth + space.penalty(&at.x);
        compass.pairs.push_front([step, change]);
        self.is_measured = false;
        if !loss.is_on_rows() || self.at.loss < 1e-3 * self.measured {
            self.measure(space, loss)?;
        }
        Ok(())
    }

    fn measure(&mut self, space: &Space, loss: &mut Loss<'a>) -> Result<()> {
        if !std::mem::replace(&mut self.is_measured, true) {
            space.evaluate(loss, &mut self.at)?;
            self.measured = self.at.loss;
        }
        Ok(())
    }
}
