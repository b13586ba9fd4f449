//! The nearest point of a box on the hyperplane a·x = t is x(λ) = clamp(v − λ a), for the λ at
//! which a·x(λ) = t. That sum is piecewise linear and falls as λ grows, so Newton's method ends on
//! the right piece, usually in a few steps. A bracket and bisection make sure that it always does.

use super::region::clamp;
use super::{Equality, FEASIBLE, Region, Sum};

/// After this many steps, only bisection of the bits is used, which ends within 64 more.
const FAST_STEPS: i32 = 40;

/// Each round removes about 15 digits of cancellation, and a float spans 630.
const MOST_ROUNDS: usize = 42;

/// The sum a·x(λ) around one λ, where it equals `offset` − λ `slope`.
#[derive(Default)]
struct Piece {
    sum: Sum,
    offset: f64,
    slope: f64,
}

/// An equality over its largest factor, so that squares stay in range.
struct Plane<'a> {
    region: &'a Region,
    factors: &'a [f64],
    scale: f64,
    total: f64,
}

impl Region {
    /// Replaces `point` by the nearest coefficients in the region. Bounds are met exactly.
    pub fn project(&self, point: &mut [f64]) {
        if let Some(equality) = &self.equality {
            Plane::new(self, equality).shift(point);
        }
        for (value, (lower, upper)) in point.iter_mut().zip(self.bounds()) {
            *value = clamp(*value, lower, upper);
        }
        self.settle(point);
    }
}

impl<'a> Plane<'a> {
    fn new(region: &'a Region, Equality { factors, total }: &'a Equality) -> Self {
        let largest = factors.iter().fold(f64::MIN_POSITIVE, |most, factor| most.max(factor.abs()));
        let scale = largest.recip();
        Self { region, factors, scale, total: total * scale }
    }

    /// Turns v into v − λ a. That has the same projection, so where a distant v has cost digits,
    /// another round wins them back.
    fn shift(&self, point: &mut [f64]) {
        for _ in 0..MOST_ROUNDS {
            let (multiplier, excess) = self.multiplier(point);
            for (value, factor) in point.iter_mut().zip(self.factors) {
                *value -= multiplier * (factor * self.scale);
            }
            if excess.abs() <= FEASIBLE || excess.is_nan() {
                return;
            }
        }
    }

    /// λ, and the relative excess of the sum that is left there.
    fn multiplier(&self, point: &[f64]) -> (f64, f64) {
        let (mut offset, mut steepest) = (0.0, 0.0);
        for (value, factor) in point.iter().zip(self.factors) {
            let factor = factor * self.scale;
            (offset, steepest) = (offset + factor * value, steepest + factor * factor);
        }
        let (mut low, mut high) = (-f64::MAX, f64::MAX);
        let (mut multiplier, mut step) = (0.0, 0);
        loop {
            let piece = self.piece(point, multiplier);
            let excess = piece.sum.excess_over(self.total);
            let newton = (piece.offset - self.total) / piece.slope;
            // With every coefficient on a bound, the sum may be as near as it can get.
            let enough = if piece.slope == 0.0 { FEASIBLE } else { f64::EPSILON };
            if excess.abs() <= enough || newton == multiplier {
                return (multiplier, excess);
            }
            *(if piece.sum.value > self.total { &mut low } else { &mut high }) = multiplier;

            let without_bounds = (offset - self.total) / steepest;
            let stride = multiplier + (piece.sum.value - self.total) / steepest * 4f64.powi(step);
            let middle =
                if low == -f64::MAX || high == f64::MAX { stride } else { low.midpoint(high) };
            let guesses =
                [newton, without_bounds, middle].into_iter().filter(|_| step < FAST_STEPS);
            match guesses.chain([bit_midpoint(low, high)]).find(|&next| low < next && next < high) {
                Some(next) => (multiplier, step) = (next, step + 1),
                None => return (multiplier, excess),
            }
        }
    }

    fn piece(&self, point: &[f64], multiplier: f64) -> Piece {
        let mut piece = Piece::default();
        for ((&value, factor), (lower, upper)) in
            point.iter().zip(self.factors).zip(self.region.bounds())
        {
            let factor = factor * self.scale;
            let moved = value - multiplier * factor;
            let held = clamp(moved, lower, upper);
            // A mask, since a branch on which coefficients are free would be hard to predict.
            let free = u64::from(held == moved).wrapping_neg();
            let pick =
                |yes: f64, no: f64| f64::from_bits(yes.to_bits() & free | no.to_bits() & !free);
            piece.sum = piece.sum.plus(factor * held);
            piece.offset += factor * pick(value, held);
            piece.slope += pick(factor * factor, 0.0);
        }
        piece
    }
}

/// The float with as many floats below it as above it, between two others.
fn bit_midpoint(low: f64, high: f64) -> f64 {
    let reorder = |bits: i64| if bits < 0 { i64::MIN - bits } else { bits };
    let rank = |value: f64| reorder(value.to_bits() as i64);
    f64::from_bits(reorder(rank(low).midpoint(rank(high))) as u64)
}
