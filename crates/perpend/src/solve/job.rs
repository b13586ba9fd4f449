//! One target at one strength of the lasso, as it passes from precision to precision.

use std::time::Instant;

use crate::certificate::Proof;
use crate::constraint::FEASIBLE;
use crate::driver::Run;
use crate::fit::Answer;
use crate::linalg::Real;
use crate::model::Quadratic;
use crate::problem::Task;
use crate::{Certificate, Error, Outcome, Result, Status};

pub struct Job {
    pub target: usize,
    pub l1: f64,
    /// The intercept, where the design is not centred.
    pub fixed: f64,
    pub run: Run,
    /// Empty until a first attempt.
    pub coef: Vec<f64>,
    pub outcome: Outcome,
    pub optimality: f64,
    pub certificate: Certificate,
    pub multipliers: Vec<f64>,
    /// Whether more precision would be of no use.
    pub finished: bool,
}

impl Job {
    /// A history is kept if the time that the solve `began` is given.
    pub fn new(task: &Task<'_>, target: usize, l1: f64, began: Option<Instant>) -> Self {
        Self {
            target,
            l1,
            fixed: if task.intercept { task.region().intercept.0 } else { 0.0 },
            run: Run::new(task.max_iter.unwrap_or(usize::MAX), began),
            coef: Vec::new(),
            outcome: Outcome::default(),
            optimality: f64::INFINITY,
            certificate: Certificate::DualityGap,
            multipliers: Vec::new(),
            finished: false,
        }
    }

    /// Soft constraints make up `soft` of the proof's value.
    pub fn finish<T: Real>(
        &mut self,
        model: &Quadratic<'_, T>,
        offset: &[T],
        proof: Proof,
        soft: f64,
    ) {
        self.coef = model.coef(offset);
        self.outcome = model.outcome(offset, proof.value, soft);
        if !model.design.centred {
            self.outcome.intercept = self.fixed;
        }
        (self.optimality, self.certificate) = (proof.optimality, proof.kind);
        self.finished = proof.optimality <= model.task.tol || self.run.cut_short;
    }

    pub fn into_answer(self, task: &Task<'_>) -> Result<Answer> {
        let Self { coef, outcome, optimality, certificate, multipliers, run, .. } = self;
        if !(outcome.intercept.is_finite() && coef.iter().all(|b| b.is_finite())) {
            return Err(Error::unsupported(
                "the coefficients are beyond the range of float64; rescale X or y",
            ));
        }
        let violation = task.feasible.violation(&coef, outcome.intercept)?;
        let (status, reason) = verdict(optimality <= task.tol && violation <= FEASIBLE, &run);
        let (iterations, history, trail) = (run.iterations, run.history, Vec::new());
        Ok(Answer {
            coef,
            outcome,
            status,
            reason,
            optimality,
            certificate,
            violation,
            iterations,
            history,
            trail,
            multipliers,
        })
    }
}

/// How the run of an exact method ended, and what to do about it.
pub fn verdict(is_certified: bool, run: &Run) -> (Status, Option<String>) {
    match is_certified {
        true => (Status::Optimal, None),
        false if run.cut_short => {
            (Status::MaxIterations, Some("raise max_iter, or leave it out".into()))
        }
        false => (
            Status::Stalled,
            Some("raise tol, drop nearly dependent columns, or add an l2 penalty".into()),
        ),
    }
}
