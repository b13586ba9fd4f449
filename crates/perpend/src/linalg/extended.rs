//! Double-double numbers: a value is the unrounded sum of a high and a low word.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

use super::Real;
use super::arithmetic::two_sum;

/// qd's number with its accurate sum as `+`. Both words are kept as an array, which orders rightly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Pod, Zeroable)]
#[repr(transparent)]
pub struct Extended([f64; 2]);

macro_rules! operator {
    ($name:ident, $method:ident, $quad_method:ident) => {
        impl $name for Extended {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::from_quad(self.to_quad().$quad_method(other.to_quad()))
            }
        }
    };
}

operator!(Add, add, add_accurate);
operator!(Sub, sub, sub_accurate);
operator!(Mul, mul, mul);
operator!(Div, div, div);

impl Neg for Extended {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(f64::neg))
    }
}

impl From<f64> for Extended {
    fn from(value: f64) -> Self {
        Self([value, 0.0])
    }
}

impl Real for Extended {
    const ZERO: Self = Self([0.0; 2]);
    const IS_EXTENDED: bool = true;

    fn from_quad(Quad(high, low): Quad) -> Self {
        Self([high, low])
    }

    fn to_quad(self) -> Quad {
        Quad(self.0[0], self.0[1])
    }

    fn sqrt(self) -> Self {
        if self.0[0] > 0.0 { Self::from_quad(self.to_quad().sqrt()) } else { Self::ZERO }
    }

    fn dot(a: &[Self], b: &[Self]) -> Self {
        let shared = a.len().min(b.len());
        Arch::new().dispatch(Dot(&a[..shared], &b[..shared]))
    }

    fn add_scaled(sum: &mut [Self], factor: Self, v: &[Self]) {
        let shared = sum.len().min(v.len());
        Arch::new().dispatch(AddScaled(&mut sum[..shared], factor, &v[..shared]))
    }

    fn as_doubles(_: &mut [Self]) -> Option<&mut [f64]> {
        None
    }
}

/// A register of high words and a register of low words.
type Words<S> = [<S as Simd>::f64s; 2];

/// sum + a · b in every lane, to about 1e-32 of the terms.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S, a: Words<S>, b: Words<S>, sum: Words<S>) -> Words<S> {
    let product = simd.mul_f64s(a[0], b[0]);
    let low = simd.mul_add_f64s(a[0], b[0], simd.neg_f64s(product));
    let low = simd.mul_add_e_f64s(a[0], b[1], simd.mul_add_e_f64s(a[1], b[0], low));
    // Knuth's two-sum recovers what `high` rounds away.
    let high = simd.add_f64s(sum[0], product);
    let taken = simd.sub_f64s(high, sum[0]);
    let lost = simd.sub_f64s(sum[0], simd.sub_f64s(high, taken));
    let lost = simd.add_f64s(lost, simd.sub_f64s(product, taken));
    [high, simd.add_f64s(sum[1], simd.add_f64s(lost, low))]
}

/// How many values fill whole pairs of registers.
#[inline(always)]
fn whole<S: Simd>(values: &[Extended]) -> usize {
    values.len() - values.len() % S::F64_LANES
}

struct Dot<'a>(&'a [Extended], &'a [Extended]);

impl WithSimd for Dot<'_> {
    type Output = Extended;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Extended {
        let (a, a_tail) = self.0.split_at(whole::<S>(self.0));
        let (b, b_tail) = self.1.split_at(a.len());
        let mut sum = [simd.splat_f64s(0.0); 2];
        let registers = bytemuck::cast_slice::<Extended, Words<S>>;
        for (&a, &b) in registers(a).iter().zip(registers(b)) {
            let (a, b) = (simd.deinterleave_shfl_f64s(a), simd.deinterleave_shfl_f64s(b));
            sum = multiply_add(simd, a, b, sum);
        }
        let [highs, lows] = multiply_add(simd, padded(simd, a_tail), padded(simd, b_tail), sum);
        let (mut high, mut low) = (0.0, simd.reduce_sum_f64s(lows));
        for &word in bytemuck::cast_slice::<_, f64>(&[highs]) {
            let Quad(rounded, lost) = two_sum(high, word);
            (high, low) = (rounded, low + lost);
        }
        Extended::from_quad(two_sum(high, low))
    }
}

/// Fewer values than a register holds, and then zeros.
#[inline(always)]
fn padded<S: Simd>(simd: S, values: &[Extended]) -> Words<S> {
    let words: &[f64] = bytemuck::cast_slice(values);
    let (first, second) = words.split_at(words.len().min(S::F64_LANES));
    simd.deinterleave_shfl_f64s([simd.partial_load_f64s(first), simd.partial_load_f64s(second)])
}

struct AddScaled<'a>(&'a mut [Extended], Extended, &'a [Extended]);

impl WithSimd for AddScaled<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (v, v_tail) = self.2.split_at(whole::<S>(self.2));
        let (sum, sum_tail) = self.0.split_at_mut(v.len());
        let factor = [simd.splat_f64s(self.1.0[0]), simd.splat_f64s(self.1.0[1])];
        let sum: &mut [Words<S>] = bytemuck::cast_slice_mut(sum);
        for (sum, &v) in sum.iter_mut().zip(bytemuck::cast_slice::<_, Words<S>>(v)) {
            let (v, old) = (simd.deinterleave_shfl_f64s(v), simd.deinterleave_shfl_f64s(*sum));
            *sum = to_values(simd, multiply_add(simd, factor, v, old));
        }
        let (v, old) = (padded(simd, v_tail), padded(simd, sum_tail));
        let last = to_values(simd, multiply_add(simd, factor, v, old));
        sum_tail.copy_from_slice(&bytemuck::cast_slice(&last)[..sum_tail.len()]);
    }
}

/// Normalises the words, and puts each high one beside its low one.
#[inline(always)]
fn to_values<S: Simd>(simd: S, [high, low]: Words<S>) -> Words<S> {
    let rounded = simd.add_f64s(high, low);
    simd.interleave_shfl_f64s([rounded, simd.sub_f64s(low, simd.sub_f64s(rounded, high))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_agree_with_scalar_arithmetic() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in 0..40 {
            let mut draw = || Extended::from(random.f64() - 0.5) / Extended::from(3.0);
            let (a, b): (Vec<_>, Vec<_>) = (0..size).map(|_| (draw(), draw())).unzip();
            let naive = a.iter().zip(&b).fold(Extended::ZERO, |sum, (&a, &b)| sum + a * b);
            assert!((Extended::dot(&a, &b) - naive).to_f64().abs() < 1e-31);

            let (factor, mut sum) = (draw(), a.clone());
            Extended::add_scaled(&mut sum, factor, &b);
            for i in 0..size {
                assert!((sum[i] - a[i] - factor * b[i]).to_f64().abs() < 1e-32);
            }
        }
    }
}
