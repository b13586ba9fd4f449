//! The derivative of a solution, from its conditions of optimality.
//!
//! Near the solution z, the coefficients on a bound or at a lasso's zero stay there, and the active
//! rows A z = c stay active. For a function with slope g in z, solve H u + A'v = g and A u = 0 on
//! the other coefficients. Its slope in any θ is then −u · ∂(gradient + A'λ)/∂θ − v · ∂(A z − c)/∂θ.

use super::active::{Active, Bound};
use super::face::{Face, Smooth};
use crate::data::Spreads;
use crate::linalg::Real;
use crate::{Error, Problem, Result, Threads};

/// The slopes of a function of the solution.
pub struct Adjoint {
    /// u: the coefficients, and then the intercept.
    pub direction: Vec<f64>,
    pub l1: f64,
    pub l2: f64,
    /// Under `standardize`, each column's mean, and the slope in half its variance.
    pub variances: Option<(Vec<f64>, Vec<f64>)>,
    pub holds: Vec<Hold>,
}

/// A constraint that holds the solution.
#[derive(Clone, Copy)]
pub struct Hold {
    pub constraint: usize,
    /// The coefficient, if it is a bound.
    pub unknown: usize,
    /// v, which is also the slope in its limit.
    pub slope: f64,
    /// λ
    pub force: f64,
}

impl Adjoint {
    /// `point` and `upstream` hold the coefficients and then the intercept. The holds cost two more
    /// reads of the rows.
    pub fn of(
        problem: &Problem<'_>,
        point: &[f64],
        upstream: &[f64],
        wants_holds: bool,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (Problem { data, intercept, penalty, .. }, columns) = (*problem, point.len() - 1);
        let Spreads { mean, deviation, .. } = match intercept || penalty.standardize {
            true => data.spreads(threads)?,
            false => {
                Spreads { weight: 1.0, mean: vec![0.0; columns], deviation: vec![1.0; columns] }
            }
        };
        let centre = if intercept { mean[..columns].to_vec() } else { vec![0.0; columns] };
        let ridge = (0..columns).map(|j| penalty.ridge_root(j, deviation[j]).powi(2)).collect();
        let rows = data.reader().ok_or(Error::NoRows)?;
        let mut smooth = Smooth { rows, centre, ridge, threads };
        let lasso = |j: usize| penalty.lasso(j, deviation[j]);
        let sign = |j: usize| if point[j] == 0.0 { 0.0 } else { point[j].signum() };

        let Active { bounds, mut rows } = Active::at(problem, point)?;
        rows.iter_mut().for_each(|row| smooth.recentre(&mut row.factors));
        let mut is_free = Vec::from_iter((0..columns).map(|j| point[j] != 0.0 || lasso(j) == 0.0));
        bounds.iter().for_each(|bound| is_free[bound.unknown] = false);
        let free = (0..columns).filter(|&j| is_free[j]).chain(intercept.then_some(columns));
        let face = Face::new(&mut smooth, free.collect(), &rows)?;

        let mut wanted = upstream.to_vec();
        smooth.recentre(&mut wanted);
        let mut u = face.solve(&mut smooth, &wanted)?;
        let mut holds = Vec::new();
        if wants_holds {
            let mut slopes = smooth.remainder(&wanted, &u)?;
            let mut z = point.to_vec();
            z[columns] += f64::dot(&smooth.centre, &point[..columns]);
            let mut forces = smooth.slopes(&z, 1.0)?;
            (0..columns).for_each(|j| forces[j] += lasso(j) * sign(j));
            forces.iter_mut().for_each(|force| *force = -*force);

            let of_rows =
                face.cancel(&mut slopes, &rows).into_iter().zip(face.cancel(&mut forces, &rows));
            holds.extend(face.kept.iter().zip(of_rows).map(|(&row, (slope, force))| Hold {
                constraint: rows[row].constraint,
                unknown: 0,
                slope,
                force,
            }));
            let mut is_claimed = is_free;
            for Bound { constraint, unknown: j, is_lower, is_upper, factor } in bounds {
                // At zero the lasso bears what it can. Of several bounds, the first that is pressed holds.
                let borne = if point[j] == 0.0 { lasso(j) } else { 0.0 };
                let is_pressed =
                    is_lower && (is_upper || forces[j] <= -borne) || is_upper && forces[j] >= borne;
                if is_pressed && !std::mem::replace(&mut is_claimed[j], true) {
                    let force = (forces[j] - forces[j].clamp(-borne, borne)) / factor;
                    holds.push(Hold { constraint, unknown: j, slope: slopes[j] / factor, force });
                }
            }
        }

        // The slopes in each coefficient's own lasso and ridge, per unit of l1 and l2.
        let unit = problem.l1(1.0).l2(1.0).penalty;
        let of_lasso = |j: usize| -u[j] * sign(j) * unit.lasso(j, deviation[j]);
        let of_ridge = |j: usize| -u[j] * point[j] * unit.ridge_root(j, deviation[j]).powi(2);
        let of_variance = |j: usize| match deviation[j] {
            0.0 => 0.0,
            size => (penalty.l1 * of_lasso(j) + 2.0 * penalty.l2 * of_ridge(j)) / (size * size),
        };
        let (l1, l2) = ((0..columns).map(of_lasso).sum(), (0..columns).map(of_ridge).sum());
        let variances =
            penalty.standardize.then(|| (mean, (0..columns).map(of_variance).collect()));
        u[columns] -= f64::dot(&smooth.centre, &u[..columns]);
        Ok(Self { direction: u, l1, l2, variances, holds })
    }
}
