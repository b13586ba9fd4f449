//! One descent on a caller's function, whose unknowns may have any units.
//!
//! Beside a stiff unknown, the gradient of a soft one looks like rounding. So where a run ends, the
//! scale of each unknown is measured. If a run in those scales goes on, the first was not done.

use fastrand::Rng;

use super::quasi_newton::QuasiNewton;
use super::stationarity::{LOCAL, Stationarity, unit_size};
use super::{Caller, Minimum, choose};
use crate::constraint::FEASIBLE;
use crate::iterative::monitor::{Ending, Monitor, Rules};
use crate::iterative::{FullBatch, Point, Space, Stepper};
use crate::linalg::{length, magnitude};
use crate::oversight::Oversight;
use crate::{Method, Result, Settings, Snapshot, Status};

const DEFAULT_LIMIT: usize = 20_000;
const MOST_RESCALINGS: usize = 4;

/// Quasi-Newton steps that have not ended after this many go on in measured scales.
const FIRST_LEG: usize = 250;

/// Curvatures within this factor of each other are scaled well enough.
const EVEN: f64 = 1e4;

/// The steps in which a run in new scales must show that it can go on.
const TRIAL_STEPS: usize = 50;

pub(super) fn descend(
    method: Method,
    space: &Space,
    function: &mut Caller<'_>,
    at: Point,
    settings: &Settings<'_>,
    oversight: &Oversight,
) -> Result<Minimum> {
    let limit = settings.max_iter.unwrap_or(DEFAULT_LIMIT);
    let mut space = Space::plain(space.feasible.clone(), space.lasso.clone());
    let mut leg = if method == Method::TwoMetric { FIRST_LEG } else { limit };
    let first = Settings { max_iter: Some(leg.min(limit)), ..*settings };
    let (mut found, mut rescalings) = (run(method, &space, function, at, &first, oversight)?, 0);
    loop {
        let (done, is_over) =
            (found.iterations, matches!(found.status, Status::Optimal | Status::Stalled));
        if !is_over && (found.status != Status::MaxIterations || done >= limit) {
            return Ok(found);
        }
        let at = space.point(found.x.clone(), function)?;
        if is_over {
            let Some(share) = hidden_move(&mut space, function, &at, settings)? else {
                return Ok(found);
            };
            let is_textbook = matches!(method, Method::Gradient(it) if it.learning_rate.is_some());
            if is_textbook || done >= limit || rescalings == MOST_RESCALINGS {
                let reason =
                    Some("the entries of x differ too much in their effect; rescale them".into());
                return Ok(Minimum { status: Status::Stalled, reason, optimality: share, ..found });
            }
            rescalings += 1;
        } else {
            equilibrate(&mut space, function, &at)?;
            leg = leg.saturating_mul(3);
        }
        let counted_on = |it: &Snapshot<'_>| {
            let snapshot = Snapshot { iteration: done + it.iteration, ..*it };
            settings.callback.map_or(Ok(false), |callback| callback(&snapshot))
        };
        let max_iter = Some(leg.min(limit - done));
        let rest = Settings { max_iter, callback: Some(&counted_on), ..*settings };
        found = found.followed_by(run(method, &space, function, at, &rest, oversight)?);
    }
}

/// Tries the measured scales at this point, and then the sizes of its entries, which serve where no
/// probe can: beside a pole, or a vastly larger entry. If a descent in either moves an entry by more
/// than the tolerance explains, leaves those scales in `space`, and returns the share of that move.
fn hidden_move(
    space: &mut Space,
    function: &mut Caller<'_>,
    at: &Point,
    settings: &Settings<'_>,
) -> Result<Option<f64>> {
    let before = space.metric.clone();
    equilibrate(space, function, at)?;
    if let Some(share) = move_in_new_scales(space, &before, function, at, settings)? {
        return Ok(Some(share));
    }
    space.metric = at.x.iter().map(|&x| magnitude(x).clamp(1e-140, 1e140).powi(2)).collect();
    space.prox()?.equalise(&mut space.metric);
    move_in_new_scales(space, &before, function, at, settings)
}

fn move_in_new_scales(
    space: &Space,
    before: &[f64],
    function: &mut Caller<'_>,
    at: &Point,
    settings: &Settings<'_>,
) -> Result<Option<f64>> {
    let ratios = || space.metric.iter().zip(before).map(|(now, before)| now / before);
    if ratios().fold(0.0, f64::max) <= EVEN * ratios().fold(f64::INFINITY, f64::min) {
        return Ok(None);
    }
    let (tol, threads) = (settings.tol, settings.threads);
    let trial = Settings { tol, threads, max_iter: Some(TRIAL_STEPS), ..Settings::default() };
    let method = choose(Method::Auto, &space.feasible)?;
    let end = run(method, space, function, at.clone(), &trial, &Oversight::begin())?;
    let end = space.point(end.x, function)?;
    let least = length(&at.x).max(length(&end.x)).min(1.0);
    let share = |(to, from): (&f64, &f64)| (to - from).abs() / to.abs().max(from.abs()).max(least);
    let share = end.x.iter().zip(&at.x).map(share).fold(0.0, f64::max);
    let has_fallen = at.rise(&end) < -at.noise().max(f64::EPSILON * at.loss.abs());
    Ok((has_fallen && share > settings.tol().sqrt()).then_some(share.min(1.0)))
}

