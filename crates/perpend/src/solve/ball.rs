//! A ball, exactly. Its multiplier acts as a lasso or a ridge, so each trial of one is an exact fit,
//! and the size of the coefficients falls as it grows. Further balls are searched within each trial.

use std::time::Instant;

use super::job::verdict;
use super::one_target;
use crate::constraint::{FEASIBLE, Feasible, Member};
use crate::data::{Remembered, Spreads};
use crate::driver::{Iterate, Run, State};
use crate::fit::Answer;
use crate::penalty::{Penalty, Pressure};
use crate::problem::Task;
use crate::set::Norm;
use crate::{Certificate, Data, Error, Fit, Result};

const MOST_TRIALS: usize = 200;

/// A ball that is this near its radius is met.
const NEAR: f64 = 0.1 * FEASIBLE;

pub fn solve(task: &Task<'_>, member: &Member) -> Result<Answer> {
    let began = Instant::now();
    let (data, (norm, radius)) =
        (&Remembered::new(task.data), member.set.ball().unwrap_or((Norm::Two, 0.0)));
    let feasible =
        &Feasible { members: task.feasible.members[1..].to_vec(), ..task.feasible.clone() };
    let mut is_inside = vec![false; task.shape.columns];
    member.columns.iter().for_each(|&j| is_inside[j] = true);
    let inner = Task { data, feasible, max_iter: None, ..*task };
    let ball = Ball { inner, norm, radius, is_inside, spreads: data.spreads(task.threads)? };

    let free = ball.trial(0.0, task.start)?;
    // The first multipliers make the penalty on the sphere about as large as the terms of the loss.
    let terms: f64 =
        free.answer.coef.iter().enumerate().map(|(j, b)| b.abs() * ball.spreads.size(j)).sum();
    let size = ball.spreads.target_square() + terms * terms + free.answer.outcome.objective;
    let typical =
        if size > 0.0 { size } else { 1.0 } / radius.powi(if norm == Norm::Two { 2 } else { 1 });
    let floor = free.answer.outcome.objective - free.gap;
    let mut search = Search {
        ball,
        typical,
        floor,
        outside: free.clone(),
        inside: None,
        latest: free,
        streak: 0,
        trials: 0,
    };
    let mut run = Run::new(task.max_iter.unwrap_or(usize::MAX), Some(began));
    run.drive(&mut search, task.threads)?;

    let best = search.best();
    let (optimality, mut answer) = (search.optimality(&best), best.answer);
    if best.excess > 1e-9 && best.strength > 1e30 * typical {
        return Err(out_of_reach(task, member, answer, radius * (1.0 + best.excess)));
    }
    answer.violation = task.feasible.violation(&answer.coef, answer.outcome.intercept)?;
    (answer.status, answer.reason) =
        verdict(optimality <= task.tol && answer.violation <= FEASIBLE, &run);
    answer.multipliers.resize(answer.multipliers.len().max(task.shape.columns + 1), 0.0);
    answer.multipliers.push(best.strength * if norm == Norm::Two { radius } else { 1.0 });
    let (iterations, history, certificate) = (run.iterations, run.history, Certificate::DualityGap);
    Ok(Answer { optimality, certificate, iterations, history, ..answer })
}

fn out_of_reach(task: &Task<'_>, member: &Member, nearest: Answer, least: f64) -> Error {
    let mut fit = Fit::blank(task);
    fit.enter(0, nearest);
    let bindings = fit.bindings(task.constraints).into_iter();
    let pressed = bindings.filter(|it| it.multiplier != 0.0 && it.slack.is_none());
    let others = pressed.map(|it| it.label).filter(|label| *label != member.label);
    let radius = member.set.ball().map_or(0.0, |ball| ball.1);
    Error::Infeasible {
        conflict: others.chain([member.label.clone()]).collect(),
        reason: format!("the norm cannot be less than {least:.6}"),
        relaxation: vec![(member.label.clone(), least - radius)],
    }
}

struct Ball<'a> {
    /// The task without the ball.
    inner: Task<'a>,
    norm: Norm,
    radius: f64,
    is_inside: Vec<bool>,
    spreads: Spreads,
}

/// The fit at one multiplier.
#[derive(Clone)]
struct Trial {
    strength: f64,
    /// Its objective leaves the multiplier's penalty out.
    answer: Answer,
    /// The norm over the radius, less one.
    excess: f64,
    /// The duality gap, if the ball is met.
    gap: f64,
}

impl Ball<'_> {
    fn trial(&self, strength: f64, start: Option<&[f64]>) -> Result<Trial> {
        let Self { inner, norm, radius, is_inside, spreads } = self;
        let own = Pressure { norm: *norm, is_inside, strength, outer: inner.penalty.ball.as_ref() };
        let ball = if strength > 0.0 { Some(own) } else { inner.penalty.ball };
        let start = start.filter(|_| *norm == Norm::One || !inner.feasible.is_whole_space());
        let mut answer =
            one_target(&Task { penalty: Penalty { ball, ..inner.penalty }, start, ..*inner })?;
        let size = norm.of(answer.coef.iter().zip(is_inside).filter(|it| *it.1).map(|it| *it.0));
        let slack = (radius - size).abs() * if *norm == Norm::Two { radius.max(size) } else { 1.0 };
        let gap = answer.optimality * answer.outcome.objective + strength * slack;
        answer.outcome.objective = 0.5 * answer.outcome.rss / spreads.weight
            + inner.penalty.value(&answer.coef, &spreads.deviation)
            + inner.feasible.soft_cost(&answer.coef, answer.outcome.intercept);
        Ok(Trial { strength, answer, excess: size / radius - 1.0, gap })
    }
}

