//! Block principal pivoting on a few windows, from the face on which the last window ended.

use pulp::Simd;

use super::moments::Moments;
use crate::constraint::{FEASIBLE, Region};
use crate::many::{BOLD_SWEEPS, Face, Hessian, Lanes, Mask};

pub struct Bounded<'a, S: Simd> {
    simd: S,
    region: &'a Region,
    face: Face<'a, S>,
}

impl<'a, S: Simd> Bounded<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, region: &'a Region) -> Self {
        let mut face = Face::new(simd, region);
        face.held.fill(Lanes::splat(simd, f64::NAN));
        Self { simd, region, face }
    }

    /// Sets the coefficients in the lanes that are `wanted`, and returns their [`slope`](Self::slope).
    #[inline(always)]
    pub fn solve(
        &mut self,
        moments: &Moments<S>,
        wanted: Mask<S>,
        coef: &mut [Lanes<S>],
    ) -> Lanes<S> {
        for (gradient, &product) in self.face.gradient.iter_mut().zip(moments.target()) {
            *gradient = -product;
        }
        for sweep in 0..2 * (coef.len() + BOLD_SWEEPS) {
            self.face.solve(moments);
            let goes_on = self.face.pivot(moments, sweep >= BOLD_SWEEPS);
            if !(self.splat(0.0).below(goes_on) & wanted).any() {
                break;
            }
        }
        coef.copy_from_slice(&self.face.point);
        let (slope, last) = (self.slope(moments), Lanes::<S>::COUNT - 1);
        for held in &mut self.face.held {
            let is_sound = slope.values()[last].is_finite();
            *held = Lanes::splat(self.simd, if is_sound { held.values()[last] } else { f64::NAN });
        }
        slope
    }

    /// The squared length of the scaled gradient, less the part that the constraints hold back.
    /// It is NaN for a point that breaks them.
    #[inline(always)]
    fn slope(&self, moments: &Moments<S>) -> Lanes<S> {
        let (Face { point, gradient, multiplier, .. }, zero) = (&self.face, self.splat(0.0));
        let equality = self.region.equality.as_ref();
        let total = self.splat(equality.map_or(0.0, |it| it.total));
        let (mut length, mut shortfall, mut terms) = (zero, total, total.abs());
        for (j, (lower, upper)) in self.region.bounds().enumerate() {
            let (coef, factor) = (point[j], self.splat(equality.map_or(0.0, |it| it.factors[j])));
            let mut slope = gradient[j].plus_product(*multiplier, factor);
            for (i, &other) in point.iter().enumerate() {
                slope = slope.plus_product(moments.entry(self.simd, j, i), other);
            }
            let is_held = zero.below(slope) & coef.equals(self.splat(lower))
                | slope.below(zero) & coef.equals(self.splat(upper));
            length = length + is_held.select(zero, slope * slope / moments.sizes[j]);
            (shortfall, terms) = (shortfall - factor * coef, terms + (factor * coef).abs());
        }
        let breaks = (terms * self.splat(0.5 * FEASIBLE)).below(shortfall.abs());
        breaks.select(self.splat(f64::NAN), length)
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}
