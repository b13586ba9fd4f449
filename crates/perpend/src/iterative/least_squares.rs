//! One iterative run on a least-squares task: the method, its rules, and the answer that it makes.

use super::admm::Admm;
use super::conjugate::ConjugateGradient;
use super::coordinate::Coordinate;
use super::judge::{Certifier, has_affordable_optimum};
use super::monitor::{Ending, Monitor, Rules, early_rule, near_rule};
use super::setup::{Setup, descent_of};
use super::two_metric::TwoMetric;
use super::{FullBatch, GradientDescent, Loss, Objective, Point, StepRule, Stepper};
use crate::constraint::FEASIBLE;
use crate::data::Remembered;
use crate::fit::Answer;
use crate::oversight::Oversight;
use crate::plan::FactorCost;
use crate::problem::Task;
use crate::{Method, Outcome, Progress, Result, Settings, Status, solve};

/// A stochastic run stops within this share of the optimal loss.
pub const NEAR: f64 = 5e-4;

/// Default limits allow a run about this many multiplications.
const MOST_WORK: f64 = 1e11;

pub(crate) fn solve(
    task: &Task<'_>,
    settings: &Settings<'_>,
    oversight: &Oversight,
) -> Result<Answer> {
    let data = &Remembered::new(task.data);
    let task = Task { data, ..*task };
    if descent_of(&task).is_some() {
        // Constraints that have no joint projection are refused before any row is read.
        task.prox()?;
    }
    let mut setup = Setup::new(task)?;
    let (mut stepper, rules) = prepare(&mut setup, settings)?;
    let mut validation = settings.validation.map(|data| setup.validation_loss(data)).transpose()?;
    let Setup { spreads, space, loss, curvature, .. } = &mut setup;
    let mut judge = Certifier::new(task, spreads, *curvature);
    judge.may_solve = task.method != Method::Admm;
    let monitor = Monitor {
        space,
        objective: loss,
        stepper: &mut *stepper,
        judge: &mut judge,
        validation: validation.as_mut(),
        settings,
        oversight,
        rules,
    };
    let mut ending = monitor.run()?;
    let multipliers = if ending.status == Status::Optimal { judge.multipliers } else { Vec::new() };
    if let Some(rough) = ending.rough.take() {
        let exact = polish(&setup, &rough, &mut ending, validation, oversight)?;
        let (best, last) = (ending.best.state, ending.run.history.last());
        let was_better = last.is_some_and(|last| best.validation_loss < last.validation_loss);
        if !(settings.stops_early() && was_better && best.violation <= FEASIBLE) {
            let Ending { run, trail, .. } = ending;
            return Ok(Answer { iterations: run.iterations, history: run.history, trail, ..exact });
        }
        (ending.status, ending.rule) = (Status::Stopped, Some(early_rule(ending.best_at)));
    }
    Ok(Answer { multipliers, ..conclude(&mut setup, ending, settings)? })
}