/// Brackets the multiplier, and then closes in by the Illinois method.
struct Search<'a> {
    ball: Ball<'a>,
    /// The scale of the multiplier.
    typical: f64,
    /// The optimum without the ball.
    floor: f64,
    outside: Trial,
    inside: Option<Trial>,
    latest: Trial,
    /// How many trials in a row have fallen inside, or if negative, outside.
    streak: i32,
    trials: usize,
}

impl Search<'_> {
    fn optimality(&self, trial: &Trial) -> f64 {
        let Answer { coef, outcome, .. } = &trial.answer;
        let gap = trial.gap.min(outcome.objective - self.floor);
        let allowed = self.ball.spreads.rounding_cost(coef, outcome.intercept);
        if gap <= allowed { 0.0 } else { gap / outcome.objective.max(gap) }
    }

    /// Where the norm jumps across the sphere at one multiplier, both ends of the jump are optimal
    /// for it, and so is the point between them that lies on the sphere.
    fn best(&self) -> Trial {
        let Self { outside, latest, .. } = self;
        let Some(inside) = self.inside.as_ref().filter(|_| latest.excess.abs() > NEAR) else {
            return latest.clone();
        };
        let mut best = inside.clone();
        if inside.strength - outside.strength > 1e-12 * inside.strength {
            return best;
        }
        let share = inside.excess / (inside.excess - outside.excess);
        let mix = |value: &mut f64, other: f64| *value += share * (other - *value);
        let (outcome, far) = (&mut best.answer.outcome, outside.answer.outcome);
        best.answer.coef.iter_mut().zip(&outside.answer.coef).for_each(|(b, &far)| mix(b, far));
        mix(&mut outcome.intercept, far.intercept);
        mix(&mut outcome.objective, far.objective);
        mix(&mut outcome.rss, far.rss);
        mix(&mut outcome.r2, far.r2);
        let gap = (inside.gap + outcome.objective - inside.answer.outcome.objective).max(0.0);
        Trial { gap, excess: 0.0, ..best }
    }

    fn next_strength(&self) -> f64 {
        let (low, stride) = (self.outside.strength, 10f64.powi(self.streak.abs().clamp(1, 8)));
        let Some(inside) = &self.inside else {
            return if low > 0.0 { low * stride } else { 0.01 * self.typical };
        };
        let high = inside.strength;
        if low == 0.0 {
            return high / stride;
        }
        if high > 4.0 * low {
            return low.sqrt() * high.sqrt();
        }
        // The norm is piecewise linear in a lasso, and its reciprocal nearly linear in a ridge.
        let straight = |excess: f64| {
            if self.ball.norm == Norm::Two { excess / (1.0 + excess) } else { excess }
        };
        let damping = 2f64.powi(self.streak - self.streak.signum());
        let (above, below) = (straight(self.outside.excess), -straight(inside.excess) * damping);
        let margin = (0.5 * (high - low)).min(4.0 * f64::EPSILON * high);
        (low + (high - low) * (above / (above + below))).max(low + margin).min(high - margin)
    }
}

impl Iterate for Search<'_> {
    fn state(&self) -> State {
        let Trial { answer, excess, .. } = &self.latest;
        let violation = answer.violation.max(excess / (1.0 + excess));
        let gradient_norm = answer.history.last().map_or(f64::NAN, |last| last.gradient_norm);
        State {
            loss: answer.outcome.objective,
            gradient_norm,
            violation,
            rate: 1.0,
            validation_loss: f64::NAN,
        }
    }

    fn has_step(&mut self) -> Result<bool> {
        let (latest, next) = (&self.latest, self.next_strength());
        let is_slack = self.outside.strength == 0.0
            && latest.strength < 1e-12 * self.typical
            && latest.excess < 0.0
            && self.optimality(latest) <= 1e-6 * self.ball.inner.tol;
        let is_met = latest.excess.abs() <= NEAR
            || is_slack
            || latest.strength == 0.0 && latest.excess < 0.0;
        let highest = self.inside.as_ref().map_or(1e40 * self.typical, |it| it.strength);
        Ok(!is_met && self.trials < MOST_TRIALS && self.outside.strength < next && next < highest)
    }

    fn step(&mut self) -> Result<()> {
        self.latest = self.ball.trial(self.next_strength(), Some(&self.latest.answer.coef))?;
        self.trials += 1;
        if self.latest.excess > 0.0 {
            (self.outside, self.streak) = (self.latest.clone(), self.streak.min(0) - 1);
        } else {
            (self.inside, self.streak) = (Some(self.latest.clone()), self.streak.max(0) + 1);
        }
        Ok(())
    }
}
