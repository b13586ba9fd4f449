//! What a fit minimises, apart from any data.

use serde::{Deserialize, Serialize};

use crate::penalty::Penalty;
use crate::{Constraint, Data, Problem};

/// A [`Problem`] without its rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Specification {
    /// Whether to fit one.
    pub intercept: bool,
    /// The strength of the lasso.
    pub l1: f64,
    /// The strength of the ridge.
    pub l2: f64,
    /// Whether penalties apply to coefficients times their column's deviation.
    pub standardize: bool,
    /// A factor on the penalties of each column.
    pub penalty_weights: Option<Vec<f64>>,
    /// What the unknowns must meet.
    pub constraints: Vec<Constraint>,
}

impl Specification {
    /// The problem on these rows.
    pub fn problem<'a>(&'a self, data: &'a dyn Data) -> Problem<'a> {
        let (intercept, penalty) = (self.intercept, self.penalty());
        Problem { data, intercept, penalty, constraints: &self.constraints }
    }

    pub(crate) fn penalty(&self) -> Penalty<'_> {
        let Self { l1, l2, standardize, .. } = *self;
        Penalty { l1, l2, standardize, weights: self.penalty_weights.as_deref(), ball: None }
    }
}
