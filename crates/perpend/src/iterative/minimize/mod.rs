//! The projected gradient methods on a smooth function of the caller's.

mod gradient_check;
mod quasi_newton;
mod rescale;
mod stationarity;

use fastrand::Rng;
pub use gradient_check::{GradientCheck, check_gradient};
use rescale::descend;

use super::{GradientDescent, Objective, Space, StepRule};
use crate::constraint::Feasible;
use crate::error::{Rule, check_count};
use crate::memory::check_room;
use crate::oversight::Oversight;
use crate::random::normal;
use crate::set::Prox;
use crate::{Constraint, Error, Method, Progress, Result, Settings, Start, Status};

/// A function of the caller's. It writes the gradient at x, and returns the value.
pub type SmoothFunction<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> Result<f64>;

/// A search for the minimum of a smooth function: `Minimize::default().run(&mut f, &start, ..)`.
#[derive(Clone, Copy, Debug)]
pub struct Minimize<'a> {
    /// They must have a joint projection.
    pub constraints: &'a [Constraint],
    /// The runs from the start and from seeded points around it, or within the bounds.
    pub starts: usize,
    /// The runs after those. Each starts a random step away, and the steps shrink as in annealing.
    pub restarts: usize,
    /// The deviation of those random points. The default is the size of each start, and at least 1.
    pub spread: Option<f64>,
}

impl Default for Minimize<'_> {
    fn default() -> Self {
        Self { constraints: &[], starts: 1, restarts: 0, spread: None }
    }
}

/// The best of the runs. The fields mean what those of [`Fit`](crate::Fit) do, except that
/// `Optimal` only says that the point is stationary.
#[derive(Clone, Debug)]
pub struct Minimum {
    /// The best point.
    pub x: Vec<f64>,
    /// The value there.
    pub objective: f64,
    /// How its run ended.
    pub status: Status,
    /// Why, and what to do about it, unless it is optimal.
    pub reason: Option<String>,
    /// The projected gradient, over the larger of the gradient and the curvature times the size of x,
    /// as a whole and entry by entry.
    pub optimality: f64,
    /// The largest breach of a constraint, relative to its terms.
    pub violation: f64,
    /// The name of the method that ran.
    pub method: &'static str,
    /// Those of the best run.
    pub iterations: usize,
    /// The course of the best run.
    pub history: Vec<Progress>,
    /// On request, x and a zero at each entry of the history.
    pub trail: Vec<f64>,
    /// The value at which each run ended.
    pub values: Vec<f64>,
}

struct Caller<'a>(SmoothFunction<'a>);

impl Objective for Caller<'_> {
    const IS_QUADRATIC: bool = false;

    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let is_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        let value = if is_finite(x) { self.0(x, gradient)? } else { f64::NAN };
        Ok(if is_finite(gradient) { value } else { f64::NAN })
    }
}

