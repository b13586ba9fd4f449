//! The largest and smallest curvature of the loss on scaled columns, by the method of Lanczos.

use faer::Mat;
use fastrand::Rng;

use super::{Loss, Space};
use crate::Result;
use crate::linalg::routines::eigenvalues;
use crate::linalg::{Basis, length};
use crate::random::normal;

/// Each step on the rows is a read of them.
const STEPS_ON_ROWS: usize = 12;
const STEPS_ON_MOMENTS: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Curvature {
    pub largest: f64,
    /// The least that is not zero, of those found.
    pub smallest: f64,
}

impl Curvature {
    pub fn of(loss: &mut Loss<'_>, space: &Space) -> Result<Self> {
        let (size, rng) = (space.size(), &mut Rng::with_seed(0));
        let steps = size.min(if loss.is_on_rows() { STEPS_ON_ROWS } else { STEPS_ON_MOMENTS });
        let roots = Vec::from_iter(space.metric.iter().map(|metric| metric.sqrt()));
        let (mut basis, mut shares) = (Basis::new(size.max(1)), Vec::new());
        let (mut next, mut tridiagonal) =
            (Vec::from_iter((0..size).map(|_| normal(rng))), Mat::zeros(steps, steps));
        let (mut rest, mut found) = (length(&next), 0);
        while found < steps {
            basis.push(&next, &shares);
            let unscaled = Vec::from_iter(next.iter().zip(&roots).map(|(v, root)| v / rest * root));
            loss.product(&unscaled, &mut next)?;
            next.iter_mut().zip(&roots).for_each(|(v, root)| *v *= root);
            if found > 0 {
                tridiagonal[(found, found - 1)] = rest;
            }
            rest = basis.split(&mut next, &mut shares);
            (tridiagonal[(found, found)], found) = (shares[found], found + 1);
            if rest <= 1e-10 * length(&shares) {
                break;
            }
        }
        let values = eigenvalues(tridiagonal.submatrix(0, 0, found, found), None, loss.threads);
        // Until the steps span the space, the largest value is a little short of the truth.
        let margin = if found < size && found == steps { 1.02 } else { 1.0 };
        let largest = values
            .last()
            .map(|value| value * margin)
            .filter(|value| value.is_normal())
            .unwrap_or(1.0);
        let smallest =
            values.iter().copied().find(|&value| value > 1e-13 * largest).unwrap_or(largest);
        Ok(Self { largest, smallest })
    }

    pub fn condition(self) -> f64 {
        self.largest / self.smallest
    }
}
