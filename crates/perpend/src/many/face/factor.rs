//! H = L D L' on a different set of free coefficients in each lane.
//!
//! A held coefficient gets 0 in place of its entry of D⁻¹. That clears its column of L and its part
//! of every solution, so all lanes run the same instructions.

use faer::Mat;
use pulp::Simd;

use crate::many::lanes::Lanes;

/// A symmetric matrix: the same in all lanes, or one for each.
pub(crate) trait Hessian<S: Simd> {
    fn entry(&self, simd: S, i: usize, j: usize) -> Lanes<S>;
}

impl<S: Simd> Hessian<S> for Mat<f64> {
    #[inline(always)]
    fn entry(&self, simd: S, i: usize, j: usize) -> Lanes<S> {
        Lanes::splat(simd, self.col_as_slice(i)[j])
    }
}

pub(crate) struct MaskedFactor<S: Simd> {
    simd: S,
    /// The rows of L without their diagonal, one after another.
    lower: Vec<Lanes<S>>,
    /// D⁻¹.
    pub inverse_pivots: Vec<Lanes<S>>,
    row: Vec<Lanes<S>>,
    is_used: Vec<bool>,
}

impl<S: Simd> MaskedFactor<S> {
    #[inline(always)]
    pub fn new(simd: S, size: usize) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            simd,
            lower: vec![zero; row_start(size)],
            inverse_pivots: vec![zero; size],
            row: vec![zero; size],
            is_used: vec![true; size],
        }
    }

    /// A coefficient is free where `held` is NaN.
    #[inline(always)]
    pub fn factorise(&mut self, hessian: &impl Hessian<S>, held: &[Lanes<S>]) {
        let (zero, one) = (Lanes::splat(self.simd, 0.0), Lanes::splat(self.simd, 1.0));
        for (i, held) in held.iter().enumerate() {
            let row = &mut self.row[..i];
            let (above, current) = self.lower.split_at_mut(row_start(i));
            // A coefficient that all lanes hold takes no work.
            self.is_used[i] = (!held.is_number()).any();
            if !self.is_used[i] {
                current[..i].fill(zero);
                self.inverse_pivots[i] = zero;
                continue;
            }
            let mut pivot = hessian.entry(self.simd, i, i);
            for j in 0..i {
                if !self.is_used[j] {
                    (row[j], current[j]) = (zero, zero);
                    continue;
                }
                row[j] = less_products(
                    hessian.entry(self.simd, i, j),
                    &above[row_start(j)..],
                    &row[..j],
                );
                current[j] = row[j] * self.inverse_pivots[j];
                pivot = pivot.minus_product(row[j], current[j]);
            }
            self.inverse_pivots[i] = held.is_number().select(zero, one / pivot);
        }
    }

    /// Multiplies by L⁻¹.
    #[inline(always)]
    pub fn forward(&self, vector: &mut [Lanes<S>]) {
        for i in 1..vector.len() {
            vector[i] = less_products(vector[i], &self.lower[row_start(i)..], &vector[..i]);
        }
    }

    /// Multiplies by L'⁻¹ D⁻¹, which leaves zero at the held coefficients.
    #[inline(always)]
    pub fn backward(&self, vector: &mut [Lanes<S>]) {
        for i in (0..vector.len()).rev() {
            let mut value = vector[i] * self.inverse_pivots[i];
            for (k, &later) in vector.iter().enumerate().skip(i + 1).rev() {
                value = value.minus_product(self.lower[row_start(k) + i], later);
            }
            vector[i] = value;
        }
    }
}

fn row_start(row: usize) -> usize {
    row * row.saturating_sub(1) / 2
}

#[inline(always)]
fn less_products<S: Simd>(mut value: Lanes<S>, left: &[Lanes<S>], right: &[Lanes<S>]) -> Lanes<S> {
    for (&left, &right) in left.iter().zip(right) {
        value = value.minus_product(left, right);
    }
    value
}
