//! Half an iteration: the best non-negative factor for a given other one.

use faer::linalg::matmul::matmul;
use faer::reborrow::Reborrow;
use faer::{Accum, Mat, MatMut, MatRef, Par, unzip, zip};

use super::low_rank::{inner, product};
use super::source::{BLOCK, Side, Source, each_block};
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
        mut own: Mat<f64>,
        other: &Mat<f64>,
    ) -> Result<Half> {
        let (rank, entries) = (other.ncols(), other.nrows() as f64);
        let mut hessian = product(other.transpose(), other.as_ref());
        (0..rank).for_each(|j| hessian[(j, j)] += entries * self.l2);
        let (solver, pulls, lasso) =
            (Nonnegative::new(&hessian), v.times(side, other), entries * self.l1);
        let cost = rank * (v.cost() + own.nrows() * row_cost(rank));
        let blocks =
            each_block(own.as_mut(), cost, self.threads, |rows, mut block: MatMut<'_, f64>| {
                let mut gradient = Mat::zeros(rows.len(), rank);
                pulls.write(rows, gradient.as_mut());
                zip!(&mut gradient).for_each(|unzip!(entry)| *entry = lasso - *entry);
                matmul(&mut gradient, Accum::Add, block.rb(), &hessian, 1.0, Par::Seq);
                let before = block.to_owned();
                solver.solve(block.as_mut(), &gradient, self.threads)?;
                Ok((-change(&hessian, &gradient, before, block.rb()), gradient))
            })?;
        let (gains, gradients): (Vec<f64>, _) = blocks.into_iter().unzip();
        Ok(Half { best: own, gain: gains.iter().sum(), hessian, gradients })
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
            change(&self.hessian, gradient, from.to_owned(), to)
        };
        self.gradients.iter().zip((0..).step_by(BLOCK)).map(of_block).sum()
    }
}

/// About how many multiplications it takes to solve for one entry of a factor.
pub fn row_cost(rank: usize) -> usize {
    rank * (rank / 2 + 20)
}

/// From the step itself, so that it loses no digits to the size of V.
fn change(hessian: &Mat<f64>, gradient: &Mat<f64>, from: Mat<f64>, to: MatRef<'_, f64>) -> f64 {
    let mut step = from;
    zip!(&mut step, to).for_each(|unzip!(step, to)| *step = to - *step);
    inner(gradient, &step) + 0.5 * inner(hessian, &product(step.transpose(), step.as_ref()))
}
