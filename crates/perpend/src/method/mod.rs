//! The methods. Each is a state and a step, run by [`Run`](crate::driver::Run).

mod active_set;
mod direct;
mod dual;
mod general;
mod guess;
mod start;

pub use active_set::ActiveSet;
pub use direct::{Decomposition, Direct};
pub use dual::{Dual, RowDecomposition};
pub use general::General;
pub use guess::guess;
pub use start::vertex;

use crate::driver::State;
use crate::linalg::Real;
use crate::model::Quadratic;

/// A point of a model, with the objective and the balanced gradient there.
pub struct Position<T> {
    pub offset: Vec<T>,
    pub gradient: Vec<T>,
    pub value: T,
}

impl<T: Real> Position<T> {
    pub fn new(model: &Quadratic<'_, T>, offset: Vec<T>) -> Self {
        let mut gradient = Vec::new();
        let value = model.evaluate(&offset, &mut gradient);
        Self { offset, gradient, value }
    }

    pub fn at_anchor(model: &Quadratic<'_, T>) -> Self {
        Self::new(model, vec![T::ZERO; model.design.size()])
    }

    /// Brings the objective and gradient up to date with the offset.
    pub fn evaluate(&mut self, model: &Quadratic<'_, T>) {
        self.value = model.evaluate(&self.offset, &mut self.gradient);
    }

    fn state(&self, model: &Quadratic<'_, T>, rate: f64) -> State {
        let (unit, user) = (model.unit(), model.task.region());
        // Every iterate meets the other constraints.
        let limits_intercept = user.intercept.0.is_finite() || user.intercept.1.is_finite();
        let breach = || user.violation(&model.coef(&self.offset), model.intercept(&self.offset));
        State {
            loss: self.value.to_f64().max(0.0) * unit * unit,
            gradient_norm: model.unopposed(&self.offset, &self.gradient) * unit,
            violation: if limits_intercept { breach() } else { 0.0 },
            rate,
            validation_loss: f64::NAN,
        }
    }
}
