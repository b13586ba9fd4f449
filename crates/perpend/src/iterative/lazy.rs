//! Plain stochastic steps on sparse rows, at the cost of their non-zeros.
//!
//! In a step that does not touch it, a coefficient follows x ← place(a·x − b), with a and b fixed for
//! the epoch. So it is left alone until a row needs it, and then takes all those steps at once.

use super::{Direction, GradientDescent, Point, Space};
use crate::constraint::clamp;
use crate::data::{Arrays, Batch, Sparse};
use crate::set::shrink;

pub struct Lazy<'a> {
    space: &'a Space,
    unknowns: Vec<Unknown>,
    /// The centred columns and the level, which every step touches.
    always: Vec<usize>,
    touched: Vec<usize>,
    is_restricted: bool,
    /// 0 under variance reduction, where the gradient is a change since the snapshot.
    share: f64,
    steps: usize,
}

/// What a step needs of one unknown, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Unknown {
    x: f64,
    /// The number of steps that `x` has taken, and the sum of where they led.
    steps: usize,
    sum: f64,
    slope: f64,
    rate: f64,
    ridge: f64,
    /// Its value and gradient at the snapshot, or zeros.
    start: f64,
    pull: f64,
}

impl<'a> Lazy<'a> {
    /// Whether the method moves each coefficient on its own.
    pub fn suits(descent: &GradientDescent) -> bool {
        descent.batch_size.is_some()
            && descent.direction() == Direction::Plain
            && descent.clip.is_none()
    }

    /// `None` if constraints tie the coefficients together, or the ridge alone would overshoot.
    pub fn new(
        space: &'a Space,
        x: &[f64],
        ridge: &[f64],
        rate: f64,
        snapshot: Option<&Point>,
    ) -> Option<Self> {
        let unknown = |j: usize| {
            let (start, pull) = snapshot.map_or((0.0, 0.0), |it| (it.x[j], it.gradient[j]));
            let (rate, ridge) = (rate * space.metric[j], ridge[j]);
            let it = Unknown { x: x[j], steps: 0, sum: 0.0, slope: 0.0, rate, ridge, start, pull };
            (rate * ridge < 1.0).then_some(it)
        };
        let feasible = &space.feasible;
        if !feasible.is_region() || feasible.region.equality.is_some() {
            return None;
        }
        Some(Self {
            unknowns: (0..x.len()).map(unknown).collect::<Option<_>>()?,
            always: (0..x.len()).filter(|&j| space.centre.get(j) != Some(&0.0)).collect(),
            touched: Vec::new(),
            is_restricted: !feasible.is_whole_space() || space.lasso.iter().any(|&it| it > 0.0),
            share: if snapshot.is_some() { 0.0 } else { 1.0 },
            steps: 0,
            space,
        })
    }

    pub fn step(&mut self, rows: &Arrays<'_>, x: &Sparse<'_>, batch: Batch<'_>) {
        // The level is a column of zeros, centred at −1.
        let space = self.space;
        let centre = |j: usize| space.centre.get(j).copied().unwrap_or(-1.0);
        let offset: f64 = (0..self.always.len())
            .map(|k| -centre(self.always[k]) * self.touch(self.always[k]))
            .sum();
        let mut mean = 0.0;
        for (k, &row) in batch.rows.iter().enumerate() {
            batch.coming.get(k).inspect(|&&later| rows.fetch(later));
            let (indices, values) = x.line(row);
            let entries = indices.iter().map(|&j| j as usize).zip(values);
            let fitted = entries.clone().fold(offset, |sum, (j, x)| sum + x * self.touch(j));
            let weighted = rows.weigh(batch, row, fitted, self.share);
            entries.for_each(|(j, x)| self.unknowns[j].slope += weighted * x);
            mean += weighted;
        }
        self.always.iter().for_each(|&j| self.unknowns[j].slope -= mean * centre(j));
        for &j in &self.touched {
            let x = self.next(j);
            let unknown = &mut self.unknowns[j];
            (unknown.x, unknown.sum, unknown.slope) = (x, unknown.sum + x, 0.0);
        }
        self.touched.clear();
        self.steps += 1;
    }

    /// Writes the iterate, and adds those of all steps, less their `mean`, to `sum`.
    pub fn finish(mut self, x: &mut [f64], sum: &mut [f64], mean: &[f64]) {
        for (j, x) in x.iter_mut().enumerate() {
            self.catch_up(j, self.steps - self.unknowns[j].steps);
            *x = self.unknowns[j].x;
        }
        for ((sum, unknown), mean) in sum.iter_mut().zip(&self.unknowns).zip(mean) {
            *sum += unknown.sum - self.steps as f64 * mean;
        }
    }

    /// Enters an unknown in this step, and returns its way from the snapshot.
    #[inline(always)]
    fn touch(&mut self, j: usize) -> f64 {
        if let Some(missed) = self.steps.checked_sub(self.unknowns[j].steps) {
            self.catch_up(j, missed);
            self.unknowns[j].steps = self.steps + 1;
            self.touched.push(j);
        }
        self.unknowns[j].x - self.unknowns[j].start
    }

    #[inline(always)]
    fn next(&self, j: usize) -> f64 {
        let Unknown { x, slope, rate, ridge, start, pull, .. } = self.unknowns[j];
        let moved = x - rate * (slope + ridge * (x - start) + pull);
        if !self.is_restricted {
            return moved;
        }
        let (lower, upper) = self.space.feasible.region.bounds_of(j);
        clamp(shrink(moved, rate * self.space.lasso[j]), lower, upper)
    }

    /// Between zero and the bounds, each move is a = 1 − `fade` times the one before.
    #[inline(always)]
    fn catch_up(&mut self, j: usize, missed: usize) {
        let mut left = missed as f64;
        loop {
            let (next, Unknown { x, rate, ridge, .. }) = (self.next(j), self.unknowns[j]);
            let (first, fade) = (next - x, rate * ridge);
            if first == 0.0 || left == 0.0 || !first.is_finite() {
                self.unknowns[j].sum += left * x;
                return;
            }
            let log = if fade > 0.0 { (-fade).ln_1p() } else { 0.0 };
            let moves =
                |steps: f64| if fade > 0.0 { -(steps * log).exp_m1() / fade } else { steps };
            let (mut steps, mut way, room) =
                (left, moves(left), (self.barrier(j, next, first) - x) / first);
            if way > room {
                let fitting = if fade > 0.0 { (-fade * room).ln_1p() / log } else { room };
                steps = (fitting * (1.0 - 1e-9)).floor().max(1.0).min(left);
                way = moves(steps);
            }
            let ways = match steps * fade {
                ..1e-6 => 0.5 * steps * (steps + 1.0),
                _ => (steps - (1.0 - fade) * way) / fade,
            };
            let unknown = &mut self.unknowns[j];
            unknown.sum += steps * x + first * ways;
            unknown.x = if steps == 1.0 { next } else { x + first * way };
            left -= steps;
        }
    }

    /// The first bound or kink from `next` on, in the direction of `heading`.
    #[inline(always)]
    fn barrier(&self, j: usize, next: f64, heading: f64) -> f64 {
        let (mut lower, mut upper) = self.space.feasible.region.bounds_of(j);
        if self.space.lasso[j] > 0.0 {
            lower = if next >= 0.0 { lower.max(0.0) } else { lower };
            upper = if next <= 0.0 { upper.min(0.0) } else { upper };
        }
        if heading > 0.0 { upper } else { lower }
    }
}
