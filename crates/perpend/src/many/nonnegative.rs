//! Many non-negative problems with one Hessian, each from a point that is near its answer.

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef, unzip, zip};

use super::pivoting::{Pivoting, Steps};
use crate::constraint::Region;
use crate::linalg::reciprocal_power_of_two;
use crate::{Result, Threads};

/// This pull toward the present point lets the Hessian be singular, and moves no stationary point.
const PROXIMITY: f64 = 1e-11;

pub(crate) struct Nonnegative {
    /// Powers of two that bring the diagonal near 1.
    units: Vec<f64>,
    hessian: Mat<f64>,
    region: Region,
}

impl Nonnegative {
    pub fn new(hessian: &Mat<f64>) -> Self {
        let size = hessian.nrows();
        let unit = |j| match hessian[(j, j)] {
            square if square > 1e-290 => reciprocal_power_of_two(square.sqrt()),
            _ => 1.0,
        };
        let units: Vec<f64> = (0..size).map(unit).collect();
        let scaled = |i, j| hessian[(i, j)] * units[i] * units[j] + PROXIMITY * f64::from(i == j);
        let region = Region { lower: vec![0.0; size], ..Region::whole_space(size) };
        Self { hessian: Mat::from_fn(size, size, scaled), units, region }
    }

    /// Writes the minimum for each row of `points`, where the gradient is that row of `gradients`.
    pub fn solve(
        &self,
        points: MatRef<'_, f64>,
        gradients: &Mat<f64>,
        mut minima: MatMut<'_, f64>,
        threads: Threads<'_>,
    ) -> Result<()> {
        let (targets, size) = points.shape();
        let mut steps = Steps::new(targets, size);
        for (j, &unit) in self.units.iter().enumerate() {
            let reciprocal = unit.recip();
            zip!(steps.anchor.col_mut(j), points.col(j))
                .for_each(|unzip!(to, from)| *to = from * reciprocal);
            zip!(steps.gradient.col_mut(j), gradients.col(j))
                .for_each(|unzip!(to, from)| *to = from * unit);
        }
        let mut pivoting = Pivoting::new(&self.hessian, &self.region, targets);
        pivoting.hold_zeros(&steps.anchor);
        pivoting.solve(&mut steps, None, threads)?;

        // Where rounding kept the pivots from ending, a gradient step this short is always safe.
        let (Steps { point, anchor, gradient, .. }, rate) = (steps, 0.5 / size as f64);
        for (j, &unit) in self.units.iter().enumerate() {
            let all =
                zip!(minima.rb_mut().col_mut(j), point.col(j), anchor.col(j), gradient.col(j));
            all.for_each(|unzip!(minimum, found, anchor, slope)| {
                *minimum =
                    unit * if found.is_nan() { (anchor - rate * slope).max(0.0) } else { *found };
            });
        }
        Ok(())
    }
}
