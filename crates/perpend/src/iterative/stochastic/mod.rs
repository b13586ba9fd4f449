//! Gradient descent on batches of rows. One step of the driver is an epoch.
//!
//! With no rate given, it starts at one over the largest curvature that a batch can have, and its
//! answer is a mean of the iterates that favours the late ones. Noise leaves that mean a bias, so the
//! rate halves whenever a stage of epochs has failed to halve the distance to the optimum.

mod epoch;

use fastrand::Rng;

use super::setup::Setup;
use super::update::Update;
use super::{Direction, GradientDescent, Loss, Point, Space, Stepper};
use crate::data::{Data, Rows};
use crate::{Result, Threads};

/// Stages are no longer than this condition number calls for.
const WORST_CONDITION: f64 = 1e5;

pub struct Stochastic<'a> {
    descent: GradientDescent,
    /// Only absent while an epoch reads them.
    rows: Option<Box<dyn Rows + 'a>>,
    /// The number of rows that count, and one over their mean weight.
    count: usize,
    per_weight: f64,
    /// Whether an epoch is a sample, because the windows are too unlike each other to take in turn.
    samples: bool,
    order: Vec<usize>,
    scratch: Vec<f64>,
    rng: Rng,
    threads: Threads<'a>,
    update: Update,
    /// The answer so far: the iterate, or the mean.
    at: Point,
    iterate: Vec<f64>,
    /// The iterate before it, for Nesterov's direction.
    previous: Vec<f64>,
    /// The sum of this epoch's iterates. Empty without averaging.
    sum: Vec<f64>,
    /// For variance reduction, the start of the epoch and the way from there.
    snapshot: Option<(Point, Vec<f64>)>,
    rate: f64,
    epoch: usize,
    stage: Stage,
    /// The rate of the mean's own step, if there are constraints or a lasso.
    landing_rate: Option<f64>,
    /// The most curvature that a batch can have.
    pub curvature: f64,
    /// The most rows in an epoch.
    most_rows: usize,
}

struct Stage {
    epochs: usize,
    left: usize,
    gap: f64,
    /// The epochs in the mean.
    averaged: usize,
}

impl<'a> Stochastic<'a> {
    pub fn new(
        descent: &GradientDescent,
        setup: &Setup<'_>,
        mut rows: Box<dyn Rows + 'a>,
        at: Point,
        seed: u64,
        threads: Threads<'a>,
    ) -> Result<Self> {
        let Setup { space, loss, curvature, .. } = setup;
        let (metric, level) = space.metric.split_at(space.centre.len());
        let count = setup.task.shape.rows;
        let per_weight = count as f64 / setup.spreads.weight;
        let (of_row, sample) = inspect(&mut *rows, descent, setup, metric, level.iter().sum())?;
        let of_row = of_row * per_weight;
        let of_ridge =
            loss.ridge.iter().zip(metric).map(|(ridge, m)| ridge * m).fold(0.0, f64::max);
        let batch = descent.batch_size.unwrap_or(1) as f64;
        let of_others = curvature.map_or(of_row, |it| it.largest) * (batch - 1.0);
        let largest = ((of_row + of_others) / batch + of_ridge).max(1e-100);

        let plain = if descent.variance_reduction { 0.5 } else { 1.0 } / largest;
        let default = match descent.direction() {
            Direction::Plain | Direction::Momentum => plain,
            Direction::Nesterov => plain * (1.0 - descent.beta()),
            Direction::RmsProp | Direction::Adam => {
                plain * 0.1 * (2.0 * at.loss).sqrt().max(1e-150)
            }
        };
        let flattest = curvature.map_or(1.0, |it| it.smallest.max(it.largest / WORST_CONDITION));
        let epochs =
            ((batch / (plain * flattest * sample.unwrap_or(count) as f64)).ceil() as usize).max(2);
        let averages = descent
            .average
            .unwrap_or(descent.learning_rate.is_none() && !descent.variance_reduction);
        let is_plain = space.feasible.is_whole_space() && !setup.task.penalty.has_lasso();
        Ok(Self {
            landing_rate: (!is_plain).then(|| curvature.map_or(largest, |it| it.largest).recip()),
            descent: *descent,
            rows: Some(rows),
            count,
            per_weight,
            samples: sample.is_some(),
            most_rows: count,
            order: Vec::new(),
            scratch: Vec::new(),
            rng: Rng::with_seed(seed),
            threads,
            update: Update::new(descent, space)?,
            iterate: at.x.clone(),
            previous: at.x.clone(),
            sum: vec![0.0; if averages { space.size() } else { 0 }],
            snapshot: descent.variance_reduction.then(|| (at.clone(), at.x.clone())),
            rate: descent.learning_rate.unwrap_or(default),
            epoch: 0,
            stage: Stage { epochs, left: epochs, gap: f64::INFINITY, averaged: 0 },
            curvature: largest,
            at,
        })
    }

