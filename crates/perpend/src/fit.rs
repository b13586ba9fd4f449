//! What every method returns.

use crate::{Inference, Method};

/// How a run ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The point is feasible, and its optimality is within the tolerance.
    Optimal,
    /// The iteration limit came first.
    MaxIterations,
    /// No further step helps, and the certificate is not met.
    Stalled,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 3] = [Self::Optimal, Self::MaxIterations, Self::Stalled];

    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::MaxIterations => "max_iterations",
            Self::Stalled => "stalled",
        }
    }

    /// What to do about a problem that was not solved; `None` if it was.
    pub fn advice(self) -> Option<&'static str> {
        match self {
            Self::Optimal => None,
            Self::MaxIterations => Some("raise max_iter, or leave it out"),
            Self::Stalled => Some("raise tol, drop nearly dependent columns, or add an l2 penalty"),
        }
    }
}

/// Where [`Fit::optimality`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certificate {
    /// The distance to a lower bound on the optimum.
    DualityGap,
    /// Verified multipliers, and the gain of a Newton step on the free coefficients.
    NewtonStep,
}

impl Certificate {
    /// Every kind of certificate.
    pub const ALL: [Self; 2] = [Self::DualityGap, Self::NewtonStep];

    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::DualityGap => "duality_gap",
            Self::NewtonStep => "newton_step",
        }
    }
}

/// One entry of a run's history. Entry 0 is the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The objective.
    pub loss: f64,
    /// The length of the gradient on scaled columns, less the part that constraints hold back.
    pub gradient_norm: f64,
    /// As [`Fit::violation`].
    pub violation: f64,
    /// The step size that led here: 1 for a Newton step, NaN at the start.
    pub rate: f64,
    /// Seconds since the solve began.
    pub time: f64,
}

/// The figures of one target.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// Zero in a model without one.
    pub intercept: f64,
    /// Half the weighted mean squared residual, plus the penalty.
    pub objective: f64,
    /// The weighted sum of squared residuals.
    pub rss: f64,
    /// Centred with an intercept, uncentred without. NaN when the target does not vary.
    pub r2: f64,
}

/// A solved problem, in the user's units. It keeps no rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// One coefficient for each column, target after target.
    pub coef: Vec<f64>,
    /// One entry for each target.
    pub outcomes: Vec<Outcome>,
    /// Whether the model has an intercept.
    pub has_intercept: bool,
    /// The number of rows of positive weight.
    pub rows: usize,
    /// The worst status of any target.
    pub status: Status,
    /// The largest estimate of (objective − optimum) / objective.
    pub optimality: f64,
    /// Where `optimality` comes from.
    pub certificate: Certificate,
    /// The largest breach of a constraint, relative to its terms.
    pub violation: f64,
    /// The rank of the design, its intercept included; `None` unless all of it was factorised.
    pub rank: Option<usize>,
    /// The columns that take part in a linear dependence, where `rank` is known.
    pub dependent: Vec<usize>,
    /// The method that ran: never [`Method::Auto`].
    pub method: Method,
    /// The most iterations that any target took.
    pub iterations: usize,
    /// The course of the run. Empty with several targets.
    pub history: Vec<Progress>,
    /// What standard errors need. Only a fit without constraints or a penalty has it.
    pub inference: Option<Inference>,
}

impl Fit {
    /// The number of columns of the design.
    pub fn columns(&self) -> usize {
        self.coef.len() / self.outcomes.len()
    }

    /// The coefficients of one target.
    pub fn coef_of(&self, target: usize) -> &[f64] {
        &self.coef[target * self.columns()..][..self.columns()]
    }

    /// The intercept of the first, usually the only, target.
    pub fn intercept(&self) -> f64 {
        self.outcomes[0].intercept
    }

    /// The objective of the first, usually the only, target.
    pub fn objective(&self) -> f64 {
        self.outcomes[0].objective
    }
}
