//! The step δ that minimises |r − J δ|² / 2 + Σ damping · δ² / 2 within the constraints.

use super::job::Job;
use super::linear::{Care, Linearisation};
use super::scaled::Scaled;
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::{Extended, Factor, Real};
use crate::polyhedron::{Cost, Line, Metric, Polyhedron};

/// Rounding moves a point off a row by about this share of its terms.
const ROW_ROUNDING: f64 = 1e-13;

#[derive(Clone)]
pub struct Step {
    /// Where it ends: every parameter, the fixed ones too.
    pub point: Vec<f64>,
    /// The fall in the loss that the linearisation predicts.
    pub gain: f64,
    /// The force of the bounds on each parameter, and then that of each row.
    pub forces: Vec<f64>,
    /// Whether the damped matrix was positive definite. If not, some parameters stayed put.
    pub is_definite: bool,
}

impl Job<'_> {
    /// `damping` has an entry for each moving parameter.
    pub fn step(&self, from: &[f64], linear: &Linearisation, damping: &[f64]) -> Result<Step> {
        match linear.care {
            Care::Extended => self.step_in::<Extended>(from, linear, damping),
            Care::Rough | Care::Fine => self.step_in::<f64>(from, linear, damping),
        }
    }

    fn step_in<T: Real>(
        &self,
        from: &[f64],
        linear: &Linearisation,
        damping: &[f64],
    ) -> Result<Step> {
        let (moving, threads) = (self.moving, self.threads);
        let scaled = Scaled::<T>::damped(linear, damping);
        let (factor, units) = (scaled.factor(threads)?, &scaled.units);
        let is_definite = factor.members().len() == moving.len();

        let mut moves: Vec<T> =
            (0..moving.len()).map(|k| linear.pull::<T>(k).times(units[k])).collect();
        let (mut point, mut forces) = (from.to_vec(), Vec::new());
        if self.is_constrained {
            forces = self.constrain(&factor, units, &mut moves, &mut point)?;
        } else {
            factor.solve_scattered(&mut moves);
            for (k, &j) in moving.iter().enumerate() {
                moves[k] = moves[k].times(units[k]);
                point[j] += moves[k].to_f64();
            }
        }

        let pulls = || (0..moving.len()).map(|k| linear.pull::<T>(k));
        let descent = pulls().zip(&moves).fold(T::ZERO, |sum, (pull, &by)| sum + pull * by);
        let curved = linear.half_square(&moves);
        let mut gain = (descent - curved).to_f64();
        if !self.rows.is_empty() {
            // Against a row, the gradient is large, and would turn that rounding into a gain.
            let terms: f64 =
                pulls().zip(moving).map(|(pull, &j)| pull.size() * from[j].abs()).sum();
            let saving = self.soft_cost(from) - self.soft_cost(&point);
            gain = (gain + saving - ROW_ROUNDING * terms).max(curved.to_f64());
        }
        Ok(Step { point, gain, forces, is_definite })
    }

    /// Turns `moves` from the scaled pull into the step, takes it, and returns the forces.
    fn constrain<T: Real>(
        &self,
        factor: &Factor<T>,
        moving_units: &[f64],
        moves: &mut [T],
        point: &mut [f64],
    ) -> Result<Vec<f64>> {
        let region = &self.feasible.region;
        // A fixed parameter is measured in its own size, so that it swamps no other.
        let mut units: Vec<f64> =
            point.iter().map(|&it| crate::linalg::unit_of(it.abs())).collect();
        let mut gradient = vec![T::ZERO; point.len()];
        for (k, &j) in self.moving.iter().enumerate() {
            (units[j], gradient[j]) = (moving_units[k], -moves[k]);
        }
        let own = region.bounds().enumerate().map(|(j, (lower, upper))| {
            Line::new(&[(j, 1.0)], |j| units[j], Cost::of_coefficient(lower, upper, 0.0))
        });
        let shared = self.rows.iter().map(|row| {
            Line::new(&row.terms, |j| units[j], Cost::of_row(row).times(self.target.weight))
        });
        let mut polyhedron = Polyhedron::new(own.chain(shared).collect(), point.len());
        let start: Vec<T> = point.iter().zip(&units).map(|(it, unit)| T::from(it / unit)).collect();
        let (metric, mut end) = (Selection { factor, moving: self.moving }, start.clone());
        polyhedron.minimise(&metric, &mut end, &gradient, self.threads)?;
        if !self.rows.is_empty() {
            // A second pass with no pull left undoes what a long first step lost to rounding.
            gradient.fill(T::ZERO);
            polyhedron.add_forces(&mut gradient);
            gradient.iter_mut().for_each(|entry| *entry = -*entry);
            polyhedron.minimise(&metric, &mut end, &gradient, self.threads)?;
        }
        for (k, &j) in self.moving.iter().enumerate() {
            moves[k] = (end[j] - start[j]).times(units[j]);
            point[j] = clamp(end[j].to_f64() * units[j], region.lower[j], region.upper[j]);
        }
        Ok((0..point.len() + self.rows.len()).map(|line| polyhedron.force(line)).collect())
    }
}

/// A factor of the moving parameters, as a metric on them all.
struct Selection<'a, T> {
    factor: &'a Factor<T>,
    moving: &'a [usize],
}

impl<T: Real> Metric<T> for Selection<'_, T> {
    fn size(&self) -> usize {
        self.factor.members().len()
    }

    fn whiten(&self, v: &[T], whitened: &mut [T]) {
        whitened.iter_mut().zip(self.factor.members()).for_each(|(w, &k)| *w = v[self.moving[k]]);
        self.factor.forward(whitened);
    }

    fn add_step(&self, whitened: &mut [T], step: &mut [T]) {
        self.factor.backward(whitened);
        for (&w, &k) in whitened.iter().zip(self.factor.members()) {
            step[self.moving[k]] = step[self.moving[k]] + w;
        }
    }
}
