//! One target's objective around an anchor: f(anchor + d) = value + g'd + d'Hd / 2, plus any lasso.
//!
//! H is only as exact as the moments it came from. Moving the anchor to the current point, with
//! value and g recomputed from the rows, leaves that error to act on the short offset d alone.

use std::cell::RefCell;

use qd::Quad;

use super::screen::Screen;
use super::{Columns, Design};
use crate::constraint::{Equality, Region};
use crate::data::Point;
use crate::linalg::arithmetic::{accumulate, product};
use crate::linalg::{Extended, Real, length};
use crate::problem::Task;
use crate::simd::vectorised;
use crate::{Outcome, Result};

/// The error of sums over the rows in extended precision, relative to their terms.
const ROW_NOISE: f64 = 1e-29;

#[derive(Clone)]
pub struct Quadratic<'a, T> {
    pub task: &'a Task<'a>,
    pub design: &'a Design<T>,
    /// The limits on the offset.
    pub region: Region,
    target: usize,
    /// Empty for zero.
    anchor: Vec<f64>,
    /// The intercept at the anchor, over the unit of y.
    intercept: Extended,
    value: T,
    gradient: Vec<T>,
    /// The size of what the moments, and not the rows, contributed at the anchor.
    inexact: f64,
    /// The offset must have this product with the design's normal.
    total: T,
    /// The penalty on each scaled coefficient's size. Empty without one.
    pub lasso: Vec<f64>,
    pub(super) screen: Option<RefCell<Screen<T>>>,
}

impl<'a, T: Real> Quadratic<'a, T> {
    /// Anchored at zero, from the moments. A design that is not centred has the intercept `fixed`.
    pub fn new(task: &'a Task<'a>, design: &'a Design<T>, target: usize, fixed: f64) -> Self {
        let (p, y) = (design.size(), &design.targets[target]);
        let intercept =
            if design.centred { y.mean } else { Quad::from(fixed / design.unit[p + target]) };
        let level = T::from_quad(y.mean.sub_accurate(intercept));
        let covariances = design.covariances[target * p..].iter().zip(&design.axes);
        let gradient =
            covariances.map(|(&c, axis)| -(c + T::from_quad(axis.mean) * level)).collect();
        let mean_square = y.variance + level * level;
        let mut model = Self {
            task,
            design,
            region: task.region().clone(),
            target,
            anchor: Vec::new(),
            intercept: Extended::from_quad(intercept),
            value: mean_square.times(0.5),
            gradient,
            inexact: mean_square.to_f64().sqrt(),
            total: T::ZERO,
            lasso: Vec::new(),
            screen: None,
        };
        model.place_region();
        if task.penalty.has_lasso() {
            model.set_l1(task.penalty.l1);
        }
        model
    }

    /// Moves the anchor to `offset`, which becomes zero, by one read of the rows.
    pub fn move_anchor(&mut self, offset: &mut [T]) -> Result<()> {
        let (design, unit) = (self.design, self.unit());
        let (coef, intercept) = (self.coef(offset), self.intercept(offset));
        let point = Point { target: self.target, coef: &coef, intercept, unit: &design.unit };
        let residuals = self.task.data.residuals(point, self.task.threads)?;
        if let Some((screen, columns)) = self.screen.as_mut().zip(design.wide()) {
            screen.get_mut().move_anchor(columns, offset);
        }
        self.anchor = coef.iter().enumerate().map(|(j, b)| b / self.to_user(j)).collect();

        let level =
            if design.centred { Extended::from_quad(residuals.mean) } else { Extended::ZERO };
        let mut doubled = Extended::from_quad(residuals.mean_square) - level * level;
        for (j, axis) in design.axes.iter().enumerate() {
            let pull = Extended::from(axis.ridge).times(self.anchor[j]);
            let correlation = Extended::from_quad(residuals.correlation[j]).times(axis.shrink);
            let covariance = correlation - Extended::from_quad(axis.mean) * level;
            let gradient = if axis.energy > 0.0 { pull - covariance } else { pull };
            self.gradient[j] = T::from_quad(gradient.to_quad());
            doubled = doubled + pull.times(self.anchor[j]);
        }
        self.value = T::from_quad(doubled.to_quad()).times(0.5);
        self.intercept = Extended::from(intercept / unit) + level;
        self.inexact = level.to_f64().abs();
        self.place_region();
        offset.fill(T::ZERO);
        Ok(())
    }

