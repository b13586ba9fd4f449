//! Half an iteration: the best non-negative factor for a given other one.

use faer::linalg::matmul::matmul;
use faer::reborrow::Reborrow;
use faer::{Accum, Mat, MatRef, Par, unzip, zip};

use super::low_rank::{cross, inner};
use super::source::{BLOCK, Side, Source, each_block};
use crate::linalg::routines::product;
use crate::many::Nonnegative;
use crate::{Result, Threads};

/// Each row x of a factor minimises |v − other · x|² / 2 + k (l1 Σ x + l2 |x|² / 2), where v has k
/// entries. Losses here are such sums: the objective times n · m.
#[derive(Clone, Copy)]
pub struct Halves<'a> {
    pub l1: f64,
    pub l2: f64,
    pub threads: Threads<'a>,
}

pub struct Half {
    pub best: Mat<f64>,
    /// How much lower the loss is there.
    pub gain: f64,
    hessian: Mat<f64>,
    /// At the factor that it began from, for each block of rows.
    gradients: Vec<Mat<f64>>,
}

impl Halves<'_> {
    pub fn solve(
        &self,
        v: Source<'_>,
        side: Side,
        own: &Mat<f64>,
        other: &Mat<f64>,
    ) -> Result<Half> {
        let (rank, entries, threads) = (other.ncols(), other.nrows() as f64, self.threads);
        let mut hessian = cross(other, other, threads);
        (0..rank).for_each(|j| hessian[(j, j)] += entries * self.l2);
        let (solver, pulls) = (Nonnegative::new(&hessian), v.times(side, other, threads));
        let (cost, lasso) = (rank * (v.cost() + own.nrows() * row_cost(rank)), entries * self.l1);
        let mut best = Mat::zeros(own.nrows(), rank);
        let blocks = each_block(best.as_mut(), cost, threads, |rows, mut to| {
            let (from, mut gradient) = (own.get(rows.clone(), ..), Mat::zeros(rows.len(), rank));
            pulls.write(rows, gradient.as_mut());
            zip!(&mut gradient).for_each(|unzip!(entry)| *entry = lasso - *entry);
            matmul(&mut gradient, Accum::Add, from, &hessian, 1.0, Par::Seq);
            solver.solve(from, &gradient, to.as_mut(), threads)?;
            Ok((-change(&hessian, &gradient, from, to.rb()), gradient))
        })?;
        let (gains, gradients): (Vec<f64>, _) = blocks.into_iter().unzip();
        Ok(Half { best, gain: gains.iter().sum(), hessian, gradients })
    }

    /// The lasso and ridge parts of the loss that one column of `own` brings.
    pub fn penalties(&self, own: &Mat<f64>, other: &Mat<f64>, column: usize) -> [f64; 2] {
        let (values, entries) = (own.col(column), other.nrows() as f64);
        [entries * self.l1 * values.sum(), 0.5 * entries * self.l2 * values.squared_norm_l2()]
    }

    pub fn penalty(&self, w: &Mat<f64>, h: &Mat<f64>) -> f64 {
        (0..w.ncols())
            .flat_map(|j| [self.penalties(w, h, j), self.penalties(h, w, j)])
            .flatten()
            .sum()
    }

    /// The c for which c times a column of `w`, with that of `h` over c, has the least penalty.
    pub fn balance(&self, w: &Mat<f64>, h: &Mat<f64>, column: usize) -> f64 {
        let ([a, p], [b, q]) = (self.penalties(w, h, column), self.penalties(h, w, column));
        // The penalty is a c + p c² + b / c + q / c². Each pass at least halves the error of log c.
        let ratio = |c: f64| (b / c + 2.0 * q / (c * c)) / (a * c + 2.0 * p * c * c);
        let best = (0..50).fold(1.0, |c, _| c * ratio(c).sqrt().sqrt());
        if best.is_normal() { best } else { 1.0 }
    }
}

impl Half {
    /// The change in the loss on the way from the factor that it began from to any other.
    pub fn change(&self, from: &Mat<f64>, to: &Mat<f64>) -> f64 {
        let of_block = |(gradient, first): (&Mat<f64>, usize)| {
            let [from, to] = [from, to].map(|all| all.subrows(first, gradient.nrows()));
            change(&self.hessian, gradient, from, to)
        };
        self.gradients.iter().zip((0..).step_by(BLOCK)).map(of_block).sum()
    }
}

/// About how many multiplications it takes to solve for one entry of a factor.
pub fn row_cost(rank: usize) -> usize {
    rank * (rank / 2 + 20)
}

/// From the step itself, so that it loses no digits to the size of V.
fn change(
    hessian: &Mat<f64>,
    gradient: &Mat<f64>,
    from: MatRef<'_, f64>,
    to: MatRef<'_, f64>,
) -> f64 {
    let mut step = Mat::zeros(from.nrows(), from.ncols());
    zip!(&mut step, from, to).for_each(|unzip!(step, from, to)| *step = to - from);
    inner(gradient, &step) + 0.5 * inner(hessian, &product(step.transpose(), step.as_ref()))
}
