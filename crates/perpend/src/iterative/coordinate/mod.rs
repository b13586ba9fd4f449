//! Coordinate descent on a working set: b_j ← place(b_j − g_j / H_jj), one j after another.
//!
//! A step takes the coefficients that are off zero and their bounds, and those that pull hardest.
//! It sweeps over them with their block of the Hessian, and then looks at all gradients again.

mod sparse;

pub use sparse::{Patience, sweep};

use super::{Loss, Point, Space, Stepper};
use crate::Result;
use crate::linalg::Real;
use crate::set::Prox;

const FEWEST_TO_ENTER: usize = 32;
const LARGEST_SET: usize = 1024;
const MOST_SWEEPS: usize = 200;

pub struct Coordinate {
    at: Point,
    prox: Prox,
    tol: f64,
}

impl Coordinate {
    pub fn new(space: &Space, at: Point, tol: f64) -> Result<Self> {
        Ok(Self { at, prox: space.prox()?, tol })
    }

    fn working_set(&self, space: &Space) -> Vec<usize> {
        let Point { x, gradient, .. } = &self.at;
        let pull = |(j, &metric): (usize, &f64)| {
            (
                j,
                (self.prox.place(j, x[j] - metric * gradient[j], metric) - x[j]).abs()
                    / metric.sqrt(),
            )
        };
        let is_loose = |j: usize| {
            let (lower, upper) = space.feasible.region.bounds_of(j);
            lower < x[j] && x[j] < upper && x[j] != 0.0
        };
        let mut pulls = Vec::from_iter(
            space.metric.iter().enumerate().map(pull).filter(|it| it.1 > 0.0 || is_loose(it.0)),
        );
        pulls.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let mut room = pulls.iter().filter(|it| is_loose(it.0)).count().max(FEWEST_TO_ENTER);
        let fits =
            |j: &usize| is_loose(*j) || room.checked_sub(1).inspect(|left| room = *left).is_some();
        let mut set = Vec::from_iter(pulls.iter().map(|it| it.0).filter(fits).take(LARGEST_SET));
        set.sort_unstable();
        set
    }
}

impl<'a> Stepper<Loss<'a>> for Coordinate {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        1.0
    }

    fn step(&mut self, space: &Space, loss: &mut Loss<'a>, _gap: f64) -> Result<()> {
        if sweep(space, loss, &mut self.at, self.tol, Patience::Always)?.is_some() {
            return Ok(());
        }
        let set = self.working_set(space);
        let hessian = loss.hessian(&set)?;
        let mut slopes = Vec::from_iter(set.iter().map(|&j| self.at.gradient[j]));
        let mut first_gain = None;
        for _ in 0..MOST_SWEEPS {
            let mut gain = 0.0;
            for (k, &j) in set.iter().enumerate() {
                let step =
                    if hessian[(k, k)] > 0.0 { hessian[(k, k)].recip() } else { space.metric[j] };
                let moved = self.prox.place(j, self.at.x[j] - step * slopes[k], step);
                let change = moved - std::mem::replace(&mut self.at.x[j], moved);
                if change != 0.0 {
                    f64::add_scaled(&mut slopes, change, hessian.col_as_slice(k));
                    gain += change * change / step;
                }
            }
            if gain <= 1e-4 * *first_gain.get_or_insert(gain) {
                break;
            }
        }
        space.evaluate(loss, &mut self.at)
    }
}
