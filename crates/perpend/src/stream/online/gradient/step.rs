//! The step for one row.
//!
//! Without a rate it is that of least mean squares, on columns that running estimates centre and
//! scale. It removes half of a typical row's error and never more than all of it, and the answer is
//! a mean of the later iterates (Polyak and Juditsky, 1992).

use serde::{Deserialize, Serialize};

use super::Rules;
use super::columns::{Columns, YOUNG, share_of_average};
use crate::Result;
use crate::constraint::clamp;
use crate::linalg::Real;
use crate::set::Prox;
use crate::stream::online::batch::is_in_range;

/// Scales and means remember at least this many rows, however fast the answer forgets.
const SHORTEST_MEMORY: f64 = 100.0;

/// What belongs to no column.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    pub forgetting: f64,
    /// The textbook rate, and its decay.
    pub rate: Option<(f64, f64)>,
    /// The rows of positive weight.
    pub rows: usize,
    pub intercept: f64,
    pub average_intercept: f64,
    pub has_diverged: bool,
    /// Running means of the weight, and of how far a unit step moves a row's own prediction.
    weight: f64,
    leverage: f64,
}

impl Pace {
    pub fn new(forgetting: f64, rate: Option<(f64, f64)>) -> Self {
        Self { forgetting, rate, ..Self::default() }
    }
}

pub struct Stepper<'a> {
    pace: &'a mut Pace,
    rules: &'a Rules,
    prox: Option<Prox>,
    /// The step of each coefficient for a unit of gradient.
    steps: Vec<f64>,
}

impl<'a> Stepper<'a> {
    pub fn new(pace: &'a mut Pace, rules: &'a Rules) -> Result<Self> {
        let prox = rules.joint.as_ref().map(|(lasso, _)| Prox::new(&rules.feasible, lasso.clone()));
        Ok(Self { pace, rules, prox: prox.transpose()?, steps: Vec::new() })
    }

    /// `columns` and `x` are those of the `picks` of a sparse row, or else all.
    #[inline(always)]
    pub fn step(
        &mut self,
        columns: &mut Columns,
        x: &mut [f64],
        y: f64,
        weight: f64,
        picks: Option<&[u32]>,
    ) -> Result<()> {
        if weight == 0.0 || self.pace.has_diverged {
            return Ok(());
        }
        self.steps.resize(x.len(), 0.0);
        match self.pace.rate {
            Some((rate, decay)) => {
                let rate = rate / (1.0 + decay * self.pace.rows as f64);
                self.textbook(columns, x, y, weight, rate, picks)
            }
            None => self.scaled(columns, x, y, weight, picks),
        }
    }

    #[inline(always)]
    fn textbook(
        &mut self,
        columns: &mut Columns,
        x: &[f64],
        y: f64,
        weight: f64,
        rate: f64,
        picks: Option<&[u32]>,
    ) -> Result<()> {
        let push = rate * weight * (y - f64::dot(x, &columns.coef) - self.pace.intercept);
        if !is_in_range(push) {
            self.pace.has_diverged = true;
            return Ok(());
        }
        if let Some((_, ridge)) = &self.rules.joint {
            columns.coef.iter_mut().zip(ridge).for_each(|(b, ridge)| *b -= rate * ridge * *b);
            self.steps.fill(rate);
        }
        f64::add_scaled(&mut columns.coef, push, x);
        self.pace.intercept += if self.rules.intercept { push } else { 0.0 };
        self.pace.rows += 1;
        self.project(&mut columns.coef, picks)
    }

