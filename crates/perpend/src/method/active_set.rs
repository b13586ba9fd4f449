//! The exact finish: a primal active-set method for bounds and one equality.
//!
//! A step frees a batch of the coefficients that pull hardest, then moves to the minimum of a face.
//! Each step lowers the objective and ends on a face's minimum, so no face comes twice and the
//! method ends. Where rounding hides the decrease, it ends after a few such steps.

use super::Position;
use crate::Result;
use crate::driver::{Iterate, State};
use crate::linalg::Real;
use crate::model::{Face, Quadratic};

const MOST_IDLE_STEPS: usize = 4;

pub struct ActiveSet<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    face: &'r mut Face<'a, T>,
    at: &'r mut Position<T>,
    /// Whether the point is the minimum of its face.
    settled: bool,
    lowest: T,
    idle_steps: usize,
    /// The most coefficients to free at once. It grows while leaps succeed.
    batch: usize,
    entering: Vec<usize>,
    is_free: Vec<bool>,
    step: Vec<T>,
    origin: Vec<T>,
}

impl<'r, 'a, T: Real> ActiveSet<'r, 'a, T> {
    /// From a feasible point. Coefficients off the face stay where they are until they are freed.
    pub fn new(
        model: &'r Quadratic<'a, T>,
        face: &'r mut Face<'a, T>,
        at: &'r mut Position<T>,
    ) -> Self {
        let size = at.offset.len();
        model.balance(&mut at.gradient, &at.offset, face.free());
        Self {
            model,
            settled: face.free().is_empty(),
            lowest: at.value,
            idle_steps: 0,
            batch: 16,
            entering: Vec::with_capacity(size),
            is_free: vec![false; size],
            step: Vec::with_capacity(size),
            origin: Vec::with_capacity(size),
            face,
            at,
        }
    }

    /// Frees the held coefficients that pull hardest, of those that pull more than noise.
    fn release(&mut self) -> Result<bool> {
        let (model, Position { offset, gradient, .. }) = (self.model, &mut *self.at);
        let balance = model.balance(gradient, offset, self.face.free());
        let noise = model.gradient_noise(offset);
        self.is_free.fill(false);
        self.face.free().iter().for_each(|&j| self.is_free[j] = true);
        let pull = |j: usize| model.pull(j, offset, gradient);
        let pulls = |&j: &usize| !self.is_free[j] && pull(j) > noise * model.leverage(j, balance);
        self.entering.clear();
        self.entering.extend((0..offset.len()).filter(pulls));
        if let Some(traders) = balance.traders.filter(|traders| traders.iter().any(pulls)) {
            // One coefficient alone cannot move along the equality.
            self.entering.splice(.., traders);
        }
        // The strongest come first: they are the likeliest to stay, and late rows leave cheaply.
        self.entering.sort_unstable_by(|&a, &b| {
            gradient[b].to_f64().abs().total_cmp(&gradient[a].to_f64().abs())
        });
        let before = self.face.free().len();
        self.face.release(&self.entering, self.batch)?;
        Ok(self.face.free().len() > before)
    }

    fn newton(&mut self) {
        self.face.newton(&self.at.gradient, self.model.shortfall(&self.at.offset), &mut self.step);
    }

    /// Holds the free coefficients that are on a bound.
    fn hold_bounded(&mut self) -> Result<()> {
        self.face.hold(|j| self.model.room(j, &self.at.offset) != (true, true))
    }

