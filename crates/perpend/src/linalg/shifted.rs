//! (S + λ I) u = c for many λ, from one eigendecomposition of the semidefinite S.

use faer::{Mat, MatRef};

use super::routines::{eigenvalues, product_with};
use crate::Threads;

/// The eigenvalues are off by a few roundings of the largest. They are of no use for a system whose
/// condition number is beyond this.
const WORST_CONDITION: f64 = 1e11;

/// A first solve, and corrections for the errors of the eigenvectors.
const SOLVES: usize = 3;

/// How good one solution is, with the system scaled to a diagonal of ones.
#[derive(Clone, Copy)]
pub struct Grade {
    /// The lengths of the solution and of its residual.
    pub size: f64,
    pub misfit: f64,
    /// The trace of the inverse, which bounds its norm. Infinite where it is not known.
    pub sensitivity: f64,
}

/// A column for each of the positive `shifts`, with its grade. `None` if S has no spectrum.
pub fn solve_shifted(
    matrix: MatRef<'_, f64>,
    c: &[f64],
    shifts: &[f64],
    threads: Threads<'_>,
) -> Option<(Mat<f64>, Vec<Grade>)> {
    let (size, count) = (c.len(), shifts.len());
    let mut vectors = Mat::zeros(size, size);
    let values =
        eigenvalues(matrix.is_all_finite().then_some(matrix)?, Some(vectors.as_mut()), threads);
    let (least, largest) = (*values.first()?, *values.last()?);
    let times = |a: MatRef<'_, f64>, b: &Mat<f64>| {
        threads.with_faer(size * size * count, |par| product_with(a, b.as_ref(), par))
    };

    let (mut solutions, mut residuals) =
        (Mat::zeros(size, count), Mat::from_fn(size, count, |i, _| c[i]));
    for _ in 0..SOLVES {
        let turned = times(vectors.transpose(), &residuals);
        let shrunk = Mat::from_fn(size, count, |i, k| turned[(i, k)] / (values[i] + shifts[k]));
        solutions += times(vectors.as_ref(), &shrunk);
        let reached = times(matrix, &solutions);
        residuals = Mat::from_fn(size, count, |i, k| {
            c[i] - reached[(i, k)] - shifts[k] * solutions[(i, k)]
        });
    }

    let diagonal = Vec::from_iter((0..size).map(|i| matrix[(i, i)]));
    let stretch = |k: usize| vectors.col(k).iter().zip(&diagonal).map(|(v, d)| v * d * v).sum();
    let stretches: Vec<f64> = (0..size).map(stretch).collect();
    let grade = |(k, shift): (usize, &f64)| {
        let sum = |term: &dyn Fn(usize) -> f64| (0..size).map(term).sum::<f64>();
        let is_known = largest <= WORST_CONDITION * (least + shift);
        Grade {
            size: sum(&|i| solutions[(i, k)].powi(2) * (diagonal[i] + shift)).sqrt(),
            misfit: sum(&|i| residuals[(i, k)].powi(2) / (diagonal[i] + shift)).sqrt(),
            sensitivity: match is_known {
                true => sum(&|i| (stretches[i] + shift) / (values[i] + shift)),
                false => f64::INFINITY,
            },
        }
    };
    let grades = shifts.iter().enumerate().map(grade).collect();
    Some((solutions, grades))
}
