//! Conjugate gradient, preconditioned by the scales of the columns.

use super::{Loss, Point, Space, Stepper};
use crate::Result;
use crate::linalg::Real;

/// The recurrences for minimising any definite quadratic.
pub struct Krylov {
    direction: Vec<f64>,
    product: Vec<f64>,
    /// The squared length of the last gradient; zero before the first.
    square: f64,
}

impl Krylov {
    pub fn new(size: usize) -> Self {
        Self { direction: vec![0.0; size], product: vec![0.0; size], square: 0.0 }
    }

    pub fn restart(&mut self) {
        self.square = 0.0;
    }

    /// Moves x and its gradient. Returns the rate, and how much the quadratic fell.
    pub fn step(
        &mut self,
        metric: &[f64],
        x: &mut [f64],
        gradient: &mut [f64],
        multiply: impl FnOnce(&[f64], &mut [f64]) -> Result<()>,
    ) -> Result<(f64, f64)> {
        let square: f64 = gradient.iter().zip(metric).map(|(g, metric)| g * metric * g).sum();
        let kept = if self.square > 0.0 { square / self.square } else { 0.0 };
        for ((direction, g), metric) in self.direction.iter_mut().zip(&*gradient).zip(metric) {
            *direction = kept * *direction - metric * g;
        }
        multiply(&self.direction, &mut self.product)?;
        let (slope, bend) =
            (f64::dot(gradient, &self.direction), f64::dot(&self.product, &self.direction));
        let rate = if bend > 0.0 { -slope / bend } else { 0.0 };
        f64::add_scaled(x, rate, &self.direction);
        f64::add_scaled(gradient, rate, &self.product);
        self.square = square;
        Ok((rate, -0.5 * rate * slope))
    }
}

pub struct ConjugateGradient {
    at: Point,
    krylov: Krylov,
    rate: f64,
    /// The loss when it last came from the data, and not from the recurrence.
    measured: f64,
}

impl ConjugateGradient {
    pub fn new(at: Point) -> Self {
        Self { krylov: Krylov::new(at.x.len()), rate: f64::NAN, measured: at.loss, at }
    }
}

impl<'a> Stepper<Loss<'a>> for ConjugateGradient {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.rate
    }

    fn step(&mut self, space: &Space, loss: &mut Loss<'a>, _gap: f64) -> Result<()> {
        let Point { x, gradient, smooth, loss: total } = &mut self.at;
        let (rate, fall) =
            self.krylov.step(&space.metric, x, gradient, |v, out| loss.product(v, out))?;
        (self.rate, *smooth, *total) = (rate, *smooth - fall, *total - fall);
        if !loss.is_on_rows() || self.at.loss < 1e-3 * self.measured {
            self.measure(space, loss)?;
        }
        Ok(())
    }

    fn measure(&mut self, space: &Space, loss: &mut Loss<'a>) -> Result<()> {
        space.evaluate(loss, &mut self.at)?;
        self.measured = self.at.loss;
        Ok(())
    }
}
