//! The direction of two-metric projection. On the free unknowns, the limited-memory recursion of
//! BFGS bends the steepest one. Its end is then projected in the plain metric.

use std::collections::VecDeque;

use super::face::Face;
use super::{Point, Space};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::Real;

pub struct Compass {
    pub face: Face,
    /// The last steps, each with the change of the gradient along it, from the newest.
    pub pairs: VecDeque<[Vec<f64>; 2]>,
    /// The factor on the plain metric, from the last step.
    pub reach: f64,
    /// The least and the most that it may be.
    reaches: (f64, f64),
    target: Vec<f64>,
    scratch: Vec<f64>,
}

impl Compass {
    /// The reach stays within a factor of `leeway` of where it starts.
    pub fn new(space: &Space, reach: f64, leeway: f64) -> Self {
        let zeros = || vec![0.0; space.size()];
        Self {
            face: Face::new(space),
            pairs: VecDeque::new(),
            reach,
            reaches: (reach / leeway, reach * leeway),
            target: zeros(),
            scratch: zeros(),
        }
    }

    /// Room for the next pair. It is that of the oldest, once there are more than `memory`.
    pub fn spare_pair(&mut self, memory: usize) -> [Vec<f64>; 2] {
        let spare = (self.pairs.len() > memory).then(|| self.pairs.pop_back()).flatten();
        spare.unwrap_or_else(|| [0; 2].map(|_| vec![0.0; self.target.len()]))
    }

    /// Moves x by `rate` times the step to the target. A whole step lands on its bounds exactly.
    pub fn advance(&self, space: &Space, x: &mut [f64], rate: f64, step: &[f64]) {
        if rate == 1.0 {
            x.copy_from_slice(&self.target);
        } else {
            let bounds = self.face.lower.iter().zip(&self.face.upper);
            for ((x, step), (&lower, &upper)) in x.iter_mut().zip(step).zip(bounds) {
                *x = clamp(*x + rate * step, lower, upper);
            }
        }
        space.feasible.region.settle(&mut x[..space.feasible.columns()]);
    }

    /// Sets the target from the newest pairs, writes the step to it, and returns the slope of that.
    pub fn aim(
        &mut self,
        space: &Space,
        at: &Point,
        pairs: usize,
        step: &mut [f64],
    ) -> Result<f64> {
        let Self { face, target: way, scratch, .. } = self;
        way.copy_from_slice(&face.slope);
        let mut used = Vec::with_capacity(pairs);
        for [step, change] in self.pairs.iter().take(pairs) {
            let free = face.restrict(change, scratch);
            let bend = f64::dot(step, free);
            if bend > 0.0 {
                let share = f64::dot(step, way) / bend;
                f64::add_scaled(way, -share, free);
                if used.is_empty() {
                    face.precondition(space, free, 1.0);
                    self.reach =
                        (bend / f64::dot(free, change)).clamp(self.reaches.0, self.reaches.1);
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
