//! Least squares under constraints, with a certificate of optimality.
//!
//! ```
//! use perpend::{Constraint, Dense, Matrix, Problem, Status};
//!
//! // Mix two ingredients to match a target, with shares that are at least 0 and sum to 1.
//! let x = Matrix::row_major(&[1.0, 0.0, 0.0, 1.0, 1.0, 1.0], 3, 2)?;
//! let data = Dense::new(x, Matrix::column(&[0.9, 0.5, 1.0]))?;
//! let simplex = [Constraint::lower(0.0), Constraint::sum_to(1.0)];
//! let fit = Problem::new(&data).subject_to(&simplex).solve()?;
//!
//! assert_eq!(fit.status, Status::Optimal);
//! assert!((fit.coef[0] - 0.7).abs() < 1e-14);
//! # Ok::<(), perpend::Error>(())
//! ```
//!
//! A [`Sparse`] matrix goes in [`Arrays`]. Rows that do not fit in memory go through a [`Digest`], or
//! are [`Streamed`]. All of these solve in the same way.
//!
//! | To | Start from | The rest is in |
//! |---|---|---|
//! | Choose the method, or watch a run | [`Settings`], [`GradientDescent`] | [`iterative`] |
//! | Follow or choose a penalty | [`Problem::path`], [`Problem::cross_validate`] | [`study`] |
//! | Judge a fit | [`Fit::uncertainty`], [`Fit::diagnose`] | [`statistics`] |
//! | Fit rows as they come | [`Online`], [`Problem::rolling`] | [`stream`] |
//! | Fit a nonlinear model | [`Curve`] | [`curve`] |
//! | Factorise a matrix | [`Nmf`] | [`nmf`] |
//! | Project, or minimise any smooth function | [`Set`], [`Minimize`] | [`set`], [`iterative`] |
//! | Solve and differentiate many problems | [`Stack`] | [`stack`] |
//! | Keep the rows somewhere else | [`Data`] | [`backend`] |

#![warn(missing_docs)]

pub mod backend;
mod certificate;
mod components;
mod constraint;
pub mod curve;
mod data;
mod driver;
mod error;
mod expression;
mod fit;
pub mod iterative;
mod linalg;
mod many;
mod memory;
mod method;
mod model;
pub mod nmf;
mod oversight;
mod penalty;
mod plan;
mod polyhedron;
mod predict;
mod problem;
mod random;
mod runs;
pub mod set;
mod settings;
mod simd;
mod solve;
mod specification;
pub mod stack;
pub mod statistics;
pub mod stream;
pub mod study;
mod threads;

pub use constraint::{Binding, Constraint, Limits, Price, Unknown};
pub use curve::Curve;
pub use data::{AnyMatrix, Arrays, Data, Dense, Digest, Matrix, Source, Sparse, Streamed};
pub use error::{CallerError, Error, Result};
pub use expression::{Expression, Function};
pub use faer;
pub use fit::{Certificate, Fit, Inference, Outcome, Progress, Status};
pub use iterative::{GradientDescent, Minimize};
pub use nmf::Nmf;
pub use plan::Method;
pub use problem::Problem;
pub use set::Set;
pub use settings::{Callback, Settings, Snapshot, Start, Stop};
pub use specification::Specification;
pub use stack::{Input, Stack};
pub use stream::{Memory, Online, Rolling};
pub use threads::Threads;
