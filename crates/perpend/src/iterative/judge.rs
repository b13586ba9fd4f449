//! The certificate of an iterative run: how far a point is above a lower bound on the optimum.
//!
//! The bound is the best that can be afforded. It is the certified optimum of an exact method; or
//! the dual bound from the multipliers of a projection, with a factor or a ridge; or else only the scaled KKT residual.

use super::curvature::Curvature;
use super::least_squares::NEAR;
use super::{Loss, Point, Space};
use crate::data::Spreads;
use crate::linalg::routines::cholesky;
use crate::linalg::{Cholesky, length};
use crate::plan::{self, FactorCost};
use crate::problem::Task;
use crate::set::Prox;
use crate::{Certificate, Result, Settings, solve};

/// The largest matrix that a certificate may factorise.
const LARGEST_FOR_BOUND: usize = 4000;

/// How a point fails the conditions of optimality. With s the `gradient` plus the forces of the
/// constraints, the loss is at most slack + s'H⁻¹s / 2 above the optimum.
#[derive(Clone)]
pub struct Residual {
    pub gradient: Vec<f64>,
    pub slack: f64,
}

/// Finds those forces from one proximal gradient step.
pub struct Probe {
    prox: Prox,
    landing: Vec<f64>,
    steps: Vec<f64>,
    pub residual: Residual,
}

impl Probe {
    pub fn new(space: &Space) -> Result<Self> {
        let zeros = || vec![0.0; space.size()];
        let residual = Residual { gradient: zeros(), slack: 0.0 };
        Ok(Self { prox: space.prox()?, landing: zeros(), steps: zeros(), residual })
    }

    pub fn measure(&mut self, space: &Space, at: &Point, rate: f64) -> Result<()> {
        let Self { prox, landing, steps, residual } = self;
        residual.gradient.copy_from_slice(&at.gradient);
        if prox.is_identity() {
            return Ok(());
        }
        for (j, metric) in space.metric.iter().enumerate() {
            steps[j] = rate * metric;
            landing[j] = at.x[j] - steps[j] * at.gradient[j];
        }
        prox.apply(landing, steps)?;
        residual.slack = at.loss - at.smooth - space.penalty(landing);
        for (j, slope) in residual.gradient.iter_mut().enumerate() {
            let force = ((at.x[j] - steps[j] * *slope) - landing[j]) / steps[j];
            residual.slack -= force * (at.x[j] - landing[j]);
            *slope += force;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub optimality: f64,
    pub certificate: Certificate,
    /// The best guess of loss − optimum.
    pub gap: f64,
}

pub trait Judge<F> {
    /// The curvature near a point, which sets the length of the probe's step.
    fn curvature(&mut self, at: &Point) -> f64;

    fn verdict(
        &mut self,
        space: &Space,
        objective: &mut F,
        at: &Point,
        residual: &Residual,
    ) -> Result<Verdict>;
}

pub struct Certifier<'a> {
    task: Task<'a>,
    spreads: &'a Spreads,
    curvature: Option<Curvature>,
    bound: Bound,
    /// Whether to do without any factor.
    is_large: bool,
    /// Whether an exact method may supply the bound.
    pub may_solve: bool,
    /// The multipliers of the optimum, if it did.
    pub multipliers: Vec<f64>,
    whitened: Vec<f64>,
}

enum Bound {
    /// It would cost more than the run so far, and no point has come near enough to need it.
    Postponed,
    Optimum(f64, Certificate),
    /// The Cholesky factor of the Hessian on scaled columns.
    Dual(Cholesky<f64>),
    None,
}

impl<'a> Certifier<'a> {
    pub fn new(task: Task<'a>, spreads: &'a Spreads, curvature: Option<Curvature>) -> Self {
        let (bound, multipliers, whitened) = (Bound::Postponed, Vec::new(), Vec::new());
        let is_large = FactorCost::of(&task) != FactorCost::Cheap;
        Self { task, spreads, curvature, bound, is_large, may_solve: true, multipliers, whitened }
    }

    /// At least s'H⁻¹s / 2, since H is at least the ridge once the level is eliminated.
    fn ridge_gap(&self, space: &Space, ridge: &[f64], slopes: &[f64]) -> f64 {
        let level = slopes.get(space.centre.len()).copied().unwrap_or(0.0);
        let columns = space.centre.iter().zip(&self.spreads.mean).zip(slopes).zip(ridge);
        let terms =
            columns.map(|(((centre, mean), slope), ridge)| match slope - (mean - centre) * level {
                0.0 => 0.0,
                slope => slope * slope / ridge,
            });
        0.5 * (terms.sum::<f64>() + level * level)
    }

