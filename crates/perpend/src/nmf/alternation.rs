//! The method: one read of V for each factor, and between reads many iterations on a stand-in.
//!
//! The stand-in is exact at the pair that it was made for, so the loss and the certificate of every
//! iteration are those of V. It gets fewer iterations, or none, when it predicts the loss badly.

use faer::Mat;

use super::Job;
use super::half::{Half, row_cost};
use super::low_rank::LowRank;
use super::pair::Pair;
use super::source::Source;
use crate::Result;
use crate::driver::{Iterate, State};

const FIRST_BUDGET: usize = 8;
const LARGEST_BUDGET: usize = 64;

/// The iterations on V itself before a stand-in that failed gets another chance.
const PAUSE: usize = 40;

pub struct Alternation<'a> {
    job: &'a Job<'a>,
    pub pair: Pair,
    next: Half,
    stand_in: Option<LowRank>,
    /// The iterations that the stand-in may have.
    budget: usize,
    iteration: usize,
    /// The share of the loss that the last iteration removed.
    change: f64,
    /// The caller's rule that ended the run.
    pub rule: Option<String>,
}

impl<'a> Alternation<'a> {
    pub fn new(job: &'a Job<'a>, h: Mat<f64>) -> Result<Self> {
        let (v, halves) = (job.v.source(), &job.halves);
        let pair = Pair::new(v.shape().0, h, job.v.energy, halves).with_best_w(v, halves)?;
        let (next, change) = (pair.best_h(v, halves)?, f64::INFINITY);
        Ok(Self { job, pair, next, stand_in: None, budget: 0, iteration: 0, change, rule: None })
    }

    pub fn optimality(&self) -> f64 {
        self.job.optimality(&self.next, &self.pair)
    }

    /// Iterates on the stand-in. Returns V along the new H or, if that was no gain, nothing.
    fn explore(&mut self, stand_in: &LowRank) -> Result<Option<LowRank>> {
        let (job, halves, source) = (self.job, &self.job.halves, Source::LowRank(stand_in));
        let enough = (1e-5 * self.optimality()).max(0.1 * job.settings.tol());
        let mut pair = self.pair.advance(source, &self.next, halves)?;
        for _ in 1..self.budget {
            let next = pair.best_h(source, halves)?;
            if job.optimality(&next, &pair) <= enough {
                break;
            }
            pair = pair.advance(source, &next, halves)?;
        }
        let along = LowRank::along(job.v.source(), &pair.h, halves.threads)?;
        let surprise = stand_in.overlap(&pair.w, &pair.h) - along.overlap(&pair.w, &pair.h);
        let surprise = if surprise.abs() > job.v.rounding() { surprise } else { 0.0 };
        let predicted = self.pair.loss - pair.loss;
        if surprise > predicted.max(0.0) {
            self.budget /= 8;
            return Ok(None);
        }
        let is_trusted = surprise.abs() <= 0.25 * predicted.abs();
        self.budget =
            if is_trusted { LARGEST_BUDGET.min(2 * self.budget) } else { self.budget / 4 };
        pair.loss += surprise;
        self.pair = pair.with_best_w(Source::LowRank(&along), halves)?;
        Ok(Some(along))
    }

    /// Whether a read of V costs more than an iteration without one.
    fn stand_in_pays(&self) -> bool {
        let Pair { w, h, .. } = &self.pair;
        2 * self.job.v.source().cost() > (w.nrows() + h.nrows()) * row_cost(w.ncols())
    }

    fn stopping_rule(&self) -> Result<Option<String>> {
        let (Job { settings, oversight, .. }, state) = (self.job, self.state());
        if settings.callback.is_some() {
            oversight.report(
                settings,
                self.iteration,
                state,
                (&super::by_column(&self.pair.h), 0.0),
            )?;
        }
        let stop = &settings.stop;
        Ok(oversight.halt(stop).or_else(|| stop.reached(&state, f64::NAN, self.change)))
    }
}

impl Iterate for Alternation<'_> {
    fn state(&self) -> State {
        let entries = self.job.v.entries();
        State {
            loss: self.pair.loss.max(0.0) / entries,
            gradient_norm: (2.0 * self.next.gain.max(0.0) / entries).sqrt(),
            violation: 0.0,
            rate: 1.0 + self.pair.push,
            validation_loss: f64::NAN,
        }
    }

    fn has_step(&mut self) -> Result<bool> {
        self.rule = self.stopping_rule()?;
        Ok(self.rule.is_none() && self.optimality() > self.job.settings.tol())
    }

    fn step(&mut self) -> Result<()> {
        let (v, halves, before) = (self.job.v.source(), &self.job.halves, self.pair.loss);
        let along = self.stand_in.take().map(|it| self.explore(&it)).transpose()?.flatten();
        if along.is_none() {
            self.pair = self.pair.advance(v, &self.next, halves)?;
        }
        if self.budget == 0 && self.iteration.is_multiple_of(PAUSE) && self.stand_in_pays() {
            self.budget = FIRST_BUDGET;
        }
        if self.budget > 0 {
            let along =
                along.map_or_else(|| LowRank::along(v, &self.pair.h, halves.threads), Ok)?;
            self.stand_in = Some(along.widen(v, &self.pair.w, halves.threads)?);
        }
        self.next = self.pair.best_h(self.stand_in.as_ref().map_or(v, Source::LowRank), halves)?;
        (self.iteration, self.change) = (self.iteration + 1, 1.0 - self.pair.loss / before);
        Ok(())
    }
}
