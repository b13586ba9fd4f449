//! Studies made of several fits: paths, cross-validation, sweeps of a limit, and comparisons.

mod assess;
mod compare;
mod cross_validation;
mod folds;
mod path;
mod splits;

pub use assess::Assessment;
pub use compare::Contestant;
pub use cross_validation::{Choice, CrossValidation};
pub use folds::{Folds, Holdout};
pub use path::{Grid, Path, Refit, Strengths};
