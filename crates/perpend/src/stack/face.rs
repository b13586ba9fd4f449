//! Newton's equations along the face of the feasible set on which a solution lies.

use super::active::Row;
use crate::data::Rows;
use crate::iterative::read_rows;
use crate::linalg::{Basis, Cholesky, Real, length};
use crate::{Error, Result, Threads};

/// A row with less than this share of its length outside the span of the others adds nothing.
const DEPENDENT: f64 = 1e-10;

/// On scaled columns, an inverse of the Hessian with a larger trace means that solutions tie.
const FLATTEST: f64 = 1e13;

/// The relative error at which a solve needs no more correction.
const ACCURACY: f64 = 1e-11;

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
        let mut slopes = vec![0.0; z.len()];
        read_rows(&mut *self.rows, &self.centre, z, share, &mut slopes, self.threads)?;
        (0..self.centre.len()).for_each(|j| slopes[j] += self.ridge[j] * z[j]);
        Ok(slopes)
    }

    /// wanted − H u
    pub fn remainder(&mut self, wanted: &[f64], u: &[f64]) -> Result<Vec<f64>> {
        Ok(wanted.iter().zip(self.slopes(u, 0.0)?).map(|(wanted, found)| wanted - found).collect())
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
    /// The trace of its inverse.
    flatness: f64,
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
            (Self { free, scales, basis, kept: Vec::new(), factor, flatness: 0.0 }, &mut vec![]);
        for (position, row) in rows.iter().enumerate() {
            let mut rest = face.gather(&row.factors);
            if length(&rest) * DEPENDENT < face.basis.split(&mut rest, shares) {
                face.basis.push(&rest, shares);
                face.kept.push(position);
            }
        }
        // That matrix is I + P (H − I) P: project the rows of H − I, transpose, and project again.
        let mut matrix = Vec::with_capacity(size * size);
        for (i, scale) in face.scales.iter().enumerate() {
            let row = hessian.col_as_slice(i).iter().zip(&face.scales);
            matrix.extend(row.map(|(entry, other)| entry * scale * other));
        }
        if !face.kept.is_empty() {
            matrix.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal -= 1.0);
            for _ in 0..2 {
                matrix.chunks_mut(size).for_each(|row| _ = face.basis.split(row, shares));
                matrix = (0..size * size).map(|k| matrix[k % size * size + k / size]).collect();
            }
            matrix.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal += 1.0);
        }
        let factored = Cholesky::blocked(&mut matrix, size, threads)
            .map(|factor| (factor.inverse_diagonal(threads).iter().sum(), factor));
        (face.flatness, face.factor) = factored.filter(|it| it.0 < FLATTEST).ok_or_else(|| {
            Error::unsupported(
                "the solution has no gradient, since its free columns depend on each other; \
                 add a small l2",
            )
        })?;
        Ok(face)
    }

    /// The step u along the face that H turns into `wanted`. Corrections from the rows win back
    /// the digits lost to a Gram matrix.
    pub fn solve(&self, smooth: &mut Smooth<'_>, wanted: &[f64]) -> Result<Vec<f64>> {
        let (mut u, shrinkage) = (vec![0.0; wanted.len()], self.flatness * f64::EPSILON);
        self.add_step(wanted, &mut u);
        let mut error = shrinkage;
        while error > ACCURACY {
            self.add_step(&smooth.remainder(wanted, &u)?, &mut u);
            error *= shrinkage;
        }
        Ok(u)
    }

    fn gather(&self, slopes: &[f64]) -> Vec<f64> {
        self.free.iter().zip(&self.scales).map(|(&j, scale)| slopes[j] * scale).collect()
    }

    fn add_step(&self, slopes: &[f64], z: &mut [f64]) {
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
