//! The small linear algebra that faer lacks: factors that grow and shrink, in either precision.

mod basis;
mod cholesky;
mod extended;
mod factor;
mod null_space;
mod real;

pub use basis::Basis;
pub use cholesky::Cholesky;
pub use extended::Extended;
pub use factor::{Factor, Symmetric};
pub use null_space::NullSpace;
pub use real::{Real, length};

/// The power of two nearest to 1 / `size`. Scaling by it rounds nothing.
pub fn reciprocal_power_of_two(size: f64) -> f64 {
    let exponent = ((size * std::f64::consts::SQRT_2).to_bits() >> 52).clamp(1, 2045);
    f64::from_bits((2046 - exponent) << 52)
}
