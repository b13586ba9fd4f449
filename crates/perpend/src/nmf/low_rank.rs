//! Stand-ins for V whose products cost (n + m) · rank, not n · m.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply,
};
use faer::linalg::matmul::matmul;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch};
use faer::{Accum, Conj, Mat, Par};

use super::source::{Side, Source};
use crate::linalg::Real;
use crate::linalg::routines::product;
use crate::{Result, Threads};

/// left · right'
pub struct LowRank {
    pub left: Mat<f64>,
    pub right: Mat<f64>,
}

impl LowRank {
    /// V with its rows projected onto the span of `h`. Its product with `h` is that of V.
    pub fn along(v: Source<'_>, h: &Mat<f64>, threads: Threads<'_>) -> Result<Self> {
        let right = basis(h.clone());
        Ok(Self { left: v.multiply(Side::Rows, &right, threads)?, right })
    }

    /// Adds what V has in the span of `w`, so that the product with `w` is that of V too. What is
    /// still missing changes the loss only as the product of the moves of both factors.
    pub fn widen(mut self, v: Source<'_>, w: &Mat<f64>, threads: Threads<'_>) -> Result<Self> {
        let span = basis(w.clone());
        let shares = cross(&span, &self.left, threads);
        matmul(&mut self.left, Accum::Add, &span, &shares, -1.0, Par::Seq);
        let across = v.multiply(Side::Columns, &span, threads)?;
        Ok(Self {
            left: faer::concat![[self.left, span]],
            right: faer::concat![[self.right, across]],
        })
    }

    /// The inner product with w h'.
    pub fn overlap(&self, w: &Mat<f64>, h: &Mat<f64>) -> f64 {
        let of_w = product(self.left.transpose(), w.as_ref());
        inner(&of_w, &product(self.right.transpose(), h.as_ref()))
    }
}

/// a' b, summed over runs of rows that do not depend on the number of threads.
pub fn cross(a: &Mat<f64>, b: &Mat<f64>, threads: Threads<'_>) -> Mat<f64> {
    const RUN: usize = 512;
    let of_run = |run: usize| {
        let rows = run * RUN..a.nrows().min((run + 1) * RUN);
        product(a.get(rows.clone(), ..).transpose(), b.get(rows, ..))
    };
    let shares = threads.ranges(a.nrows().div_ceil(RUN), 4 * RUN * a.ncols() * b.ncols());
    let parts = threads.map(shares, |runs| Vec::from_iter(runs.map(of_run)));
    parts.into_iter().flatten().fold(Mat::zeros(a.ncols(), b.ncols()), |sum, part| sum + part)
}

/// Σ a ∘ b
pub fn inner(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    (0..a.ncols()).map(|j| f64::dot(a.col_as_slice(j), b.col_as_slice(j))).sum()
}

/// As many orthonormal columns as `a` has, whose span holds its own.
pub fn basis(mut a: Mat<f64>) -> Mat<f64> {
    let (rows, columns) = a.shape();
    let block = columns.min(32);
    let scratch = qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch.or(apply_scratch::<f64>(rows, block, columns)));
    let (stack, mut factors) = (MemStack::new(&mut buffer), Mat::zeros(block, columns));
    qr_in_place(a.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
    let mut basis = Mat::identity(rows, columns);
    apply(a.as_ref(), factors.as_ref(), Conj::No, basis.as_mut(), Par::Seq, stack);
    basis
}
