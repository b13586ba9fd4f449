//! What gradient steps keep for each column.

use serde::{Deserialize, Serialize};

/// A column's first values may mislead about its scale.
pub const YOUNG: f64 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Columns {
    /// The iterate.
    pub coef: Vec<f64>,
    /// The mean of the later iterates.
    pub average: Vec<f64>,
    /// Zero where the rows are not centred.
    pub mean: Vec<f64>,
    /// The mean square about that.
    spread: Vec<f64>,
    /// The rows that had an entry in this column.
    count: Vec<f64>,
}

impl Columns {
    pub fn at(start: Vec<f64>) -> Self {
        let zeros = || vec![0.0; start.len()];
        Self { mean: zeros(), spread: zeros(), count: zeros(), average: start.clone(), coef: start }
    }

    pub fn has_length(&self, length: usize) -> bool {
        self.mean.len() == length && self.lists().iter().all(|list| list.len() == length)
    }

    /// All but the means, which sparse rows leave alone.
    fn lists(&self) -> [&Vec<f64>; 4] {
        [&self.coef, &self.average, &self.spread, &self.count]
    }

    fn lists_mut(&mut self) -> [&mut Vec<f64>; 4] {
        [&mut self.coef, &mut self.average, &mut self.spread, &mut self.count]
    }

    /// Becomes a copy of some of `all`.
    #[inline(always)]
    pub fn gather(&mut self, all: &Self, picks: &[u32]) {
        self.mean.resize(picks.len(), 0.0);
        for (some, all) in self.lists_mut().into_iter().zip(all.lists()) {
            some.clear();
            some.extend(picks.iter().map(|&j| all[j as usize]));
        }
    }

    /// Puts such a copy back.
    #[inline(always)]
    pub fn scatter(&self, all: &mut Self, picks: &[u32]) {
        for (some, all) in self.lists().into_iter().zip(all.lists_mut()) {
            picks.iter().zip(some).for_each(|(&j, &value)| all[j as usize] = value);
        }
    }

    /// Shrinks a young coefficient that was learned from much smaller values than this row's.
    pub fn temper(&mut self, x: &[f64], centred: bool) {
        for (j, &x) in x.iter().enumerate().filter(|it| (1.0..YOUNG).contains(&self.count[it.0])) {
            let square = (if centred { x - self.mean[j] } else { x }).powi(2);
            if square > 4.0 * self.spread[j] {
                let shrink = 2.0 * (self.spread[j] / square).sqrt();
                self.coef[j] *= shrink;
                self.average[j] *= shrink;
            }
        }
    }

    /// Takes a row into the means and spreads, where it has at least the given share, and centres
    /// it. `metric` becomes the reciprocal of each spread, or zero if there is none yet.
    #[inline(always)]
    pub fn observe(&mut self, x: &mut [f64], centred: bool, least_share: f64, metric: &mut [f64]) {
        let (size, centring) = (x.len(), f64::from(centred));
        let (mean, spread, count) =
            (&mut self.mean[..size], &mut self.spread[..size], &mut self.count[..size]);
        for (j, (x, metric)) in x.iter_mut().zip(metric).enumerate() {
            count[j] += 1.0;
            let share = larger(count[j].recip(), least_share);
            let gap = *x - centring * mean[j];
            mean[j] += centring * share * gap;
            *x = gap - centring * share * gap;
            spread[j] += share * (*x * gap - spread[j]);
            *metric = if spread[j] > 1e-300 { spread[j].recip() } else { 0.0 };
        }
    }

    /// Moves each average toward its iterate.
    #[inline(always)]
    pub fn follow(&mut self, least_share: f64) {
        for ((average, coef), &count) in self.average.iter_mut().zip(&self.coef).zip(&self.count) {
            *average += share_of_average(count, least_share) * (coef - *average);
        }
    }
}

/// This share for the newest of `count` iterates weighs iterate t by about t³.
#[inline(always)]
pub fn share_of_average(count: f64, least: f64) -> f64 {
    larger(4.0 / (count + 3.0), least)
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
