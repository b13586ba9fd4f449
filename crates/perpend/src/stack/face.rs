//! Newton's equations along the face of the feasible set on which a solution lies.

use super::active::Row;
use crate::data::{Combination, Rows};
use crate::linalg::{Basis, Cholesky, Real, length};
use crate::{Error, Result, Threads};

/// A row with less than this share of its length outside the span of the others adds nothing.
const DEPENDENT: f64 = 1e-10;

/// On scaled columns, a smaller pivot means that solutions tie.
const LEAST_PIVOT: f64 = 1e-13;

/// The smooth part of the objective. Its last unknown is the level b0 + centre · b.
pub struct Smooth<'a> {
    pub rows: Box<dyn Rows + 'a>,
    pub centre: Vec<f64>,
    pub ridge: Vec<f64>,
    pub threads: Threads<'a>,
}

impl Smooth<'_> {
    /// With a `share` of 1 the gradient at z, and with 0 the Hessian times z.
    pub fn slopes(&mut self, z: &[f64], share: f64) -> Result<Vec<f64>> {
        let (columns, mut slopes) = (self.centre.len(), vec![0.0; z.len()]);
        let at =
            Combination { centre: &self.centre, coef: &z[..columns], level: z[columns], share };
        slopes[columns] = self.rows.gradient(at, &mut slopes[..columns], self.threads)?[0];
        (0..columns).for_each(|j| slopes[j] += self.ridge[j] * z[j]);
        Ok(slopes)
    }

    /// Turns slopes in the coefficients and the intercept into slopes in these unknowns.
    pub fn recentre(&self, slopes: &mut [f64]) {
        let (of_coef, of_intercept) = slopes.split_at_mut(self.centre.len());
        f64::add_scaled(of_coef, -of_intercept[0], &self.centre);
    }
}

/// The free unknowns, scaled, with the Hessian factored along the active rows.
pub struct Face {
    free: Vec<usize>,
    scales: Vec<f64>,
    /// Of the active rows that are independent, whose positions are `kept`.
    basis: Basis<f64>,
    pub kept: Vec<usize>,
    /// Of P H P + (I − P), where P removes the span of those rows.
    factor: Cholesky<f64>,
}

impl Face {
    pub fn new(smooth: &mut Smooth<'_>, free: Vec<usize>, rows: &[Row]) -> Result<Self> {
        let (size, threads) = (free.len(), smooth.threads);
        let mut hessian = smooth.rows.products(&free, &smooth.centre, threads)?;
        (0..size).for_each(|k| hessian[(k, k)] += smooth.ridge.get(free[k]).unwrap_or(&0.0));
        let scale = |k| if hessian[(k, k)] > 0.0 { hessian[(k, k)].sqrt().recip() } else { 1.0 };
        let (scales, basis) = ((0..size).map(scale).collect(), Basis::new(size.max(1)));
        let factor = Cholesky::with_capacity(0);
        let (mut face, shares) =
            (Self { free, scales, basis, kept: Vec::new(), factor }, &mut vec![]);
        for (position, row) in rows.iter().enumerate() {
            let mut rest = face.gather(&row.factors);
            if length(&rest) * DEPENDENT < face.basis.split(&mut rest, shares) {
                face.basis.push(&rest, shares);
                face.kept.push(position);
            }
        }
        // That matrix is I + P (H − I) P: project the rows of H − I, transpose, and project again.
        let entry = |(i, j): (usize, usize)| {
            hessian[(j, i)] * face.scales[i] * face.scales[j] - f64::from(i == j)
        };
        let places = || (0..size).flat_map(|i| (0..size).map(move |j| (i, j)));
        let mut matrix = Vec::from_iter(places().map(entry));
        for _ in 0..2 * face.kept.len().min(1) {
            matrix.chunks_mut(size).for_each(|row| _ = face.basis.split(row, shares));
            matrix = places().map(|(i, j)| matrix[j * size + i]).collect();
        }
        matrix.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal += 1.0);
        face.factor = Cholesky::blocked(&mut matrix, size, threads)
            .filter(|factor| (0..size).all(|k| factor.pivot(k) > LEAST_PIVOT))
            .ok_or_else(|| {
                Error::unsupported(
                    "the solution has no gradient, since its free columns depend on each other; \
                     add a small l2",
                )
            })?;
        Ok(face)
    }

    fn gather(&self, slopes: &[f64]) -> Vec<f64> {
        self.free.iter().zip(&self.scales).map(|(&j, scale)| slopes[j] * scale).collect()
    }

    /// Adds to z the step along the face that H turns into `slopes`.
    pub fn add_step(&self, slopes: &[f64], z: &mut [f64]) {
        let mut step = self.gather(slopes);
        self.basis.split(&mut step, &mut Vec::new());
        self.factor.forward(&mut step);
        self.factor.backward(&mut step);
        (0..step.len()).for_each(|k| z[self.free[k]] += step[k] * self.scales[k]);
    }

    /// The multiple of each kept row that cancels `slopes` on the face. The bounds take what is left.
    pub fn cancel(&self, slopes: &mut [f64], rows: &[Row]) -> Vec<f64> {
        let mut multiples = Vec::new();
        self.basis.split(&mut self.gather(slopes), &mut multiples);
        self.basis.backward(&mut multiples);
        for (&position, &multiple) in self.kept.iter().zip(&multiples) {
            f64::add_scaled(slopes, -multiple, &rows[position].factors);
        }
        multiples
    }
}
