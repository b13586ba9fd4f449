//! Block principal pivoting. Each sweep solves every unfinished target on its face, then holds the
//! coefficients that broke a bound and frees those that pull away from theirs.

use faer::{Mat, unzip, zip};
use pulp::{Simd, WithSimd};

use super::face::Face;
use super::lanes::Lanes;
use crate::constraint::Region;
use crate::{Result, Threads};

/// Most targets end within this many bold pivots. The rest go on with careful ones.
pub(crate) const BOLD_SWEEPS: usize = 4;

/// Only rounding can keep careful pivots going for this long.
const MOST_SWEEPS_PER_COLUMN: usize = 8;

/// The steps of a block, with one row or entry for each target.
pub(super) struct Steps {
    pub anchor: Mat<f64>,
    /// The gradient at the anchor.
    pub gradient: Mat<f64>,
    pub step: Mat<f64>,
    /// Anchor plus step, exactly on the bounds that it meets. NaN if no step was found.
    pub point: Mat<f64>,
    /// The multiplier of the equality.
    pub multiplier: Vec<f64>,
    pub iterations: Vec<usize>,
}

impl Steps {
    pub fn new(targets: usize, columns: usize) -> Self {
        let zeros = || Mat::zeros(targets, columns);
        Self {
            anchor: zeros(),
            gradient: zeros(),
            step: zeros(),
            point: zeros(),
            multiplier: vec![0.0; targets],
            iterations: vec![0; targets],
        }
    }
}

pub(super) struct Pivoting<'a> {
    hessian: &'a Mat<f64>,
    region: &'a Region,
    /// The bound at which each target holds each coefficient; NaN where it is free.
    held: Mat<f64>,
}

impl<'a> Pivoting<'a> {
    pub fn new(hessian: &'a Mat<f64>, region: &'a Region, targets: usize) -> Self {
        Self { hessian, region, held: Mat::zeros(targets, hessian.ncols()) }
    }

    pub fn release_all(&mut self) {
        self.held.as_mut().fill(f64::NAN);
    }

    /// Begins on the face where the coefficients that are zero stay there.
    pub fn hold_zeros(&mut self, point: &Mat<f64>) {
        zip!(&mut self.held, point)
            .for_each(|unzip!(held, at)| *held = if *at == 0.0 { 0.0 } else { f64::NAN });
    }

    /// Finds the step to the optimum of each target, starting on the face where it last ended.
    pub fn solve(
        &mut self,
        steps: &mut Steps,
        limit: Option<usize>,
        threads: Threads<'_>,
    ) -> Result<()> {
        pulp::Arch::new().dispatch(Sweeps { pivoting: self, steps, limit, threads })
    }
}

struct Sweeps<'a, 'b> {
    pivoting: &'a mut Pivoting<'b>,
    steps: &'a mut Steps,
    limit: Option<usize>,
    threads: Threads<'a>,
}

impl WithSimd for Sweeps<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { pivoting: Pivoting { hessian, region, held }, steps, limit, threads } = self;
        let mut face = Face::new(simd, region);
        let mut pending: Vec<usize> = (0..held.nrows()).collect();
        let mut unfinished = Vec::with_capacity(pending.len());
        for sweep in 0..MOST_SWEEPS_PER_COLUMN * (hessian.ncols() + BOLD_SWEEPS) {
            threads.check()?;
            unfinished.clear();
            for targets in pending.chunks(Lanes::<S>::COUNT) {
                gather(&mut face.anchor, &steps.anchor, targets);
                gather(&mut face.gradient, &steps.gradient, targets);
                gather(&mut face.held, held, targets);
                face.solve(*hessian);
                let careful = sweep >= BOLD_SWEEPS;
                if careful {
                    gather(&mut face.point, &steps.point, targets);
                }
                let goes_on = face.pivot(*hessian, careful);
                scatter(&face.held, held, targets);
                scatter(&face.step, &mut steps.step, targets);
                scatter(&face.point, &mut steps.point, targets);
                face.multiplier.scatter(&mut steps.multiplier, targets);
                for (&target, &goes_on) in targets.iter().zip(goes_on.values()) {
                    if goes_on > 0.0 {
                        steps.iterations[target] += 1;
                        unfinished.push(target);
                    }
                }
            }
            if unfinished.is_empty() {
                break;
            }
            // Solving a few finished targets again changes nothing, and keeps the lanes adjacent.
            if pending.len() < held.nrows() || 4 * unfinished.len() < 3 * pending.len() {
                pending.clone_from(&unfinished);
            }
        }
        let limit = limit.unwrap_or(usize::MAX);
        let over_limit = (0..held.nrows()).filter(|&target| steps.iterations[target] > limit);
        for target in unfinished.into_iter().chain(over_limit) {
            steps.point.row_mut(target).fill(f64::NAN);
        }
        Ok(())
    }
}

#[inline(always)]
fn gather<S: Simd>(columns: &mut [Lanes<S>], source: &Mat<f64>, targets: &[usize]) {
    for (column, lanes) in columns.iter_mut().enumerate() {
        lanes.gather(source.col_as_slice(column), targets);
    }
}

#[inline(always)]
fn scatter<S: Simd>(columns: &[Lanes<S>], destination: &mut Mat<f64>, targets: &[usize]) {
    for (column, lanes) in columns.iter().enumerate() {
        lanes.scatter(destination.col_as_slice_mut(column), targets);
    }
}
