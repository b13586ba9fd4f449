//! The nearest positive semidefinite matrix: the symmetric part, without its negative eigenvalues.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{Mat, Par};

use super::prox::{Coupling, Terms};
use crate::Result;
use crate::linalg::Real;
use crate::linalg::unit_of;

pub struct Psd {
    matrix: Mat<f64>,
    vectors: Mat<f64>,
    values: Diag<f64>,
    scratch: MemBuffer,
}

impl Psd {
    pub fn new(side: usize) -> Self {
        let (vectors, plain) = (ComputeEigenvectors::Yes, Default::default());
        Self {
            matrix: Mat::zeros(side, side),
            vectors: Mat::zeros(side, side),
            values: Diag::zeros(side),
            scratch: MemBuffer::new(self_adjoint_evd_scratch::<f64>(
                side,
                vectors,
                Par::Seq,
                plain,
            )),
        }
    }
}

impl Coupling for Psd {
    fn apply(&mut self, point: &mut [f64], _: Terms<'_>) -> Result<()> {
        let Self { matrix, vectors, values, scratch } = self;
        let side = matrix.nrows();
        let unit = unit_of(point.iter().fold(0.0, |peak, value| value.abs().max(peak)));
        let lower_triangle = || (0..side).flat_map(|i| (0..=i).map(move |j| (i, j)));
        for (i, j) in lower_triangle() {
            matrix[(i, j)] = point[i * side + j].midpoint(point[j * side + i]) / unit;
        }
        let (stack, plain) = (MemStack::new(scratch), Default::default());
        let is_finite = point.iter().all(|value| value.is_finite());
        let (s, u) = (values.as_mut(), Some(vectors.as_mut()));
        if !is_finite || self_adjoint_evd(matrix.as_ref(), s, u, Par::Seq, stack, plain).is_err() {
            point.fill(f64::NAN);
            return Ok(());
        }
        // The answer is B'B, where row k of B is eigenvector k times the root of its eigenvalue.
        for k in 0..side {
            let root = (values[k].max(0.0) * unit).sqrt();
            (0..side).for_each(|i| matrix[(k, i)] = vectors[(i, k)] * root);
        }
        for (i, j) in lower_triangle() {
            let entry = f64::dot(matrix.col_as_slice(i), matrix.col_as_slice(j));
            (point[i * side + j], point[j * side + i]) = (entry, entry);
        }
        Ok(())
    }
}
