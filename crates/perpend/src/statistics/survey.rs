//! One read of the rows, for every sum that a diagnosis needs.
//!
//! With the covariance F F', a row x has whitened coordinates z = F'x and leverage w z'z. One
//! product gives those and the predictions of a whole block.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};

use super::block::{blocks, load, multiply};
use super::covariance::Covariance;
use super::tally::Tally;
use super::{Case, Errors, Observations};
use crate::data::{Prefetch, sum_of};
use crate::linalg::Real;
use crate::predict::predict_row;
use crate::simd::vectorised;
use crate::{AnyMatrix, Arrays, Error, Fit, Result, Threads};

/// The next block is fetched in so many steps, between the sums of this one.
const FETCHES: usize = 5;

/// What is the same for every row.
pub(super) struct Survey<'a> {
    fit: &'a Fit,
    covariance: Option<&'a Covariance>,
    errors: Errors,
    centre: Vec<f64>,
    /// The coefficients for centred rows, and then the columns of F.
    factors: Mat<f64>,
    /// Residuals and predictions are measured in this unit, which keeps their powers in range.
    pub unit: f64,
    /// They are measured from this, for want of their mean.
    pub origin: f64,
}

/// One thread's tallies of training and test rows, and its space for a block.
struct Lane {
    tallies: [Tally; 2],
    block: Mat<f64>,
    /// The predictions, and then z.
    products: Mat<f64>,
    columns: [Vec<f64>; 6],
    /// The next block of X and of y.
    ahead: [Prefetch; 2],
}

impl<'a> Survey<'a> {
    /// `means` are those of the columns, or empty.
    pub fn new(
        fit: &'a Fit,
        covariance: Option<&'a Covariance>,
        errors: Errors,
        means: &[f64],
    ) -> Self {
        let p = fit.columns();
        let centre = covariance.map_or_else(|| vec![0.0; p], |it| it.centre.clone());
        let coef = [&fit.coef[..], &[fit.intercept() + f64::dot(&fit.coef, &centre)]].concat();
        let root = covariance.map_or_else(|| Mat::zeros(p + 1, 0), Covariance::centred_root);
        let entry = |j, k: usize| if k == 0 { coef[j] } else { root[(j, k - 1)] };
        let factors = Mat::from_fn(p + 1, 1 + root.ncols(), entry);
        let origin = fit.intercept() + f64::dot(&fit.coef, means);
        Self { fit, covariance, errors, centre, factors, unit: Self::unit_of(fit), origin }
    }

    pub fn unit_of(fit: &Fit) -> f64 {
        crate::linalg::unit_of((fit.outcomes[0].rss / fit.rows as f64).sqrt())
    }

    /// The tallies of the training and the test rows, dealt as they were for `fit`.
    pub fn read(
        &self,
        fit: &Fit,
        rows: Observations<'_>,
        threads: Threads<'_>,
    ) -> Result<[Tally; 2]> {
        let (mut lanes, mut first) =
            (Vec::from_iter((0..threads.count()).map(|_| self.lane(fit.rows))), 0);
        rows.deal(fit, threads, &mut |window, test| {
            self.add(&mut lanes, (window, first), [window.dense.weights, test], threads)?;
            first += window.x().shape().0;
            if lanes.iter().flat_map(|lane| &lane.tallies).any(|it| it.powers[1].is_nan()) {
                window
                    .sparse
                    .map_or(Ok(()), |x| x.check_finite())
                    .and(window.dense.check_finite())?;
            }
            Ok(())
        })?;
        let merge = |[a, b]: [Tally; 2], [c, d]: [Tally; 2]| [a.merged(c), b.merged(d)];
        lanes.into_iter().map(|lane| lane.tallies).reduce(merge).ok_or(Error::NoRows)
    }

    fn lane(&self, training_rows: usize) -> Lane {
        let tally = Tally::new(self.factors.ncols() - 1, self.errors);
        let (block, products, columns) = (Mat::new(), Mat::new(), Default::default());
        Lane {
            tallies: [tally.clone().expecting(training_rows), tally],
            block,
            products,
            columns,
            ahead: Default::default(),
        }
    }

