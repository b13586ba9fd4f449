//! How one column enters the scaled problem.

use qd::Quad;

use crate::linalg::reciprocal_power_of_two;
use crate::problem::Task;

/// The scaled column is `x / unit · shrink`, less its mean when the intercept is free. With its
/// ridge it has a mean square near one. Both factors are powers of two, so limits scale exactly.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub shrink: f64,
    /// The mean of the scaled column before centring.
    pub mean: Quad,
    /// Its root mean square before centring, against which its rounding is measured.
    pub magnitude: f64,
    /// Its mean square as the problem has it. Zero for a column that is nothing but rounding.
    pub energy: f64,
    /// The penalty on the scaled coefficient is ridge · z² / 2.
    pub ridge: f64,
    /// The column's deviation in the user's units.
    pub deviation: f64,
}

impl Axis {
    /// From the mean and variance of `x / unit`.
    pub fn new(
        task: &Task<'_>,
        j: usize,
        centred: bool,
        unit: f64,
        mean: Quad,
        variance: f64,
    ) -> Self {
        let mean_square = variance + mean.0 * mean.0;
        let energy = if centred { variance } else { mean_square };
        let energy = if energy > f64::EPSILON.powi(2) * mean_square { energy } else { 0.0 };
        let deviation = variance.sqrt() * unit;
        let ridge_root = task.penalty.ridge_root(j, deviation) / unit;
        let size = energy.sqrt().max(ridge_root);
        let unscaled = Self {
            shrink: 1.0,
            mean,
            magnitude: mean_square.sqrt(),
            energy,
            ridge: 0.0,
            deviation,
        };
        let shrink = if size > 0.0 { reciprocal_power_of_two(size) } else { 1.0 };
        Self { ridge: (ridge_root * shrink).powi(2), ..unscaled.scaled(shrink) }
    }

    /// Whether the objective is blind to this coefficient.
    pub fn is_idle(&self) -> bool {
        self.energy == 0.0 && self.ridge == 0.0
    }

    /// The factor on `x / unit` inside the objective.
    pub fn gain(&self) -> f64 {
        if self.energy > 0.0 { self.shrink } else { 0.0 }
    }

    /// The mean square that rounding the stored values can account for.
    pub fn blur(&self) -> f64 {
        if self.energy > 0.0 { (0.5 * f64::EPSILON * self.magnitude).powi(2) } else { 0.0 }
    }

    pub fn scaled(self, by: f64) -> Self {
        Self {
            shrink: self.shrink * by,
            mean: Quad(self.mean.0 * by, self.mean.1 * by),
            magnitude: self.magnitude * by,
            energy: self.energy * by * by,
            ridge: self.ridge * by * by,
            ..self
        }
    }
}