    fn best_bound(&mut self, space: &Space, loss: &mut Loss<'_>) -> Result<Bound> {
        let (task, size) = (Task { start: None, max_iter: None, ..self.task }, space.size());
        let mut below = |coef: &[f64], intercept: f64, optimality: f64| -> Result<f64> {
            Ok(space.point(space.to_unknowns(coef, intercept), loss)?.loss
                * (1.0 - optimality.min(1.0)))
        };
        if self.may_solve && has_affordable_optimum(&task) {
            let exact = solve::one_target(&task)?;
            let optimum = below(&exact.coef, exact.outcome.intercept, exact.optimality)?;
            self.multipliers = exact.multipliers;
            return Ok(Bound::Optimum(optimum, Certificate::DualityGap));
        }
        if self.is_large && task.method.needs_rows() {
            // Noisy steps never make the residual small, so a quicker method must say how near they are.
            let (method, threads) = (plan::without_factor(&task), task.threads);
            let fit =
                plan::run(&Task { method, ..task }, &Settings { threads, ..Settings::default() })?;
            let optimum = below(&fit.coef, fit.intercept(), fit.optimality)?;
            return Ok(Bound::Optimum(optimum, fit.certificate));
        }
        if self.is_large || size > LARGEST_FOR_BOUND {
            return Ok(Bound::None);
        }
        let mut hessian = loss.hessian(&Vec::from_iter(0..size))?;
        let diagonal = Vec::from_iter((0..size).map(|j| hessian[(j, j)] * space.metric[j]));
        for j in 0..size {
            (0..size)
                .for_each(|i| hessian[(i, j)] *= space.metric[i].sqrt() * space.metric[j].sqrt());
        }
        let is_clear =
            |factor: &Cholesky<f64>| (0..size).all(|j| factor.pivot(j) > 1e-10 * diagonal[j]);
        Ok(cholesky(hessian, task.threads).filter(is_clear).map_or(Bound::None, Bound::Dual))
    }
}

pub fn has_affordable_optimum(task: &Task<'_>) -> bool {
    plan::exact(task).is_some()
        && FactorCost::of(task) == FactorCost::Cheap
        && task.shape.rows.min(task.shape.columns) <= LARGEST_FOR_BOUND
}

impl<'l> Judge<Loss<'l>> for Certifier<'_> {
    fn curvature(&mut self, _: &Point) -> f64 {
        self.curvature.map_or(1.0, |it| it.largest)
    }

    fn verdict(
        &mut self,
        space: &Space,
        loss: &mut Loss<'l>,
        at: &Point,
        residual: &Residual,
    ) -> Result<Verdict> {
        let ((coef, intercept), largest) = (space.to_user(&at.x), self.curvature(at));
        let (steepness, slack) =
            (space.steepness(&residual.gradient), (residual.slack - at.noise()).max(0.0));
        let allowed = self.spreads.rounding_cost(coef, intercept);
        let least_gap = 0.5 * steepness * steepness / largest;
        let is_cheap = !self.is_large && (self.task.feasible.rows.len() < 2 || space.size() <= 400);
        let is_near = |share: f64| least_gap <= share * at.loss + allowed;
        let is_needed =
            is_near(self.task.tol) || self.curvature.is_some() && (is_cheap || is_near(NEAR));
        if matches!(self.bound, Bound::Postponed) && is_needed && at.loss.is_finite() {
            self.bound = self.best_bound(space, loss)?;
        }

        let (certificate, gap, guess) = match &self.bound {
            Bound::Optimum(optimum, certificate) => (*certificate, at.loss - optimum, None),
            Bound::Dual(factor) => {
                self.whitened.clear();
                self.whitened
                    .extend(residual.gradient.iter().zip(&space.metric).map(|(s, m)| s * m.sqrt()));
                factor.forward(&mut self.whitened);
                (Certificate::DualityGap, slack + 0.5 * length(&self.whitened).powi(2), None)
            }
            Bound::Postponed | Bound::None => {
                // The optimum is taken to be no further away than the sizes of the point and target.
                let size = space.length(&at.x) + self.spreads.target_square().sqrt();
                let rounding = self.curvature.map_or(2.0, |it| 4.0 * it.largest) * f64::EPSILON;
                let gap = slack + (steepness - rounding * size).max(0.0) * size;
                let guess = self.curvature.map(|it| slack + least_gap * it.condition());
                let ridge_gap = || slack + self.ridge_gap(space, &loss.ridge, &residual.gradient);
                match self.task.penalty.has_ridge().then(ridge_gap) {
                    Some(proved) if proved <= gap => (Certificate::DualityGap, proved, guess),
                    _ => (Certificate::KktResidual, gap, guess),
                }
            }
        };
        // No loss is negative, so the loss itself bounds the gap.
        let gap = if gap < at.loss { gap.max(0.0) } else { at.loss };
        let optimality = match gap - allowed {
            excess if !excess.is_finite() => f64::INFINITY,
            ..=0.0 => 0.0,
            excess => excess / at.loss,
        };
        Ok(Verdict { optimality, certificate, gap: guess.map_or(gap, |guess| guess.min(gap)) })
    }
}