/// The method at its start, and its own rules.
fn prepare<'a>(
    setup: &mut Setup<'a>,
    settings: &Settings<'_>,
) -> Result<(Box<dyn Stepper<Loss<'a>> + 'a>, Rules)> {
    let (task, start) = (setup.task, setup.start(settings));
    let (largest, condition) =
        setup.curvature.map_or((1.0, 1.0), |it| (it.largest, it.condition()));
    let (rows, columns) = (task.shape.rows as f64, task.shape.columns as f64 + 20.0);
    // Where no exact method could take over, a run may go on for longer.
    let is_last_resort = FactorCost::of(&task) != FactorCost::Cheap && !task.method.needs_rows();
    let (fewest, most) = if is_last_resort { (1e4, 5e4) } else { (100.0, 1e6) };
    let limit = |wanted: f64, work: f64| {
        task.max_iter.unwrap_or(wanted.min(MOST_WORK / work).clamp(fewest, most) as usize)
    };
    let read = task.data.stored().map_or(rows * columns, |it| it as f64 + 20.0 * (rows + columns));
    let work = if setup.loss.is_on_rows() { read } else { columns * columns };
    let mut rules = Rules {
        limit: limit((100.0 * condition).max(1e5), work),
        typical_loss: setup.spreads.target_square(),
        stable_rate: f64::INFINITY,
        near: None,
        can_stall: true,
        polish_at: None,
    };
    let Setup { space, loss, .. } = setup;
    if task.method == Method::Admm {
        rules.can_stall = false;
        if has_affordable_optimum(&task) {
            (rules.polish_at, rules.limit) = (Some(1e-4), limit(4000.0, work));
        }
        return Ok((Box::new(Admm::new(space, loss, start, largest / condition.sqrt())?), rules));
    }
    let at = space.start(start, loss)?;
    let stepper: Box<dyn Stepper<Loss<'a>>> = match task.method {
        Method::Gradient(descent) => match setup.stochastic(&descent, &at, settings.seed)? {
            Some(stochastic) => {
                let stages = if descent.learning_rate.is_some() { 100 } else { 4000 };
                rules.limit = limit(
                    stochastic.stage_epochs().saturating_mul(stages).max(1000) as f64,
                    10.0 * read,
                );
                let is_scripted = descent.learning_rate.is_some() && task.max_iter.is_some();
                rules.near = Some(NEAR).filter(|_| {
                    !descent.variance_reduction && !is_scripted && settings.tol.is_none()
                });
                rules.can_stall = false;
                Box::new(stochastic)
            }
            None => {
                if descent.step_rule() == StepRule::Fixed && setup.curvature.is_some() {
                    rules.stable_rate = descent.stable_rate(largest);
                }
                Box::new(FullBatch::new(&descent, &setup.space, at, largest)?)
            }
        },
        Method::Coordinate => {
            rules.limit = limit(1e4, 100.0 * work);
            Box::new(Coordinate::new(space, at, task.tol)?)
        }
        Method::TwoMetric => {
            // Means that are not removed make one steep direction, along which sweeps crawl.
            let columns = setup.spreads.mean.iter().zip(&space.centre).zip(&space.metric);
            let steepest: f64 =
                columns.map(|((mean, centre), m)| (mean - centre).powi(2) * m).sum();
            // A lasso leaves few of those columns to move.
            let is_gentle = steepest < 2.0 || task.penalty.has_lasso();
            let sweeps = task.feasible.is_box() && task.has_sparse_columns() && is_gentle;
            let sweeps = sweeps && loss.is_on_rows();
            Box::new(TwoMetric::new(space, at, sweeps.then_some(task.tol)))
        }
        _ => Box::new(ConjugateGradient::new(at)),
    };
    Ok((stepper, rules))
}

/// Finishes exactly, from the bounds and zeros that the run has found, as one more iteration.
fn polish(
    Setup { task, space, .. }: &Setup<'_>,
    rough: &Point,
    Ending { run, trail, .. }: &mut Ending,
    validation: Option<Loss<'_>>,
    oversight: &Oversight,
) -> Result<Answer> {
    let (start, _) = space.to_user(&rough.x);
    let exact = solve::one_target(&Task { start: Some(start), max_iter: None, ..*task })?;
    let x = space.to_unknowns(&exact.coef, exact.outcome.intercept);
    let validation = validation.map(|mut loss| loss.evaluate(&x, &mut vec![0.0; x.len()]));
    let validation_loss = validation.transpose()?.unwrap_or(f64::NAN);
    let (loss, time) = (exact.outcome.objective, oversight.began.elapsed().as_secs_f64());
    let last = exact.history.last();
    run.history.extend(last.map(|&last| Progress {
        loss,
        rate: 1.0,
        validation_loss,
        time,
        ..last
    }));
    run.iterations += 1;
    if !trail.is_empty() {
        trail.extend(exact.coef.iter().chain([&exact.outcome.intercept]));
    }
    Ok(exact)
}

