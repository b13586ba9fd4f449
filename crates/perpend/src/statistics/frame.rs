//! The moments of a fit in coordinates that are safe to factorise.

use qd::Quad;

use crate::Fit;
use crate::data::Moments;
use crate::linalg::{Real, Symmetric};

/// H + A'A, for coefficients times their columns' sizes, and the prediction at the centre.
pub(super) struct Scaled<T> {
    entries: Vec<T>,
    noise: Vec<f64>,
}

impl<T: Real> Symmetric<T> for Scaled<T> {
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]) {
        let row = &self.entries[j * self.noise.len()..];
        out.iter_mut().zip(among).for_each(|(entry, &i)| *entry = row[i]);
    }

    fn noise(&self, j: usize) -> f64 {
        self.noise[j]
    }

    fn entry_cost(&self) -> usize {
        0
    }
}

/// The moments in scaled coordinates, centred if there is an intercept.
pub(super) struct Frame<'a, T> {
    fit: &'a Fit,
    moments: &'a Moments,
    means: Vec<T>,
    /// Powers of two near the root mean squares of the columns over their units.
    pub sizes: Vec<f64>,
}

impl<'a, T: Real> Frame<'a, T> {
    pub fn new(fit: &'a Fit, moments: &'a Moments) -> Self {
        let means = moments.mean.iter().map(|&mean| T::from_quad(mean)).collect();
        let frame = Self { fit, moments, means, sizes: Vec::new() };
        let size = |j| crate::linalg::unit_of(frame.product(j, j).to_f64().sqrt());
        Self { sizes: (0..fit.columns()).map(size).collect(), ..frame }
    }

    pub fn size(&self) -> usize {
        self.sizes.len() + usize::from(self.fit.has_intercept)
    }

    pub fn centre(&self, j: usize) -> T {
        if self.fit.has_intercept { self.means[j] } else { T::ZERO }
    }

    /// The mean product of two columns of `[X y]` about the centre.
    pub fn product(&self, a: usize, b: usize) -> T {
        let Moments { covariance, covariance_low, unit, .. } = self.moments;
        let at = a * unit.len() + b;
        let centred = T::from_quad(Quad(covariance[at], *covariance_low.get(at).unwrap_or(&0.0)));
        if self.fit.has_intercept { centred } else { centred + self.means[a] * self.means[b] }
    }

    /// A sum of the user's unknowns, as one of the scaled unknowns.
    pub fn in_scale(&self, terms: &[(usize, f64)]) -> Vec<T> {
        let (p, mut row) = (self.sizes.len(), vec![T::ZERO; self.size()]);
        for &(j, factor) in terms {
            if j < p {
                row[j] = row[j] + T::from(factor / self.moments.unit[j] / self.sizes[j]);
            } else if self.fit.has_intercept {
                (0..p).for_each(|i| row[i] = row[i] - self.means[i].times(factor / self.sizes[i]));
                row[p] = T::from(factor);
            }
        }
        row
    }

    pub fn normal(&self, terms: &[(usize, f64)]) -> Vec<T> {
        let row = self.in_scale(terms);
        let largest = row.iter().fold(0.0, |largest, entry| entry.size().max(largest));
        row.iter().map(|entry| entry.times(crate::linalg::unit_of(largest).recip())).collect()
    }

    pub fn matrix(&self, normals: &[Vec<T>]) -> Scaled<T> {
        let (p, size) = (self.sizes.len(), self.size());
        let entry = |a: usize, b: usize| match a < p && b < p {
            true => self.product(a, b).times((self.sizes[a] * self.sizes[b]).recip()),
            false => T::from(f64::from(a == b)),
        };
        let mut entries = Vec::from_iter((0..size * size).map(|at| entry(at / size, at % size)));
        for normal in normals {
            let rows = entries.chunks_mut(size).zip(normal).filter(|it| *it.1 != T::ZERO);
            rows.for_each(|(row, &factor)| T::add_scaled(row, factor, normal));
        }
        // The stored values of a column are rounded in proportion to its mean as well.
        let blur = |j: usize| match self.sizes.get(j).filter(|_| self.product(j, j) > T::ZERO) {
            Some(size) => (0.5 * f64::EPSILON * (1.0 + self.means[j].size() / size)).powi(2),
            None => 0.0,
        };
        let floor = if T::IS_EXTENDED { 2e-28 } else { 2e-14 };
        Scaled { entries, noise: (0..size).map(|j| floor + blur(j)).collect() }
    }

    /// The mean product of the residual with each scaled column, over the unit of y.
    pub fn downhill(&self) -> Vec<T> {
        let (p, unit) = (self.sizes.len(), &self.moments.unit);
        let coef = Vec::from_iter((0..p).map(|j| self.fit.coef[j] * (unit[j] / unit[p])));
        let residual =
            |of: &dyn Fn(usize) -> T| (0..p).fold(of(p), |r, j| r - of(j).times(coef[j]));
        let slopes = (0..p).map(|a| residual(&|b| self.product(a, b)).times(self.sizes[a].recip()));
        let mean = residual(&|j| self.means[j]) - T::from(self.fit.intercept() / unit[p]);
        slopes.chain(self.fit.has_intercept.then_some(mean)).collect()
    }
}
