//! The quadratic of a few windows, one in each lane.

use faer::Mat;
use pulp::Simd;

use super::sums::Layout;
use crate::Matrix;
use crate::linalg::arithmetic::position;
use crate::many::{Hessian, Lanes, Mask};
use crate::penalty::Penalty;

/// Sums of squares outside these limits may have lost digits to the range of float64.
const SAFE: (f64, f64) = (1e-150, 1e150);

/// The share of a column's squared mean that is added to its size. It leaves a column that varies
/// in only its last digits to the general solver, which takes it for a constant.
const BLUR: f64 = 1e-24;

/// The share of its square that stands in for the variance of a constant column.
const NEXT_TO_NOTHING: f64 = 1e-60;

/// With covariances C and means m, the Hessian is C where there is an intercept, else C + m mᵀ.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Intercept,
    /// The products are C + m mᵀ.
    Raw,
    /// The products are C, and m is left to the solver. This copes with timestamps and prices,
    /// whose means dwarf their spread, and with one constant column.
    MeansApart,
}

/// Entry p, after the columns of X, is the target.
pub struct Moments<S: Simd> {
    simd: S,
    layout: Layout,
    /// The sums, with one row for each lane.
    sums: Mat<f64>,
    /// The lower triangle of the Hessian with its ridge, and then a row of products with y.
    products: Vec<Lanes<S>>,
    /// The diagonal before any cancellation, against which its rounding is measured.
    pub sizes: Vec<Lanes<S>>,
    pub means: Vec<Lanes<S>>,
    /// The lanes in which a column is constant, and so acts as the intercept.
    pub is_constant: Vec<Mask<S>>,
    pub is_usable: Mask<S>,
}

impl<S: Simd> Moments<S> {
    #[inline(always)]
    pub fn new(simd: S, columns: usize, layout: Layout) -> Self {
        let (zeros, never) =
            (|count| vec![Lanes::splat(simd, 0.0); count], Mask::splat(simd, false));
        Self {
            simd,
            layout,
            sums: Mat::zeros(Lanes::<S>::COUNT, layout.stride()),
            products: zeros(position(columns + 1, 0)),
            sizes: zeros(columns + 1),
            means: zeros(columns + 1),
            is_constant: vec![never; columns + 1],
            is_usable: never,
        }
    }

    /// Takes the sums of as many windows as there are lanes, or fewer, one in each row.
    #[inline(always)]
    pub fn load(&mut self, sums: Matrix<'_>) {
        sums.copy_to(self.sums.as_mut().subrows_mut(0, sums.rows()));
    }

    #[inline(always)]
    pub fn prepare(&mut self, form: Form, penalty: &Penalty<'_>) {
        let weight = self.centre(penalty);
        let (simd, zero, target) = (self.simd, self.splat(0.0), self.sizes.len() - 1);
        let mut has_constant = Mask::splat(simd, false);
        self.is_usable = is_safe(simd, weight);
        for i in 0..=target {
            let mean = self.means[i] + self.sum(self.layout.shift(i));
            let (row, square) = (&mut self.products[position(i, 0)..][..=i], mean * mean);
            let is_constant = self.sizes[i].equals(zero)
                & Mask::splat(simd, form == Form::MeansApart && i < target);
            (self.means[i], self.is_constant[i]) = (mean, is_constant);
            if form == Form::Raw {
                for (product, &other) in row.iter_mut().zip(&self.means) {
                    *product = product.plus_product(mean, other);
                }
                self.sizes[i] = self.sizes[i] + square;
            } else {
                let variance = square * Lanes::splat(simd, NEXT_TO_NOTHING);
                let size = self.sizes[i].plus_product(Lanes::splat(simd, BLUR), square);
                row[i] = is_constant.select(variance, row[i]);
                self.sizes[i] = is_constant.select(variance, size);
            }
            self.is_usable =
                self.is_usable & is_safe(simd, self.sizes[i]) & !(has_constant & is_constant);
            has_constant = has_constant | is_constant;
        }
    }

    /// Sets the covariances with their ridge and the shifted means, and returns the weight.
    #[inline(always)]
    fn centre(&mut self, penalty: &Penalty<'_>) -> Lanes<S> {
        let (layout, ones, one) = (self.layout, self.sizes.len(), self.splat(1.0));
        let weight = self.sum(layout.entry(ones, ones));
        let share = one / weight;
        for i in 0..ones {
            let mean = self.sum(layout.entry(ones, i)) * share;
            self.means[i] = mean;
            for j in 0..=i {
                let product = self.sum(layout.entry(i, j)) * share;
                self.products[position(i, j)] = product.minus_product(mean, self.means[j]);
            }
            let (square, variance) =
                (self.sum(layout.entry(i, i)) * share, self.products[position(i, i)]);
            let ridge =
                self.splat(if i + 1 < ones { penalty.ridge_root(i, 1.0).powi(2) } else { 0.0 });
            let (unit, most) = if penalty.standardize { (variance, square) } else { (one, one) };
            self.products[position(i, i)] = variance.plus_product(ridge, unit);
            self.sizes[i] = square.plus_product(ridge, most);
        }
        weight
    }

    /// Divides the quadratic by a number that brings its diagonal near 1, as pivoting expects.
    #[inline(always)]
    pub fn normalise(&mut self) {
        let mut trace = self.splat(0.0);
        for &size in &self.sizes[..self.sizes.len() - 1] {
            trace = trace + size;
        }
        let scale = self.splat(self.sizes.len() as f64) / trace;
        for values in [&mut self.products, &mut self.sizes] {
            for value in values {
                *value = *value * scale;
            }
        }
    }

    /// The products of y with each column, and then with itself.
    #[inline(always)]
    pub fn target(&self) -> &[Lanes<S>] {
        &self.products[position(self.sizes.len() - 1, 0)..]
    }

    #[inline(always)]
    fn sum(&self, entry: usize) -> Lanes<S> {
        Lanes::load(self.simd, self.sums.col_as_slice(entry))
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}

impl<S: Simd> Hessian<S> for Moments<S> {
    #[inline(always)]
    fn entry(&self, _: S, i: usize, j: usize) -> Lanes<S> {
        self.products[position(i.max(j), i.min(j))]
    }
}

#[inline(always)]
fn is_safe<S: Simd>(simd: S, value: Lanes<S>) -> Mask<S> {
    Lanes::splat(simd, SAFE.0).below(value) & value.below(Lanes::splat(simd, SAFE.1))
}
