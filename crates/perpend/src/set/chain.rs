//! x₁ ≤ x₂ ≤ …, by pooling adjacent violators. Each pool takes the one value that is best for all
//! of its members, which is right for any convex cost of each.

use super::prox::{Coupling, Terms, shrink};
use crate::Result;
use crate::constraint::clamp;

pub struct Chain {
    pools: Vec<Pool>,
}

#[derive(Clone, Copy)]
struct Pool {
    members: usize,
    /// Σ 1 / step, and the mean under those weights.
    weight: f64,
    mean: f64,
    lasso: f64,
    lower: f64,
    upper: f64,
    value: f64,
}

impl Chain {
    pub fn with_capacity(size: usize) -> Self {
        Self { pools: Vec::with_capacity(size) }
    }
}

impl Pool {
    /// The same pool at its best value.
    fn settled(self) -> Self {
        let free =
            if self.lasso > 0.0 { shrink(self.mean, self.lasso / self.weight) } else { self.mean };
        Self { value: clamp(free, self.lower, self.upper), ..self }
    }

    fn merge(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let merged = Self {
            members: self.members + other.members,
            weight,
            mean: self.mean * (self.weight / weight) + other.mean * (other.weight / weight),
            lasso: self.lasso + other.lasso,
            lower: self.lower.max(other.lower),
            upper: self.upper.min(other.upper),
            ..self
        };
        merged.settled()
    }
}

impl Coupling for Chain {
    fn apply(&mut self, mut point: &mut [f64], terms: Terms<'_>) -> Result<()> {
        for (&mean, term) in point.iter().zip(terms.each()) {
            let (lasso, lower, upper) = (term.lasso, term.lower, term.upper);
            let mut pool = Pool {
                members: 1,
                weight: term.step.recip(),
                mean,
                lasso,
                lower,
                upper,
                value: mean,
            }
            .settled();
            while let Some(before) = self.pools.pop_if(|before| before.value > pool.value) {
                pool = before.merge(pool);
            }
            self.pools.push(pool);
        }
        for pool in self.pools.drain(..) {
            point.split_off_mut(..pool.members).unwrap_or_default().fill(pool.value);
        }
        Ok(())
    }
}