    /// The objective at `offset` once rounded, by one read of the rows.
    pub fn value_from_rows(&self, offset: &[T]) -> Result<f64> {
        let mut moved = self.clone();
        moved.move_anchor(&mut offset.to_vec())?;
        Ok(moved.value.to_f64() + self.lasso_cost(offset).to_f64())
    }

    fn place_region(&mut self) {
        let user = self.task.region();
        for j in 0..self.design.size() {
            let (per_user, anchor) = (1.0 / self.to_user(j), self.anchored(j));
            self.region.lower[j] = user.lower[j] * per_user - anchor;
            self.region.upper[j] = user.upper[j] * per_user - anchor;
        }
        if let Some(equality) = &user.equality {
            let total = Extended::from(equality.total * (self.design.normal_scale / self.unit()));
            let terms = self.design.normal.iter().zip(&self.anchor);
            let total =
                terms.fold(total, |rest, (a, &z)| rest - Extended::from(z).times(a.to_f64()));
            self.total = T::from_quad(total.to_quad());
            let factors = self.design.normal.iter().map(|a| a.to_f64()).collect();
            self.region.equality = Some(Equality { factors, total: total.to_f64() });
        }
    }

    /// The unit of y. Values of the model are in its square.
    pub fn unit(&self) -> f64 {
        self.design.unit[self.design.size() + self.target]
    }

    /// Coefficient j in the user's units, over the scaled one.
    pub fn to_user(&self, j: usize) -> f64 {
        self.design.axes[j].shrink * (self.unit() / self.design.unit[j])
    }

    pub fn anchored(&self, j: usize) -> f64 {
        self.anchor.get(j).copied().unwrap_or(0.0)
    }

    /// The scaled coefficients at `offset`.
    pub fn position(&self, offset: &[T]) -> impl Iterator<Item = f64> {
        offset.iter().enumerate().map(|(j, d)| self.anchored(j) + d.to_f64())
    }

    /// The offset of coefficients in the user's units.
    pub fn offset_of(&self, coef: &[f64]) -> Vec<T> {
        coef.iter()
            .enumerate()
            .map(|(j, b)| T::from(b / self.to_user(j) - self.anchored(j)))
            .collect()
    }

    /// The coefficients in the user's units. One that is on a bound equals it.
    pub fn coef(&self, offset: &[T]) -> Vec<f64> {
        let user = self.task.region();
        let unscale = |(j, z): (usize, f64)| match offset[j].to_f64() {
            d if d <= self.region.lower[j] => user.lower[j],
            d if d >= self.region.upper[j] => user.upper[j],
            _ => (z * self.to_user(j)).clamp(user.lower[j], user.upper[j]) + 0.0,
        };
        let mut coef: Vec<f64> = self.position(offset).enumerate().map(unscale).collect();
        user.settle(&mut coef);
        coef
    }

    /// The intercept in the user's units: the best one, if it is free.
    pub fn intercept(&self, offset: &[T]) -> f64 {
        self.scaled_intercept(offset).to_f64() * self.unit()
    }

    /// By how much an intercept, over the unit of y, is above the best one.
    pub fn excess_level(&self, offset: &[T], intercept: T) -> T {
        T::from_quad(intercept.to_quad().sub_accurate(self.scaled_intercept(offset).to_quad()))
    }

    fn scaled_intercept(&self, offset: &[T]) -> Extended {
        if !self.design.centred {
            return self.intercept;
        }
        let terms = self.design.axes.iter().zip(offset).filter(|it| *it.1 != T::ZERO);
        let mut level = Quad::ZERO;
        vectorised(
            #[inline(always)]
            || {
                for (axis, d) in terms.clone() {
                    level = accumulate(level, product(axis.mean, d.to_quad()));
                }
            },
        );
        self.intercept - Extended::from_quad(level)
    }

