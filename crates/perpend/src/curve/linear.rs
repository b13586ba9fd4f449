//! A curve near one point, as a linear least-squares problem: the products of [J r] with itself.

use qd::Quad;

use crate::Result;
use crate::linalg::arithmetic::position;
use crate::linalg::{Extended, Real};

/// The relative error of a derivative that comes from a formula.
pub const EXACT: f64 = 1e-15;

/// How much work a linearisation is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    /// Enough to choose a step: one-sided differences.
    Rough,
    /// Enough to certify, where the Jacobian is well conditioned.
    Fine,
    /// Products in double-double, which lose nothing of an ill-conditioned one.
    Extended,
}

/// A model, with its data and the parameters that may move.
pub trait Linearise {
    /// It may answer `None` rather than work out derivatives where the loss is above `ceiling`.
    fn linearise(&self, point: &[f64], care: Care, ceiling: f64) -> Result<Option<Linearisation>>;

    /// The first row whose residual is not finite or else, with its column, whose derivative.
    fn find_undefined(&self, point: &[f64]) -> Result<Option<(usize, Option<usize>)>>;
}

/// J has a column for each moving parameter, and r = y − f. Each row is times the root of its
/// weight.
#[derive(Clone)]
pub struct Linearisation {
    pub care: Care,
    /// The relative rounding error of the model's values.
    pub precision: f64,
    /// The relative error of each column of J.
    pub errors: Vec<f64>,
    /// The lower triangle, row after row.
    products: Vec<Quad>,
}

impl Linearisation {
    /// Of no rows yet.
    pub fn new(columns: usize, care: Care) -> Self {
        let products = vec![Quad::ZERO; position(columns + 1, 0)];
        Self { care, precision: f64::EPSILON, errors: vec![EXACT; columns], products }
    }

    /// Takes in a block of the columns of [J r].
    pub fn add(&mut self, block: &[&[f64]]) {
        let pairs = (0..block.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let sums = self.products.iter_mut().zip(pairs);
        if self.care < Care::Extended {
            return sums.for_each(|(sum, (i, j))| sum.0 += f64::dot(block[i], block[j]));
        }
        let widen = |column: &&[f64]| column.iter().copied().map(Extended::from).collect();
        let wide: Vec<Vec<_>> = block.iter().map(widen).collect();
        for (sum, (i, j)) in sums {
            *sum = sum.add_accurate(Extended::dot(&wide[i], &wide[j]).to_quad());
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (sum, more) in self.products.iter_mut().zip(other.products) {
            *sum = sum.add_accurate(more);
        }
        self
    }

    pub fn columns(&self) -> usize {
        self.errors.len()
    }

    pub fn is_finite(&self) -> bool {
        self.products.iter().all(|product| product.0.is_finite())
    }

    /// An entry of J'J.
    pub fn curvature<T: Real>(&self, i: usize, j: usize) -> T {
        T::from_quad(self.products[position(i.max(j), i.min(j))])
    }

    pub fn set_curvature(&mut self, i: usize, j: usize, value: f64) {
        self.products[position(i.max(j), i.min(j))] = value.into();
    }

    /// The squared length of a column of J.
    pub fn square(&self, j: usize) -> f64 {
        self.curvature(j, j)
    }

    /// An entry of J'r, the downhill gradient of r'r / 2.
    pub fn pull<T: Real>(&self, j: usize) -> T {
        self.curvature(self.columns(), j)
    }

    /// r'r / 2
    pub fn loss(&self) -> f64 {
        0.5 * self.square(self.columns())
    }

    /// |J v|² / 2
    pub fn half_square<T: Real>(&self, v: &[T]) -> T {
        let row = |i: usize| {
            let own = (self.curvature::<T>(i, i) * v[i]).times(0.5);
            v[i] * (0..i).fold(own, |sum, j| sum + self.curvature::<T>(i, j) * v[j])
        };
        (0..v.len()).fold(T::ZERO, |sum, i| sum + row(i))
    }
}
