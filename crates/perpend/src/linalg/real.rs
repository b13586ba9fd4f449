//! The arithmetic that the exact methods are written in.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use qd::Quad;

use crate::simd::vectorised;

/// `f64`, or [`Extended`](super::Extended) where a problem is too ill-conditioned for it.
pub trait Real:
    'static
    + Copy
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

    /// Several products with `v` at once, for [`vectorised`] callers. No vector may be shorter.
    fn dots<const N: usize>(vectors: [&[Self]; N], v: &[Self]) -> [Self; N] {
        vectors.map(|vector| Self::dot(vector, v))
    }

    /// Likewise, sum += Σ factor · vector.
    fn add_terms<const N: usize>(sum: &mut [Self], factors: [Self; N], vectors: [&[Self]; N]) {
        (0..N).for_each(|k| Self::add_scaled(sum, factors[k], vectors[k]));
    }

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

/// Hands `visit` the position of each of the `vectors`, and its product with `v`. None of them may
/// be shorter than `v`.
#[inline(always)]
pub fn for_each_product<'a, T: Real>(
    vectors: impl IntoIterator<Item = &'a [T]>,
    v: &[T],
    mut visit: impl FnMut(usize, T),
) {
    let mut vectors = vectors.into_iter();
    vectorised(
        #[inline(always)]
        || {
            for first in (0..).step_by(4) {
                match [vectors.next(), vectors.next(), vectors.next(), vectors.next()] {
                    [Some(a), Some(b), Some(c), Some(d)] => {
                        for (k, product) in (first..).zip(T::dots([a, b, c, d], v)) {
                            visit(k, product);
                        }
                    }
                    last => {
                        for (k, vector) in (first..).zip(last.into_iter().flatten()) {
                            visit(k, T::dots([vector], v)[0]);
                        }
                        return;
                    }
                }
            }
        },
    );
}

/// sum += Σ factor · vector. No vector may be shorter than `sum`, and factors of zero cost nothing.
#[inline(always)]
pub fn add_combination<'a, T: Real>(sum: &mut [T], terms: impl IntoIterator<Item = (T, &'a [T])>) {
    let mut terms = terms.into_iter().filter(|term| term.0 != T::ZERO);
    vectorised(
        #[inline(always)]
        || loop {
            match [terms.next(), terms.next(), terms.next(), terms.next()] {
                [Some(a), Some(b), Some(c), Some(d)] => {
                    T::add_terms(sum, [a.0, b.0, c.0, d.0], [a.1, b.1, c.1, d.1]);
                }
                last => {
                    for (factor, vector) in last.into_iter().flatten() {
                        T::add_terms(sum, [factor], [vector]);
                    }
                    return;
                }
            }
        },
    );
}
