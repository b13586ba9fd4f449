//! From the optimum on one face to the choice of the next.

use pulp::Simd;

use super::{Face, Hessian};
use crate::constraint::Equality;
use crate::many::lanes::{Lanes, Mask};

impl<S: Simd> Face<'_, S> {
    /// Moves to the next face. The answer is 1 where the step was not yet the optimum, else 0.
    ///
    /// A bold pivot changes all that is wrong at once, which is fast but can go round in circles.
    /// Careful ones only hold until the point is feasible, and then never raise the objective.
    #[inline(always)]
    pub fn pivot(&mut self, hessian: &impl Hessian<S>, careful: bool) -> Lanes<S> {
        let feasible = self.clamp();
        if careful {
            self.advance(feasible);
        } else {
            for (point, &clamped) in self.point.iter_mut().zip(&self.clamped) {
                *point = feasible.select(clamped, Lanes::splat(self.simd, f64::NAN));
            }
        }
        let may_release = if careful { feasible } else { Mask::splat(self.simd, true) };
        let unfinished = if may_release.any() {
            self.release(hessian, may_release) | !feasible
        } else {
            !feasible
        };
        self.hold();
        unfinished.select(self.splat(1.0), self.splat(0.0))
    }

    /// Sets `clamped` and `overshoot`, and says where the step keeps within the bounds.
    #[inline(always)]
    fn clamp(&mut self) -> Mask<S> {
        let zero = self.splat(0.0);
        let mut feasible = Mask::splat(self.simd, true);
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
            self.stop[j] =
                self.overshoot[j].equals(zero).select(one, room / (room + self.overshoot[j]));
            share = self.stop[j].below(share).select(self.stop[j], share);
        }
        for j in 0..self.point.len() {
            let way = self.clamped[j] - self.point[j] + self.overshoot[j];
            self.point[j] =
                feasible.select(self.clamped[j], self.point[j].plus_product(share, way));
            self.overshoot[j] = share.below(self.stop[j]).select(zero, self.overshoot[j]);
        }
    }

    /// Frees the coefficients that pull away from their bounds by more than rounding.
    #[inline(always)]
    fn release(&mut self, hessian: &impl Hessian<S>, allowed: Mask<S>) -> Mask<S> {
        let (zero, free) = (self.splat(0.0), self.splat(f64::NAN));
        self.find_slope(hessian);
        let mut size = zero;
        for (gradient, step) in self.gradient.iter().zip(&self.step) {
            size = size + gradient.abs() + step.abs();
        }
        let noise = allowed.select(size * self.splat(f64::EPSILON), self.splat(f64::INFINITY));
        let mut released = Mask::splat(self.simd, false);
        for (j, (lower, upper)) in self.region.bounds().enumerate() {
            let slope = self.slope[j].plus_product(self.multiplier, self.factor_of(j));
            let (lower, upper, held) = (self.splat(lower), self.splat(upper), self.held[j]);
            let pulls =
                slope.below(-noise) & held.below(upper) | noise.below(slope) & lower.below(held);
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
            for ((held, overshoot), &bound) in
                self.held.iter_mut().zip(&self.overshoot).zip(&self.clamped)
            {
                *held = overshoot.equals(zero).select(*held, bound);
            }
            return;
        };
        let (mut excess, mut free_terms) = (zero, zero);
        for (j, &factor) in factors.iter().enumerate() {
            excess = excess.plus_product(self.splat(factor), self.overshoot[j]);
            free_terms = free_terms
                + self.held[j].is_number().select(zero, self.splat(f64::from(factor != 0.0)));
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
}
