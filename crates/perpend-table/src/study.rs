//! The defaults of paths, cross-validation and comparisons, for every front end.

use perpend::study::{Choice, Folds, Grid, Strengths};

use crate::{Error, Result};

/// The share of the rows that a comparison of methods holds out by default.
pub const COMPARISON_TEST_SIZE: f64 = 0.2;

/// The settings of cross-validation.
#[derive(Clone, Debug)]
pub struct Search {
    /// The strengths to try.
    pub grid: Grid,
    /// How the rows are dealt.
    pub folds: Folds,
    /// For grouped folds, the column of each row's group, which `.` leaves out.
    pub groups: Option<String>,
    /// Which strength wins.
    pub choice: Choice,
}

impl Search {
    /// The folds that these options describe. There are five by default.
    pub fn folds(count: Option<usize>, is_grouped: bool, is_ordered: bool) -> Result<Folds> {
        let count = count.unwrap_or(5);
        match (is_grouped, is_ordered) {
            (true, true) => Err(Error::Model("folds are grouped or ordered, not both".into())),
            (true, false) => Ok(Folds::Grouped(count)),
            (false, true) => Ok(Folds::Ordered(count)),
            (false, false) => Ok(Folds::Shuffled(count)),
        }
    }
}

/// With neither penalty given as a list, and no single `l1`, the lasso takes the automatic grid.
pub fn grid_or_default(grid: Grid, l1: f64) -> Grid {
    match l1 {
        _ if grid != Grid::default() => grid,
        0.0 => Grid { l1: Strengths::Auto, ..grid },
        _ => Grid { l1: Strengths::Given(vec![l1]), ..grid },
    }
}
