//! Where a point may go without meeting a kink or leaving its bounds, and its slope there.
//!
//! Which side each unknown is on is random, so these loops choose by masks and not by branches.

use std::hint::select_unpredictable as choose;

use super::{Point, Space};
use crate::Result;
use crate::linalg::Real;
use crate::set::{Coupling, Plane, Terms};
use crate::simd::vectorised;

pub struct Face {
    /// The gradient, less what the constraints and the lasso hold back.
    pub slope: Vec<f64>,
    /// The ends of each unknown's piece, which are equal unless it is free.
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// One for a free unknown, and otherwise zero.
    mask: Vec<f64>,
    kink: Vec<f64>,
    bounds: (Vec<f64>, Vec<f64>),
    plane: Option<Plane>,
}

impl Face {
    pub fn new(space: &Space) -> Self {
        let (region, zeros) = (&space.feasible.region, || vec![0.0; space.size()]);
        let plane = region.equality.as_ref().map(|equality| {
            let mut factors = equality.factors.clone();
            factors.resize(space.size(), 0.0);
            Plane { factors, lower: 0.0, upper: 0.0 }
        });
        let bounds = (0..space.size()).map(|j| region.bounds_of(j)).unzip();
        let (slope, lower, upper, mask, kink) = (zeros(), zeros(), zeros(), zeros(), zeros());
        Self { slope, lower, upper, mask, kink, bounds, plane }
    }

    /// The steepest feasible direction tells which unknowns are free, and on which side of zero.
    pub fn find(&mut self, space: &Space, at: &Point) -> Result<()> {
        let (size, mut way) = (space.size(), std::mem::take(&mut self.slope));
        let (x, gradient) = (&at.x[..size], &at.gradient[..size]);
        let (lasso, metric, way_of) =
            (&space.lasso[..size], &space.metric[..size], &mut way[..size]);
        let (least, most) = (&self.bounds.0[..size], &self.bounds.1[..size]);
        let [lower, upper, kink] =
            [&mut self.lower, &mut self.upper, &mut self.kink].map(|it| &mut it[..size]);
        for j in 0..size {
            lower[j] = choose(x[j] > least[j], f64::NEG_INFINITY, 0.0);
            upper[j] = choose(x[j] < most[j], f64::INFINITY, 0.0);
            kink[j] = choose(x[j] == 0.0, lasso[j], 0.0);
            way_of[j] = -metric[j] * (gradient[j] + (lasso[j] - kink[j]).copysign(x[j]));
        }
        self.project(space, &mut way, 0.0)?;

        let (least, most, way_of) =
            (&self.bounds.0[..size], &self.bounds.1[..size], &mut way[..size]);
        let [lower, upper, mask] =
            [&mut self.lower, &mut self.upper, &mut self.mask].map(|it| &mut it[..size]);
        for j in 0..size {
            let (has_kink, is_positive) =
                (lasso[j] > 0.0, choose(x[j] == 0.0, way_of[j], x[j]) > 0.0);
            let from = choose(has_kink & is_positive & (least[j] < 0.0), 0.0, least[j]);
            let to = choose(has_kink & !is_positive & (most[j] > 0.0), 0.0, most[j]);
            let is_free = (way_of[j] != 0.0) | (from < x[j]) & (x[j] < to);
            (lower[j], upper[j]) = (choose(is_free, from, x[j]), choose(is_free, to, x[j]));
            (mask[j], way_of[j]) = (choose(is_free, 1.0, 0.0), -way_of[j] / metric[j]);
        }
        self.kink.fill(0.0);
        self.slope = way;
        Ok(())
    }

    /// The nearest point of the face, in the plain metric, at which the equality has this total.
    pub fn project(&mut self, space: &Space, point: &mut [f64], total: f64) -> Result<()> {
        let Self { lower, upper, kink, plane, .. } = self;
        let terms = Terms { lower, upper, lasso: kink, steps: &space.metric };
        let Some(plane) = plane else {
            vectorised(
                #[inline(always)]
                || terms.place_all(point),
            );
            return Ok(());
        };
        (plane.lower, plane.upper) = (total, total);
        plane.apply(point, terms)
    }

    pub fn restrict<'s>(&self, v: &[f64], free: &'s mut [f64]) -> &'s mut [f64] {
        free.iter_mut().zip(v).zip(&self.mask).for_each(|((free, v), mask)| *free = v * mask);
        free
    }

    /// Turns a gradient on the free unknowns into a plain step along the equality.
    pub fn precondition(&self, space: &Space, v: &mut [f64], reach: f64) {
        v.iter_mut().zip(&space.metric).for_each(|(v, metric)| *v *= reach * metric);
        let Some(Plane { factors, .. }) = &self.plane else { return };
        let normal = |j: usize| self.mask[j] * space.metric[j] * factors[j];
        let square: f64 = (0..v.len()).map(|j| normal(j) * factors[j]).sum();
        let share = if square > 0.0 { f64::dot(v, factors) / square } else { 0.0 };
        v.iter_mut().enumerate().for_each(|(j, v)| *v -= share * normal(j));
    }

    /// How many times the step from x fits within the face. It is 1 if it ends on a new bound.
    pub fn room(&self, x: &[f64], step: &[f64]) -> f64 {
        let mut room = f64::INFINITY;
        for ((x, step), (lower, upper)) in
            x.iter().zip(step).zip(self.lower.iter().zip(&self.upper))
        {
            let distance = choose(*step > 0.0, upper - x, x - lower);
            if distance < room * step.abs() {
                room = distance / step.abs();
            }
        }
        room
    }
}
