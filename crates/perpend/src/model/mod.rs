//! The problem as the methods see it: a quadratic in scaled coefficients, with known error bounds.

mod axis;
mod columns;
mod design;
mod face;
mod kernel;
mod lasso;
mod multipliers;
mod quadratic;
mod screen;
mod subspace;

pub use axis::Axis;
pub use columns::Columns;
pub use design::{Design, RANK_THRESHOLD};
pub use face::Face;
pub use kernel::Kernel;
pub use quadratic::Quadratic;
pub use subspace::Subspace;
