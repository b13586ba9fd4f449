//! Watches an iterative method: the best point, the callback, and every rule that ends a run.

use super::judge::{Judge, Probe, Verdict};
use super::{Loss, Objective, Point, Space, Stepper};
use crate::constraint::FEASIBLE;
use crate::driver::{Iterate, Run, State};
use crate::oversight::Oversight;
use crate::{Result, Settings, Status};

/// A loss this many times that of the start or the target is lost for good.
const BLOW_UP: f64 = 1e6;

/// How many steps past the stable rate may fail to gain.
const UNSTABLE_STEPS: usize = 4;

/// The rules that come from the method, and not from the user.
#[derive(Clone, Copy)]
pub struct Rules {
    pub limit: usize,
    /// The size of a loss that is certainly not diverging.
    pub typical_loss: f64,
    /// A fixed rate above this diverges.
    pub stable_rate: f64,
    /// A stochastic run is done within this share of the optimum.
    pub near: Option<f64>,
    /// Whether a long run of steps without any gain is the end.
    pub can_stall: bool,
    /// The error at which the method hands over to an exact finish.
    pub polish_at: Option<f64>,
}

/// A point of the run, and what is known of it.
#[derive(Clone)]
pub struct Visited {
    pub point: Point,
    pub state: State,
    pub verdict: Verdict,
}

pub struct Ending {
    pub status: Status,
    /// The rule that stopped the run.
    pub rule: Option<String>,
    pub best: Visited,
    /// The iteration that reached it.
    pub best_at: usize,
    pub last_rate: f64,
    /// The last point, if an exact finish is to start from it.
    pub rough: Option<Point>,
    pub run: Run,
    pub trail: Vec<f64>,
}

pub struct Monitor<'r, 'a, F> {
    pub space: &'r Space,
    pub objective: &'r mut F,
    pub stepper: &'r mut dyn Stepper<F>,
    pub judge: &'r mut dyn Judge<F>,
    pub validation: Option<&'r mut Loss<'a>>,
    pub settings: &'r Settings<'r>,
    pub oversight: &'r Oversight,
    pub rules: Rules,
}

struct Watch<'r, 'a, F> {
    monitor: Monitor<'r, 'a, F>,
    probe: Option<Probe>,
    iteration: usize,
    current: Visited,
    best: Visited,
    /// The length of the last step on scaled columns, and the share by which it changed the loss.
    moved: (f64, f64),
    /// The level that patience waits to see beaten, and when that was set.
    to_beat: (f64, usize),
    /// When the best point last changed, and when anything last improved.
    best_at: usize,
    gained_at: usize,
    least_residual: f64,
    ended: Option<(Status, Option<String>)>,
    wants_polish: bool,
    trail: Vec<f64>,
    scratch: Vec<f64>,
}

impl<F: Objective> Monitor<'_, '_, F> {
    pub fn run(mut self) -> Result<Ending> {
        let (space, threads, limit) = (self.space, self.settings.threads, self.rules.limit);
        let mut probe = self.stepper.residual().is_none().then(|| Probe::new(space)).transpose()?;
        let mut scratch = vec![0.0; space.size()];
        let (state, verdict) = self.inspect(&mut probe, &mut scratch)?;
        let current = Visited { point: self.stepper.point().clone(), state, verdict };
        self.rules.typical_loss = self.rules.typical_loss.max(state.loss.abs());
        let mut watch = Watch {
            to_beat: (self.watched(&current), 0),
            monitor: self,
            probe,
            iteration: 0,
            best: current.clone(),
            current,
            moved: (f64::INFINITY, f64::INFINITY),
            best_at: 0,
            gained_at: 0,
            least_residual: f64::INFINITY,
            ended: None,
            wants_polish: false,
            trail: Vec::new(),
            scratch,
        };
        watch.review()?;
        let mut run = Run::new(limit, Some(watch.monitor.oversight.began));
        run.drive(&mut watch, threads)?;
        let (status, rule) = watch.ended.unwrap_or((Status::MaxIterations, None));
        let last_rate = watch.current.state.rate;
        let rough = watch.wants_polish.then(|| watch.current.point.clone());
        let best = if status == Status::Optimal { watch.current } else { watch.best };
        let Watch { best_at, trail, .. } = watch;
        Ok(Ending { status, rule, best, best_at, last_rate, rough, run, trail })
    }

    fn inspect(
        &mut self,
        probe: &mut Option<Probe>,
        scratch: &mut [f64],
    ) -> Result<(State, Verdict)> {
        let (space, at) = (self.space, self.stepper.point());
        let (residual, violation) = match (probe, self.stepper.residual()) {
            (Some(probe), _) => {
                probe.measure(space, at, self.judge.curvature(at).recip())?;
                (&probe.residual, 0.0)
            }
            (None, own) => {
                let (coef, level) = at.x.split_at(space.centre.len());
                let violation =
                    space.feasible.violation(coef, level.first().copied().unwrap_or(0.0));
                (
                    own.expect("a method without a probe has a residual"),
                    violation.unwrap_or(f64::NAN),
                )
            }
        };
        let validation = self.validation.as_mut().map(|loss| loss.evaluate(&at.x, scratch));
        let state = State {
            loss: at.loss,
            gradient_norm: space.steepness(&residual.gradient),
            violation,
            rate: self.stepper.rate(),
            validation_loss: validation.transpose()?.unwrap_or(f64::NAN),
        };
        Ok((state, self.judge.verdict(space, self.objective, at, residual)?))
    }

