//! The first H: from the purest rows or columns of V, or at random.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par, Scale};
use fastrand::Rng;

use super::Job;
use super::half::Halves;
use super::low_rank::{LowRank, basis, inner};
use super::source::{Side, Source};
use crate::Result;
use crate::linalg::routines::product;
use crate::random::normal;

impl Job<'_> {
    /// If each component fills some row of V alone, or each some column, this is the exact answer.
    pub fn anchored_start(&self) -> Result<Mat<f64>> {
        let (v, threads, rng) = (self.v.source(), self.halves.threads, &mut Rng::with_seed(0));
        // Two rounds of subspace iteration take away most of the noise.
        let mut h = Mat::from_fn(v.shape().1, self.rank, |_, _| normal(rng));
        for _ in 0..2 {
            let w = basis(v.multiply(Side::Rows, &basis(h), threads)?);
            h = v.multiply(Side::Columns, &w, threads)?;
        }
        let main = LowRank::along(v, &h, threads)?;
        let noise = (2.0 * self.v.energy - inner(&main.left, &main.left)).max(0.0);

        let fit = |side: Side| {
            let (own, other) = side.first(&main.left, &main.right);
            let (anchors, zero) = (anchors(own, other, noise), Mat::zeros(own.nrows(), self.rank));
            let plain = Halves { l1: 0.0, l2: 0.0, threads };
            plain.solve(Source::LowRank(&main), side, &zero, &anchors).map(|half| (half, anchors))
        };
        let ((by_rows, rows), (by_columns, _)) = (fit(Side::Rows)?, fit(Side::Columns)?);
        let h =
            if by_columns.gain > by_rows.gain + self.v.rounding() { by_columns.best } else { rows };
        Ok(self.resized(h, rng))
    }

    pub fn random_start(&self, rng: &mut Rng) -> Mat<f64> {
        self.resized(Mat::zeros(self.v.source().shape().1, self.rank), rng)
    }

    /// A component of zeros would stay so, whatever it could gain, and is drawn at random instead.
    pub fn given_start(&self, mut h: Mat<f64>, rng: &mut Rng) -> Mat<f64> {
        for k in 0..self.rank {
            if !h.col(k).norm_l2().is_normal() {
                let drawn = self.resized(Mat::zeros(h.nrows(), 1), rng);
                h.col_mut(k).copy_from(drawn.col(0));
            }
        }
        h
    }

    /// Draws the components that are zero, and gives each the size that W will then have too.
    fn resized(&self, mut h: Mat<f64>, rng: &mut Rng) -> Mat<f64> {
        let typical = ((2.0 * self.v.energy / self.v.entries()).sqrt() / self.rank as f64).sqrt();
        let length = typical * (h.nrows() as f64).sqrt();
        for mut column in h.col_iter_mut() {
            if !column.norm_l2().is_normal() {
                column.as_mut().iter_mut().for_each(|entry| *entry = normal(rng).abs());
            }
            let factor = length / column.norm_l2();
            column *= Scale(factor);
        }
        h
    }
}

/// The extreme rows of own · other', as columns, by successive projection (Araújo and others, 2001).
fn anchors(own: &Mat<f64>, other: &Mat<f64>, noise: f64) -> Mat<f64> {
    let (rows, rank) = own.shape();
    let lengths = product(other.transpose(), basis(other.clone()).as_ref());
    let mut points = product(own.as_ref(), lengths.as_ref());
    // On a plane across the mean, mixtures lie between pure rows. Faint rows are mostly noise, and
    // are kept short of that plane.
    let mean = Mat::from_fn(rank, 1, |j, _| points.col(j).sum());
    let heights = product(points.as_ref(), mean.as_ref());
    let faint = 3.0 * (noise / rows as f64).sqrt() * mean.norm_l2();
    let tallest = heights.norm_max();
    let shrink = |&height: &f64| {
        if height > 1e-10 * tallest { mean.norm_l2() / (height + faint) } else { 0.0 }
    };
    let shrinks: Vec<f64> = heights.col_as_slice(0).iter().map(shrink).collect();
    for j in 0..rank {
        points.col_as_slice_mut(j).iter_mut().zip(&shrinks).for_each(|(entry, by)| *entry *= by);
    }

    let mut chosen = Mat::zeros(rank, rank);
    for k in 0..rank {
        let mut squares = vec![0.0; rows];
        for j in 0..rank {
            squares.iter_mut().zip(points.col_as_slice(j)).for_each(|(sum, it)| *sum += it * it);
        }
        let farthest =
            (0..rows).rev().max_by(|&a, &b| squares[a].total_cmp(&squares[b])).unwrap_or(0);
        if squares[farthest] < 1e-24 {
            break;
        }
        chosen.col_mut(k).copy_from(own.row(farthest).transpose());
        let direction = points.subrows(farthest, 1).to_owned();
        let shares = product(points.as_ref(), direction.transpose());
        matmul(&mut points, Accum::Add, &shares, &direction, -squares[farthest].recip(), Par::Seq);
    }
    let mut anchors = product(other.as_ref(), chosen.as_ref());
    faer::zip!(&mut anchors).for_each(|faer::unzip!(entry)| *entry = entry.max(0.0));
    anchors
}
