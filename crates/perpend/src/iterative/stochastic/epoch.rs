//! One epoch: the order of the rows, their batches, and a step for each.

use super::Stochastic;
use crate::data::{Arrays, Batch, Batches, Combination};
use crate::iterative::lazy::Lazy;
use crate::iterative::loss::combination;
use crate::iterative::{Direction, Space};
use crate::simd::vectorised;
use crate::{Error, Result};

/// A row is fetched from memory this many rows before it is needed.
const LOOKAHEAD: usize = 8;
const STEPS_BETWEEN_CHECKS: usize = 256;

impl Stochastic<'_> {
    /// Returns the number of steps.
    pub(super) fn run_epoch(&mut self, space: &Space, ridge: &[f64], rate: f64) -> Result<usize> {
        let (size, mut left) = (self.descent.batch_size.unwrap_or(1), self.most_rows);
        let Some(mut rows) = self.rows.take() else { return Ok(0) };
        let mut order = std::mem::take(&mut self.order);
        let (seed, threads) = (self.samples.then(|| self.rng.u64(..)), self.threads);
        if let Some(batches) = rows.batches() {
            order.clear();
            batches.list_rows(&mut order);
            let taken = self.shuffle(&mut order, left);
            self.run_elsewhere(batches, &order[..taken], space, ridge, rate)?;
            left -= taken;
        } else {
            let visit = &mut |window: Arrays<'_>| {
                order.clear();
                order.extend(window.dense.counted_rows());
                let taken = self.shuffle(&mut order, left);
                self.run_window(&window, &order[..taken], space, ridge, rate)?;
                left -= taken;
                Ok(left > 0 || self.most_rows == self.count)
            };
            match seed {
                Some(seed) => rows.sample(seed, threads, visit)?,
                None => rows.each_window(size, threads, visit)?,
            };
        }
        (self.rows, self.order) = (Some(rows), order);
        Ok((self.most_rows - left).div_ceil(size))
    }

    /// Draws at most `wanted` rows to the front, and returns their number.
    fn shuffle(&mut self, order: &mut [usize], wanted: usize) -> usize {
        let (count, taken) = (order.len(), order.len().min(wanted));
        if self.descent.shuffle {
            (0..taken).for_each(|k| order.swap(k, self.rng.usize(k..count)));
        }
        taken
    }

    fn run_elsewhere(
        &mut self,
        rows: &mut dyn Batches,
        order: &[usize],
        space: &Space,
        ridge: &[f64],
        rate: f64,
    ) -> Result<()> {
        let size = self.descent.batch_size.unwrap_or(1);
        rows.arrange(order)?;
        for first in (0..order.len()).step_by(size) {
            self.threads.check()?;
            let places = first..order.len().min(first + size);
            let per_weight = self.per_weight / places.len() as f64;
            self.take_step(space, ridge, rate, |at, slopes, _| {
                rows.batch_gradient(places, per_weight, at, slopes)
            })?;
        }
        Ok(())
    }

    fn run_window(
        &mut self,
        rows: &Arrays<'_>,
        order: &[usize],
        space: &Space,
        ridge: &[f64],
        rate: f64,
    ) -> Result<()> {
        let (size, per_weight, threads) =
            (self.descent.batch_size.unwrap_or(1), self.per_weight, self.threads);
        let unchecked = STEPS_BETWEEN_CHECKS.div_ceil(size).next_power_of_two() - 1;
        let batches = order.chunks(size).enumerate().map(|(step, rows)| {
            if step & unchecked == 0 {
                threads.check()?;
            }
            let coming = order.get(step * size + LOOKAHEAD..).unwrap_or_default();
            Ok::<_, Error>(Batch { rows, coming, per_weight: per_weight / rows.len() as f64 })
        });
        let start = self.snapshot.as_ref().map(|it| &it.0);
        if let Some(x) = rows.sparse.filter(|_| Lazy::suits(&self.descent))
            && let Some(mut lazy) = Lazy::new(space, &self.iterate, ridge, rate, start)
        {
            batches.into_iter().try_for_each(|batch| batch.map(|it| lazy.step(rows, x, it)))?;
            lazy.finish(&mut self.iterate, &mut self.sum, &self.at.x);
            return Ok(());
        }
        let ridge = if ridge.iter().any(|&ridge| ridge > 0.0) { ridge } else { &[] };
        vectorised(
            #[inline(always)]
            || {
                for batch in batches.clone() {
                    let batch = batch?;
                    self.take_step(
                        space,
                        ridge,
                        rate,
                        #[inline(always)]
                        |at, slopes, scratch| Ok(rows.batch_gradient(batch, at, slopes, scratch)),
                    )?;
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn take_step(
        &mut self,
        space: &Space,
        ridge: &[f64],
        rate: f64,
        gradient: impl FnOnce(Combination<'_>, &mut [f64], &mut Vec<f64>) -> Result<f64>,
    ) -> Result<()> {
        let Self { descent, update, iterate, previous, sum, snapshot, scratch, .. } = self;
        if descent.direction() == Direction::Nesterov {
            let beta = descent.beta();
            for (x, previous) in iterate.iter_mut().zip(&mut *previous) {
                (*x, *previous) = (*x + beta * (*x - *previous), *x);
            }
        }
        // The gradient is linear, so its change since the snapshot needs no target.
        let (x, share) = match snapshot {
            Some((start, way)) => {
                way.iter_mut()
                    .zip(&*iterate)
                    .zip(&start.x)
                    .for_each(|((way, x), start)| *way = x - start);
                (&*way, 0.0)
            }
            None => (&*iterate, 1.0),
        };
        let (slopes, level) = update.heading.split_at_mut(space.centre.len());
        level.fill(gradient(combination(&space.centre, x, share), slopes, scratch)?);
        update.heading.iter_mut().zip(x).zip(ridge).for_each(|((g, x), ridge)| *g += ridge * x);
        if let Some((start, _)) = snapshot {
            update.heading.iter_mut().zip(&start.gradient).for_each(|(g, full)| *g += full);
        }
        update.observe(space);
        update.apply(rate, iterate)?;
        sum.iter_mut().zip(&*iterate).zip(&self.at.x).for_each(|((sum, x), mean)| *sum += x - mean);
        Ok(())
    }
}
