//! The quadratic of a few windows, one in each lane.

use pulp::Simd;

use super::sums::Layout;
use crate::Problem;
use crate::many::{Hessian, Lanes, Mask};

/// Sums of squares outside these limits may have lost digits to the range of float64.
const SAFE: (f64, f64) = (1e-100, 1e100);

/// The share of a column's squared level that is added to its size. It leaves a column that varies
/// in only its last digits to the general solver, which takes it for a constant.
const BLUR: f64 = 1e-24;

/// Entry p, after the columns of X, is the target.
pub struct Moments<S: Simd> {
    simd: S,
    /// The lower triangle of the Hessian with its ridge, and then a row of products with y.
    products: Vec<Lanes<S>>,
    /// The diagonal before centring, against which its rounding is measured.
    pub sizes: Vec<Lanes<S>>,
    /// Zero without an intercept.
    pub means: Vec<Lanes<S>>,
    pub is_in_range: Mask<S>,
}

impl<S: Simd> Moments<S> {
    #[inline(always)]
    pub fn new(simd: S, columns: usize) -> Self {
        let zeros = |count| vec![Lanes::splat(simd, 0.0); count];
        Self {
            simd,
            products: zeros(position(columns + 1, 0)),
            sizes: zeros(columns + 1),
            means: zeros(columns + 1),
            is_in_range: Mask::splat(simd, false),
        }
    }

    /// From the sums of the windows that start at these `slots`.
    #[inline(always)]
    pub fn load(&mut self, sums: &[f64], slots: &[usize], layout: Layout, problem: &Problem<'_>) {
        let (simd, ones) = (self.simd, self.sizes.len());
        let weight = gather(simd, sums, layout.entry(ones, ones), slots);
        let share = Lanes::splat(simd, 1.0) / weight;
        self.is_in_range = is_safe(simd, weight);
        for i in 0..ones {
            let mean = gather(simd, sums, layout.entry(ones, i), slots) * share;
            let row = &mut self.products[position(i, 0)..][..=i];
            for (j, product) in row.iter_mut().enumerate() {
                *product = gather(simd, sums, layout.entry(i, j), slots) * share;
            }
            let (square, variance) = (row[i], row[i].minus_product(mean, mean));
            if problem.intercept {
                self.means[i] = mean;
                for (product, &other) in row.iter_mut().zip(&self.means) {
                    *product = product.minus_product(mean, other);
                }
            }
            let root = if i + 1 < ones { problem.penalty.ridge_root(i, 1.0) } else { 0.0 };
            let (ridge, one) = (Lanes::splat(simd, root * root), Lanes::splat(simd, 1.0));
            let (unit, most) =
                if problem.penalty.standardize { (variance, square) } else { (one, one) };
            row[i] = row[i].plus_product(ridge, unit);
            self.sizes[i] = square.plus_product(ridge, most);
            self.is_in_range = self.is_in_range & is_safe(simd, self.sizes[i]);
        }
        if problem.intercept {
            for (j, (mean, size)) in self.means.iter_mut().zip(&mut self.sizes).enumerate() {
                *mean = *mean + gather(simd, sums, layout.shift(j), slots);
                *size = size.plus_product(Lanes::splat(simd, BLUR), *mean * *mean);
            }
        }
    }

    /// Divides the quadratic by a number that brings its diagonal near 1, as pivoting expects.
    #[inline(always)]
    pub fn normalise(&mut self) {
        let mut trace = Lanes::splat(self.simd, 0.0);
        for &size in &self.sizes[..self.sizes.len() - 1] {
            trace = trace + size;
        }
        let scale = Lanes::splat(self.simd, self.sizes.len() as f64) / trace;
        for value in self.products.iter_mut().chain(&mut self.sizes) {
            *value = *value * scale;
        }
    }

    /// The products of y with each column, and then with itself.
    #[inline(always)]
    pub fn target(&self) -> &[Lanes<S>] {
        &self.products[position(self.sizes.len() - 1, 0)..]
    }
}

impl<S: Simd> Hessian<S> for Moments<S> {
    #[inline(always)]
    fn entry(&self, _: S, i: usize, j: usize) -> Lanes<S> {
        self.products[position(i.max(j), i.min(j))]
    }
}

#[inline(always)]
fn position(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

#[inline(always)]
fn gather<S: Simd>(simd: S, sums: &[f64], entry: usize, slots: &[usize]) -> Lanes<S> {
    let mut lanes = Lanes::splat(simd, 0.0);
    lanes.gather(&sums[entry..], slots);
    lanes
}

#[inline(always)]
fn is_safe<S: Simd>(simd: S, value: Lanes<S>) -> Mask<S> {
    Lanes::splat(simd, SAFE.0).below(value) & value.below(Lanes::splat(simd, SAFE.1))
}