    /// The epochs in which the flattest direction gains about a digit.
    pub fn stage_epochs(&self) -> usize {
        self.stage.epochs
    }

    /// Begins again at another rate, and returns the epochs that make about this many steps.
    pub fn reset(&mut self, space: &Space, at: &Point, rate: f64, steps: usize) -> Result<usize> {
        self.at.copy(at);
        (self.iterate, self.previous) = (at.x.clone(), at.x.clone());
        (self.update, self.rate) = (Update::new(&self.descent, space)?, rate);
        (self.epoch, self.stage.averaged) = (0, 0);
        self.most_rows = steps.saturating_mul(self.descent.batch_size.unwrap_or(1));
        Ok(self.most_rows.div_ceil(self.count))
    }

    /// Epoch e has a weight of about e³ in the mean.
    fn average(&mut self, space: &Space, loss: &mut Loss<'_>, steps: usize) -> Result<()> {
        self.stage.averaged += 1;
        let share = 4.0 / (self.stage.averaged + 3) as f64 / steps as f64;
        for (mean, sum) in self.at.x.iter_mut().zip(&mut self.sum) {
            *mean += share * std::mem::take(sum);
        }
        // A mean of feasible points is feasible but for rounding, which a step of no length removes.
        self.update.heading.fill(0.0);
        self.update.apply(1e-20 * self.rate, &mut self.at.x)?;
        space.evaluate(loss, &mut self.at)?;
        if let Some(rate) = self.landing_rate {
            // Noise keeps a mean off its bounds and zeros, until it steps along the whole gradient.
            self.update.plain_step(space, rate, &mut self.at)?;
            space.evaluate(loss, &mut self.at)?;
        }
        Ok(())
    }

    fn end_stage(&mut self, space: &Space, loss: &mut Loss<'_>, gap: f64) -> Result<()> {
        let stage = &mut self.stage;
        let last = space.point(self.iterate.clone(), loss)?;
        if last.loss < self.at.loss - 0.1 * gap {
            // The iterate is still on its way down, and the mean only trails it.
            (self.at, stage.averaged) = (last, 0);
        } else if gap > 0.5 * stage.gap && self.descent.decay == 0.0 {
            (self.rate, stage.epochs) = (0.5 * self.rate, stage.epochs.saturating_mul(2));
        }
        (stage.left, stage.gap) = (stage.epochs, gap);
        Ok(())
    }
}

/// The largest weighted curvature of a row, and the size of a sample if epochs must be samples.
fn inspect(
    rows: &mut dyn Rows,
    descent: &GradientDescent,
    Setup { task, space, spreads, .. }: &Setup<'_>,
    metric: &[f64],
    base: f64,
) -> Result<(f64, Option<usize>)> {
    if let Some(batches) = rows.batches() {
        return Ok((batches.largest_curvature(&space.centre, metric, base, task.threads)?, None));
    }
    let (may_sample, threads) = (descent.shuffle && descent.learning_rate.is_none(), task.threads);
    let (mut largest, mut sample) = (0.0, None);
    rows.each_window(1, threads, &mut |window| {
        let size = window.shape().rows;
        if may_sample
            && size < task.shape.rows
            && window.spreads(threads)?.are_unlike(spreads, size)
        {
            sample = sample.max(Some(size));
        }
        largest = window.largest_curvature(&space.centre, metric, base, threads)?.max(largest);
        Ok(true)
    })?;
    Ok((largest, sample))
}

impl<'a> Stepper<Loss<'a>> for Stochastic<'a> {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.descent.decayed(self.rate, self.epoch.saturating_sub(1))
    }

    fn step(&mut self, space: &Space, loss: &mut Loss<'a>, gap: f64) -> Result<()> {
        if self.stage.left == 0 && self.descent.learning_rate.is_none() && !self.sum.is_empty() {
            self.end_stage(space, loss, gap)?;
        }
        if let Some((start, _)) = &mut self.snapshot {
            start.copy(&self.at);
        }
        let rate = self.descent.decayed(self.rate, self.epoch);
        let steps = self.run_epoch(space, &loss.ridge, rate)?;
        (self.epoch, self.stage.left) = (self.epoch + 1, self.stage.left.saturating_sub(1));
        if !self.sum.is_empty() {
            return self.average(space, loss, steps);
        }
        self.at.x.copy_from_slice(&self.iterate);
        space.evaluate(loss, &mut self.at)
    }
}
