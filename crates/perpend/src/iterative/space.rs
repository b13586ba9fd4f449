//! Where an iterative method moves: its unknowns, their scales, and what restricts them.
//!
//! The unknowns stay in the user's units, so no constraint is ever rescaled. Scaled columns enter as
//! a diagonal metric instead: a step of g on them is a step of metric · g here.

use super::Objective;
use super::lazy::Lazy;
use super::setup::descent_of;
use crate::constraint::{Feasible, Linear, Sum, clamp};
use crate::data::{Spreads, sum_of};
use crate::plan::FactorCost;
use crate::problem::Task;
use crate::set::Prox;
use crate::{Error, Method, Result};

/// The coefficients come first. An intercept follows, as the level b0 + centre · b.
pub struct Space {
    pub centre: Vec<f64>,
    /// One over the square of each unknown's scale.
    pub metric: Vec<f64>,
    pub lasso: Vec<f64>,
    /// The constraints on these unknowns.
    pub feasible: Feasible,
    /// The user's bounds on the intercept.
    intercept_bounds: (f64, f64),
}

/// Unknowns, with the smooth part of the objective and its gradient there.
#[derive(Clone, Debug)]
pub struct Point {
    pub x: Vec<f64>,
    pub gradient: Vec<f64>,
    pub smooth: f64,
    /// The whole objective.
    pub loss: f64,
}

impl Space {
    /// Unscaled, and without an intercept.
    pub fn plain(feasible: Feasible, lasso: Vec<f64>) -> Self {
        let (centre, metric) = (vec![0.0; lasso.len()], vec![1.0; lasso.len()]);
        Self { centre, metric, lasso, intercept_bounds: feasible.region.intercept, feasible }
    }

    pub fn new(task: &Task<'_>, spreads: &Spreads, scale: bool) -> Result<Self> {
        let (columns, penalty) = (task.shape.columns, task.penalty);
        let lasso = (0..columns).map(|j| penalty.lasso(j, spreads.deviation[j])).collect();
        let mut space = Self::plain(task.feasible.clone(), lasso);
        if scale && task.intercept {
            // Centring a column would make every lazy step touch it, so only full ones are.
            let is_lazy =
                descent_of(task).is_some_and(|it| Lazy::suits(&it)) && task.data.stored().is_some();
            let centre = |j: usize| match spreads.mean[j] {
                mean if is_lazy && mean.abs() <= spreads.deviation[j] => 0.0,
                mean => mean,
            };
            let takes_rows =
                task.method != Method::TwoMetric && FactorCost::of(task) == FactorCost::Cheap;
            space.centre_at(&Vec::from_iter((0..columns).map(centre)), takes_rows);
        }
        for (j, metric) in space.metric.iter_mut().enumerate().filter(|_| scale) {
            let spread = spreads.deviation[j].hypot(spreads.mean[j] - space.centre[j]);
            let size = spread.hypot(penalty.ridge_root(j, spreads.deviation[j]));
            // A column that is nothing but rounding takes the scale of its mean.
            let size = if size > f64::EPSILON * spreads.size(j) { size } else { spreads.size(j) };
            *metric = if size > 0.0 { size.powi(-2) } else { 1.0 };
            if !metric.is_normal() {
                return Err(Error::unsupported(format!(
                    "column {j} is too large or small for this method; rescale it"
                )));
            }
        }
        for member in space.feasible.members.iter().filter(|it| it.set.needs_common_step()) {
            let least =
                member.columns.iter().map(|&j| space.metric[j]).fold(f64::INFINITY, f64::min);
            member.columns.iter().for_each(|&j| space.metric[j] = least);
        }
        if task.intercept {
            space.metric.push(1.0);
            space.lasso.push(0.0);
        }
        Ok(space)
    }

    /// A limit on the intercept becomes a row of all the unknowns, which no curved set could join.
    fn centre_at(&mut self, means: &[f64], takes_rows: bool) {
        let (Feasible { region, rows, members }, level) = (&mut self.feasible, means.len());
        let (lower, upper) = region.intercept;
        let is_bounded = lower.is_finite() || upper.is_finite();
        let names_level = |row: &Linear| row.terms.last().is_some_and(|term| term.0 == level);
        if !(takes_rows && members.is_empty()) && (is_bounded || rows.iter().any(names_level)) {
            return;
        }
        rows.extend(is_bounded.then(|| Linear {
            terms: vec![(level, 1.0)],
            lower,
            upper,
            price: None,
        }));
        region.intercept = (f64::NEG_INFINITY, f64::INFINITY);
        for row in rows.iter_mut().filter(|row| names_level(row)) {
            let own = row.terms[row.terms.len() - 1].1;
            let mut factors = Vec::from_iter(means.iter().map(|mean| -own * mean).chain([0.0]));
            row.terms.iter().for_each(|&(j, factor)| factors[j] += factor);
            row.terms = factors.into_iter().enumerate().filter(|term| term.1 != 0.0).collect();
        }
        self.centre.copy_from_slice(means);
    }

