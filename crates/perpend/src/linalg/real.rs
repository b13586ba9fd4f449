//! The arithmetic that the exact methods are written in, and its double-precision form.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

/// `f64`, or [`Extended`](super::Extended) where a problem is too ill-conditioned for it.
pub trait Real:
    Copy
    + Debug
    + PartialOrd
    + Send
    + Sync
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const IS_EXTENDED: bool;
    /// The relative error of one operation.
    const EPSILON: f64 = if Self::IS_EXTENDED { 1e-31 } else { f64::EPSILON };

    fn from_quad(value: Quad) -> Self;
    fn to_quad(self) -> Quad;
    fn sqrt(self) -> Self;
    fn dot(a: &[Self], b: &[Self]) -> Self;

    /// sum += factor · v
    fn add_scaled(sum: &mut [Self], factor: Self, v: &[Self]);

    /// The same values as plain doubles, if that is what they are, for faer's blocked routines.
    fn as_doubles(values: &mut [Self]) -> Option<&mut [f64]>;

    fn to_f64(self) -> f64 {
        self.to_quad().0
    }

    fn size(self) -> f64 {
        self.to_f64().abs()
    }

    fn times(self, factor: f64) -> Self {
        self * Self::from(factor)
    }
}

/// The Euclidean length, as a double.
pub fn length<T: Real>(v: &[T]) -> f64 {
    T::dot(v, v).to_f64().sqrt()
}

/// Shorter vectors are done before a SIMD kernel could be chosen.
const SHORT: usize = 16;

impl Real for f64 {
    const ZERO: Self = 0.0;
    const IS_EXTENDED: bool = false;

    fn from_quad(value: Quad) -> Self {
        value.0
    }

    fn to_quad(self) -> Quad {
        Quad(self, 0.0)
    }

    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn dot(a: &[Self], b: &[Self]) -> Self {
        let shared = a.len().min(b.len());
        if shared < SHORT {
            return a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
        }
        dispatch(Dot(&a[..shared], &b[..shared]))
    }

    #[inline(always)]
    fn add_scaled(sum: &mut [Self], factor: Self, v: &[Self]) {
        let shared = sum.len().min(v.len());
        if shared < SHORT {
            return sum.iter_mut().zip(v).for_each(|(sum, v)| *sum += factor * v);
        }
        dispatch(AddScaled(&mut sum[..shared], factor, &v[..shared]))
    }

    fn as_doubles(values: &mut [Self]) -> Option<&mut [f64]> {
        Some(values)
    }
}

/// Out of line, so that the loops for short vectors can be inlined everywhere.
#[inline(never)]
fn dispatch<K: WithSimd>(kernel: K) -> K::Output {
    Arch::new().dispatch(kernel)
}

struct Dot<'a>(&'a [f64], &'a [f64]);

impl WithSimd for Dot<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let ((a, a_tail), (b, b_tail)) = (S::as_simd_f64s(self.0), S::as_simd_f64s(self.1));
        let ((a_fours, a), (b_fours, b)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
        let mut sums = [simd.splat_f64s(0.0); 4];
        for (a, b) in a_fours.iter().zip(b_fours) {
            for k in 0..4 {
                sums[k] = simd.mul_add_e_f64s(a[k], b[k], sums[k]);
            }
        }
        let mut sum =
            simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
        for (&a, &b) in a.iter().zip(b) {
            sum = simd.mul_add_e_f64s(a, b, sum);
        }
        a_tail.iter().zip(b_tail).fold(simd.reduce_sum_f64s(sum), |sum, (a, b)| sum + a * b)
    }
}

struct AddScaled<'a>(&'a mut [f64], f64, &'a [f64]);

impl WithSimd for AddScaled<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let ((sum, sum_tail), (v, v_tail)) = (S::as_mut_simd_f64s(self.0), S::as_simd_f64s(self.2));
        let factor = simd.splat_f64s(self.1);
        for (sum, &v) in sum.iter_mut().zip(v) {
            *sum = simd.mul_add_e_f64s(factor, v, *sum);
        }
        sum_tail.iter_mut().zip(v_tail).for_each(|(sum, v)| *sum += self.1 * v);
    }
}
