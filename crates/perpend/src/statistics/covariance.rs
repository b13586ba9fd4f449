//! The least-squares fit that keeps only some equalities A θ = c, and its covariance, from moments.
//!
//! With H + A'A = L L' on scaled columns, and Q an orthonormal basis of L⁻¹A', the covariance is
//! F F' for F = L'⁻¹ (I − Q Q'). Adding A'A lets equalities settle what the data leaves open.

use faer::Mat;
use qd::Quad;

use crate::constraint::{Feasible, Linear};
use crate::data::{Moments, Precision};
use crate::linalg::{Extended, Factor, Real, Symmetric, length};
use crate::{Fit, Result, Threads};

/// The relative error that is allowed in a variance.
const ACCURACY: f64 = 1e-9;

/// Entries below this share of their vector's length are rounding.
const NEGLIGIBLE: f64 = 1e-9;

/// In the user's units, for a residual deviation of 1. The intercept is the last unknown.
#[derive(Clone, Debug)]
pub(super) struct Covariance {
    /// F, with one row for each unknown.
    pub root: Mat<f64>,
    /// The means of the columns, or zeros without an intercept.
    pub centre: Vec<f64>,
    /// The row of F for the prediction at the centre. Rows of data meet it without cancelling.
    pub level: Vec<f64>,
    /// The optimum is the fit plus F times this. Its squared length is the fall in the residual sum.
    pub step: Vec<f64>,
    /// The number of unknowns, less what the equalities and dependent columns take away.
    pub parameters: usize,
    pub is_determined: Vec<bool>,
    /// The root of each column's weighted sum of squares about the centre.
    pub lengths: Vec<f64>,
    /// The estimated relative error of a variance.
    pub error: f64,
}

/// H + A'A, for coefficients times their columns' sizes, and the prediction at the centre.
struct Scaled<T> {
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

impl Feasible {
    /// The hard equalities, and bounds that leave one value.
    pub(super) fn equalities(&self) -> Vec<Linear> {
        let bounds = (0..=self.columns()).filter_map(|j| {
            let (lower, upper) = self.region.bounds_of(j);
            (lower == upper).then(|| Linear { terms: vec![(j, 1.0)], lower, upper, price: None })
        });
        let rows = self.all_rows().into_iter();
        rows.filter(|row| row.lower == row.upper && row.price.is_none()).chain(bounds).collect()
    }
}

impl Covariance {
    /// The fit must meet the equalities. Double precision comes first, as it is much the faster.
    pub fn new(
        fit: &Fit,
        moments: &Moments,
        equalities: &[Linear],
        threads: Threads<'_>,
    ) -> Result<Self> {
        let rounded = Self::with::<f64>(fit, moments, equalities, threads)?;
        if rounded.is_precise() || moments.precision < Precision::Extended {
            return Ok(rounded);
        }
        Self::with::<Extended>(fit, moments, equalities, threads)
    }

    pub fn is_precise(&self) -> bool {
        self.error <= ACCURACY
    }

    pub fn is_identified(&self) -> bool {
        self.is_determined.iter().all(|&is_determined| is_determined)
    }

    /// The standard error of each unknown; NaN where the data leaves it open.
    pub fn errors(&self) -> Vec<f64> {
        let rows = self.root.row_iter().zip(&self.is_determined);
        rows.map(|(row, &is_known)| if is_known { row.norm_l2() } else { f64::NAN }).collect()
    }

    /// The unknowns at the optimum.
    pub fn optimum(&self, fit: &Fit) -> Vec<f64> {
        let moves = &self.root * faer::ColRef::from_slice(&self.step);
        fit.unknowns(0).iter().zip(moves.iter()).map(|(value, by)| value + by).collect()
    }

    /// By how much the residual sum of squares is less at the optimum.
    pub fn gain(&self) -> f64 {
        f64::dot(&self.step, &self.step)
    }

