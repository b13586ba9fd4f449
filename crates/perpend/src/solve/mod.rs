//! The exact methods: which targets go where, and in which precision.

mod ball;
mod job;
mod ladder;
mod refine;
mod ridge_path;

use std::time::Instant;

use job::Job;
use ladder::{Ladder, Structure};
pub(crate) use ridge_path::ridge_path;

use crate::constraint::{Equality, FEASIBLE, Feasible, Linear, clamp};
use crate::data::{Remembered, Shape};
use crate::fit::Answer;
use crate::penalty::Penalty;
use crate::problem::Task;
use crate::statistics::Record;
use crate::{Arrays, Error, Fit, Result, many, plan};

/// Whether [`solve`] can take the task. The others need [`one_target`].
pub(crate) fn takes_all_targets(task: &Task<'_>) -> bool {
    task.feasible.members.is_empty()
        && (task.shape.targets > 1 || lone_inequality(task.feasible).is_none())
}

pub(crate) fn solve(task: &Task<'_>) -> Result<Fit> {
    let (targets, mut fit) = (task.shape.targets, Fit::blank(task));
    let structure = match task.data.arrays().filter(|_| targets > 1) {
        Some(rows) => solve_many(task, &rows, &mut fit)?,
        None => {
            let began = (targets == 1).then(Instant::now);
            let mut jobs =
                Vec::from_iter((0..targets).map(|t| Job::new(task, t, task.penalty.l1, began)));
            let structure = finish(task, &mut jobs)?;
            for job in jobs {
                fit.enter(job.target, job.into_answer(task)?);
            }
            structure
        }
    };
    let moments;
    Structure { rank: fit.rank, dependent: fit.dependent, inference: fit.inference, moments } =
        structure;
    fit.record = Record::of_moments(moments.filter(|_| targets == 1));
    Ok(fit)
}

/// Solves a task of one target by whichever exact method suits it.
pub(crate) fn one_target(task: &Task<'_>) -> Result<Answer> {
    let task = &Task { method: plan::exact(task).unwrap_or(task.method), ..*task };
    if let [member, ..] = &task.feasible.members[..] {
        return ball::solve(task, member);
    }
    if let Some(row) = lone_inequality(task.feasible) {
        return with_lone_inequality(task, row);
    }
    let mut jobs = [Job::new(task, 0, task.penalty.l1, Some(Instant::now()))];
    finish(task, &mut jobs)?;
    let [job] = jobs;
    job.into_answer(task)
}

/// One answer for each of some positive strengths of the lasso, best given from the strongest down.
pub(crate) fn lasso_path(task: &Task<'_>, strengths: &[f64]) -> Result<Vec<Answer>> {
    let task = &Task { penalty: Penalty { l1: strengths[0], ..task.penalty }, ..*task };
    let mut jobs = Vec::from_iter(strengths.iter().map(|&l1| Job::new(task, 0, l1, None)));
    finish(task, &mut jobs)?;
    jobs.into_iter().map(|job| job.into_answer(task)).collect()
}

fn lone_inequality(feasible: &Feasible) -> Option<&Linear> {
    let [row] = &feasible.rows[..] else { return None };
    Equality::of(&Linear { upper: row.lower, ..row.clone() }, feasible.columns()).map(|_| row)
}

/// If the optimum without the row breaks it, the optimum with it meets it as an equality.
fn with_lone_inequality(task: &Task<'_>, row: &Linear) -> Result<Answer> {
    let data = &Remembered::new(task.data);
    let mut feasible = Feasible { rows: Vec::new(), ..task.feasible.clone() };
    let mut answer = one_target(&Task { data, feasible: &feasible, ..*task })?;
    let sum = row.sum(|j| answer.coef[j]);
    if sum.breach(row.lower, row.upper) <= FEASIBLE {
        answer.multipliers.resize(feasible.columns() + 2, 0.0);
        return Ok(answer);
    }
    let total = clamp(sum.value, row.lower, row.upper);
    feasible.rows.push(Linear { lower: total, upper: total, ..row.clone() });
    feasible.absorb_lone_equality();
    let mut held = one_target(&Task { data, feasible: &feasible, ..*task })?;
    // The choice of limit is only as sure as the fit without it.
    held.optimality = held.optimality.max(answer.optimality);
    if answer.status > held.status {
        (held.status, held.reason) = (answer.status, answer.reason);
    }
    Ok(held)
}

