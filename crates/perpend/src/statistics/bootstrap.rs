//! Refits on resamples of the rows.

use fastrand::Rng;

use super::{Level, Observations};
use crate::{Arrays, Data, Error, Fit, Result, Settings, Threads, Unknown};

/// So many take 8 GiB.
const MOST_VALUES: usize = 1 << 30;

/// The unknowns as fitted to resamples of the rows. Their spread is no confidence interval: near a
/// bound or under a penalty it covers the truth far less often than it seems to.
#[derive(Clone, Debug)]
pub struct Stability {
    /// For each resample, the coefficients and then the intercept.
    pub values: Vec<f64>,
    /// The number of coefficients.
    pub columns: usize,
    /// The number of resamples that were not solved. They count with their best points.
    pub unsolved: usize,
}

/// How one unknown varies over the resamples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The mean of the values.
    pub mean: f64,
    /// Their sample deviation.
    pub deviation: f64,
    /// The lower end of the middle share of the values.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The share of the values that are not zero.
    pub nonzero: f64,
}

impl Stability {
    /// The number of resamples.
    pub fn resamples(&self) -> usize {
        self.values.len() / (self.columns + 1)
    }

    /// The spread of one unknown; NaN if the fit has no such column.
    pub fn of(&self, unknown: Unknown, middle: Level) -> Spread {
        let Some(index) = unknown.index(self.columns) else {
            let none = f64::NAN;
            return Spread { mean: none, deviation: none, low: none, high: none, nonzero: none };
        };
        let own = self.values.iter().skip(index).step_by(self.columns + 1);
        let mut values = Vec::from_iter(own.copied());
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len() as f64;
        let quantile = |share: f64| {
            let at = share * (count - 1.0);
            let (below, above) = (values[at as usize], values[at.ceil() as usize]);
            below + at.fract() * (above - below)
        };
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Spread {
            mean,
            deviation: (squares / (count - 1.0)).sqrt(),
            low: quantile(0.5 - 0.5 * middle.share()),
            high: quantile(0.5 + 0.5 * middle.share()),
            nonzero: values.iter().filter(|&&value| value != 0.0).count() as f64 / count,
        }
    }
}

impl Fit {
    /// Solves the same problem on resamples of the training rows, which are held in memory. Each
    /// depends on the seed and its own number alone, so the threads do not change the result.
    pub fn bootstrap(
        &self,
        rows: Observations<'_>,
        resamples: usize,
        seed: u64,
        threads: Threads<'_>,
    ) -> Result<Stability> {
        let columns = self.columns();
        if resamples < 2 || resamples.saturating_mul(columns + 1) > MOST_VALUES {
            let rule = "at least 2, and at most 2^30 over the number of coefficients";
            return Err(Error::setting("resamples", resamples, rule));
        }
        self.specification()?;
        rows.in_memory(self, threads, |rows| {
            self.recognise(rows, threads)?;
            let mut seeds = Rng::with_seed(seed);
            let seeds = Vec::from_iter((0..resamples).map(|_| seeds.u64(..)));
            let mut values = vec![0.0; resamples * (columns + 1)];
            let share = resamples.div_ceil(threads.count());
            let parts = seeds.chunks(share).zip(values.chunks_mut(share * (columns + 1)));
            let unsolved = threads
                .map(parts, |(seeds, values)| self.resample(rows, seeds, values, threads.single()));
            let unsolved = unsolved.into_iter().sum::<Result<_>>()?;
            Ok(Stability { values, columns, unsolved })
        })
    }

    /// Writes the unknowns for each seed, and counts those not solved. No row is copied: one that is
    /// drawn twice gets twice its weight.
    fn resample(
        &self,
        rows: Arrays<'_>,
        seeds: &[u64],
        values: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<usize> {
        let counted = Vec::from_iter(rows.dense.counted_rows());
        let (mut weights, mut unsolved) = (vec![0.0; rows.x().shape().0], 0);
        for (&seed, values) in seeds.iter().zip(values.chunks_mut(self.columns() + 1)) {
            threads.check()?;
            let mut rng = Rng::with_seed(seed);
            weights.fill(0.0);
            let drawn = counted.iter().map(|_| counted[rng.usize(..counted.len())]);
            drawn.for_each(|row| weights[row] += rows.dense.weight(row));
            let fit = self.refit(&rows.weighted(&weights)?, threads)?;
            values.copy_from_slice(&fit.unknowns(0));
            unsolved += usize::from(fit.status.is_failure());
        }
        Ok(unsolved)
    }

    /// The same problem on other rows or weights.
    pub(super) fn refit(&self, rows: &dyn Data, threads: Threads<'_>) -> Result<Fit> {
        if self.method == "components" {
            return Err(Error::unsupported("a fit of principal components cannot be repeated"));
        }
        let settings = Settings { threads, ..Settings::default() };
        self.specification()?.problem(rows).solve_with(&settings)
    }
}
