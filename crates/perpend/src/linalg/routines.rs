//! faer's routines on a job's own threads.
//!
//! Its methods and its `*` between matrices use one global pool, which ignores the number of threads
//! and does not survive a fork.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::Cholesky;
use crate::Threads;

/// A B, on this thread.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    product_with(a, b, Par::Seq)
}

pub fn product_with(a: MatRef<'_, f64>, b: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    let mut product = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut product, Accum::Replace, a, b, 1.0, par);
    product
}

/// Of a symmetric matrix, with both triangles. `None` if it is not positive definite.
pub fn cholesky(matrix: Mat<f64>, threads: Threads<'_>) -> Option<Cholesky<f64>> {
    let size = matrix.ncols();
    let mut entries = Vec::with_capacity(size * size);
    (0..size).for_each(|j| entries.extend_from_slice(matrix.col_as_slice(j)));
    drop(matrix);
    Cholesky::blocked(&mut entries, size, threads)
}

/// From the least up, of a symmetric matrix given by its lower triangle. On request it writes their
/// vectors too. Empty if they are not found.
pub fn eigenvalues(
    matrix: MatRef<'_, f64>,
    vectors: Option<MatMut<'_, f64>>,
    threads: Threads<'_>,
) -> Vec<f64> {
    let size = matrix.nrows();
    let wanted = if vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    spectrum(size, threads, |values, par| {
        let scratch = self_adjoint_evd_scratch::<f64>(size, wanted, par, Default::default());
        let mut buffer = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut buffer);
        self_adjoint_evd(matrix, values.as_mut(), vectors, par, stack, Default::default()).is_ok()
    })
}

/// From the largest down. Empty if they are not found.
pub fn singular_values(matrix: MatRef<'_, f64>, threads: Threads<'_>) -> Vec<f64> {
    let ((rows, columns), none) = (matrix.shape(), ComputeSvdVectors::No);
    spectrum(rows.min(columns), threads, |values, par| {
        let scratch = svd_scratch::<f64>(rows, columns, none, none, par, Default::default());
        let mut buffer = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut buffer);
        svd(matrix, values.as_mut(), None, None, par, stack, Default::default()).is_ok()
    })
}

fn spectrum(
    size: usize,
    threads: Threads<'_>,
    find: impl FnOnce(&mut Diag<f64>, Par) -> bool + Send,
) -> Vec<f64> {
    let mut values = Diag::zeros(size);
    let is_found = size > 0 && threads.with_faer(size.pow(3), |par| find(&mut values, par));
    if is_found { values.column_vector().iter().copied().collect() } else { Vec::new() }
}
