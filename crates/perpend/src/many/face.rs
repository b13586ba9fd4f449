//! One pivoting step for a few targets, one in each lane. A face is a choice of coefficients to
//! hold at their bounds.

use pulp::Simd;

use super::design::Design;
use super::lanes::{Lanes, Mask};
use super::masked_factor::MaskedFactor;
use crate::constraint::{Equality, Region};

/// The vectors have one entry for each coefficient, and mean what they do in `Steps`.
pub(super) struct Face<'a, S: Simd> {
    simd: S,
    design: &'a Design,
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
    slope: Vec<Lanes<S>>,
    normal: Vec<Lanes<S>>,
    /// Anchor plus step, moved into the bounds.
    clamped: Vec<Lanes<S>>,
    /// How far that was.
    overshoot: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Face<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, design: &'a Design, region: &'a Region) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let zeros = || vec![zero; design.columns()];
        Self {
            simd,
            design,
            region,
            anchor: zeros(),
            gradient: zeros(),
            held: zeros(),
            step: zeros(),
            point: zeros(),
            multiplier: zero,
            play: zero,
            factor: MaskedFactor::new(simd, design.columns()),
            slope: zeros(),
            normal: zeros(),
            clamped: zeros(),
            overshoot: zeros(),
        }
    }

    /// Finds the step to the optimum on the face, whatever the bounds of the free coefficients.
    #[inline(always)]
    pub fn solve(&mut self) {
        let zero = self.splat(0.0);
        for ((step, &held), &anchor) in self.step.iter_mut().zip(&self.held).zip(&self.anchor) {
            *step = held.is_number().select(held - anchor, zero);
        }
        self.find_slope();
        self.factor.factorise(&self.design.hessian, &self.held);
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

    /// Moves to the next face. The answer is 1 where the step was not yet the optimum, else 0.
    ///
    /// A bold pivot changes all that is wrong at once, which is fast but can go round in circles.
    /// Careful ones only hold until the point is feasible, and then never raise the objective.
    #[inline(always)]
    pub fn pivot(&mut self, careful: bool) -> Lanes<S> {
        let feasible = self.clamp();
        if careful {
            self.advance(feasible);
        } else {
            for (point, &clamped) in self.point.iter_mut().zip(&self.clamped) {
                *point = feasible.select(clamped, Lanes::splat(self.simd, f64::NAN));
            }
        }
        let mut unfinished = !feasible;
        if !careful || feasible.any() {
            unfinished = unfinished | self.release(if careful { feasible } else { feasible | !feasible }, careful);
        }
        self.hold();
        unfinished.select(self.splat(1.0), self.splat(0.0))
    }

    /// Sets `clamped` and `overshoot`, and says where the step keeps within the bounds.
    #[inline(always)]
    fn clamp(&mut self) -> Mask<S> {
        let zero = self.splat(0.0);
        let mut feasible = zero.is_number();
        for (j, (lower, upper)) in self.region.bounds().enumerate() {
            let (lower, upper) = (self.splat(lower), self.splat(upper));
            let (held, reached) = (self.held[j], self.anchor[j] + self.step[j]);
            let play = self.play * self.factor_of(j).abs();
            let clamped = (upper - play).below(reached).select(upper, reached);
            let clamped = reached.below(lower + play).select(lower, clamped);
            self.clamped[j] = held.is_number().select(held, clamped);
            let breaks = !held.is_number() & play.below((reached - clamped).abs());
            self.overshoot[j] = breaks.select(reached - clamped, zero);
            feasible = feasible & !breaks;
        }
        feasible
    }

    /// Moves a feasible point toward the step until a bound stops it, and forgets the bounds that
    /// lie beyond. Without such a point the share is NaN, and nothing is forgotten.
    #[inline(always)]
    fn advance(&mut self, feasible: Mask<S>) {
        let (zero, one) = (self.splat(0.0), self.splat(1.0));
        let mut share = one;
        for j in 0..self.point.len() {
            let room = self.clamped[j] - self.point[j];
            self.slope[j] = self.overshoot[j].equals(zero).select(one, room / (room + self.overshoot[j]));
            share = self.slope[j].below(share).select(self.slope[j], share);
        }
        for j in 0..self.point.len() {
            let way = self.clamped[j] - self.point[j] + self.overshoot[j];
            self.point[j] = feasible.select(self.clamped[j], self.point[j].plus_product(share, way));
            self.overshoot[j] = share.below(self.slope[j]).select(zero, self.overshoot[j]);
        }
    }

    /// Frees the coefficients that pull away from their bounds by more than rounding.
    #[inline(always)]
    fn release(&mut self, allowed: Mask<S>, careful: bool) -> Mask<S> {
        let (zero, free) = (self.splat(0.0), self.splat(f64::NAN));
        self.find_slope();
        let mut size = zero;
        for (gradient, step) in self.gradient.iter().zip(&self.step) {
            size = size + gradient.abs() + step.abs();
        }
        let mut noise = allowed.select(size * self.splat(f64::EPSILON), self.splat(f64::INFINITY));
        if careful && super::knob(1) > 0 { //TMP
        let f = self.splat(super::knob(1) as f64 / 100.0);
        for (j, (lower, upper)) in self.region.bounds().enumerate() {
            let slope = self.slope[j].plus_product(self.multiplier, self.factor_of(j));
            let held = self.held[j];
            let pulls = slope.below(zero) & held.below(self.splat(upper)) | zero.below(slope) & self.splat(lower).below(held);
            noise = (pulls & noise.below(slope.abs()*f)).select(slope.abs()*f, noise);
        } }
        let mut released = !zero.is_number();
        for (j, (lower, upper)) in self.region.bounds().enumerate() {
            let slope = self.slope[j].plus_product(self.multiplier, self.factor_of(j));
            let (lower, upper, held) = (self.splat(lower), self.splat(upper), self.held[j]);
            let pulls = slope.below(-noise) & held.below(upper) | noise.below(slope) & lower.below(held);
            self.held[j] = pulls.select(free, held);
            released = released | pulls;
        }
        released
    }

    /// Holds the coefficients that overshoot, but leaves the equality a way to its total.
    #[inline(always)]
    fn hold(&mut self) {
        let (zero, one) = (self.splat(0.0), self.splat(1.0));
        let Some(Equality { factors, .. }) = &self.region.equality else {
            for ((held, overshoot), &bound) in self.held.iter_mut().zip(&self.overshoot).zip(&self.clamped) {
                *held = overshoot.equals(zero).select(*held, bound);
            }
            return;
        };
        let (mut excess, mut free_terms) = (zero, zero);
        for (j, &factor) in factors.iter().enumerate() {
            excess = excess.plus_product(self.splat(factor), self.overshoot[j]);
            free_terms = free_terms + self.held[j].is_number().select(zero, self.splat(f64::from(factor != 0.0)));
        }
        for (j, &factor) in factors.iter().enumerate() {
            // Clamping moves the sum both ways. If only the side that moves it more is held, the
            // others can still reach the total (Bitran and Hax, 1981).
            let outweighed = (excess * self.splat(factor) * self.overshoot[j]).below(zero);
            let without = free_terms - self.splat(f64::from(factor != 0.0));
            let stays_free = self.overshoot[j].equals(zero) | outweighed | without.below(one);
            self.held[j] = stays_free.select(self.held[j], self.clamped[j]);
            free_terms = stays_free.select(free_terms, without);
        }
    }

    /// The gradient after the step.
    #[inline(always)]
    fn find_slope(&mut self) {
        let (zero, mut length) = (self.splat(0.0), self.splat(0.0));
        for step in &self.step {
            length = length + step.abs();
        }
        if !zero.below(length).any() {
            return self.slope.copy_from_slice(&self.gradient);
        }
        for (j, (slope, &gradient)) in self.slope.iter_mut().zip(&self.gradient).enumerate() {
            let mut sum = gradient;
            for (&entry, &step) in self.design.hessian.col_as_slice(j).iter().zip(&self.step) {
                sum = sum.plus_product(Lanes::splat(self.simd, entry), step);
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
        for ((&normal, &inverse), &slope) in self.normal.iter().zip(&self.factor.inverse_pivots).zip(&self.slope) {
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
