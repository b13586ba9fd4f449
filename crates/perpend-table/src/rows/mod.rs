//! From blocks of cells to batches of the design matrix, and from those to digests or windows.

mod column;
mod dealer;
mod dictionary;
pub mod digest;
mod frame;
mod kinds;
mod lane;
mod layout;
mod parts;
mod passes;
mod raw;
mod window;

pub use column::Column;
pub use dealer::Dealer;
pub use dictionary::{Dictionary, level};
pub use digest::{Digested, digest, no_rows};
pub use frame::{Batch, Dropped, Frame};
pub use lane::FEW_COLUMNS;
pub use layout::Layout;
pub use parts::Parts;
pub use passes::Passes;
pub use window::Window;
