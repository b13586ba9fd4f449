//! Two-metric projection on a function that is not quadratic: each step backtracks until it gains.

use crate::Result;
use crate::iterative::compass::Compass;
use crate::iterative::{Objective, Point, Space, Stepper};
use crate::linalg::Real;

const MEMORY: usize = 16;

/// A bent direction gets a few trials, and then the steepest one gets many.
const ATTEMPTS: [(usize, usize); 2] = [(MEMORY, 6), (0, 100)];

/// The share of the slope's promise that a step must keep.
const SUFFICIENT: f64 = 1e-4;

pub struct QuasiNewton {
    at: Point,
    trial: Point,
    compass: Compass,
    rate: f64,
}

impl QuasiNewton {
    /// The first step suits this `curvature`.
    pub fn new(space: &Space, at: Point, curvature: f64) -> Self {
        let compass = Compass::new(space, curvature.recip(), 1e150);
        Self { trial: at.clone(), at, compass, rate: f64::NAN }
    }

    /// Returns whether the trial point has gained.
    fn search(
        &mut self,
        space: &Space,
        function: &mut impl Objective,
        (pairs, trials): (usize, usize),
        step: &mut [f64],
    ) -> Result<bool> {
        let Self { at, trial, compass, rate } = self;
        let slope = compass.aim(space, at, pairs, step)?;
        *rate = 1.0;
        for _ in (0..trials).take_while(|_| slope < 0.0) {
            trial.x.copy_from_slice(&at.x);
            compass.advance(space, &mut trial.x, *rate, step);
            space.evaluate(function, trial)?;
            let (rise, promise) = (at.rise(trial), *rate * slope);
            if rise <= SUFFICIENT * promise + at.noise() {
                return Ok(pairs == 0 || trial.x != at.x);
            }
            // The lowest point of the parabola through what is known.
            let lowest = 0.5 * promise / (promise - rise);
            *rate *= if lowest.is_nan() { 0.25 } else { lowest.clamp(0.1, 0.5) };
        }
        Ok(false)
    }
}

impl<F: Objective> Stepper<F> for QuasiNewton {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.rate
    }

    fn step(&mut self, space: &Space, function: &mut F, _gap: f64) -> Result<()> {
        self.compass.face.find(space, &self.at)?;
        let [mut step, mut change] = self.compass.spare_pair(MEMORY);
        if !self.search(space, function, ATTEMPTS[0], &mut step)? {
            self.compass.pairs.clear();
            if !self.search(space, function, ATTEMPTS[1], &mut step)? {
                // A reach that suited a steep place can be too short to move x at all.
                if step.iter().all(|&change| change == 0.0) {
                    self.compass.reach = (1e4 * self.compass.reach).min(1e200);
                }
                return Ok(());
            }
        }
        let Self { at, trial, compass, rate } = self;
        for j in 0..step.len() {
            (step[j], change[j]) = (trial.x[j] - at.x[j], trial.gradient[j] - at.gradient[j]);
        }
        if f64::dot(&step, &change) > 0.0 {
            compass.pairs.push_front([step, change]);
        } else {
            // Where the function bends down, longer steps gain more.
            compass.pairs.clear();
            compass.reach = (4.0 * *rate * compass.reach).min(1e200);
        }
        std::mem::swap(at, trial);
        Ok(())
    }
}
