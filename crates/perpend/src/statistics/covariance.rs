//! The least-squares fit that keeps only some equalities A θ = c, and its covariance, from moments.
//!
//! With H + A'A = L L' on scaled columns, and Q an orthonormal basis of L⁻¹A', the covariance is
//! F F' for F = L'⁻¹ (I − Q Q'). Adding A'A lets equalities settle what the data leaves open.

use faer::Mat;

use super::frame::Frame;
use crate::constraint::{Feasible, Linear};
use crate::data::{Moments, Precision};
use crate::linalg::routines::product;
use crate::linalg::{Basis, Extended, Factor, Real, length};
use crate::{Fit, Result, Threads};

/// The relative error that is allowed in a variance.
const ACCURACY: f64 = 1e-9;

/// Entries below this share of their vector's length are rounding.
const NEGLIGIBLE: f64 = 1e-9;

/// A vector is in a span if no more than this share of it lies outside.
const IN_SPAN: f64 = 1e-12;

/// In the user's units, for a residual deviation of 1. The intercept is the last unknown.
#[derive(Clone, Debug)]
pub(super) struct Covariance {
    /// F, with one row for each unknown. That of one which the equalities fix is zero.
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
        let moves = product(self.root.as_ref(), faer::ColRef::from_slice(&self.step).as_mat());
        fit.unknowns(0).iter().zip(moves.col_as_slice(0)).map(|(value, by)| value + by).collect()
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
        let (basis, lost) = span(members.len(), normals.iter().map(|normal| whiten(normal)));
        let mut shares = Vec::new();

        let (per_root, to_intercept) = (moments.weight.sqrt().recip(), frame.in_scale(&[(p, 1.0)]));
        let (mut root, mut level) = (Mat::zeros(p + 1, members.len()), vec![0.0; members.len()]);
        for (k, level) in level.iter_mut().enumerate() {
            threads.check()?;
            let mut column = vec![T::ZERO; members.len()];
            column[k] = T::from(1.0);
            basis.split(&mut column, &mut shares);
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
        basis.split(&mut step, &mut shares);

        let (fixed, _) = span(size, normals.iter().cloned());
        for j in (0..size).filter(|_| lost > 0) {
            let mut own = frame.normal(&[(j, 1.0)]);
            if IN_SPAN * length(&own) >= fixed.split(&mut own, &mut shares) {
                root.row_mut(j).fill(0.0);
            }
        }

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
            parameters: members.len() - lost,
            is_determined,
            lengths: (0..p).map(length_of).collect(),
            error: if is_unsure { 1.0 } else { factor.inverse_norm() * 2.0 * T::EPSILON },
        })
    }
}

/// A basis of the span of some vectors of this length, and its size.
fn span<T: Real>(size: usize, vectors: impl Iterator<Item = Vec<T>>) -> (Basis<T>, usize) {
    let (mut basis, mut shares, mut count) = (Basis::new(size.max(1)), Vec::new(), 0);
    for mut vector in vectors {
        if IN_SPAN * length(&vector) < basis.split(&mut vector, &mut shares) {
            basis.push(&vector, &shares);
            count += 1;
        }
    }
    (basis, count)
}
