//! Results as text: tables for people, and JSON for programs.

mod factors;
mod figure;
mod json;
mod studies;
mod summary;

pub use factors::{factor_rows, factor_summary, factorization};
pub use json::{history, json};
pub use studies::{Report, comparison, limit_sweep, path, progress_line, rate_sweep};
pub use summary::{summary, undetermined};