    #[inline(always)]
    fn scaled(
        &mut self,
        columns: &mut Columns,
        x: &mut [f64],
        y: f64,
        weight: f64,
        picks: Option<&[u32]>,
    ) -> Result<()> {
        let Self { pace, rules, prox, steps } = self;
        let (centred, forgotten) = (rules.intercept && picks.is_none(), 1.0 - pace.forgetting);
        let offset =
            |columns: &Columns| if centred { f64::dot(&columns.mean, &columns.coef) } else { 0.0 };
        pace.rows += 1;
        let (count, least_share) = (pace.rows as f64, forgotten.min(SHORTEST_MEMORY.recip()));
        // Shrinking would take the average out of a feasible set.
        if !rules.is_constrained && (picks.is_some() || count <= YOUNG) {
            let level = pace.intercept + offset(columns);
            columns.temper(x, centred);
            pace.intercept = level - offset(columns);
        }
        if pace.rows == 1 && rules.intercept {
            pace.intercept = y - f64::dot(x, &columns.coef);
        }
        let error = y - f64::dot(x, &columns.coef) - pace.intercept;
        columns.observe(x, centred, least_share, steps);
        let level = pace.intercept + offset(columns);
        if let Some(prox) = prox {
            // A column that has shown no spread may still have to move, to meet a constraint.
            let longest = steps.iter().copied().fold(f64::MIN_POSITIVE.sqrt(), f64::max);
            steps.iter_mut().filter(|step| **step == 0.0).for_each(|step| *step = longest);
            prox.equalise(steps);
        }

        // From here on x is the direction, and then the step is at most 1 / leverage.
        let leverage = weight * (f64::from(rules.intercept) + precondition(x, steps));
        let share = count.recip().max(least_share);
        pace.weight += share * (weight - pace.weight);
        pace.leverage += share * (leverage - pace.leverage);
        let mut rate = (2.0 * pace.leverage).max(f64::MIN_POSITIVE.sqrt()).recip();
        if rules.is_constrained || prox.is_some() {
            // At a limit the noise of the iterates is one-sided, so it must fade for their mean to be right.
            let turns = count.min(forgotten.recip()) * pace.weight * rate;
            rate /= (1.0 + 0.1 * turns).sqrt();
        }
        let push = weight * error * rate.min(leverage.recip());
        f64::add_scaled(&mut columns.coef, push, x);
        if let Some((_, ridge)) = &rules.joint {
            for ((coef, step), ridge) in columns.coef.iter_mut().zip(&mut *steps).zip(ridge) {
                *step *= rate * pace.weight;
                let damping = (1.0 + *step * ridge).recip();
                (*coef, *step) = (*coef * damping, *step * damping);
            }
            prox.iter().for_each(|prox| prox.equalise(steps));
        }
        self.project(&mut columns.coef, picks)?;

        columns.follow(forgotten);
        if self.rules.intercept {
            let pace = &mut *self.pace;
            pace.intercept = level + push - offset(columns);
            let share = share_of_average(count, forgotten);
            pace.average_intercept += share * (pace.intercept - pace.average_intercept);
        }
        Ok(())
    }

    #[inline(always)]
    fn project(&mut self, coef: &mut [f64], picks: Option<&[u32]>) -> Result<()> {
        if let Some(prox) = &mut self.prox {
            return prox.apply(coef, &self.steps);
        }
        if self.rules.is_constrained {
            for (k, coef) in coef.iter_mut().enumerate() {
                let (lower, upper) =
                    self.rules.feasible.region.bounds_of(picks.map_or(k, |all| all[k] as usize));
                *coef = clamp(*coef, lower, upper);
            }
        }
        Ok(())
    }
}

/// Multiplies x by a diagonal M, and returns xᵀ M x.
#[inline(always)]
fn precondition(x: &mut [f64], metric: &[f64]) -> f64 {
    const RUN: usize = 8;
    let mut sums = [0.0; RUN];
    for (x, metric) in x.chunks_mut(RUN).zip(metric.chunks(RUN)) {
        for ((x, metric), sum) in x.iter_mut().zip(metric).zip(&mut sums) {
            *sum += *x * *x * metric;
            *x *= metric;
        }
    }
    sums.iter().sum()
}
