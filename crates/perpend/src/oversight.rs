//! The caller's rules for ending a job early. The callback and the time limit end all of its runs.

use std::cell::Cell;
use std::time::Instant;

use crate::driver::State;
use crate::{Progress, Result, Settings, Snapshot, Stop};

/// What the runs of one job share.
pub struct Oversight {
    pub began: Instant,
    is_called_off: Cell<bool>,
}

impl Oversight {
    pub fn begin() -> Self {
        Self { began: Instant::now(), is_called_off: Cell::new(false) }
    }

    /// Shows the callback a run after one of its iterations.
    pub fn report(
        &self,
        settings: &Settings<'_>,
        iteration: usize,
        state: State,
        (coef, intercept): (&[f64], f64),
    ) -> Result<()> {
        let Some(callback) = settings.callback.filter(|_| iteration > 0) else { return Ok(()) };
        let progress = Progress::new(state, self.began);
        if callback(&Snapshot { iteration, progress, coef, intercept })? {
            self.is_called_off.set(true);
        }
        Ok(())
    }

    /// Why no run may take another step.
    pub fn halt(&self, stop: &Stop) -> Option<String> {
        if self.is_called_off.get() {
            return Some("the callback asked to stop".into());
        }
        let seconds = stop.seconds.filter(|&limit| self.began.elapsed().as_secs_f64() >= limit)?;
        Some(format!("the time limit of {seconds:?} seconds ran out"))
    }
}

impl Stop {
    /// The first threshold that a run meets, after a `step` that changed its loss by this share.
    pub(crate) fn reached(&self, state: &State, step: f64, change: f64) -> Option<String> {
        let rules = [
            ("loss", state.loss, self.loss),
            ("gradient norm", state.gradient_norm, self.gradient),
            ("step", step, self.step),
            ("relative change", change, self.change),
        ];
        rules.into_iter().find_map(|(name, value, limit)| {
            limit
                .filter(|&limit| value <= limit)
                .map(|limit| format!("the {name} fell to {limit:?}"))
        })
    }
}
