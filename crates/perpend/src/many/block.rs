//! Solves and certifies a block of targets. Every matrix here has one row for each target.
//!
//! A round takes the gradient at an anchor from the residuals there, and steps to the optimum of
//! the quadratic model. The first anchor is zero, so the first round is the normal equations. Where
//! those lose too many digits, further rounds start from the last answer.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par, unzip, zip};

use super::design::Design;
use super::pivoting::{Pivoting, Steps};
use super::weighting::{SAFE_SQUARES, Variables, sum_squares};
use crate::problem::Task;
use crate::simd::vectorised;
use crate::{Matrix, Outcome, Result};

/// The relative error in coefficients or residual sums that calls for another round.
const ACCURACY: f64 = 1e-11;

const MOST_ROUNDS: usize = 4;

pub(super) struct Block<'a> {
    design: &'a Design,
    /// The targets, which become the residuals at the anchor.
    y: Variables,
    /// The residual sum of squares at the anchor.
    anchor_rss: Vec<f64>,
    steps: Steps,
    pivoting: Option<Pivoting<'a>>,
    scratch: Mat<f64>,
    sums: Sums,
}

/// Sums over the coefficients of each target, after a step.
struct Sums {
    rss: Vec<f64>,
    penalty: Vec<f64>,
    /// The squared length of the gradient, less the part that constraints hold back.
    slope: Vec<f64>,
    step: Vec<f64>,
    point: Vec<f64>,
}

pub(super) struct Answer {
    pub outcome: Outcome,
    /// NaN if the target was not solved.
    pub optimality: f64,
    pub iterations: usize,
}

impl<'a> Block<'a> {
    /// The number of targets whose values stay in the second-level cache, within sensible limits.
    pub fn best_width(design: &Design) -> usize {
        const CACHED_VALUES: usize = 48_000;
        const MOST_VALUES: usize = 1 << 22;
        (CACHED_VALUES / design.rows()).clamp(48, 240).min((MOST_VALUES / design.rows()).max(1))
    }

    pub fn new(design: &'a Design, width: usize) -> Self {
        let zeros = || vec![0.0; width];
        Self {
            design,
            y: Variables::new(width, design.rows()),
            anchor_rss: zeros(),
            steps: Steps::new(width, design.columns()),
            pivoting: design
                .region
                .as_ref()
                .map(|region| Pivoting::new(&design.hessian, region, width)),
            scratch: Mat::zeros(width, design.columns()),
            sums: Sums {
                rss: zeros(),
                penalty: zeros(),
                slope: zeros(),
                step: zeros(),
                point: zeros(),
            },
        }
    }

    pub fn solve(&mut self, task: &Task<'_>, targets: Matrix<'_>) -> Result<()> {
        task.threads.check()?;
        self.y.load(targets, &self.design.weighting, task.intercept);
        self.anchor_rss.copy_from_slice(&self.y.squares);
        self.steps.anchor.as_mut().fill(0.0);
        self.steps.iterations.fill(1);
        self.pivoting.iter_mut().for_each(Pivoting::release_all);
        for round in 1..=MOST_ROUNDS {
            self.step(task)?;
            let needs_more = |target| self.is_rough(target) || self.optimality(target) > task.tol;
            if round == MOST_ROUNDS || !(0..self.anchor_rss.len()).any(needs_more) {
                break;
            }
            self.move_anchor();
        }
        Ok(())
    }

    /// Writes one target's coefficients, and returns the rest, all in the user's units.
    pub fn answer(&self, target: usize, coef: &mut [f64]) -> Answer {
        let Design { weighting, mean, scale, .. } = self.design;
        let mut intercept = self.y.mean[target];
        for (((coef, point), scale), mean) in
            coef.iter_mut().zip(self.steps.point.row(target).iter()).zip(scale).zip(mean)
        {
            *coef = point / scale;
            intercept -= mean * *coef;
        }
        let (rss, total) = (self.sums.rss[target].max(0.0), self.y.squares[target]);
        let outcome = Outcome {
            intercept,
            objective: (rss + self.sums.penalty[target]) / (2.0 * weighting.total),
            rss: rss * weighting.unit,
            r2: if total > 0.0 { 1.0 - rss / total } else { f64::NAN },
        };
        Answer {
            outcome,
            optimality: self.optimality(target),
            iterations: self.steps.iterations[target],
        }
    }