    pub fn size(&self) -> usize {
        self.metric.len()
    }

    pub fn prox(&self) -> Result<Prox> {
        Prox::new(&self.feasible, self.lasso.clone())
    }

    /// The coefficients and the intercept that these unknowns stand for.
    pub fn to_user<'x>(&self, x: &'x [f64]) -> (&'x [f64], f64) {
        let (coef, level) = x.split_at(self.centre.len());
        let Some(&level) = level.first() else { return (coef, 0.0) };
        let sum = Sum::of(coef.iter().zip(&self.centre).map(|(b, centre)| -b * centre)).plus(level);
        let (lower, upper) = self.intercept_bounds;
        let met = [lower, upper].into_iter().find(|&bound| sum.excess_over(bound).abs() <= 1e-13);
        (coef, met.unwrap_or(clamp(sum.value, lower, upper)))
    }

    pub fn to_unknowns(&self, coef: &[f64], intercept: f64) -> Vec<f64> {
        let level =
            coef.iter().zip(&self.centre).map(|(b, centre)| b * centre).sum::<f64>() + intercept;
        coef.iter().copied().chain([level]).take(self.size()).collect()
    }

    /// The lasso and the price of the soft rows.
    pub fn penalty(&self, x: &[f64]) -> f64 {
        self.feasible.rows.iter().fold(self.lasso_cost(x), |sum, row| sum + row.cost(|j| x[j]))
    }

    pub fn lasso_cost(&self, x: &[f64]) -> f64 {
        sum_of([x, &self.lasso, x], 0, |x, lasso, _| lasso * x.abs())
    }

    /// The squared length of a step, on scaled columns.
    pub fn square(&self, from: &[f64], to: &[f64]) -> f64 {
        sum_of([from, to, &self.metric], 0, |a, b, metric| (b - a) * (b - a) / metric)
    }

    /// The length of the unknowns, on scaled columns.
    pub fn length(&self, x: &[f64]) -> f64 {
        sum_of([x, &self.metric, x], 0, |x, metric, _| x * x / metric).sqrt()
    }

    /// The length of a gradient, on scaled columns.
    pub fn steepness(&self, gradient: &[f64]) -> f64 {
        sum_of([gradient, &self.metric, gradient], 0, |g, metric, _| g * metric * g).sqrt()
    }

    pub fn evaluate(&self, objective: &mut impl Objective, point: &mut Point) -> Result<()> {
        point.smooth = objective.evaluate(&point.x, &mut point.gradient)?;
        point.loss = point.smooth + self.penalty(&point.x);
        Ok(())
    }

    pub fn point(&self, x: Vec<f64>, objective: &mut impl Objective) -> Result<Point> {
        let mut point = Point { gradient: vec![0.0; x.len()], x, smooth: 0.0, loss: 0.0 };
        self.evaluate(objective, &mut point).map(|()| point)
    }

    /// The projection of x onto the hard constraints.
    pub fn start(&self, mut x: Vec<f64>, objective: &mut impl Objective) -> Result<Point> {
        let mut hard = self.feasible.clone();
        hard.rows.retain(|row| row.price.is_none());
        Prox::new(&hard, vec![0.0; x.len()])?.apply(&mut x, &self.metric)?;
        self.point(x, objective)
    }
}

impl Point {
    /// As `clone_from`, which the derived one would not do in place.
    pub fn copy(&mut self, other: &Self) {
        self.x.copy_from_slice(&other.x);
        self.gradient.copy_from_slice(&other.gradient);
        (self.smooth, self.loss) = (other.smooth, other.loss);
    }

    /// How much higher the smooth part is at `other`. A small difference of values is mostly
    /// rounding, so it comes from the gradients, by the trapezoid rule.
    pub fn rise(&self, other: &Self) -> f64 {
        let difference = other.smooth - self.smooth;
        if difference.is_nan() || difference.abs() > 1e-6 * self.smooth.abs() {
            return difference;
        }
        0.5 * (self.slope_toward(other) - other.slope_toward(self))
    }

    /// gradient · (other − self)
    pub fn slope_toward(&self, other: &Self) -> f64 {
        self.gradient.iter().zip(&other.x).zip(&self.x).map(|((g, to), from)| g * (to - from)).sum()
    }

    /// What rounding the unknowns can change the loss by.
    pub fn noise(&self) -> f64 {
        8.0 * f64::EPSILON * sum_of([&self.gradient, &self.x, &self.x], 0, |g, x, _| (g * x).abs())
    }
}
