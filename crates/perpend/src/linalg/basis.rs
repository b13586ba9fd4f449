//! A thin QR factorisation of a changing list of vectors, by Gram-Schmidt and rotations.

use super::cholesky::Cholesky;
use super::{Real, length};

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
        shares.clear();
        shares.resize(self.vectors.len() / self.length, T::ZERO);
        let mut rest = length(v);
        // A pass that cancels much of v leaves errors along Q, which the next removes.
        for _ in 0..4 {
            for (share, q) in shares.iter_mut().zip(self.vectors.chunks(self.length)) {
                let along = T::dot(q, v);
                if along != T::ZERO {
                    T::add_scaled(v, -along, q);
                    *share = *share + along;
                }
            }
            let before = std::mem::replace(&mut rest, length(v));
            if rest >= 0.1 * before {
                break;
            }
        }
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
        let mut vectors = self.vectors.chunks_mut(self.length).skip(position);
        let Some(mut carried) = vectors.next() else { return };
        for (next, &[cos, sin]) in vectors.zip(self.rotations.as_chunks().0) {
            for (a, b) in carried.iter_mut().zip(&mut *next) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            }
            carried = next;
        }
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
        let terms = shares.iter().zip(self.vectors.chunks(self.length));
        terms
            .filter(|term| *term.0 != T::ZERO)
            .for_each(|(&s, q)| T::add_scaled(sum, factor * s, q));
    }
}
