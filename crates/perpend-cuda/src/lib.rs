//! Dense rows on an NVIDIA GPU, as one more kind of [`Data`](perpend::Data).
//!
//! CUDA is loaded when it is first asked for, so this builds and runs without it.
//!
//! ```no_run
//! use perpend::{Constraint, Dense, Matrix, Problem};
//! use perpend_cuda::{Gpu, GpuRows};
//!
//! let x = Matrix::row_major(&[1.0, 0.0, 0.0, 1.0, 1.0, 1.0], 3, 2)?;
//! let rows = GpuRows::of_host(&Gpu::open(0)?, Dense::new(x, Matrix::column(&[0.9, -0.5, 1.0]))?)?;
//! let fit = Problem::new(&rows).subject_to(&[Constraint::lower(0.0)]).solve()?;
//! # Ok::<(), perpend::Error>(())
//! ```

#![warn(missing_docs)]

mod compile;
mod gpu;
mod libraries;
mod memory;
mod moments;
mod picks;
mod reader;
mod rows;
mod store;
mod sweep;
mod table;

pub use gpu::Gpu;
pub use libraries::look_in;
pub use rows::GpuRows;
pub use table::GpuMatrix;
