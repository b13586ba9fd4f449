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

pub mod backend;
mod certificate;
mod components;
mod constraint;
mod curve;
mod data;
mod driver;
mod error;
mod expression;
mod fit;
mod iterative;
mod linalg;
mod many;
mod memory;
mod method;
mod model;
mod nmf;
mod oversight;
mod penalty;
mod plan;
mod polyhedron;
mod predict;
mod problem;
mod random;
mod runs;
mod set;
mod settings;
mod simd;
mod solve;
mod specification;
mod stack;
mod statistics;
mod stream;
mod study;
mod threads;

pub use constraint::{Binding, Constraint, Limits, Price, Unknown};
pub use curve::{Curve, CurveFit, CurveFunction, CurveMethod, CurveSearch, curve_r2};
pub use data::{
    AnyMatrix, Arrays, Data, Dense, Digest, Element, Matrix, OwnedArrays, OwnedMatrix,
    SharedColumn, Source, Sparse, Streamed, WIDEST_DIGEST,
};
pub use data::{Question, Remote, Reply, RowSlopes};
pub use error::{CallerError, Error, Result};
pub use expression::{Expression, Function};
pub use faer;
pub use fit::{Certificate, Fit, Inference, Outcome, Progress, Status};
pub use iterative::{
    Direction, GradientCheck, GradientDescent, Minimize, Minimum, RateSweep, SmoothFunction,
    StepRule, check_gradient,
};
pub use nmf::{Factorization, Nmf};
pub use plan::Method;
pub use problem::Problem;
pub use set::{Projection, ProjectionCheck, Set, check_projection};
pub use settings::{Callback, Settings, Snapshot, Start, Stop};
pub use specification::Specification;
pub use stack::{Input, LossSlopes, Stack};
pub use statistics::{
    Accuracy, Band, Case, Diagnosis, Errors, Finding, Interval, Landscape, Level, Observations,
    Quality, Reach, Record, Spread, Stability, Test, Uncertainty, Withheld, normal_quantile,
};
pub use stream::{Estimate, Memory, Online, Rolling, Standing, Trace};
pub use study::{
    Assessment, Choice, Contestant, CrossValidation, Folds, Grid, Holdout, Path, Refit, Strengths,
};
pub use threads::Threads;
