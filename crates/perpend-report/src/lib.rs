//! A fitted model as text: a table for people, and JSON for programs.

mod figure;
mod json;
mod summary;

pub use json::json;
pub use summary::summary;
