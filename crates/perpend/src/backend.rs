//! What it takes to implement [`Data`](crate::Data) on another processor, which then does only the
//! sums. The guards of their accuracy stay here.

pub use qd::Quad;

pub use crate::data::{
    Batches, Combination, ExtendedGram, Frame, Gram, Moments, Point, Precision, Residuals, Reweigh,
    Rows, Shape, Spreads, Tally, VisitWindow, check_width, guarded_moments, sampled_rows,
};
pub use crate::linalg::unit_of;
pub use crate::runs::runs;
