//! Two-metric projection, for bounds, a lasso and one equality where no factor is affordable.
//!
//! On the free coefficients, the limited-memory recursion of BFGS bends the steepest direction. The
//! step is projected in the plain metric, and one product gives its exact length. Once the free set
//! settles, this is conjugate gradient.

use std::collections::VecDeque;

use super::coordinate::{Patience, sweep};
use super::face::Face;
use super::{Loss, Point, Space, Stepper};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::Real;

const MEMORY: usize = 6;

pub struct TwoMetric {
    at: Point,
    face: Face,
    /// The last steps, each with the change of the gradient along it, from the newest.
    pairs: VecDeque<[Vec<f64>; 2]>,
    /// The factor on the plain metric, from the last step.
    reach: f64,
    rate: f64,
    /// The loss when it last came from the data, and not from the recurrence.
    measured: f64,
    is_measured: bool,
    /// Whether the last step ran into bounds that spoilt it.
    is_jammed: bool,
    /// The tolerance, for as long as sweeps of coordinate descent do better.
    sweeps_to: Option<f64>,
    target: Vec<f64>,
    scratch: Vec<f64>,
}

impl TwoMetric {
    pub fn new(space: &Space, at: Point, sweeps_to: Option<f64>) -> Self {
        let zeros = || vec![0.0; space.size()];
        Self {
            face: Face::new(space),
            pairs: VecDeque::new(),
            reach: 1.0,
            rate: f64::NAN,
            measured: at.loss,
            is_measured: true,
            is_jammed: false,
            sweeps_to,
            target: zeros(),
            scratch: zeros(),
            at,
        }
    }

    /// Sets the target from the newest pairs, writes the step to it, and returns the slope of that.
    fn aim(&mut self, space: &Space, pairs: usize, step: &mut [f64]) -> Result<f64> {
        let Self { at, face, target: way, scratch, .. } = self;
        way.copy_from_slice(&face.slope);
        let mut used = Vec::with_capacity(MEMORY);
        for [step, change] in self.pairs.iter().take(pairs) {
            let free = face.restrict(change, scratch);
            let bend = f64::dot(step, free);
            if bend > 0.0 {
                let share = f64::dot(step, way) / bend;
                f64::add_scaled(way, -share, free);
                if used.is_empty() {
                    face.precondition(space, free, 1.0);
                    self.reach = (bend / f64::dot(free, change)).clamp(1e-12, 1e12);
                }
                used.push((step, change, bend, share));
            }
        }
        face.precondition(space, way, self.reach);
        for (step, change, bend, share) in used.into_iter().rev() {
            let rest = share - f64::dot(change, way) / bend;
            f64::add_scaled(way, rest, face.restrict(step, scratch));
        }
        way.iter_mut().zip(&at.x).for_each(|(way, x)| *way = x - *way);
        face.project(
            space,
            way,
            space.feasible.region.equality.as_ref().map_or(0.0, |it| it.total),
        )?;
        step.iter_mut().zip(&*way).zip(&at.x).for_each(|((step, to), from)| *step = to - from);
        Ok(f64::dot(&face.slope, step))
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
        self.face.find(space, &self.at)?;
        let spare = (self.pairs.len() > MEMORY).then(|| self.pairs.pop_back()).flatten();
        let [mut step, mut change] =
            spare.unwrap_or_else(|| [0; 2].map(|_| vec![0.0; space.size()]));
        let mut slope = if self.is_jammed { 0.0 } else { self.aim(space, MEMORY, &mut step)? };
        if slope >= 0.0 || slope.is_nan() {
            slope = self.aim(space, 0, &mut step)?;
        }
        loss.product(&step, &mut change)?;

        let (bend, room) = (f64::dot(&step, &change), self.face.room(&self.at.x, &step));
        let best = if bend > 0.0 { (-slope / bend).max(0.0) } else { 1.0 };
        // Past half of the best length the whole step still gains, and it lands on its bounds.
        self.rate = if room <= 1.0 && best > 0.5 { 1.0 } else { best.min(room) };
        self.is_jammed = room <= 1.0 && best < 0.1 && !self.is_jammed;
        let (rate, Self { at, face, target, .. }) = (self.rate, &mut *self);
        at.smooth += rate * (f64::dot(&at.gradient, &step) + 0.5 * rate * bend);
        f64::add_scaled(&mut at.gradient, rate, &change);
        if rate == 1.0 {
            std::mem::swap(&mut at.x, target);
        } else {
            let entries = at.x.iter_mut().zip(&step).zip(face.lower.iter().zip(&face.upper));
            entries.for_each(|((x, step), (&lower, &upper))| {
                *x = clamp(*x + rate * step, lower, upper)
            });
        }
        space.feasible.region.settle(&mut at.x[..space.centre.len()]);
        at.loss = at.smooth + space.penalty(&at.x);
        self.pairs.push_front([step, change]);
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
