//! A sweep over learning rates: the same few steps from the same start, at each rate.

use super::setup::Setup;
use super::{FullBatch, GradientDescent, StepRule, Stepper};
use crate::data::Remembered;
use crate::problem::Task;
use crate::{Error, Method, Problem, Result, Settings};

const RATES_PER_DECADE: i32 = 6;
const DEFAULT_STEPS: usize = 30;

/// The loss that each rate reached, and the rate to use.
#[derive(Clone, Debug, PartialEq)]
pub struct RateSweep {
    /// Rising.
    pub rates: Vec<f64>,
    /// Infinite where the steps overflowed.
    pub losses: Vec<f64>,
    /// The lowest loss lies at the edge of divergence, so this is at most half of its rate, and at
    /// most half of the stable rate.
    pub learning_rate: f64,
    /// Above this, fixed steps can grow without end. Infinite for RMSProp and Adam.
    pub stable_rate: f64,
}

impl Problem<'_> {
    /// Sweeps the rate of the gradient method in `settings`, which is `gd` for `Auto`.
    /// `max_iter` is the number of steps at each rate.
    pub fn find_learning_rate(&self, settings: &Settings<'_>) -> Result<RateSweep> {
        let descent = match settings.method {
            Method::Auto => GradientDescent::default(),
            Method::Gradient(descent) => descent,
            other => {
                return Err(Error::setting("method", other.name(), "one that has a learning rate"));
            }
        };
        let is_free =
            descent.learning_rate.is_none() && descent.step.is_none_or(|it| it == StepRule::Fixed);
        if let Some(what) = settings
            .iterative_only()
            .or(settings.tol.map(|_| "tol"))
            .or((!is_free).then_some("learning_rate or step"))
        {
            return Err(Error::unsupported(format!("a sweep of rates takes no {what}")));
        }
        if self.data.shape().targets > 1 {
            return Err(Error::unsupported("a sweep of rates needs a single target"));
        }
        let descent = GradientDescent { learning_rate: Some(1.0), ..descent };
        self.with_task(&Settings { method: descent.into(), ..*settings }, |task| {
            let data = &Remembered::new(task.data);
            sweep(&mut Setup::new(Task { data, max_iter: None, ..*task })?, descent, settings)
        })
    }
}

fn sweep(
    setup: &mut Setup<'_>,
    descent: GradientDescent,
    settings: &Settings<'_>,
) -> Result<RateSweep> {
    let steps = settings
        .max_iter
        .unwrap_or(DEFAULT_STEPS * if descent.batch_size.is_some() { 10 } else { 1 });
    let start = setup.space.start(setup.start(settings), &mut setup.loss)?;
    let mut stochastic = setup.stochastic(&descent, &start, settings.seed)?;
    let curvature = stochastic.as_ref().map_or(setup.curvature()?.largest, |it| it.curvature);
    let stable_rate = descent.stable_rate(curvature);
    let top = if stable_rate.is_finite() {
        stable_rate
    } else {
        setup.space.steepness(&start.gradient).max(1e-8)
    };
    let decades = if stochastic.is_some() { -3..3 } else { -4..1 };
    let rate = |k: i32| top * 10f64.powf((f64::from(k) + 0.5) / f64::from(RATES_PER_DECADE));
    let rates = Vec::from_iter(
        (decades.start * RATES_PER_DECADE..decades.end * RATES_PER_DECADE).map(rate),
    );

    let (Setup { space, loss, task, .. }, mut losses) = (setup, Vec::new());
    for &rate in &rates {
        task.threads.check()?;
        let descent = GradientDescent { learning_rate: Some(rate), ..descent };
        let mut full = FullBatch::new(&descent, space, start.clone(), curvature)?;
        let (stepper, calls): (&mut dyn Stepper<_>, _) = match &mut stochastic {
            Some(stochastic) => {
                let epochs = stochastic.reset(space, &start, rate, steps)?;
                (stochastic, epochs)
            }
            None => (&mut full, steps),
        };
        (0..calls).try_for_each(|_| stepper.step(space, loss, f64::NAN))?;
        losses.push(
            Some(stepper.point().loss).filter(|loss| loss.is_finite()).unwrap_or(f64::INFINITY),
        );
    }
    // Of rates that do equally well, as all do once the run converges, the largest counts.
    let lowest = losses.iter().copied().fold(f64::INFINITY, f64::min);
    let best = losses.iter().rposition(|&loss| loss <= lowest * (1.0 + 1e-9)).unwrap_or(0);
    Ok(RateSweep { learning_rate: 0.5 * rates[best].min(stable_rate), rates, losses, stable_rate })
}
