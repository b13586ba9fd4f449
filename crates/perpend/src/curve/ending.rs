//! Runs from one start, and the fit that the best run makes.

use std::time::Instant;

use super::covariance::Determination;
use super::descent::{Caution, Descent};
use super::job::{Job, Site};
use super::{CurveFit, CurveMethod};
use crate::constraint::FEASIBLE;
use crate::driver::Run;
use crate::{Certificate, Fit, Inference, Outcome, Result, Status};

const UNFINISHED: &str = "raise max_iter, start nearer, or try several starts";
const STALLED: &str = "no step helps, yet the point is not stationary: start nearer, try several \
                       starts, or bound a parameter that runs away; check a Jacobian of your own";
const FLAT: &str = "here the model responds to none of its parameters; start nearer";

pub struct Ending {
    at: Site,
    run: Run,
    trail: Vec<f64>,
    determination: Determination,
    optimality: f64,
    violation: f64,
    status: Status,
    advice: Option<&'static str>,
}

impl Job<'_> {
    /// A run that fails, or that loses a parameter on the way, is repeated with the other caution.
    pub fn solve_from(&self, start: Site, began: Instant) -> Result<Ending> {
        let first = self.descend(start.clone(), Caution::Effects, began)?;
        let is_clean = first.status == Status::Optimal && first.determination.open == 0;
        if is_clean || self.method == CurveMethod::GaussNewton {
            return Ok(first);
        }
        Ok(first.or_better(self.descend(start, Caution::Shares, began)?))
    }

    fn descend(&self, start: Site, caution: Caution, began: Instant) -> Result<Ending> {
        let mut run = Run::new(self.limit, Some(began));
        let mut descent = Descent::new(self, start, caution);
        run.drive(&mut descent, self.threads)?;
        while run.cut_short && descent.sharpen()? {}
        let (at, trail) = descent.finish();
        let is_stuck = at.optimality() > self.tol && !run.cut_short;
        let optimality = if is_stuck { self.appeal(&at)? } else { at.optimality() };
        let violation = self.feasible.violation(&at.point, 0.0)?;
        let determination = self.determine(&at)?;
        let is_flat = determination.open == self.moving.len().max(1) && at.loss > 0.0;
        let (status, advice) = match optimality <= self.tol && violation <= FEASIBLE {
            _ if is_flat => (Status::Stalled, Some(FLAT)),
            true => (Status::Optimal, None),
            false if run.cut_short => (Status::MaxIterations, Some(UNFINISHED)),
            false => (Status::Stalled, Some(STALLED)),
        };
        Ok(Ending { at, run, trail, determination, optimality, violation, status, advice })
    }

    pub fn report(&self, ending: Ending) -> CurveFit {
        let Ending { at, run, trail, determination, optimality, violation, status, advice } =
            ending;
        let Determination { inverse, undetermined, open, fitted } = determination;
        let (target, size, squares) = (self.target, at.point.len(), 2.0 * at.linear.loss());
        let outcome = Outcome {
            intercept: 0.0,
            objective: at.loss / target.weight,
            rss: squares * target.weight_unit,
            r2: target.r2(squares),
        };
        let freedom = target.rows.saturating_sub(fitted);
        let unit_error = |j: usize| match inverse[j * size + j] {
            0.0 => f64::NAN,
            variance => variance.sqrt() / target.weight_unit.sqrt(),
        };
        let inference = self.rows.iter().all(|row| row.price.is_none()).then(|| Inference {
            degrees_of_freedom: freedom,
            intercept: f64::NAN,
            coef: (0..size).map(unit_error).collect(),
        });
        let variance = if freedom > 0 { squares / freedom as f64 } else { f64::NAN };
        let covariance = (inference.is_some() && !status.is_failure())
            .then(|| inverse.iter().map(|it| it * variance).collect());
        let fit = Fit {
            multipliers: self.multipliers(&at.newton.forces, size),
            record: crate::statistics::Record::of_curve(self.feasible, &at.point),
            coef: at.point,
            outcomes: vec![outcome],
            has_intercept: false,
            rows: target.rows,
            status,
            reason: advice.map(String::from),
            optimality,
            certificate: Certificate::NewtonStep,
            violation,
            rank: Some(size - open),
            dependent: undetermined,
            method: self.method.name().into(),
            iterations: run.iterations,
            history: run.history,
            trail,
            inference,
        };
        CurveFit { fit, covariance }
    }

    /// As [`Fit::multipliers`]. A fixed parameter has no derivative, and so none.
    fn multipliers(&self, forces: &[f64], size: usize) -> Vec<f64> {
        let mut multipliers: Vec<f64> = forces.iter().map(|it| it / self.target.weight).collect();
        if !multipliers.is_empty() {
            (0..size).filter(|j| !self.moving.contains(j)).for_each(|j| multipliers[j] = f64::NAN);
            multipliers.insert(size, 0.0);
        }
        multipliers
    }
}

impl Ending {
    /// The one of lower loss or, where they tie, of better status.
    pub fn or_better(self, other: Self) -> Self {
        let lead = self.at.loss - other.at.loss;
        let is_tie = lead.abs() <= self.at.noise() + 1e-9 * self.at.loss;
        let is_better = if is_tie { other.status < self.status } else { lead > 0.0 };
        if is_better { other } else { self }
    }
}
