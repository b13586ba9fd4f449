//! Saves most products with the columns along a wide lasso path.
//!
//! When the residual goes from r to α r + e, the slope of column z goes from g to within |z| |e| of
//! α g. While that keeps it under the lasso, the coefficient stays at zero whatever the slope is.

use super::{Columns, Quadratic};
use crate::linalg::{Real, length};

/// Estimates stay this far under the lasso, which is far more than the rounding of a slope.
const MARGIN: f64 = 0.9999;

#[derive(Clone)]
pub struct Screen<T> {
    /// The residual at the anchor, and at the last offset.
    anchored: Vec<T>,
    residual: Vec<T>,
    /// The slope of each column there, and how far that may be off.
    estimates: Vec<(f64, f64)>,
}

impl<T: Real> Screen<T> {
    pub fn new(target: Vec<T>, size: usize) -> Self {
        Self {
            residual: target.clone(),
            anchored: target,
            estimates: vec![(0.0, f64::INFINITY); size],
        }
    }

    pub fn move_anchor(&mut self, columns: &Columns<T>, offset: &[T]) {
        T::add_scaled(&mut self.anchored, T::from(-1.0), &fitted(columns, offset));
    }

    /// gradient += H offset, except that slopes which cannot matter become estimates.
    pub fn add_product(
        &mut self,
        model: &Quadratic<'_, T>,
        columns: &Columns<T>,
        gradient: &mut [T],
        offset: &[T],
    ) {
        let fitted = fitted(columns, offset);
        let mut residual = self.anchored.clone();
        T::add_scaled(&mut residual, T::from(-1.0), &fitted);
        let mut surprise = residual.clone();
        let share = T::dot(&residual, &self.residual).to_f64() / length(&self.residual).powi(2);
        T::add_scaled(&mut surprise, T::from(-share), &self.residual);
        let surprise = length(&surprise);
        self.residual = residual;

        let mut stale = Vec::new();
        for (j, (estimate, axis)) in self.estimates.iter_mut().zip(&model.design.axes).enumerate() {
            *estimate =
                (share * estimate.0, share.abs() * estimate.1 + surprise * axis.energy.sqrt());
            let is_zero = offset[j] == T::ZERO && model.anchored(j) == 0.0;
            if is_zero && estimate.0.abs() + estimate.1 < MARGIN * model.lasso[j] {
                gradient[j] = T::from(estimate.0);
            } else {
                stale.push(j);
            }
        }
        let threads = model.task.threads;
        let products = threads.map(threads.ranges(stale.len(), 8 * columns.rows()), |part| {
            let mut products = Vec::with_capacity(part.len());
            columns.products(stale[part].iter().copied(), &fitted, |_, it| products.push(it));
            products
        });
        for (&j, product) in stale.iter().zip(products.into_iter().flatten()) {
            let ridge = model.design.axes[j].ridge;
            gradient[j] = gradient[j] + product;
            self.estimates[j] = (gradient[j].to_f64() - ridge * model.anchored(j), 0.0);
            gradient[j] = gradient[j] + offset[j].times(ridge);
        }
    }
}

fn fitted<T: Real>(columns: &Columns<T>, offset: &[T]) -> Vec<T> {
    columns.combine(offset.iter().copied().enumerate())
}