    fn step(&mut self, task: &Task<'_>) -> Result<()> {
        let Self { design, steps, scratch, .. } = self;
        let z = design.transposed.transpose();
        matmul(&mut steps.gradient, Accum::Replace, &self.y.values, z, -1.0, Par::Seq);
        for (column, ridge) in design.ridge.iter().enumerate().filter(|it| *it.1 > 0.0) {
            zip!(steps.gradient.col_mut(column), steps.anchor.col(column))
                .for_each(|unzip!(gradient, anchor)| *gradient += ridge * anchor);
        }
        if let Some(pivoting) = &mut self.pivoting {
            pivoting.solve(steps, task.max_iter, task.threads)?;
        } else {
            let inverse = &design.inverse_factor;
            matmul(
                &mut *scratch,
                Accum::Replace,
                &steps.gradient,
                inverse.transpose(),
                1.0,
                Par::Seq,
            );
            matmul(&mut steps.step, Accum::Replace, &*scratch, inverse, -1.0, Par::Seq);
            zip!(&mut steps.point, &steps.anchor, &steps.step)
                .for_each(|unzip!(point, anchor, step)| *point = anchor + step);
        }
        matmul(&mut *scratch, Accum::Replace, &steps.step, &design.hessian, 1.0, Par::Seq);
        self.sums.rss.copy_from_slice(&self.anchor_rss);
        vectorised(
            #[inline(always)]
            || self.sums.add_up(design, steps, scratch),
        );
        Ok(())
    }

    fn move_anchor(&mut self) {
        let Self { design, steps, scratch, y, .. } = self;
        zip!(&mut *scratch, &mut steps.anchor, &steps.point).for_each(
            |unzip!(moved, anchor, point)| {
                (*moved, *anchor) = (point - *anchor, *point);
            },
        );
        matmul(&mut y.values, Accum::Add, &*scratch, &design.transposed, -1.0, Par::Seq);
        vectorised(
            #[inline(always)]
            || sum_squares(&y.values, &mut self.anchor_rss),
        );
    }

    /// Whether the last step was so long that its rounding spoils the point or the residual sum.
    fn is_rough(&self, target: usize) -> bool {
        let Design { rounding, flatness, .. } = self.design;
        let (step, point) = (self.sums.step[target], self.sums.point[target]);
        let rss_error = rounding * (self.anchor_rss[target] + step);
        rss_error > ACCURACY * self.sums.rss[target] + self.cost_of_rounding(target)
            || (rounding * flatness).powi(2) * step > ACCURACY.powi(2) * point
    }

    /// By strong convexity, twice the duality gap is at most |gradient|² / λmin.
    fn optimality(&self, target: usize) -> f64 {
        let Design { rounding, flatness, .. } = self.design;
        let (Sums { rss, penalty, slope, step, point }, total) =
            (&self.sums, self.y.squares[target]);
        let size = total + point[target];
        if size != 0.0 && !SAFE_SQUARES.contains(&size) {
            return f64::NAN;
        }
        let terms = self.design.columns() as f64 * (self.anchor_rss[target] + step[target]);
        // Squared lengths add as (a + b)² ≤ 2 (a² + b²).
        let gap = 2.0 * (slope[target] + rounding * rounding * terms) * flatness;
        let excess = gap - self.cost_of_rounding(target);
        if excess <= 0.0 { 0.0 } else { excess / (rss[target].max(0.0) + penalty[target]) }
    }

    /// What an error in the last place of each coefficient adds to the residual sum.
    fn cost_of_rounding(&self, target: usize) -> f64 {
        f64::EPSILON.powi(2) * self.sums.point[target]
    }
}

impl Sums {
    /// `curvature` is H times the step, and `rss` comes in with its value at the anchor.
    #[inline(always)]
    fn add_up(&mut self, design: &Design, steps: &Steps, curvature: &Mat<f64>) {
        for sums in [&mut self.penalty, &mut self.slope, &mut self.step, &mut self.point] {
            sums.fill(0.0);
        }
        for (column, ridge) in design.ridge.iter().enumerate() {
            let [anchor, gradient, step, point, curvature] =
                [&steps.anchor, &steps.gradient, &steps.step, &steps.point, curvature]
                    .map(|matrix| matrix.col_as_slice(column));
            let region = design.region.as_ref();
            let open = (f64::NEG_INFINITY, f64::INFINITY);
            let (lower, upper) = region.map_or(open, |it| (it.lower[column], it.upper[column]));
            let factor =
                region.and_then(|it| it.equality.as_ref()).map_or(0.0, |it| it.factors[column]);
            for i in 0..point.len() {
                let mean_gradient =
                    gradient[i] + 0.5 * curvature[i] - ridge * (anchor[i] + 0.5 * step[i]);
                self.rss[i] += 2.0 * step[i] * mean_gradient;
                self.penalty[i] += ridge * point[i] * point[i];
                self.step[i] += step[i] * step[i];
                self.point[i] += point[i] * point[i];
                let slope = gradient[i] + curvature[i] + steps.multiplier[i] * factor;
                let held =
                    (slope > 0.0) & (point[i] == lower) | (slope < 0.0) & (point[i] == upper);
                self.slope[i] += if held { 0.0 } else { slope * slope };
            }
        }
    }
}
