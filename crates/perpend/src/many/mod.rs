//! Many targets on one design in memory.
//!
//! The design is scaled and factorised once. Targets then go by in blocks that fit the cache, with
//! one target in each SIMD lane. Whatever this path cannot certify is left to the general solver.

mod block;
mod design;
mod face;
mod lanes;
mod nonnegative;
mod pivoting;
#[cfg(test)]
mod tests;
mod weighting;

use std::ops::Range;

use block::Block;
use design::Design;
pub(crate) use face::{Face, Hessian, MaskedFactor};
pub(crate) use lanes::{Lanes, Mask};
pub(crate) use nonnegative::Nonnegative;
pub(crate) use pivoting::BOLD_SWEEPS;

use crate::constraint::FEASIBLE;
use crate::data::Shape;
use crate::problem::Task;
use crate::runs::runs;
use crate::{Dense, Fit, Outcome, Result};

/// With fewer targets, a copy of the design costs more than it saves.
const FEWEST_TARGETS: usize = 8;

/// The copy of the design may take 256 MiB.
const LARGEST_DESIGN: usize = 1 << 25;

/// Whether a problem is worth trying here.
pub(crate) fn suits(task: &Task<'_>) -> bool {
    let Task { shape, penalty, feasible, start, .. } = *task;
    feasible.is_region()
        && !penalty.has_lasso()
        && penalty.weights.is_none()
        && start.is_none()
        && shape.targets >= FEWEST_TARGETS
        && (1..=shape.rows).contains(&shape.columns)
        && shape.rows.saturating_mul(shape.columns) <= LARGEST_DESIGN
}

/// Fills in the targets that it can certify, and returns the others in order.
pub(crate) fn solve(task: &Task<'_>, rows: &Dense<'_>, fit: &mut Fit) -> Result<Vec<usize>> {
    let Shape { columns, targets, .. } = task.shape;
    let Some(design) = Design::new(task, rows) else { return Ok((0..targets).collect()) };

    let (mut coef, mut outcomes) = (&mut fit.coef[..], &mut fit.outcomes[..]);
    let work = columns * (task.shape.rows + columns * columns);
    let shares = task.threads.ranges(targets, work).filter_map(|targets| {
        let coef = coef.split_off_mut(..targets.len() * columns)?;
        let outcomes = outcomes.split_off_mut(..targets.len())?;
        Some(Share { targets, coef, outcomes })
    });
    let mut left = Vec::new();
    for tally in task.threads.map(shares, |share| share.solve(task, rows, &design)) {
        let tally = tally?;
        left.extend(tally.left);
        fit.optimality = fit.optimality.max(tally.optimality);
        fit.violation = fit.violation.max(tally.violation);
        fit.iterations = fit.iterations.max(tally.iterations);
    }
    Ok(left)
}

/// The targets of one thread, and the place for their answers.
struct Share<'a> {
    targets: Range<usize>,
    coef: &'a mut [f64],
    outcomes: &'a mut [Outcome],
}

/// The worst figures of the certified targets, and the targets that are left.
#[derive(Default)]
struct Tally {
    left: Vec<usize>,
    optimality: f64,
    violation: f64,
    iterations: usize,
}

impl Share<'_> {
    fn solve(self, task: &Task<'_>, rows: &Dense<'_>, design: &Design) -> Result<Tally> {
        let mut tally = Tally::default();
        let width = Block::best_width(design).min(self.targets.len());
        let mut block = Block::new(design, width);
        let mut answers = self.coef.chunks_mut(design.columns()).zip(self.outcomes);
        for targets in runs(self.targets.clone(), width) {
            let first = targets.start;
            if targets.len() < width {
                block = Block::new(design, targets.len());
            }
            block.solve(task, rows.y.subcolumns(targets.clone()))?;
            for (target, (coef, outcome)) in targets.zip(&mut answers) {
                let answer = block.answer(target - first, coef);
                let violation = task.region().violation(coef, answer.outcome.intercept);
                let (lowest, highest) = task.region().intercept;
                let feasible =
                    violation <= FEASIBLE && (lowest..=highest).contains(&answer.outcome.intercept);
                if feasible && answer.optimality <= task.tol {
                    *outcome = answer.outcome;
                    tally.optimality = tally.optimality.max(answer.optimality);
                    tally.violation = tally.violation.max(violation);
                    tally.iterations = tally.iterations.max(answer.iterations);
                } else {
                    coef.fill(0.0);
                    tally.left.push(target);
                }
            }
        }
        Ok(tally)
    }
}