    /// The mean of the residual over the unit of y. It is zero if the intercept is free.
    pub fn mean_residual(&self, offset: &[T]) -> f64 {
        if self.design.centred || !self.task.intercept {
            return 0.0;
        }
        let level = self.design.targets[self.target].mean.0 - self.intercept.to_f64();
        self.position(offset)
            .zip(&self.design.axes)
            .fold(level, |rest, (z, axis)| rest - z * axis.mean.0)
    }

    /// Writes the gradient at `offset`, and returns the objective there. A coefficient of zero gets
    /// no slope from the lasso.
    pub fn evaluate(&self, offset: &[T], gradient: &mut Vec<T>) -> T {
        let smooth = self.evaluate_smooth(offset, gradient);
        if self.lasso.is_empty() {
            return smooth;
        }
        for (j, (slope, lasso)) in gradient.iter_mut().zip(&self.lasso).enumerate() {
            *slope = *slope + T::from(lasso * self.sign(j, offset));
        }
        smooth + self.lasso_cost(offset)
    }

    /// As [`evaluate`](Self::evaluate), without the lasso.
    pub fn evaluate_smooth(&self, offset: &[T], gradient: &mut Vec<T>) -> T {
        gradient.clone_from(&self.gradient);
        match self.screen.as_ref().zip(self.design.wide()) {
            Some((screen, columns)) => {
                screen.borrow_mut().add_product(self, columns, gradient, offset)
            }
            None => self.design.add_product(gradient, offset, 0..offset.len()),
        }
        self.value + (T::dot(&self.gradient, offset) + T::dot(gradient, offset)).times(0.5)
    }

    /// The target less the intercept at the anchor, as a column of a wide design.
    pub fn target_column(&self, columns: &Columns<T>) -> Vec<T> {
        let level = self.design.targets[self.target].mean.sub_accurate(self.intercept.to_quad());
        let mut column = columns.column(self.design.size() + self.target).to_vec();
        T::add_scaled(&mut column, T::from_quad(level), columns.ones());
        column
    }

    /// What `offset` lacks of the equality's total.
    pub fn shortfall(&self, offset: &[T]) -> T {
        self.total - T::dot(&self.design.normal, offset)
    }

    /// The size of the terms of a prediction. Rounding the coefficients moves it by ε times this.
    pub fn magnitude(&self, offset: &[T]) -> f64 {
        let terms =
            self.position(offset).zip(&self.design.axes).map(|(z, axis)| z.abs() * axis.magnitude);
        terms.sum::<f64>() + self.intercept.to_f64().abs()
    }

    /// The typical error of an entry of the gradient at `offset`.
    pub fn gradient_noise(&self, offset: &[T]) -> f64 {
        let from_rows =
            if self.anchor.is_empty() { 0.0 } else { ROW_NOISE * self.magnitude(offset) };
        self.design.noise * (length(offset) + self.inexact) + from_rows
    }

    /// The typical error of the objective at `offset`.
    pub fn value_noise(&self, offset: &[T]) -> f64 {
        0.5 * self.design.noise * (length(offset) + self.inexact).powi(2)
    }

    /// Half the mean square of the target about its baseline: the objective of the empty model.
    pub fn baseline(&self) -> f64 {
        let y = &self.design.targets[self.target];
        0.5 * (y.variance.to_f64() + if self.task.intercept { 0.0 } else { y.mean.0 * y.mean.0 })
    }

    /// The figures at `offset` in the user's units, where the objective is `value`, of which soft
    /// constraints make up `soft`.
    pub fn outcome(&self, offset: &[T], value: f64, soft: f64) -> Outcome {
        let penalties =
            self.position(offset).zip(&self.design.axes).map(|(z, axis)| axis.ridge * z * z);
        let penalty = 0.5 * penalties.sum::<f64>() + self.lasso_cost(offset).to_f64() + soft;
        let (loss, unit, baseline) = ((value - penalty).max(0.0), self.unit(), self.baseline());
        Outcome {
            intercept: self.intercept(offset),
            objective: (loss + penalty) * unit * unit,
            rss: 2.0 * loss * self.design.weight * unit * unit,
            r2: if baseline > 0.0 { 1.0 - loss / baseline } else { f64::NAN },
        }
    }
}