/// The tuned path takes what it can certify. The rest go in groups that share their moments.
fn solve_many(task: &Task<'_>, rows: &Arrays<'_>, fit: &mut Fit) -> Result<Structure> {
    let Shape { columns, targets, .. } = task.shape;
    let mut left = if rows.sparse.is_none() && many::suits(task) {
        many::solve(task, &rows.dense, fit)?
    } else {
        (0..targets).collect()
    };
    // The first target also brings the rank and the standard errors.
    left.push(0);
    left.sort_unstable();
    left.dedup();

    // The targets of a group are full columns, whose products sparse rows must not outweigh.
    let width = if rows.sparse.is_some() { 16 } else { columns.max(16) };
    let groups: Vec<&[usize]> = left.chunk_by(|a, b| a / width == b / width).collect();
    let across_groups = groups.len() >= 2 * task.threads.count();
    let (outer, inner) = if across_groups {
        (task.threads, task.threads.single())
    } else {
        (task.threads.single(), task.threads)
    };
    let solve_group = |group: &&[usize]| {
        let (first, end) = (group[0], group[group.len() - 1] + 1);
        let data = rows.targets(first..end);
        let shape = Shape { targets: end - first, ..task.shape };
        let task = &Task { data: &data, shape, threads: inner, ..*task };
        let mut jobs =
            Vec::from_iter(group.iter().map(|t| Job::new(task, t - first, task.penalty.l1, None)));
        let structure = finish(task, &mut jobs)?;
        Ok((first, jobs, structure))
    };
    let parts = outer.map(outer.ranges(groups.len(), usize::MAX), |part| {
        groups[part].iter().map(solve_group).collect::<Result<Vec<_>>>()
    });

    let mut shared = None;
    for part in parts {
        if let Err(Error::NotFinite { array: "y", .. }) = part {
            // A group counts its columns from its own first.
            rows.dense.y.check_finite("y")?;
        }
        for (first, jobs, structure) in part? {
            for job in jobs {
                fit.enter(first + job.target, job.into_answer(task)?);
            }
            shared.get_or_insert(structure);
        }
    }
    Ok(shared.unwrap_or_default())
}

/// Solves with the intercept free. The best objective for a given intercept is convex in it, so
/// where the free one breaks a bound, the optimum has it on that bound. With general rows the
/// intercept is an unknown like any other.
fn finish(task: &Task<'_>, jobs: &mut [Job]) -> Result<Structure> {
    let (lowest, highest) = if task.intercept { task.region().intercept } else { (0.0, 0.0) };
    let mut ladder = Ladder::new(task);
    if !task.feasible.rows.is_empty() {
        let structure = ladder.climb(jobs, task.intercept)?;
        return Ok(Structure { moments: ladder.moments, ..structure });
    }
    let structure = ladder.climb(jobs, lowest < highest)?;

    let breaks_bound =
        |job: &&mut Job| job.outcome.intercept < lowest || job.outcome.intercept > highest;
    let free = Vec::from_iter(jobs.iter_mut().filter(breaks_bound));
    if !free.is_empty() {
        let pin = |job: &&mut Job| Job {
            fixed: job.outcome.intercept.clamp(lowest, highest),
            ..Job::new(task, job.target, job.l1, job.run.began)
        };
        let mut pinned = Vec::from_iter(free.iter().map(pin));
        ladder.climb(&mut pinned, false)?;
        for (mut job, free) in pinned.into_iter().zip(free) {
            // The choice of bound is only as sure as the free fit.
            job.optimality = job.optimality.max(free.optimality);
            job.run.cut_short |= free.run.cut_short;
            *free = job;
        }
    }
    Ok(Structure { moments: ladder.moments, ..structure })
}
