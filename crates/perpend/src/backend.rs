//! What it takes to implement [`Data`](crate::Data) for rows that are kept elsewhere: on another
//! processor, on a cluster or in a data frame. That side does only the sums, and the guards of their
//! accuracy stay here.

pub use qd::Quad;

pub use crate::data::{
    Batches, Combination, Element, ExtendedGram, Frame, Gram, Moments, OwnedArrays, OwnedMatrix,
    Point, Precision, Question, Remote, Reply, Residuals, Reweigh, RowSlopes, Rows, Shape,
    SharedColumn, Spreads, Tally, VisitWindow, WIDEST_DIGEST, check_width, guarded_moments,
    sampled_rows,
};
pub use crate::linalg::unit_of;
pub use crate::runs::runs;
