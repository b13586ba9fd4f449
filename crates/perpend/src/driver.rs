//! The one loop that runs every method. It owns the iteration limit, the history and cancellation.

use std::time::Instant;

use crate::{Progress, Result, Threads};

/// Where a method stands, in the user's units.
#[derive(Clone, Copy, Debug)]
pub struct State {
    pub loss: f64,
    pub gradient_norm: f64,
    pub violation: f64,
    pub rate: f64,
    pub validation_loss: f64,
}

/// A method is a state and a step.
pub trait Iterate {
    fn state(&self) -> State;

    /// Whether a step is left to take.
    fn has_step(&mut self) -> Result<bool>;

    fn step(&mut self) -> Result<()>;
}

/// One run, which may pass through several methods and precisions.
#[derive(Debug)]
pub struct Run {
    pub iterations: usize,
    pub history: Vec<Progress>,
    /// Whether the limit kept a method from a step.
    pub cut_short: bool,
    limit: usize,
    /// When the solve began, if a history is kept.
    pub began: Option<Instant>,
}

impl Run {
    pub fn new(limit: usize, began: Option<Instant>) -> Self {
        let history = Vec::with_capacity(if began.is_some() { 8 } else { 0 });
        Self { iterations: 0, history, cut_short: false, limit, began }
    }

    pub fn keeps_history(&self) -> bool {
        self.began.is_some()
    }

    /// Forgets the steps so far, for a method that begins afresh.
    pub fn restart(&mut self) {
        self.history.clear();
        (self.iterations, self.cut_short) = (0, false);
    }

    /// Steps `method` until it has no step left, or the limit is reached.
    pub fn drive(&mut self, method: &mut impl Iterate, threads: Threads<'_>) -> Result<()> {
        if self.history.is_empty() {
            self.record(method, f64::NAN);
        }
        while method.has_step()? {
            if self.iterations >= self.limit {
                self.cut_short = true;
                break;
            }
            threads.check()?;
            method.step()?;
            self.iterations += 1;
            self.record(method, 1.0);
        }
        Ok(())
    }

    fn record(&mut self, method: &impl Iterate, stepped: f64) {
        let Some(began) = self.began else { return };
        let state = method.state();
        self.history.push(Progress::new(State { rate: state.rate * stepped, ..state }, began));
    }
}

type Field = fn(&Progress) -> f64;

impl Progress {
    /// Each figure, with the name that users see.
    pub const FIELDS: [(&str, Field); 6] = [
        ("loss", |it| it.loss),
        ("gradient_norm", |it| it.gradient_norm),
        ("violation", |it| it.violation),
        ("rate", |it| it.rate),
        ("validation_loss", |it| it.validation_loss),
        ("time", |it| it.time),
    ];

    pub(crate) fn new(state: State, began: Instant) -> Self {
        let State { loss, gradient_norm, violation, rate, validation_loss } = state;
        Self {
            loss,
            gradient_norm,
            violation,
            rate,
            validation_loss,
            time: began.elapsed().as_secs_f64(),
        }
    }
}
