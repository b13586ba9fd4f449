//! Results for people, as tables, plots and a page, and as JSON for programs.

#![warn(missing_docs)]

mod analysis;
mod factors;
mod figure;
mod findings;
mod grids;
mod json;
mod page;
pub mod plot;
mod studies;
mod summary;

pub use analysis::{Analysis, Request};
pub use factors::{factor_rows, factor_summary, factorization};
pub use findings::Advice;
pub use json::{history, json};
pub use plot::Plot;
pub use studies::{Report, comparison, limit_sweep, path, progress_line, rate_sweep};
pub use summary::{stability, summary, undetermined};