    /// The loss that decides which point is best.
    fn watched(&self, visited: &Visited) -> f64 {
        if self.settings.stops_early() { visited.state.validation_loss } else { visited.state.loss }
    }
}

impl<F: Objective> Watch<'_, '_, F> {
    fn look(&mut self) -> Result<()> {
        (self.current.state, self.current.verdict) =
            self.monitor.inspect(&mut self.probe, &mut self.scratch)?;
        self.current.point.copy(self.monitor.stepper.point());
        Ok(())
    }

    fn is_optimal(&self) -> bool {
        self.current.verdict.optimality <= self.monitor.settings.tol()
            && self.current.state.violation <= FEASIBLE
    }

    /// Takes note of the current point, and decides whether it is the last.
    fn review(&mut self) -> Result<()> {
        let (monitor, Visited { point, state, verdict }) = (&self.monitor, &self.current);
        let rank = |it: &Visited| (it.state.violation.max(FEASIBLE), monitor.watched(it));
        if state.loss.is_finite() && rank(&self.current) < rank(&self.best) {
            self.best.point.copy(point);
            (self.best.state, self.best.verdict) = (*state, *verdict);
            (self.best_at, self.gained_at) = (self.iteration, self.iteration);
        }
        let residual = state.gradient_norm + monitor.stepper.error();
        if residual < self.least_residual {
            (self.least_residual, self.gained_at) = (residual, self.iteration);
        }
        if monitor.watched(&self.current) < self.to_beat.0 - monitor.settings.stop.min_gain {
            self.to_beat = (monitor.watched(&self.current), self.iteration);
        }

        let (coef, intercept) = monitor.space.to_user(&point.x);
        if monitor.settings.keep_coef {
            self.trail.extend(coef.iter().chain([&intercept]));
        }
        monitor.oversight.report(monitor.settings, self.iteration, *state, (coef, intercept))?;
        self.ended = self.ending();
        let is_rough_enough =
            |at| monitor.stepper.error() <= at || self.iteration >= monitor.rules.limit / 2;
        self.wants_polish = monitor.rules.polish_at.is_some_and(|at| match &self.ended {
            None => is_rough_enough(at) && self.iteration > 0,
            Some((status, _)) => *status != Status::Stopped,
        }) && self.iteration < monitor.rules.limit;
        Ok(())
    }

    fn ending(&self) -> Option<(Status, Option<String>)> {
        let (Monitor { rules, settings, oversight, .. }, Visited { state, verdict, .. }) =
            (&self.monitor, &self.current);
        let is_unstable = state.rate > rules.stable_rate
            && self.iteration >= self.best_at + UNSTABLE_STEPS
            && state.loss > self.best.state.loss + 1e-9 * rules.typical_loss;
        if !state.loss.is_finite()
            || state.loss > BLOW_UP * rules.typical_loss && state.violation <= FEASIBLE
            || is_unstable
        {
            return Some((Status::Diverged, None));
        }
        if self.is_optimal() {
            let rule = (settings.stops_early() && self.best_at < self.iteration)
                .then(|| early_rule(self.best_at));
            return Some((if rule.is_some() { Status::Stopped } else { Status::Optimal }, rule));
        }
        let (stop, is_feasible) = (&settings.stop, state.violation <= FEASIBLE);
        let is_near = |near: &f64| is_feasible && verdict.gap / state.loss <= *near;
        let rule = (oversight.halt(stop))
            .or_else(|| stop.reached(state, self.moved.0, self.moved.1).filter(|_| is_feasible))
            .or_else(|| {
                let patience = stop
                    .patience
                    .filter(|patience| self.iteration - self.to_beat.1 >= *patience)?;
                Some(format!(
                    "no gain in {patience} iterations; the best point is that of iteration {}",
                    self.best_at
                ))
            })
            .or_else(|| rules.near.filter(is_near).map(near_rule));
        let has_stalled =
            rules.can_stall && self.iteration > 200 + self.gained_at + self.gained_at / 2;
        rule.map(|rule| (Status::Stopped, Some(rule)))
            .or(has_stalled.then_some((Status::Stalled, None)))
    }
}

/// Early stopping may well prefer an earlier point to the optimum.
pub fn early_rule(best_at: usize) -> String {
    format!("the validation loss was lowest at iteration {best_at}")
}

pub fn near_rule(near: f64) -> String {
    format!("the loss is within {}% of the optimum", 100.0 * near)
}

impl<F: Objective> Iterate for Watch<'_, '_, F> {
    fn state(&self) -> State {
        self.current.state
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(self.ended.is_none() && !self.wants_polish)
    }

    fn step(&mut self) -> Result<()> {
        let (Monitor { space, objective, stepper, .. }, before) =
            (&mut self.monitor, &self.current.point);
        stepper.step(space, objective, self.current.verdict.gap)?;
        let after = stepper.point();
        self.moved = (
            space.square(&before.x, &after.x).sqrt(),
            ((after.loss - before.loss) / before.loss).abs(),
        );
        self.iteration += 1;
        self.look()?;
        if self.is_optimal() {
            self.monitor.stepper.measure(self.monitor.space, self.monitor.objective)?;
            self.look()?;
        }
        self.review()
    }
}
