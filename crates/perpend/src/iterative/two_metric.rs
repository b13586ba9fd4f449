//! Two-metric projection, for bounds, a lasso and one equality where no factor is affordable.
//!
//! The steepest feasible direction tells which coefficients are free, and on which side of zero. On
//! those, the limited-memory recursion of BFGS bends it. The step is projected in the plain metric,
//! and one product gives its exact length. Once the free set settles, this is conjugate gradient.

use std::collections::VecDeque;

use super::sweep::{Patience, sweep};
use super::{Loss, Point, Space, Stepper};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::Real;
use crate::set::{Coupling, Plane, Terms};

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

/// Where the point may go without any kink in the objective.
struct Face {
    /// The gradient, less what the constraints and the lasso hold back.
    slope: Vec<f64>,
    /// One for a free unknown, and otherwise zero.
    mask: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    kink: Vec<f64>,
    plane: Option<Plane>,
}

impl Face {
    fn find(&mut self, space: &Space, Point { x, gradient, .. }: &Point) -> Result<()> {
        let region = &space.feasible.region;
        for (j, &x) in x.iter().enumerate() {
            let ((lower, upper), lasso) = (region.bounds_of(j), space.lasso[j]);
            self.lower[j] = if x > lower { f64::NEG_INFINITY } else { 0.0 };
            self.upper[j] = if x < upper { f64::INFINITY } else { 0.0 };
            self.kink[j] = if x == 0.0 { lasso } else { 0.0 };
            self.slope[j] = -space.metric[j] * (gradient[j] + (lasso - self.kink[j]).copysign(x));
        }
        let mut way = std::mem::take(&mut self.slope);
        self.project(space, &mut way, 0.0)?;
        for (j, (&x, way)) in x.iter().zip(&mut way).enumerate() {
            let (mut lower, mut upper) = region.bounds_of(j);
            if space.lasso[j] > 0.0 {
                let side = if x == 0.0 { *way } else { x };
                (lower, upper) =
                    if side > 0.0 { (lower.max(0.0), upper) } else { (lower, upper.min(0.0)) };
            }
            let is_free = (*way != 0.0) | (lower < x) & (x < upper);
            (self.lower[j], self.upper[j]) = if is_free { (lower, upper) } else { (x, x) };
            (self.mask[j], self.kink[j]) = (f64::from(is_free), 0.0);
            *way /= -space.metric[j];
        }
        self.slope = way;
        Ok(())
    }

    fn project(&mut self, space: &Space, point: &mut [f64], total: f64) -> Result<()> {
        let Self { lower, upper, kink, plane, .. } = self;
        let terms = Terms { lower, upper, lasso: kink, steps: &space.metric };
        let Some(plane) = plane else {
            terms.place_all(point);
            return Ok(());
        };
        (plane.lower, plane.upper) = (total, total);
        plane.apply(point, terms)
    }

    fn restrict<'s>(&self, v: &[f64], free: &'s mut [f64]) -> &'s mut [f64] {
        free.iter_mut().zip(v).zip(&self.mask).for_each(|((free, v), mask)| *free = v * mask);
        free
    }

    /// Turns a gradient on the free unknowns into a plain step along the equality.
    fn precondition(&self, space: &Space, v: &mut [f64], reach: f64) {
        v.iter_mut().zip(&space.metric).for_each(|(v, metric)| *v *= reach * metric);
        let Some(Plane { factors, .. }) = &self.plane else { return };
        let normal = |j: usize| self.mask[j] * space.metric[j] * factors[j];
        let square: f64 = (0..v.len()).map(|j| normal(j) * factors[j]).sum();
        let share = if square > 0.0 { f64::dot(v, factors) / square } else { 0.0 };
        v.iter_mut().enumerate().for_each(|(j, v)| *v -= share * normal(j));
    }
}

impl TwoMetric {
    pub fn new(space: &Space, at: Point, sweeps_to: Option<f64>) -> Self {
        let zeros = || vec![0.0; space.size()];
        let plane = space.feasible.region.equality.as_ref().map(|equality| {
            let mut factors = equality.factors.clone();
            factors.resize(space.size(), 0.0);
            Plane { factors, lower: 0.0, upper: 0.0 }
        });
        let (slope, mask, lower, upper, kink) = (zeros(), zeros(), zeros(), zeros(), zeros());
        Self {
            face: Face { slope, mask, lower, upper, kink, plane },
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

    /// How many times the step fits within the face. It is 1 if the target is on a new bound.
    fn room(&self, step: &[f64]) -> f64 {
        let (Face { lower, upper, .. }, mut room) = (&self.face, f64::INFINITY);
        for (j, (x, step)) in self.at.x.iter().zip(step).enumerate() {
            let distance = if *step > 0.0 { upper[j] - x } else { x - lower[j] };
            if distance < room * step.abs() {
                room = distance / step.abs();
            }
        }
        room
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

        let (bend, room) = (f64::dot(&step, &change), self.room(&step));
        let best = if bend > 0.0 { (-slope / bend).max(0.0) } else { 1.0 };
        // Past half of the best length the whole step still gains, and it lands on its bounds.
        self.rate = if room <= 1.0 && best > 0.5 { 1.0 } else { best.min(room) };
        self.is_jammed = room <= 1.0 && best < 0.1 && !self.is_jammed;
        let (rate, Self { at, face, target, .. }) = (self.rate, &mut *self);
        at.smooth += rate * (f64::dot(&at.gradient, &step) + 0.5 * rate * bend);
        f64::add_scaled(&mut at.gradient, rate, &change);
        for (j, x) in at.x.iter_mut().enumerate() {
            let moved = clamp(*x + rate * step[j], face.lower[j], face.upper[j]);
            *x = if rate == 1.0 { target[j] } else { moved };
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
