//! From a checked problem to its fit: which targets go where, and in which precision.

mod ladder;
mod refine;

use std::time::Instant;

use ladder::Ladder;
use refine::{Job, Structure};

use crate::constraint::FEASIBLE;
use crate::data::Shape;
use crate::problem::Task;
use crate::{Certificate, Dense, Error, Fit, Outcome, Result, Status, many};

pub(crate) fn solve(task: &Task<'_>) -> Result<Fit> {
    let Shape { rows, columns, targets } = task.shape;
    let mut fit = Fit {
        coef: vec![0.0; columns * targets],
        outcomes: vec![Outcome::default(); targets],
        has_intercept: task.intercept,
        rows,
        status: Status::Optimal,
        optimality: 0.0,
        certificate: Certificate::DualityGap,
        violation: 0.0,
        rank: None,
        dependent: Vec::new(),
        method: task.method,
        iterations: 0,
        history: Vec::new(),
        inference: None,
    };
    let structure = match task.data.in_memory().filter(|_| targets > 1) {
        Some(rows) => solve_many(task, &rows, &mut fit)?,
        None => {
            let (jobs, structure) =
                solve_targets(task, 0..targets, (targets == 1).then(Instant::now))?;
            jobs.into_iter().try_for_each(|job| enter(task, job, 0, &mut fit))?;
            structure
        }
    };
    Structure { rank: fit.rank, dependent: fit.dependent, inference: fit.inference } = structure;
    Ok(fit)
}

/// The tuned path takes what it can certify. The rest go in groups that share their moments.
fn solve_many(task: &Task<'_>, rows: &Dense<'_>, fit: &mut Fit) -> Result<Structure> {
    let Shape { columns, targets, .. } = task.shape;
    let mut left = if many::suits(task.shape) {
        many::solve(task, rows, fit)?
    } else {
        (0..targets).collect()
    };
    // The first target also brings the rank and the standard errors.
    left.push(0);
    left.sort_unstable();
    left.dedup();

    let width = columns.max(16);
    let groups: Vec<&[usize]> = left.chunk_by(|a, b| a / width == b / width).collect();
    let across_groups = groups.len() >= 2 * task.threads.count();
    let (outer, inner) = if across_groups {
        (task.threads, task.threads.single())
    } else {
        (task.threads.single(), task.threads)
    };
    let solve_group = |group: &&[usize]| {
        let (first, end) = (group[0], group[group.len() - 1] + 1);
        let data = Dense { y: rows.y.subcolumns(first..end), ..*rows };
        let shape = Shape { targets: end - first, ..task.shape };
        let task = Task { data: &data, shape, threads: inner, ..*task };
        Ok((first, solve_targets(&task, group.iter().map(|target| target - first), None)?))
    };
    let parts = outer.map(outer.ranges(groups.len(), usize::MAX), |part| {
        groups[part].iter().map(solve_group).collect::<Result<Vec<_>>>()
    });

    let mut shared = None;
    for part in parts {
        if let Err(Error::NotFinite { array: "y", .. }) = part {
            // A group counts its columns from its own first.
            rows.y.check_finite("y")?;
        }
        for (first, (jobs, structure)) in part? {
            jobs.into_iter().try_for_each(|job| enter(task, job, first, fit))?;
            shared.get_or_insert(structure);
        }
    }
    Ok(shared.unwrap_or_default())
}

/// Solves with the intercept free. The best objective for a given intercept is convex in it, so
/// where the free one breaks a bound, the optimum has it on that bound.
fn solve_targets(
    task: &Task<'_>,
    targets: impl Iterator<Item = usize>,
    began: Option<Instant>,
) -> Result<(Vec<Job>, Structure)> {
    let (lowest, highest) = if task.intercept { task.region.intercept } else { (0.0, 0.0) };
    let mut ladder = Ladder::new(task);
    let mut jobs: Vec<Job> = targets.map(|target| Job::new(task, target, lowest, began)).collect();
    let structure = ladder.climb(&mut jobs, lowest < highest)?;

    let breaks_bound =
        |job: &mut Job| job.outcome.intercept < lowest || job.outcome.intercept > highest;
    let free: Vec<Job> = jobs.extract_if(.., breaks_bound).collect();
    if !free.is_empty() {
        let pin = |job: &Job| {
            Job::new(task, job.target, job.outcome.intercept.clamp(lowest, highest), began)
        };
        let mut pinned: Vec<Job> = free.iter().map(pin).collect();
        ladder.climb(&mut pinned, false)?;
        for (mut job, free) in pinned.into_iter().zip(free) {
            // The choice of bound is only as sure as the free fit.
            job.optimality = job.optimality.max(free.optimality);
            job.run.cut_short |= free.run.cut_short;
            jobs.push(job);
        }
    }
    Ok((jobs, structure))
}

/// Writes a finished job into the fit, as target `first + job.target`.
fn enter(task: &Task<'_>, job: Job, first: usize, fit: &mut Fit) -> Result<()> {
    if !(job.outcome.intercept.is_finite() && job.coef.iter().all(|b| b.is_finite())) {
        return Err(Error::Unsupported(
            "the coefficients are beyond the range of float64; rescale X or y".into(),
        ));
    }
    let violation = task.region.violation(&job.coef, job.outcome.intercept);
    let status = match job.optimality <= task.tol && violation <= FEASIBLE {
        true => Status::Optimal,
        false if job.run.cut_short => Status::MaxIterations,
        false => Status::Stalled,
    };
    let target = first + job.target;
    fit.coef[target * job.coef.len()..][..job.coef.len()].copy_from_slice(&job.coef);
    fit.outcomes[target] = job.outcome;
    fit.status = fit.status.max(status);
    fit.optimality = fit.optimality.max(job.optimality);
    fit.certificate = fit.certificate.max(job.certificate);
    fit.violation = fit.violation.max(violation);
    fit.iterations = fit.iterations.max(job.run.iterations);
    fit.history = job.run.history;
    Ok(())
}
