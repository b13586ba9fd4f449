//! Projected gradient descent on the whole gradient: x⁺ = prox(origin − rate · metric · heading).
//!
//! The loss comes with the gradient, so the history costs nothing. A rate of the user's is followed
//! to the letter. With any other, a step that momentum carries uphill is taken again without it.

use super::update::Update;
use super::{Direction, GradientDescent, Objective, Point, Space, StepRule, Stepper};
use crate::Result;

const MOST_TRIALS: usize = 100;
const GROWTH: f64 = 1.2;

/// A Barzilai-Borwein step may raise the loss, though not above the highest of this many.
const MEMORY: usize = 10;

pub struct FullBatch {
    descent: GradientDescent,
    rule: StepRule,
    update: Update,
    pub at: Point,
    previous: Point,
    /// Where the step starts: `at`, or Nesterov's point ahead of it.
    origin: Point,
    trial: Point,
    /// The rate of the last step, and the one to try next.
    pub rate: f64,
    proposed: f64,
    epoch: usize,
    steps_since_restart: usize,
    recent: [f64; MEMORY],
}

impl FullBatch {
    /// The default rate suits this `curvature`.
    pub fn new(
        descent: &GradientDescent,
        space: &Space,
        at: Point,
        curvature: f64,
    ) -> Result<Self> {
        let reach = match descent.direction() {
            Direction::Momentum => 1.0 / (1.0 - descent.beta()),
            // These steps do not shrink with the gradient, so they start as long as a plain one.
            Direction::RmsProp | Direction::Adam => {
                (space.steepness(&at.gradient) / (space.size() as f64).sqrt()).max(1e-150)
            }
            Direction::Plain | Direction::Nesterov => 1.0,
        };
        let rate = descent.learning_rate.unwrap_or(reach / curvature);
        Ok(Self {
            descent: *descent,
            rule: descent.step_rule(),
            update: Update::new(descent, space)?,
            previous: at.clone(),
            origin: at.clone(),
            trial: at.clone(),
            rate,
            proposed: rate,
            epoch: 0,
            steps_since_restart: 0,
            recent: [at.loss; MEMORY],
            at,
        })
    }

    /// Sets the origin and the heading.
    fn aim<F: Objective>(&mut self, space: &Space, objective: &mut F) -> Result<()> {
        let Self { at, previous, origin, .. } = self;
        origin.copy(at);
        if self.descent.direction() == Direction::Nesterov && self.steps_since_restart > 0 {
            let steps = self.steps_since_restart as f64;
            let beta = self.descent.momentum.unwrap_or((steps - 1.0) / (steps + 2.0));
            origin.x.iter_mut().zip(&previous.x).for_each(|(x, before)| *x += beta * (*x - before));
            if F::IS_QUADRATIC {
                // The gradient is linear, so it extrapolates as the point does.
                origin
                    .gradient
                    .iter_mut()
                    .zip(&previous.gradient)
                    .for_each(|(g, before)| *g += beta * (*g - before));
                origin.smooth += 0.5 * (at.slope_toward(origin) - origin.slope_toward(at));
            } else {
                space.evaluate(objective, origin)?;
            }
            if !origin.smooth.is_finite() {
                origin.copy(at);
            }
        }
        self.update.heading.copy_from_slice(&origin.gradient);
        self.update.observe(space);
        Ok(())
    }

    /// The curvature from the origin to the trial, in the step's metric. `None` if they are one.
    fn bend<F: Objective>(&self) -> Option<f64> {
        let Self { origin, trial, update, .. } = self;
        let (mut square, mut turn) = (0.0, 0.0);
        for (j, metric) in update.metric.iter().enumerate() {
            let way = trial.x[j] - origin.x[j];
            (square, turn) = (
                square + way * way / metric,
                turn + way * (trial.gradient[j] - origin.gradient[j]),
            );
        }
        let by_values =
            !F::IS_QUADRATIC && (trial.smooth - origin.smooth).abs() > 1e-6 * origin.smooth.abs();
        let turn = if by_values {
            2.0 * (trial.smooth - origin.smooth - origin.slope_toward(trial))
        } else {
            turn
        };
        (square != 0.0).then_some(if trial.smooth.is_finite() { turn / square } else { f64::NAN })
    }

    fn went_uphill(&self) -> bool {
        let Self { at, trial, .. } = self;
        let (before, after) = (at.loss - at.smooth, trial.loss - trial.smooth);
        at.rise(trial) + (after - before) > at.noise() + 8.0 * f64::EPSILON * before
    }

    /// Whether the step turned against the momentum that led to its origin (O'Donoghue and Candès).
    fn turned_back(&self) -> bool {
        let entries =
            self.origin.x.iter().zip(&self.trial.x).zip(&self.at.x).zip(&self.update.metric);
        entries
            .map(|(((origin, to), from), metric)| (origin - to) * (to - from) / metric)
            .sum::<f64>()
            > 0.0
    }

    fn restart(&mut self) {
        self.update.restart();
        self.steps_since_restart = 0;
    }
}

impl<F: Objective> Stepper<F> for FullBatch {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.rate
    }

    fn step(&mut self, space: &Space, objective: &mut F, _gap: f64) -> Result<()> {
        let is_textbook = self.rule == StepRule::Fixed && self.descent.learning_rate.is_some();
        let has_momentum =
            self.update.has_velocity() || self.descent.direction() == Direction::Nesterov;
        let highest = self.recent.into_iter().fold(f64::NEG_INFINITY, f64::max);
        self.rate = self.descent.decayed(self.proposed, self.epoch);
        self.aim(space, objective)?;

        let mut bend = None;
        for trials in 1..=MOST_TRIALS {
            self.trial.x.copy_from_slice(&self.origin.x);
            self.update.apply(self.rate, &mut self.trial.x)?;
            space.evaluate(objective, &mut self.trial)?;
            bend = if self.rule == StepRule::Fixed { None } else { self.bend::<F>() };
            let overshoot = bend.map_or(0.0, |bend| bend * self.rate * self.update.gain());
            let is_tolerated = self.rule == StepRule::BarzilaiBorwein
                && self.trial.loss
                    < highest - 1e-4 * space.square(&self.at.x, &self.trial.x) / self.rate;
            if !(overshoot <= 1.0 || is_tolerated) {
                let is_textbook_search = self.descent.learning_rate.is_some();
                self.rate *= if is_textbook_search || overshoot.is_nan() {
                    0.5
                } else {
                    overshoot.recip().clamp(0.1, 0.5)
                };
            } else if has_momentum
                && !is_textbook
                && self.steps_since_restart > 0
                && self.went_uphill()
            {
                self.restart();
                self.aim(space, objective)?;
            } else {
                break;
            }
            if trials == MOST_TRIALS {
                self.trial.copy(&self.at);
            }
        }

        self.steps_since_restart += 1;
        if self.descent.direction() == Direction::Nesterov && self.turned_back() {
            self.restart();
        }
        self.proposed = match (self.rule, bend) {
            (StepRule::BarzilaiBorwein, Some(bend)) if bend > 0.0 => bend.recip(),
            (StepRule::BarzilaiBorwein, Some(_)) => 4.0 * self.rate,
            (StepRule::Backtracking, Some(_)) if self.descent.learning_rate.is_none() => {
                GROWTH * self.rate
            }
            _ => self.proposed,
        }
        .clamp(1e-200, 1e200);
        self.recent[self.epoch % MEMORY] = self.trial.loss;
        self.epoch += 1;
        std::mem::swap(&mut self.previous, &mut self.at);
        std::mem::swap(&mut self.at, &mut self.trial);
        Ok(())
    }
}
