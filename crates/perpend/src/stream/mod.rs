//! Fits that follow rows through time: windows over an array, and a state that rows update.

mod estimate;
mod online;
mod rolling;
mod trace;

pub use estimate::{Estimate, Standing};
pub use online::{Memory, Online};
pub use rolling::Rolling;
pub use trace::Trace;

use std::ops::Range;

use crate::constraint::Feasible;
use crate::{Dense, Error, Result};

fn check_one_target(rows: &Dense<'_>) -> Result<()> {
    match rows.y.columns() {
        1 => Ok(()),
        count => Err(Error::Shape(format!(
            "y has {count} columns, but online and rolling fits take a single target"
        ))),
    }
}

fn constrains_intercept(feasible: &Feasible) -> bool {
    let ((lowest, highest), mut terms) =
        (feasible.region.intercept, feasible.rows.iter().flat_map(|row| &row.terms));
    lowest.is_finite() || highest.is_finite() || terms.any(|term| term.0 == feasible.columns())
}

fn some_rows<'a>(all: &Dense<'a>, rows: Range<usize>) -> Result<Dense<'a>> {
    let some = Dense::new(all.x.subrows(rows.clone()), all.y.subrows(rows.clone()))?;
    all.weights.map_or(Ok(some), |weights| some.weighted(&weights[rows]))
}
