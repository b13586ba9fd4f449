//! What every method returns.

use std::borrow::Cow;

use crate::Unknown;
use crate::problem::Task;
use crate::statistics::Record;

/// How a run ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The point is feasible, and its optimality is within the tolerance.
    Optimal,
    /// Another rule of the caller's ended the run, or a stochastic run came near the optimum.
    Stopped,
    /// The iteration limit came first.
    MaxIterations,
    /// No further step helps, and the certificate is not met.
    Stalled,
    /// The steps were too long, and the loss grew.
    Diverged,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 5] =
        [Self::Optimal, Self::Stopped, Self::MaxIterations, Self::Stalled, Self::Diverged];

    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Stopped => "stopped",
            Self::MaxIterations => "max_iterations",
            Self::Stalled => "stalled",
            Self::Diverged => "diverged",
        }
    }

    /// Whether the run ended neither at the optimum nor where it was told to.
    pub fn is_failure(self) -> bool {
        self > Self::Stopped
    }
}

/// Where [`Fit::optimality`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certificate {
    /// The distance to a lower bound on the optimum.
    DualityGap,
    /// Verified multipliers, and the gain of a Newton step on the free coefficients.
    NewtonStep,
    /// The scaled residual of the optimality conditions, where no factor is affordable.
    KktResidual,
}

impl Certificate {
    /// Every kind of certificate.
    pub const ALL: [Self; 3] = [Self::DualityGap, Self::NewtonStep, Self::KktResidual];

    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::DualityGap => "duality_gap",
            Self::NewtonStep => "newton_step",
            Self::KktResidual => "kkt_residual",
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
    /// Half the mean squared residual on the validation rows; NaN without any.
    pub validation_loss: f64,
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

/// Standard errors for a residual deviation of 1; NaN where the data cannot determine the unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    /// The rows of positive weight, less the rank.
    pub degrees_of_freedom: usize,
    /// That of the intercept.
    pub intercept: f64,
    /// That of each coefficient.
    pub coef: Vec<f64>,
}

/// What a method found for one target. The fields are those of [`Fit`].
#[derive(Clone)]
pub(crate) struct Answer {
    pub coef: Vec<f64>,
    pub outcome: Outcome,
    pub status: Status,
    pub reason: Option<String>,
    pub optimality: f64,
    pub certificate: Certificate,
    pub violation: f64,
    pub iterations: usize,
    pub history: Vec<Progress>,
    pub trail: Vec<f64>,
    pub multipliers: Vec<f64>,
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
    /// Why the run ended and what to do about it, unless it is optimal.
    pub reason: Option<String>,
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
    /// The name of the method that ran: never `auto`.
    pub method: Cow<'static, str>,
    /// The most iterations that any target took.
    pub iterations: usize,
    /// The course of the run. Empty with several targets.
    pub history: Vec<Progress>,
    /// On request, the coefficients and then the intercept at each entry of the history.
    pub trail: Vec<f64>,
    /// What [`Fit::bindings`] needs: the force of the bounds on each coefficient and the intercept,
    /// then that of each row and ball. Empty where the method gives none.
    pub multipliers: Vec<f64>,
    /// What standard errors need. Only a fit without constraints or a penalty has it.
    pub inference: Option<Inference>,
    /// What other statistics need.
    pub record: Record,
}

impl Fit {
    /// All zeros, for targets to be entered in.
    pub(crate) fn blank(task: &Task<'_>) -> Self {
        Self {
            coef: vec![0.0; task.shape.columns * task.shape.targets],
            outcomes: vec![Outcome::default(); task.shape.targets],
            has_intercept: task.intercept,
            rows: task.shape.rows,
            status: Status::Optimal,
            reason: None,
            optimality: 0.0,
            certificate: Certificate::DualityGap,
            violation: 0.0,
            rank: None,
            dependent: Vec::new(),
            method: task.method.name().into(),
            iterations: 0,
            history: Vec::new(),
            trail: Vec::new(),
            multipliers: Vec::new(),
            inference: None,
            record: Record::default(),
        }
    }

    /// Takes in the answer for one target. The worst figures of all targets stand.
    pub(crate) fn enter(&mut self, target: usize, answer: Answer) {
        let columns = answer.coef.len();
        self.coef[target * columns..][..columns].copy_from_slice(&answer.coef);
        self.outcomes[target] = answer.outcome;
        if answer.status > self.status {
            (self.status, self.reason) = (answer.status, answer.reason);
        }
        self.optimality = self.optimality.max(answer.optimality);
        self.certificate = self.certificate.max(answer.certificate);
        self.violation = self.violation.max(answer.violation);
        self.iterations = self.iterations.max(answer.iterations);
        if self.outcomes.len() == 1 {
            (self.history, self.trail, self.multipliers) =
                (answer.history, answer.trail, answer.multipliers);
        }
    }

    /// The number of columns of the design.
    pub fn columns(&self) -> usize {
        self.coef.len() / self.outcomes.len()
    }

    /// The coefficients of one target.
    pub fn coef_of(&self, target: usize) -> &[f64] {
        &self.coef[target * self.columns()..][..self.columns()]
    }

    /// The fitted value of one unknown; NaN if the fit has no such column or target.
    pub fn value(&self, unknown: Unknown, target: usize) -> f64 {
        let value = self.outcomes.get(target).and_then(|outcome| match unknown {
            Unknown::Intercept => Some(outcome.intercept),
            Unknown::Coefficient(column) => self.coef_of(target).get(column).copied(),
        });
        value.unwrap_or(f64::NAN)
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
