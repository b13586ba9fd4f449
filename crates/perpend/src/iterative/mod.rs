//! The iterative methods, for least squares and for any smooth function.
//!
//! Inside, each is a `Stepper` on an `Objective`, watched by one monitor.

mod admm;
mod compass;
mod conjugate;
mod coordinate;
mod curvature;
mod descent;
mod face;
mod full_batch;
mod judge;
mod lazy;
mod least_squares;
mod loss;
mod minimize;
mod monitor;
mod rate_finder;
mod setup;
mod space;
mod stochastic;
mod two_metric;
mod update;

pub use descent::{Direction, GradientDescent, StepRule};
pub(crate) use full_batch::FullBatch;
use judge::Residual;
pub(crate) use least_squares::solve;
use loss::Loss;
pub(crate) use loss::read_rows;
pub use minimize::{GradientCheck, Minimize, Minimum, SmoothFunction, check_gradient};
pub use rate_finder::RateSweep;
pub(crate) use space::{Point, Space};

use crate::Result;

/// A smooth function.
pub(crate) trait Objective {
    const IS_QUADRATIC: bool;

    /// Writes the gradient at x, and returns the value.
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64>;
}

/// An iterative method: a state and a step.
pub(crate) trait Stepper<F> {
    /// The answer so far.
    fn point(&self) -> &Point;

    /// The rate of the last step.
    fn rate(&self) -> f64;

    /// The loss is about `gap` above the optimum.
    fn step(&mut self, space: &Space, objective: &mut F, gap: f64) -> Result<()>;

    /// Evaluates the point afresh, if its loss and gradient come from a recurrence.
    fn measure(&mut self, _: &Space, _: &mut F) -> Result<()> {
        Ok(())
    }

    /// From the method's own multipliers. Only such a method may have infeasible points.
    fn residual(&self) -> Option<&Residual> {
        None
    }

    /// How far the method's own variables are from settled, relative to their size.
    fn error(&self) -> f64 {
        0.0
    }
}
