//! The small linear algebra that faer lacks: factors that grow and shrink, in either precision.

pub mod arithmetic;
mod basis;
mod cholesky;
mod double;
mod extended;
mod factor;
mod null_space;
mod real;
pub mod routines;
pub mod shifted;

pub use arithmetic::{magnitude, reciprocal_power_of_two, unit_of};
pub use basis::Basis;
pub use cholesky::Cholesky;
pub use extended::Extended;
pub use factor::{Factor, Symmetric};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
pub use null_space::NullSpace;
pub use real::{Real, add_combination, for_each_product, length};

/// Adds V V' to the lower triangle of `sum`.
pub fn add_outer_products(sum: MatMut<'_, f64>, v: MatRef<'_, f64>, par: Par) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(sum, lower, Accum::Add, v, full, v.transpose(), full, 1.0, par);
}