    /// Adds a window, whose first row has the number `first`, with these weights in each tally.
    fn add(
        &self,
        lanes: &mut [Lane],
        (rows, first): (Arrays<'_>, usize),
        weights: [Option<&[f64]>; 2],
        threads: Threads<'_>,
    ) -> Result<()> {
        let (x, width) = (rows.x(), self.factors.ncols());
        let is_loaded = self.covariance.is_some() || rows.sparse.is_none();
        let parts = threads.ranges(x.shape().0, 32 + width * self.centre.len().min(256));
        let work = |(lane, part): (&mut Lane, Range<usize>)| {
            for block in blocks(part, if is_loaded { self.centre.len() } else { 0 }) {
                threads.check()?;
                lane.products.resize_with(block.len(), width, |_, _| 0.0);
                if is_loaded {
                    load(x, block.clone(), &self.centre, &mut lane.block);
                    multiply(&lane.block, &self.factors, &mut lane.products);
                } else {
                    let predict = |row| predict_row(x, row, &self.fit.coef) + self.fit.intercept();
                    block
                        .clone()
                        .enumerate()
                        .for_each(|(k, row)| lane.products[(k, 0)] = predict(row));
                }
                lane.columns.iter_mut().for_each(|column| column.resize(block.len(), 0.0));
                let y = MatMut::from_column_major_slice_mut(&mut lane.columns[0], block.len(), 1);
                rows.dense.y.subrows(block.clone()).copy_to(y);
                let next = block.end..x.shape().0.min(block.end + block.len());
                lane.ahead[1] = Prefetch::new(rows.dense.y, next.clone(), FETCHES);
                if let AnyMatrix::Dense(x) = x {
                    lane.ahead[0] = Prefetch::new(x, next, FETCHES);
                }
                for part in 0..1 + usize::from(weights[1].is_some()) {
                    let weights = weights[part].map(|all| &all[block.clone()]);
                    vectorised(
                        #[inline(always)]
                        || self.add_block(lane, part, weights, first + block.start),
                    );
                }
            }
            Ok(())
        };
        threads.map(lanes.iter_mut().zip(parts), work).into_iter().collect()
    }

    #[inline(always)]
    fn add_block(&self, lane: &mut Lane, part: usize, weights: Option<&[f64]>, first: usize) {
        let Lane {
            tallies, products, columns: [y, w, e, scratch, leverage, distance], ahead, ..
        } = lane;
        let (tally, predicted) = (&mut tallies[part], products.col_as_slice(0));
        let (per_unit, origin) = (self.unit.recip(), self.origin);
        set(e, [y, predicted, y], |y, predicted, _| (y - predicted) * per_unit);
        match weights {
            Some(weights) => w.copy_from_slice(weights),
            None => w.fill(1.0),
        }
        let counted = || w.iter().filter(|&&weight| weight > 0.0);
        tally.rows += counted().count();
        tally.is_weighted |= weights.is_some() && counted().any(|&w| w != 1.0);
        ahead.iter_mut().for_each(Prefetch::step);
        let sums = [
            sum_of([w, w, w], 0, |w, _, _| w),
            sum_of([w, e, e], 0, |w, e, _| w * e.abs()),
            sum_of([w, y, y], 0, |w, y, _| w * ((y - origin) * per_unit)),
            sum_of([w, y, y], 0, |w, y, _| w * ((y - origin) * per_unit).powi(2)),
            weights.map_or(0.0, |_| counted().filter(|&&w| w != 1.0).map(|w| w.ln()).sum()),
        ];
        f64::add_scaled(&mut tally.weighted, 1.0, &sums);
        if weights.is_some() {
            set(leverage, [e, w, w], |e, w, _| e * w.sqrt());
        }
        let r: &[f64] = if weights.is_some() { leverage } else { e };
        ahead.iter_mut().for_each(Prefetch::step);
        let powers = [
            sum_of([r, r, r], 0, |r, _, _| r),
            sum_of([r, r, r], 0, |r, _, _| r * r),
            sum_of([r, r, r], 0, |r, _, _| r * r * r),
            sum_of([r, r, r], 0, |r, _, _| (r * r) * (r * r)),
        ];
        f64::add_scaled(&mut tally.powers, 1.0, &powers);
        set(
            scratch,
            [w, predicted, w],
            |w, at, _| if w > 0.0 { (at - origin) * per_unit } else { 0.0 },
        );
        ahead.iter_mut().for_each(Prefetch::step);
        let trend = [
            sum_of([scratch, r, r], 0, |at, _, _| at),
            sum_of([scratch, r, r], 0, |at, _, _| at * at),
            sum_of([scratch, r, r], 0, |at, r, _| at * r * r),
        ];
        f64::add_scaled(&mut tally.trend, 1.0, &trend);

        ahead.iter_mut().for_each(Prefetch::step);
        match self.covariance.filter(|_| part == 0) {
            Some(covariance) => {
                let columns = [e, scratch, &mut *leverage, &mut *distance];
                self.add_influence(tally, covariance, products, w, columns);
            }
            None => [&mut *leverage, distance].into_iter().for_each(|all| all.fill(f64::NAN)),
        }
        ahead.iter_mut().for_each(Prefetch::step);
        let case = |k: usize| {
            let (row, actual, predicted, weight) = (first + k, y[k], predicted[k], w[k]);
            Case { row, actual, predicted, weight, leverage: leverage[k], distance: distance[k] }
        };
        tally.offer(first, w, distance, case);
    }

    /// All of this is about the fit that keeps only the equalities. The errors `e` are used up.
    #[inline(always)]
    fn add_influence(
        &self,
        tally: &mut Tally,
        covariance: &Covariance,
        products: &Mat<f64>,
        w: &[f64],
        [e, scratch, leverage, distance]: [&mut Vec<f64>; 4],
    ) {
        let z = |k: usize| products.col_as_slice(k + 1);
        set(scratch, [e, w, w], |e, w, _| w * e * e);
        leverage.fill(0.0);
        distance.fill(0.0);
        for (k, (score, step)) in tally.scores.iter_mut().zip(&covariance.step).enumerate() {
            *score += sum_of([scratch, z(k), w], 0, |square, z, _| square * z);
            for ((length, shift), z) in leverage.iter_mut().zip(distance.iter_mut()).zip(z(k)) {
                (*length, *shift) = (*length + z * z, *shift + step * z);
            }
        }
        leverage.iter_mut().zip(w).for_each(|(leverage, w)| *leverage *= w);
        let per_unit = self.unit.recip();
        set(scratch, [e, distance, w], |e, shift, w| w * (e - shift * per_unit).powi(2));
        // A row of leverage 1 has no residual, and says nothing about its variance.
        let gains = e;
        set(
            gains,
            [leverage, w, w],
            |h, _, _| if h < 1.0 - 1e-9 { (1.0 - h).recip() } else { 0.0 },
        );
        set(distance, [scratch, gains, leverage], |square, gain, h| square * gain * gain * h);
        tally.left_out += sum_of([scratch, gains, w], 0, |square, gain, _| square * gain * gain);

        let power = match self.errors {
            Errors::Classical => return,
            Errors::Hc0 | Errors::Hc1 => 0,
            Errors::Hc2 => 1,
            Errors::Hc3 => 2,
        };
        scratch
            .iter_mut()
            .zip(w)
            .zip(&*gains)
            .for_each(|((it, w), gain)| *it *= w * gain.powi(power));
        let whitened = products.get(.., 1..);
        let scaled = faer::ColRef::from_slice(scratch).as_diagonal() * whitened;
        matmul(&mut tally.meat, Accum::Add, whitened.transpose(), scaled, 1.0, Par::Seq);
    }
}

#[inline(always)]
fn set(out: &mut [f64], [a, b, c]: [&[f64]; 3], entry: impl Fn(f64, f64, f64) -> f64) {
    out.iter_mut().zip(a).zip(b).zip(c).for_each(|(((out, a), b), c)| *out = entry(*a, *b, *c));
}
