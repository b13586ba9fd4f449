//! A thin QR factorisation of a changing list of vectors, by Gram-Schmidt and rotations.

use std::f64::consts::FRAC_1_SQRT_2;

use super::cholesky::Cholesky;
use super::{Real, add_combination, for_each_product, length};
use crate::simd::vectorised;

#[derive(Clone)]
pub struct Basis<T> {
    length: usize,
    /// The orthonormal vectors Q, one after another.
    vectors: Vec<T>,
    /// R', the Cholesky factor of the products of the original vectors.
    triangle: Cholesky<T>,
    rotations: Vec<T>,
}

impl<T: Real> Basis<T> {
    pub fn new(length: usize) -> Self {
        Self {
            length,
            vectors: Vec::new(),
            triangle: Cholesky::with_capacity(0),
            rotations: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.vectors.clear();
        self.triangle.truncate(0);
    }

    /// Writes Q'v to `shares`, leaves the rest of v in place, and returns the length of that rest.
    pub fn split(&self, v: &mut [T], shares: &mut Vec<T>) -> f64 {
        let (vectors, whole) = (self.vectors.chunks(self.length), length(v));
        let (count, mut rest) = (vectors.len(), whole);
        shares.clear();
        shares.resize(2 * count, T::ZERO);
        let (total, along) = shares.split_at_mut(count);
        // A pass that takes more from v than it leaves magnifies the errors of Q. The next one
        // removes them, or they would grow from vector to vector.
        for _ in 0..4 {
            for_each_product(vectors.clone(), v, |k, product| along[k] = product);
            add_combination(v, along.iter().map(|&share| -share).zip(vectors.clone()));
            T::add_scaled(total, T::from(1.0), along);
            let before = std::mem::replace(&mut rest, length(v));
            if rest >= FRAC_1_SQRT_2 * before || rest <= 4.0 * T::EPSILON * whole {
                break;
            }
        }
        shares.truncate(count);
        rest
    }

    /// Appends a vector that has been [`split`](Self::split).
    pub fn push(&mut self, rest: &[T], shares: &[T]) {
        let square = T::dot(rest, rest);
        let reciprocal = T::from(1.0) / square.sqrt();
        self.vectors.extend(rest.iter().map(|&value| value * reciprocal));
        self.triangle.push(shares, square);
    }

    pub fn remove(&mut self, position: usize) {
        self.triangle.remove(position, &mut self.rotations);
        vectorised(
            #[inline(always)]
            || {
                for (k, &[cos, sin]) in (position..).zip(self.rotations.as_chunks().0) {
                    let (own, next) = self.vectors[k * self.length..].split_at_mut(self.length);
                    for (a, b) in own.iter_mut().zip(next) {
                        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
                    }
                }
            },
        );
        self.vectors.truncate(self.vectors.len() - self.length);
    }

    /// v ← R'⁻¹ v
    pub fn forward(&self, v: &mut [T]) {
        self.triangle.forward(v);
    }

    /// v ← R⁻¹ v
    pub fn backward(&self, v: &mut [T]) {
        self.triangle.backward(v);
    }

    /// sum += factor · Q shares
    pub fn add_combination(&self, sum: &mut [T], factor: T, shares: &[T]) {
        let factors = shares.iter().map(|&share| factor * share);
        add_combination(sum, factors.zip(self.vectors.chunks(self.length)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each vector is mostly the one before it, as in the method of Lanczos under a ridge.
    #[test]
    fn stays_orthonormal_along_a_krylov_sequence() {
        let (size, mut random) = (80, fastrand::Rng::with_seed(1));
        let diagonal = Vec::from_iter((0..size).map(|_| 1.0 + random.f64()));
        let (mut basis, mut shares, mut v) = (Basis::new(size), Vec::new(), vec![1.0; size]);
        for _ in 0..size {
            basis.split(&mut v, &mut shares);
            basis.push(&v, &shares);
            v.iter_mut().zip(&diagonal).for_each(|(v, factor)| *v *= factor);
        }
        for (i, a) in basis.vectors.chunks(size).enumerate() {
            for (j, b) in basis.vectors.chunks(size).enumerate() {
                assert!((f64::dot(a, b) - f64::from(i == j)).abs() < 1e-14);
            }
        }
    }
}