impl Minimize<'_> {
    /// `Auto` is two-metric projection under bounds and one equality, and otherwise gradient descent
    /// with Barzilai-Borwein steps. Other methods backtrack unless they have a rate. All but Nesterov's call the function only at feasible points.
    pub fn run(
        &self,
        function: SmoothFunction<'_>,
        start: &[f64],
        settings: &Settings<'_>,
    ) -> Result<Minimum> {
        self.check(start, settings)?;
        check_room([start.len(), 72])?;
        let feasible = Feasible::new(self.constraints, start.len(), false, settings.threads)?;
        let (method, oversight) = (choose(settings.method, &feasible)?, &Oversight::begin());
        if Prox::plain(&feasible).is_err() {
            return Err(Error::unsupported(
                "minimize needs a joint projection, and these constraints have none; \
                 keep a ball, Psd or your own set apart from the others",
            ));
        }
        let (space, function) =
            (Space::plain(feasible, vec![0.0; start.len()]), &mut Caller(function));
        let at = space.start(start.to_vec(), function)?;
        if !at.loss.is_finite() {
            return Err(Error::setting(
                "the function or its gradient at the start",
                at.loss,
                "finite",
            ));
        }
        let mut best = descend(method, &space, function, at, settings, oversight)?;
        let (rng, mut values) = (&mut Rng::with_seed(settings.seed), vec![best.objective]);
        let (mut walker, mut typical_rise) = ((best.x.clone(), best.objective), 0.0);
        let may_go_on = |_: &usize| oversight.halt(&settings.stop).is_none();
        for run in (1..self.starts + self.restarts).take_while(may_go_on) {
            // Over the restarts, the heat falls from 1 to a tenth.
            let heat =
                run.checked_sub(self.starts).map(|k| 0.1f64.powf(k as f64 / self.restarts as f64));
            let draw = |j: usize| {
                let ((lower, upper), size) =
                    (space.feasible.region.bounds_of(j), start[j].abs().max(1.0));
                let width =
                    Some(upper - lower).filter(|width| width.is_finite() && self.spread.is_none());
                match (heat, width) {
                    (None, Some(width)) => lower + width * rng.f64(),
                    (None, None) => start[j] + self.spread.unwrap_or(size) * normal(rng),
                    (Some(heat), _) => {
                        walker.0[j]
                            + heat
                                * self.spread.or(width.map(|it| 0.25 * it)).unwrap_or(size)
                                * normal(rng)
                    }
                }
            };
            let at = space.start((0..start.len()).map(draw).collect(), function)?;
            if !at.loss.is_finite() {
                continue;
            }
            let found = descend(method, &space, function, at, settings, oversight)?;
            let rise = found.objective - walker.1;
            typical_rise += (rise.abs() - typical_rise) / values.len() as f64;
            if rise < 0.0
                || heat.is_some_and(|heat| rng.f64() < (-rise / (0.1 * heat * typical_rise)).exp())
            {
                walker = (found.x.clone(), found.objective);
            }
            values.push(found.objective);
            best = if found.objective < best.objective { found } else { best };
        }
        Ok(Minimum { values, ..best })
    }

    fn check(&self, start: &[f64], settings: &Settings<'_>) -> Result<()> {
        settings.check()?;
        check_count("the length of start", start.len())?;
        Rule::Finite.check_each("start", start)?;
        check_count("starts", self.starts)?;
        Rule::Positive.check("spread", self.spread)?;
        match settings.start {
            _ if settings.validation.is_some() => refuse("validation rows"),
            _ if self.spread.is_some() && self.starts + self.restarts == 1 => {
                refuse("spread without starts or restarts")
            }
            Start::Zero => Ok(()),
            _ => refuse("second start"),
        }
    }
}

/// Two-metric projection, or a full-batch descent.
fn choose(method: Method, feasible: &Feasible) -> Result<Method> {
    match method {
        Method::Auto | Method::TwoMetric if feasible.is_region() => Ok(Method::TwoMetric),
        Method::TwoMetric => refuse("constraints but bounds and one equality with two-metric"),
        Method::Auto => Ok(default_descent().into()),
        Method::Gradient(descent) if descent.batch_size.is_none() => match descent {
            GradientDescent { learning_rate: Some(_), .. } => Ok(method),
            GradientDescent { step: Some(StepRule::Fixed), .. } => {
                refuse("fixed step without a learning_rate")
            }
            _ if descent.decay > 0.0 => refuse("decay without a learning_rate"),
            _ => {
                let step = descent.step.or(Some(StepRule::Backtracking));
                Ok(GradientDescent { step, ..descent }.into())
            }
        },
        _ => refuse("method but auto, two-metric, gd, momentum, nesterov, rmsprop and adam"),
    }
}

fn refuse<T>(what: &str) -> Result<T> {
    Err(Error::unsupported(format!("minimize takes no {what}")))
}

fn default_descent() -> GradientDescent {
    GradientDescent { step: Some(StepRule::BarzilaiBorwein), ..GradientDescent::default() }
}
