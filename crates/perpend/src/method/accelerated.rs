//! Accelerated projected gradient, to guess the active set before anything is factorised:
//! z⁺ = project(v − rate · ∇f(v)), v⁺ = z⁺ + (k − 1) / (k + 2) · (z⁺ − z).
//!
//! The rate follows the curvature along each step. A step that raises the objective is not taken,
//! and restarts the momentum.

use super::Position;
use crate::Result;
use crate::driver::{Iterate, State};
use crate::linalg::Real;
use crate::model::Quadratic;

const MOST_STEPS: usize = 40;

pub struct Accelerated<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    at: &'r mut Position<T>,
    previous: Position<T>,
    trial: Position<T>,
    projected: Vec<f64>,
    rate: f64,
    steps: usize,
    steps_since_restart: usize,
    /// For how many steps almost no coefficient has met or left a bound.
    calm_steps: usize,
}

impl<'r, 'a, T: Real> Accelerated<'r, 'a, T> {
    pub fn new(model: &'r Quadratic<'a, T>, at: &'r mut Position<T>) -> Self {
        let copy = || Position {
            offset: at.offset.clone(),
            gradient: at.gradient.clone(),
            value: at.value,
        };
        let (previous, trial, projected) = (copy(), copy(), vec![0.0; at.offset.len()]);
        Self {
            model,
            at,
            previous,
            trial,
            projected,
            rate: 1.0,
            steps: 0,
            steps_since_restart: 0,
            calm_steps: 0,
        }
    }

    /// Steps from the extrapolated point into `trial`, and returns the curvature along the way.
    fn try_step(&mut self, momentum: f64) -> f64 {
        // The gradient is linear, so it extrapolates as the point does.
        let ahead = |now: T, then: T| now.to_f64() + momentum * (now - then).to_f64();
        let (at, previous) = (&*self.at, &self.previous);
        let point = |j: usize| ahead(at.offset[j], previous.offset[j]);
        let slope = |j: usize| ahead(at.gradient[j], previous.gradient[j]);
        self.projected
            .iter_mut()
            .enumerate()
            .for_each(|(j, z)| *z = point(j) - self.rate * slope(j));
        self.model.region.project(&mut self.projected);
        self.trial
            .offset
            .iter_mut()
            .zip(&self.projected)
            .for_each(|(to, &from)| *to = T::from(from));
        self.trial.evaluate(self.model);

        let (mut bend, mut square) = (0.0, f64::MIN_POSITIVE);
        for (j, z) in self.projected.iter().enumerate() {
            bend += (z - point(j)) * (self.trial.gradient[j].to_f64() - slope(j));
            square += (z - point(j)).powi(2);
        }
        bend / square
    }
}

impl<T: Real> Iterate for Accelerated<'_, '_, T> {
    fn state(&self) -> State {
        let Position { offset, gradient, value } = &*self.at;
        let free: Vec<usize> =
            (0..offset.len()).filter(|&j| self.model.room(j, offset) == (true, true)).collect();
        let mut balanced =
            Position { offset: offset.clone(), gradient: gradient.clone(), value: *value };
        self.model.balance(&mut balanced.gradient, offset, &free);
        balanced.state(self.model, self.rate)
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(self.steps < MOST_STEPS && self.calm_steps < 3)
    }

    fn step(&mut self) -> Result<()> {
        let k = self.steps_since_restart as f64;
        self.rate *= 1.2;
        for _ in 0..16 {
            let curvature = self.try_step(k / (k + 3.0));
            if curvature * self.rate <= 1.0 {
                break;
            }
            self.rate = (0.5 * self.rate).min(1.0 / curvature);
        }
        self.steps += 1;
        self.steps_since_restart = 0;
        let room = |at: &Position<T>, j| self.model.room(j, &at.offset);
        let size = self.projected.len();
        let changes = (0..size).filter(|&j| room(self.at, j) != room(&self.trial, j)).count();
        self.calm_steps = if changes <= size / 256 { self.calm_steps + 1 } else { 0 };
        if self.trial.value < self.at.value {
            std::mem::swap(&mut self.previous, self.at);
            std::mem::swap(self.at, &mut self.trial);
            self.steps_since_restart = k as usize + 1;
        }
        Ok(())
    }
}