fn conclude(setup: &mut Setup<'_>, ending: Ending, settings: &Settings<'_>) -> Result<Answer> {
    let (task, point, verdict) = (setup.task, &ending.best.point, ending.best.verdict);
    let (coef, intercept) = setup.space.to_user(&point.x);
    let (coef, violation) = (coef.to_vec(), task.feasible.violation(coef, intercept)?);
    let is_noisy =
        descent_of(&task).is_some_and(|it| it.batch_size.is_some() && !it.variance_reduction);
    let (status, reason) = match ending.status {
        Status::Optimal if violation <= FEASIBLE => (Status::Optimal, None),
        Status::Optimal => (Status::Stalled, Some(advice(setup, &ending)?)),
        Status::Stopped => (Status::Stopped, ending.rule.clone()),
        Status::MaxIterations
            if is_noisy && settings.tol.is_none() && verdict.gap <= NEAR * point.loss =>
        {
            (Status::Stopped, Some(near_rule(NEAR)))
        }
        status => (status, Some(advice(setup, &ending)?)),
    };
    let (spreads, columns) = (&setup.spreads, task.shape.columns);
    let mean_square = 2.0 * (point.smooth - setup.loss.ridge_cost(&point.x)).max(0.0);
    let baseline =
        if task.intercept { spreads.deviation[columns].powi(2) } else { spreads.target_square() };
    let r2 = if baseline > 0.0 { 1.0 - mean_square / baseline } else { f64::NAN };
    Ok(Answer {
        coef,
        outcome: Outcome {
            intercept,
            objective: point.loss,
            rss: mean_square * spreads.weight,
            r2,
        },
        status,
        reason,
        optimality: verdict.optimality,
        certificate: verdict.certificate,
        violation,
        iterations: ending.run.iterations,
        history: ending.run.history,
        trail: ending.trail,
        multipliers: Vec::new(),
    })
}

/// What to do about a run that was not solved.
fn advice(setup: &mut Setup<'_>, ending: &Ending) -> Result<String> {
    let descent = descent_of(&setup.task);
    if ending.status == Status::Diverged
        && let Some(descent) = descent
    {
        setup.curvature = Some(setup.curvature()?);
        let stochastic = setup.stochastic(&descent, &ending.best.point, 0)?;
        let stable =
            descent.stable_rate(stochastic.map_or(setup.curvature()?.largest, |it| it.curvature));
        let limit = if stable.is_finite() {
            format!("; the largest stable rate is {stable:.4e}")
        } else {
            String::new()
        };
        let rate = ending.last_rate;
        return Ok(format!(
            "the loss grew at a learning rate of {rate:?}{limit}. Lower learning_rate, or leave it out"
        ));
    }
    if ending.best.state.violation > FEASIBLE {
        return Ok(
            "no feasible point was found: raise max_iter, and check that the sets meet".into()
        );
    }
    let condition = setup.curvature.map(|it| it.condition()).filter(|&condition| condition > 1e4);
    let cause =
        condition.map_or(String::new(), |it| format!("the condition number is about {it:.0e}; "));
    let remedy = match (ending.status, descent) {
        (_, Some(GradientDescent { scale: false, .. })) if condition.is_some() => {
            "scale the columns"
        }
        (Status::Stalled, Some(GradientDescent { learning_rate: Some(_), .. })) => {
            "change learning_rate"
        }
        (Status::Stalled, _) => "raise tol",
        _ => "raise max_iter",
    };
    let better = match setup.task.method {
        _ if FactorCost::of(&setup.task) == FactorCost::OutOfReach => ", or add an l2 penalty",
        Method::Admm => "",
        _ => ", or use the method \"auto\"",
    };
    Ok(format!("{cause}{remedy}{better}"))
}