/// Ruiz's scaling, which gives the rows of the Hessian one length. Their lengths come from the
/// response of the gradient to short, feasible moves of random signs.
fn equilibrate(space: &mut Space, function: &mut Caller<'_>, at: &Point) -> Result<()> {
    const ROUNDS: usize = 4;
    const MOVES: usize = 2;
    let (mut rng, mut prox, mut near) = (Rng::with_seed(0), space.prox()?, at.clone());
    let size = length(&at.x).max(1.0);
    for _ in 0..ROUNDS {
        let reach = LOCAL * size / space.metric.iter().fold(0.0, |most, m| m.sqrt().max(most));
        let mut responses = vec![0.0; at.x.len()];
        for _ in 0..MOVES {
            for ((near, x), m) in near.x.iter_mut().zip(&at.x).zip(&space.metric) {
                *near = x + m.sqrt() * if rng.bool() { reach } else { -reach };
            }
            prox.apply(&mut near.x, &space.metric)?;
            space.evaluate(function, &mut near)?;
            for (j, response) in responses.iter_mut().enumerate() {
                *response = (near.gradient[j] - at.gradient[j]).abs().max(*response);
            }
        }
        for ((m, response), slope) in space.metric.iter_mut().zip(responses).zip(&at.gradient) {
            // An unknown that presses on a constraint is stiff too, however straight the function.
            let row = (response * m.sqrt() / reach).max(slope.abs() * *m / size);
            *m = Some(*m / row).filter(|m| (1e-150..1e150).contains(m)).unwrap_or(*m);
        }
        prox.equalise(&mut space.metric);
    }
    Ok(())
}

impl Minimum {
    fn followed_by(mut self, next: Self) -> Self {
        self.history.extend(next.history.iter().skip(1));
        self.trail.extend(next.trail.iter().skip(self.x.len() + 1));
        let Self { history, trail, iterations, .. } = self;
        Self { history, trail, iterations: iterations + next.iterations, ..next }
    }
}

/// One run, in the metric of `space`.
fn run(
    method: Method,
    space: &Space,
    function: &mut Caller<'_>,
    at: Point,
    settings: &Settings<'_>,
    oversight: &Oversight,
) -> Result<Minimum> {
    let size = space.length(&at.x).max(unit_size(space));
    // The first step is tried at the size of the start.
    let curvature = (space.steepness(&at.gradient) / size).max(1e-100);
    let rules = Rules {
        limit: settings.max_iter.unwrap_or(DEFAULT_LIMIT),
        typical_loss: curvature * size * size,
        stable_rate: f64::INFINITY,
        near: None,
        can_stall: true,
        polish_at: None,
    };
    let judge = &mut Stationarity::new(space, &at, curvature);
    let stepper: &mut dyn Stepper<_> = match method {
        Method::Gradient(descent) => &mut FullBatch::new(&descent, space, at, curvature)?,
        _ => &mut QuasiNewton::new(space, at, curvature),
    };
    let monitor = Monitor {
        space,
        objective: function,
        stepper,
        judge,
        validation: None,
        settings,
        oversight,
        rules,
    };
    let Ending { status, rule, best, run, trail, .. } = monitor.run()?;
    let violation = space.feasible.violation(&best.point.x, 0.0)?;
    let status =
        if status == Status::Optimal && violation > FEASIBLE { Status::Stalled } else { status };
    let advice = match status {
        Status::MaxIterations => {
            Some("raise max_iter, or rescale x; the function may also have no minimum")
        }
        Status::Stalled => Some(
            "check the gradient with check_gradient, or raise tol; the function may also have no minimum",
        ),
        Status::Diverged => {
            Some("the value grew or stopped being finite; lower learning_rate, or leave it out")
        }
        Status::Optimal | Status::Stopped => None,
    };
    Ok(Minimum {
        x: best.point.x,
        objective: best.point.loss,
        status,
        reason: rule.or(advice.map(String::from)),
        optimality: best.verdict.optimality,
        violation,
        method: method.name(),
        iterations: run.iterations,
        history: run.history,
        trail,
        values: Vec::new(),
    })
}
