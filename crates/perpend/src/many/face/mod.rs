//! One pivoting step for a few targets, one in each lane. A face is a choice of coefficients to
//! hold at their bounds.

mod factor;
mod pivot;

pub(crate) use factor::{Hessian, MaskedFactor};
use pulp::Simd;

use super::lanes::Lanes;
use crate::constraint::{Equality, Region};

/// The vectors have one entry for each coefficient, and mean what they do in `Steps`.
pub(crate) struct Face<'a, S: Simd> {
    simd: S,
    region: &'a Region,
    pub anchor: Vec<Lanes<S>>,
    pub gradient: Vec<Lanes<S>>,
    /// The bound at which a coefficient is held; NaN where it is free.
    pub held: Vec<Lanes<S>>,
    pub step: Vec<Lanes<S>>,
    pub point: Vec<Lanes<S>>,
    pub multiplier: Lanes<S>,
    /// Times its factor, how far rounding in the equality may have moved a coefficient.
    play: Lanes<S>,
    factor: MaskedFactor<S>,
    /// A gradient, which the solves turn into a Newton step.
    slope: Vec<Lanes<S>>,
    /// The factors of the equality, likewise.
    normal: Vec<Lanes<S>>,
    /// Anchor plus step, moved into the bounds.
    clamped: Vec<Lanes<S>>,
    /// How far that was.
    overshoot: Vec<Lanes<S>>,
    /// The share of the way from `point` at which a coefficient meets its bound.
    stop: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Face<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, region: &'a Region) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let zeros = || vec![zero; region.lower.len()];
        Self {
            simd,
            region,
            anchor: zeros(),
            gradient: zeros(),
            held: zeros(),
            step: zeros(),
            point: zeros(),
            multiplier: zero,
            play: zero,
            factor: MaskedFactor::new(simd, region.lower.len()),
            slope: zeros(),
            normal: zeros(),
            clamped: zeros(),
            overshoot: zeros(),
            stop: zeros(),
        }
    }

    /// Finds the step to the optimum on the face, whatever the bounds of the free coefficients.
    #[inline(always)]
    pub fn solve(&mut self, hessian: &impl Hessian<S>) {
        let zero = self.splat(0.0);
        for ((step, &held), &anchor) in self.step.iter_mut().zip(&self.held).zip(&self.anchor) {
            *step = held.is_number().select(held - anchor, zero);
        }
        self.find_slope(hessian);
        self.factor.factorise(hessian, &self.held);
        self.factor.forward(&mut self.slope);
        let equality = self.region.equality.as_ref();
        if let Some(equality) = equality {
            self.add_multiplier(equality);
        }
        self.factor.backward(&mut self.slope);
        for (step, &newton) in self.step.iter_mut().zip(&self.slope) {
            *step = *step - newton;
        }
        if let Some(equality) = equality {
            self.settle(equality);
        }
    }

    /// The gradient after the step.
    #[inline(always)]
    fn find_slope(&mut self, hessian: &impl Hessian<S>) {
        let (zero, mut length) = (self.splat(0.0), self.splat(0.0));
        for step in &self.step {
            length = length + step.abs();
        }
        if !zero.below(length).any() {
            return self.slope.copy_from_slice(&self.gradient);
        }
        for (j, (slope, &gradient)) in self.slope.iter_mut().zip(&self.gradient).enumerate() {
            let mut sum = gradient;
            for (i, &step) in self.step.iter().enumerate() {
                sum = sum.plus_product(hessian.entry(self.simd, j, i), step);
            }
            *slope = sum;
        }
    }

    /// Adds ν a to the half-solved slope g, with ν such that the step −H⁻¹(g + ν a) meets the total.
    #[inline(always)]
    fn add_multiplier(&mut self, equality: &Equality) {
        for (normal, &factor) in self.normal.iter_mut().zip(&equality.factors) {
            *normal = Lanes::splat(self.simd, factor);
        }
        self.factor.forward(&mut self.normal);
        let (mut shortfall, mut reach) = (self.shortfall(equality), self.splat(0.0));
        for ((&normal, &inverse), &slope) in
            self.normal.iter().zip(&self.factor.inverse_pivots).zip(&self.slope)
        {
            shortfall = shortfall.plus_product(normal * inverse, slope);
            reach = reach.plus_product(normal * inverse, normal);
        }
        self.multiplier = -shortfall / reach;
        for (slope, &normal) in self.slope.iter_mut().zip(&self.normal) {
            *slope = slope.plus_product(self.multiplier, normal);
        }
    }

    /// Spreads what cancellation has left of the shortfall over the free coefficients.
    #[inline(always)]
    fn settle(&mut self, equality: &Equality) {
        let zero = self.splat(0.0);
        let (mut length, mut terms) = (zero, zero);
        for (j, &factor) in equality.factors.iter().enumerate() {
            let factor = self.splat(factor);
            self.normal[j] = self.held[j].is_number().select(zero, factor);
            length = length.plus_product(self.normal[j], factor);
            terms = terms + (factor * (self.anchor[j] + self.step[j])).abs();
        }
        let share = self.shortfall(equality) / length;
        for (step, &normal) in self.step.iter_mut().zip(&self.normal) {
            *step = step.plus_product(share, normal);
        }
        self.play = self.splat(4.0 * f64::EPSILON) * terms / length;
    }

    /// The total less the sum after the step. The anchor comes off first, so a tiny step counts.
    #[inline(always)]
    fn shortfall(&self, equality: &Equality) -> Lanes<S> {
        let mut shortfall = self.splat(equality.total);
        for values in [&self.anchor, &self.step] {
            for (&factor, &value) in equality.factors.iter().zip(values) {
                shortfall = shortfall.minus_product(self.splat(factor), value);
            }
        }
        shortfall
    }

    #[inline(always)]
    fn factor_of(&self, column: usize) -> Lanes<S> {
        self.splat(self.region.equality.as_ref().map_or(0.0, |equality| equality.factors[column]))
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}
