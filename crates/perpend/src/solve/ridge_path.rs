//! Every strength of a plain ridge at once. With A the columns over the roots of their penalties,
//! (A'A + λ I) u = A'y has the coefficients of A. On wide data they are A'u, for (A A' + λ I) u = y.

use faer::Mat;

use super::job::Job;
use super::ladder::Ladder;
use super::refine::has_objective_digits;
use crate::data::{Precision, Shape};
use crate::fit::Answer;
use crate::linalg::routines::product_with;
use crate::linalg::shifted::solve_shifted;
use crate::linalg::{Real, Symmetric};
use crate::model::{Axis, Design, Kernel, Quadratic};
use crate::penalty::Penalty;
use crate::problem::Task;
use crate::{Result, certificate};

/// An eigendecomposition costs about as much as this many Cholesky factors.
const FACTORS_PER_SPECTRUM: usize = 24;

/// The largest estimate of the relative error of the coefficients. It rarely comes near the truth.
const COEF_ERROR: f64 = 1e-10;

/// The answers that it can certify, for positive `strengths`. Single solves must find the others.
pub fn ridge_path(task: &Task<'_>, strengths: &[f64]) -> Result<Vec<Option<Answer>>> {
    let (Shape { rows, columns, .. }, none) = (task.shape, vec![None; strengths.len()]);
    // A wide solve also forms A A'.
    let is_wide = columns > rows && task.data.in_memory().is_some();
    if strengths.len() * if is_wide { 3 * columns / rows } else { 1 } < FACTORS_PER_SPECTRUM {
        return Ok(none);
    }
    let per_strength = Penalty { l2: 1.0, ..task.penalty };
    let task = &Task { penalty: Penalty::default(), ..*task };
    let design = &Ladder::new(task).design::<f64>(task.intercept, Precision::Double)?;
    let model = &Quadratic::new(task, design, 0, 0.0);
    // Column j of A is that of the design times this.
    let ease = |(j, axis): (usize, &Axis)| match axis.is_idle() {
        true => 0.0,
        false => design.unit[j] / (axis.shrink * per_strength.ridge_root(j, axis.deviation)),
    };
    let eases = Vec::from_iter(design.axes.iter().enumerate().map(ease));

    let (matrix, c, value_at_zero) = system(model, design, &eases)?;
    let threads = task.threads;
    let Some((solutions, grades)) = solve_shifted(matrix.as_ref(), &c, strengths, threads) else {
        return Ok(none);
    };
    let through_rows = design.wide().map(|wide| {
        let z = wide.matrix(columns).transpose();
        threads.with_faer(rows * columns * strengths.len(), |par| {
            product_with(z, solutions.as_ref(), par)
        })
    });
    let largest = (0..c.len()).fold(0.0, |largest, i| matrix[(i, i)].max(largest));

    let answer = |(k, &strength): (usize, &f64)| {
        threads.check()?;
        let (u, grade) = (solutions.col_as_slice(k), grades[k]);
        let of_a = match &through_rows {
            Some(products) => times(products.col_as_slice(k), &eases),
            None => u.to_vec(),
        };
        let (offset, penalty) = (times(&of_a, &eases), 0.5 * strength * f64::dot(&of_a, &of_a));
        let size = grade.size + if is_wide { 0.0 } else { (2.0 * value_at_zero).sqrt() };
        let noise = design.noise * size;
        let misfit = grade.misfit + noise * (c.len() as f64).sqrt();
        // On wide data λ u is the residual, and the misfit is the root of twice the duality gap.
        let (value, mismatch) = match is_wide {
            true => (
                0.5 * strength.powi(2) * f64::dot(u, u) + penalty,
                misfit * (largest + strength).sqrt(),
            ),
            false => (value_at_zero - 0.5 * f64::dot(&c, u), misfit * grade.sensitivity.sqrt()),
        };
        let has_digits = grade.sensitivity * (grade.misfit + noise) <= COEF_ERROR * size
            && (is_wide || has_objective_digits(model, &offset, value));
        let mut job = Job::new(task, 0, 0.0, None);
        job.finish(
            model,
            &offset,
            certificate::duality_gap(model, &offset, value, mismatch),
            penalty,
        );
        job.run.iterations = 1;
        (has_digits && job.finished).then(|| job.into_answer(task)).transpose()
    };
    strengths.iter().enumerate().map(answer).collect()
}

/// The matrix and the right side of the smaller system, and the objective at zero.
fn system(
    model: &Quadratic<'_, f64>,
    design: &Design<f64>,
    eases: &[f64],
) -> Result<(Mat<f64>, Vec<f64>, f64)> {
    let (all, mut gradient) = (Vec::from_iter(0..eases.len()), Vec::new());
    let value = model.evaluate(&vec![0.0; all.len()], &mut gradient);
    if let Some(wide) = design.wide() {
        let kernel = Kernel::new(design, wide, &all, times(eases, eases), model.task.threads)?;
        let matrix = Mat::from_fn(wide.rows(), wide.rows(), |i, j| kernel.entry(i, j));
        return Ok((matrix, model.target_column(wide), value));
    }
    let mut matrix = Mat::zeros(all.len(), all.len());
    for (j, ease) in eases.iter().enumerate() {
        let column = matrix.col_as_slice_mut(j);
        design.entries(j, &all, column);
        column.iter_mut().zip(eases).for_each(|(entry, other)| *entry *= ease * other);
    }
    Ok((matrix, gradient.iter().zip(eases).map(|(slope, ease)| -slope * ease).collect(), value))
}

fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
