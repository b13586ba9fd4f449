//! Least squares on tables: readers, formulas, named constraints and saved models.
//!
//! ```
//! use perpend::Settings;
//! use perpend_table::{Regression, Table};
//!
//! let table = Table::from_reader("rents", "area,rent\n1,5\n2,7\n3,9\n".as_bytes())?;
//! let regression = Regression::new("rent ~ area")?.constraint("area <= 1")?;
//! let model = regression.fit(table, &Settings::default())?;
//! assert_eq!(model.fit.coef, [1.0]);
//! # Ok::<(), perpend_table::Error>(())
//! ```

#![warn(missing_docs)]

mod arrow;
mod cell;
pub mod cluster;
mod constraint;
mod csv;
mod curve;
mod design;
mod error;
mod expr;
mod factors;
mod follow;
mod formula;
mod grammar;
pub mod labels;
mod matrix;
mod model;
mod ordered;
mod output;
mod predict;
mod regression;
mod reread;
mod rows;
mod saved;
mod stored;
mod study;
mod table;
mod workbook;

pub use constraint::{Naming, PenaltyWeights, Requirement};
pub use curve::{CurveModel, CurveRegression, Parameters};
pub use error::{Error, Place, Result};
pub use factors::{factor_csv, factor_labels, save_factor};
pub use follow::{Follow, Halt, Output};
pub use matrix::{MatrixFile, Numbering};
pub use model::{Model, Source, Tuning};
pub use output::{check_outputs, write_atomically};
pub use predict::{Keep, push_cell};
pub use regression::{ParsedFormula, Prepared, Regression};
pub use stored::{Checkpoint, SavedDigest, Stored};
pub use study::{COMPARISON_TEST_SIZE, Search, grid_or_default};
pub use table::{Input, ReadOptions, Table};

type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
