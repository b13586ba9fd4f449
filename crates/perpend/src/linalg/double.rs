//! Double precision, with SIMD kernels for all but the shortest vectors.

use std::array::from_fn;

use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

use super::Real;

/// Shorter vectors are done before a kernel could be chosen.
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

    #[inline(always)]
    fn dots<const N: usize>(vectors: [&[Self]; N], v: &[Self]) -> [Self; N] {
        let (fours, rest) = v.as_chunks::<4>();
        let mut lanes = [[0.0; 4]; N];
        let vectors = vectors.map(|vector| vector[..v.len()].as_chunks::<4>());
        for (step, v) in fours.iter().enumerate() {
            for (sums, (vector, _)) in lanes.iter_mut().zip(vectors) {
                *sums = from_fn(|lane| sums[lane] + vector[step][lane] * v[lane]);
            }
        }
        // Left to see the sums below, the compiler would run its lanes across the vectors.
        let mut sums = std::hint::black_box(lanes).map(|[a, b, c, d]| (a + c) + (b + d));
        for (i, value) in rest.iter().enumerate() {
            (0..N).for_each(|k| sums[k] += vectors[k].1[i] * value);
        }
        sums
    }

    #[inline(always)]
    fn add_terms<const N: usize>(sum: &mut [Self], factors: [Self; N], vectors: [&[Self]; N]) {
        let vectors = vectors.map(|vector| vector[..sum.len()].as_chunks::<4>());
        let (fours, rest) = sum.as_chunks_mut::<4>();
        for (step, sum) in fours.iter_mut().enumerate() {
            let mut total = *sum;
            for (factor, (vector, _)) in factors.into_iter().zip(vectors) {
                total = from_fn(|lane| total[lane] + factor * vector[step][lane]);
            }
            *sum = total;
        }
        for (i, sum) in rest.iter_mut().enumerate() {
            *sum = (0..N).fold(*sum, |total, k| total + factors[k] * vectors[k].1[i]);
        }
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

#[cfg(test)]
mod tests {
    use crate::linalg::{add_combination, for_each_product};

    #[test]
    fn kernels_agree_with_plain_loops_at_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..70 {
            // Sums of small whole numbers are exact in any order.
            let mut draw = |count| Vec::from_iter((0..count).map(|_| f64::from(random.i8(..))));
            let (v, factors) = (draw(length), draw(7));
            let vectors = Vec::from_iter((0..7).map(|extra| draw(length + extra)));
            let slices = || vectors.iter().map(Vec::as_slice);

            let mut products = vec![f64::NAN; 7];
            for_each_product(slices(), &v, |k, product| products[k] = product);
            let plain = slices().map(|a| a.iter().zip(&v).map(|(a, b)| a * b).sum::<f64>());
            assert_eq!(products, Vec::from_iter(plain));

            let mut sum = v.clone();
            add_combination(&mut sum, factors.iter().copied().zip(slices()));
            let plain = |i: usize| (0..7).fold(v[i], |sum, k| sum + factors[k] * vectors[k][i]);
            assert_eq!(sum, Vec::from_iter((0..length).map(plain)));
        }
    }
}