    /// Takes whole Newton steps, and holds every coefficient that crosses a bound, until none does.
    /// This reaches the minimum of a face in a few solves, but not always a lower one.
    fn leap(&mut self) -> Result<bool> {
        let model = self.model;
        let mut clipped = Vec::new();
        loop {
            self.newton();
            clipped.clear();
            for (&j, &change) in self.face.free().iter().zip(&self.step) {
                let wanted = self.at.offset[j] + change;
                self.at.offset[j] = model.clamp(j, wanted);
                if self.at.offset[j] != wanted {
                    clipped.resize(self.at.offset.len(), T::ZERO);
                    clipped[j] = self.at.offset[j] - wanted;
                }
            }
            let (moved_equality, before) = (self.face.moves_equality(), self.face.free().len());
            self.hold_bounded()?;
            if clipped.is_empty() {
                return Ok(true);
            }
            if self.face.free().len() == before || moved_equality && !self.face.moves_equality() {
                return Ok(false);
            }
            // The gradient on the face was zero before the clipping.
            self.at.gradient.fill(T::ZERO);
            model.design.add_product(
                &mut self.at.gradient,
                &clipped,
                self.face.free().iter().copied(),
            );
            model.task.threads.check()?;
        }
    }

    /// Follows Newton steps only as far as the first bound, and holds the coefficients that meet
    /// it. The objective falls all the way.
    fn walk(&mut self) -> Result<()> {
        let model = self.model;
        loop {
            self.newton();
            let Position { offset, gradient, .. } = &mut *self.at;
            let share_within_bounds = |j: usize, from: T, change: T| {
                let reached = model.clamp(j, from + change);
                if reached == from + change { T::from(1.0) } else { (reached - from) / change }
            };
            let moves = || self.face.free().iter().copied().zip(self.step.iter().copied());
            let shares = moves().map(|(j, change)| share_within_bounds(j, offset[j], change));
            let share =
                shares.fold(T::from(1.0), |least, share| if share < least { share } else { least });
            self.is_free.fill(true);
            for (j, change) in moves() {
                let blocks = share_within_bounds(j, offset[j], change) <= share;
                offset[j] =
                    model.clamp(j, offset[j] + if blocks { change } else { change * share });
                gradient[j] = gradient[j] * (T::from(1.0) - share);
                self.is_free[j] = !blocks;
            }
            if share >= T::from(1.0) {
                return self.hold_bounded();
            }
            self.face.hold(|j| !self.is_free[j])?;
            model.task.threads.check()?;
        }
    }

    fn return_to_origin(&mut self, face: Vec<usize>) -> Result<()> {
        self.at.offset.clone_from(&self.origin);
        self.at.evaluate(self.model);
        self.face.reset(face)?;
        self.model.balance(&mut self.at.gradient, &self.at.offset, self.face.free());
        Ok(())
    }
}

impl<T: Real> Iterate for ActiveSet<'_, '_, T> {
    fn state(&self) -> State {
        self.at.state(self.model, 1.0)
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(self.idle_steps < MOST_IDLE_STEPS && (!self.settled || self.release()?))
    }

    fn step(&mut self) -> Result<()> {
        let (model, face) = (self.model, self.face.free().to_vec());
        self.origin.clone_from(&self.at.offset);
        let (before, noise) = (self.at.value, T::from(model.value_noise(&self.origin)));

        let landed = self.leap()?;
        self.at.evaluate(model);
        let moved = self.at.value < before - noise || self.face.free().len() == face.len();
        if landed && moved && self.at.value <= before + noise {
            self.batch = (2 * self.batch).min(self.origin.len());
        } else {
            self.batch = self.batch.div_ceil(4).max(2);
            self.return_to_origin(face.clone())?;
            self.walk()?;
            self.at.evaluate(model);
        }

        self.settled = true;
        if self.at.value < self.lowest {
            (self.lowest, self.idle_steps) = (self.at.value, 0);
        } else {
            self.idle_steps += 1;
        }
        let slack = noise.times(1e3) + T::from(1e-12 * before.to_f64().abs());
        if self.at.value.partial_cmp(&(before + slack)).is_none_or(|order| order.is_gt()) {
            // The face is too ill-conditioned for this precision.
            self.idle_steps = MOST_IDLE_STEPS;
            self.return_to_origin(face)?;
        }
        model.balance(&mut self.at.gradient, &self.at.offset, self.face.free());
        Ok(())
    }
}