    fn with<T: Real>(
        fit: &Fit,
        moments: &Moments,
        equalities: &[Linear],
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (frame, p) = (Frame::<T>::new(fit, moments), fit.columns());
        let normals = Vec::from_iter(equalities.iter().map(|row| frame.normal(&row.terms)));
        let (matrix, size) = (frame.matrix(&normals), frame.size());
        let mut factor = Factor::new(size);
        factor.extend(&matrix, &Vec::from_iter(0..size), size, threads)?;
        let members = factor.members().to_vec();
        let whiten = |v: &[T]| {
            let mut whitened = Vec::from_iter(members.iter().map(|&j| v[j]));
            factor.forward(&mut whitened);
            whitened
        };
        let basis = orthonormal(normals.iter().map(|normal| whiten(normal)));

        let (per_root, to_intercept) = (moments.weight.sqrt().recip(), frame.in_scale(&[(p, 1.0)]));
        let (mut root, mut level) = (Mat::zeros(p + 1, members.len()), vec![0.0; members.len()]);
        for (k, level) in level.iter_mut().enumerate() {
            threads.check()?;
            let mut column = vec![T::ZERO; members.len()];
            column[k] = T::from(1.0);
            remove(&basis, &mut column);
            factor.backward(&mut column);
            let mut intercept = T::ZERO;
            for (&j, &entry) in members.iter().zip(&column) {
                intercept = intercept + to_intercept[j] * entry;
                match frame.sizes.get(j) {
                    Some(size) => root[(j, k)] = entry.to_f64() / size / moments.unit[j] * per_root,
                    None => *level = entry.to_f64() * per_root,
                }
            }
            root[(p, k)] = intercept.to_f64() * per_root;
        }
        let mut step = whiten(&frame.downhill());
        remove(&basis, &mut step);

        let mut is_determined = vec![true; p + 1];
        for null in factor.null_vectors(&matrix, size) {
            let negligible = NEGLIGIBLE * length(&null);
            (0..p).for_each(|j| is_determined[j] &= null[j].size() <= negligible);
            let shift = T::dot(&null, &to_intercept).size();
            is_determined[p] &= shift <= negligible * length(&to_intercept);
        }
        // Double precision cannot tell a dependence from a near one.
        let is_unsure = !T::IS_EXTENDED && members.len() < size;
        let length_of = |j: usize| frame.product(j, j).to_f64().sqrt() * moments.unit[j] / per_root;
        Ok(Self {
            root,
            centre: (0..p).map(|j| frame.centre(j).to_f64() * moments.unit[j]).collect(),
            level,
            step: step.iter().map(|it| it.to_f64() * moments.unit[p] / per_root).collect(),
            parameters: members.len() - basis.len(),
            is_determined,
            lengths: (0..p).map(length_of).collect(),
            error: if is_unsure { 1.0 } else { factor.inverse_norm() * 2.0 * T::EPSILON },
        })
    }
}

/// The moments in scaled coordinates, centred if there is an intercept.
struct Frame<'a, T> {
    fit: &'a Fit,
    moments: &'a Moments,
    means: Vec<T>,
    /// Powers of two near the root mean squares of the columns over their units.
    sizes: Vec<f64>,
}

impl<'a, T: Real> Frame<'a, T> {
    fn new(fit: &'a Fit, moments: &'a Moments) -> Self {
        let means = moments.mean.iter().map(|&mean| T::from_quad(mean)).collect();
        let frame = Self { fit, moments, means, sizes: Vec::new() };
        let size = |j| crate::data::unit_of(frame.product(j, j).to_f64().sqrt());
        Self { sizes: (0..fit.columns()).map(size).collect(), ..frame }
    }

    fn size(&self) -> usize {
        self.sizes.len() + usize::from(self.fit.has_intercept)
    }

    fn centre(&self, j: usize) -> T {
        if self.fit.has_intercept { self.means[j] } else { T::ZERO }
    }

    /// The mean product of two columns of `[X y]` about the centre.
    fn product(&self, a: usize, b: usize) -> T {
        let Moments { covariance, covariance_low, unit, .. } = self.moments;
        let at = a * unit.len() + b;
        let centred = T::from_quad(Quad(covariance[at], *covariance_low.get(at).unwrap_or(&0.0)));
        if self.fit.has_intercept { centred } else { centred + self.means[a] * self.means[b] }
    }

    /// A sum of the user's unknowns, as one of the scaled unknowns.
    fn in_scale(&self, terms: &[(usize, f64)]) -> Vec<T> {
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

    fn normal(&self, terms: &[(usize, f64)]) -> Vec<T> {
        let row = self.in_scale(terms);
        let largest = row.iter().fold(0.0, |largest, entry| entry.size().max(largest));
        row.iter().map(|entry| entry.times(crate::data::unit_of(largest).recip())).collect()
    }

    fn matrix(&self, normals: &[Vec<T>]) -> Scaled<T> {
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
    fn downhill(&self) -> Vec<T> {
        let (p, unit) = (self.sizes.len(), &self.moments.unit);
        let coef = Vec::from_iter((0..p).map(|j| self.fit.coef[j] * (unit[j] / unit[p])));
        let residual =
            |of: &dyn Fn(usize) -> T| (0..p).fold(of(p), |r, j| r - of(j).times(coef[j]));
        let slopes = (0..p).map(|a| residual(&|b| self.product(a, b)).times(self.sizes[a].recip()));
        let mean = residual(&|j| self.means[j]) - T::from(self.fit.intercept() / unit[p]);
        slopes.chain(self.fit.has_intercept.then_some(mean)).collect()
    }
}

/// A basis of the span of some vectors.
fn orthonormal<T: Real>(vectors: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    let mut basis = Vec::new();
    for mut vector in vectors {
        let before = length(&vector);
        remove(&basis, &mut vector);
        remove(&basis, &mut vector);
        if length(&vector) > 1e-12 * before {
            let shrink = T::from(1.0) / T::dot(&vector, &vector).sqrt();
            basis.push(vector.iter().map(|&entry| entry * shrink).collect());
        }
    }
    basis
}

fn remove<T: Real>(basis: &[Vec<T>], vector: &mut [T]) {
    basis.iter().for_each(|unit| T::add_scaled(vector, -T::dot(unit, vector), unit));
}
