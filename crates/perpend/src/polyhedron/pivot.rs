//! The steps of the dual active-set method. With the whitened held lines as Q R, removing their
//! excesses e takes the step −Q R'⁻¹ e, and adds R⁻¹ R'⁻¹ e to their forces.

use super::line::{LONGEST, Place};
use super::{Metric, Polyhedron, Ray, Scratch};
use crate::linalg::{Real, length};

/// Limits that disagree by less than this share of their terms do not contradict each other.
const CONTRADICTION: f64 = 5e-13;

impl<T: Real> Polyhedron<T> {
    /// Brings every held line back to its kink.
    pub(super) fn restore(&mut self, metric: &impl Metric<T>, point: &mut [T]) {
        self.measure_excesses(point);
        self.remove_excesses(metric, point);
    }

    fn measure_excesses(&mut self, point: &[T]) {
        let excess = |&(line, _): &(usize, f64)| match self.lines[line].place {
            Place::Kink(kink) => self.lines[line].excess(point, kink),
            Place::Slope(_) => T::ZERO,
        };
        self.scratch.excesses.clear();
        self.scratch.excesses.extend(self.held.iter().map(excess));
    }

    /// Holds a line at the kink that it has crossed by `excess`, or proves that nothing can.
    pub(super) fn hold(
        &mut self,
        metric: &impl Metric<T>,
        point: &mut [T],
        line: usize,
        kink: usize,
        excess: T,
    ) -> Option<Ray> {
        let resting = std::mem::replace(&mut self.lines[line].place, Place::Kink(kink));
        let sign = if excess > T::ZERO { 1.0 } else { -1.0 };
        for attempt in 0.. {
            let length = self.whiten(metric, line);
            if self.extend_basis(length) {
                self.scratch.excesses.clear();
                self.scratch.excesses.resize(self.held.len(), T::ZERO);
                self.scratch.excesses.push(excess);
                self.held.push((line, length));
                self.remove_excesses(metric, point);
                break;
            }
            // The line is a combination of the held ones. It can take over their force, and the
            // point does not move.
            let Scratch { shares, changes, .. } = &mut self.scratch;
            changes.clear();
            changes.extend(shares.iter().map(|share| share.times(-sign)));
            self.basis.backward(changes);
            for (change, held) in changes.iter_mut().zip(&self.held) {
                if change.size() * held.1 <= self.blur * length {
                    *change = T::ZERO;
                }
            }
            if attempt == 0 && self.gap(point, line, excess).is_none() {
                (self.lines[line].place, self.is_excused[line]) = (resting, true);
                break;
            }
            let any = T::from(f64::INFINITY);
            let own = self.lines[line].room(T::from(sign), any);
            match (self.first_to_let_go(own.map_or(any, |own| own.0)), own) {
                (Some((share, position, slope)), _) => {
                    self.lines[line].force = self.lines[line].force + share.times(sign);
                    self.change_forces(share);
                    self.let_go(position, slope);
                }
                (_, Some((share, slope))) => {
                    self.change_forces(share);
                    self.lines[line].rest_on(slope);
                    break;
                }
                _ => {
                    let gap = self.gap(point, line, excess);
                    self.lines[line].place = resting;
                    let held = self.held.iter().zip(&self.scratch.changes);
                    let others = held.map(|(held, change)| (held.0, change.to_f64()));
                    let lines = others.filter(|it| it.1 != 0.0).chain([(line, sign)]).collect();
                    return Some(Ray { lines, gap: gap.unwrap_or(excess.size()) });
                }
            }
        }
        None
    }

    /// What is left of a dependent line's excess once the held lines are exactly on their kinks.
    /// `None` if that is only rounding.
    fn gap(&mut self, point: &[T], line: usize, excess: T) -> Option<f64> {
        self.measure_excesses(point);
        let Scratch { excesses, changes, .. } = &self.scratch;
        let own = if excess > T::ZERO { excess } else { -excess };
        let gap = (own + T::dot(excesses, changes)).to_f64();
        let is_beyond_rounding = |terms: &dyn Fn(usize) -> f64| {
            let held = self.held.iter().zip(changes).filter(|it| *it.1 != T::ZERO);
            let size = terms(line) + held.map(|(held, c)| c.size() * terms(held.0)).sum::<f64>();
            gap > CONTRADICTION * size + 1e-3 * own.to_f64()
        };
        let most = LONGEST * point.iter().map(|value| value.size()).sum::<f64>();
        (is_beyond_rounding(&|_| most)
            || is_beyond_rounding(&|line| self.lines[line].weigh(|j| point[j].size())))
        .then_some(gap)
    }

    /// Steps until the excesses are gone, and lets go of each line whose force runs out on the way.
    fn remove_excesses(&mut self, metric: &impl Metric<T>, point: &mut [T]) {
        self.scratch.whitened.fill(T::ZERO);
        loop {
            let Scratch { excesses, shares, changes, .. } = &mut self.scratch;
            shares.clone_from(excesses);
            self.basis.forward(shares);
            changes.clone_from(shares);
            self.basis.backward(changes);
            let stop = self.first_to_let_go(T::from(1.0));
            let share = stop.map_or(T::from(1.0), |stop| stop.0);
            self.change_forces(share);
            self.basis.add_combination(&mut self.scratch.whitened, -share, &self.scratch.shares);
            let Some((_, position, slope)) = stop else { break };
            self.let_go(position, slope);
            self.scratch.excesses.remove(position);
            self.scratch.excesses.iter_mut().for_each(|e| *e = *e * (T::from(1.0) - share));
        }
        self.advance(metric, point);
    }

    /// The share of the changes, below `most`, at which a force first reaches a slope. With it come
    /// its position and that slope.
    fn first_to_let_go(&self, mut most: T) -> Option<(T, usize, usize)> {
        let mut first = None;
        for (position, (held, &change)) in self.held.iter().zip(&self.scratch.changes).enumerate() {
            if let Some((share, slope)) = self.lines[held.0].room(change, most) {
                (most, first) = (share, Some((share, position, slope)));
            }
        }
        first
    }

    fn change_forces(&mut self, share: T) {
        for (held, &change) in self.held.iter().zip(&self.scratch.changes) {
            self.lines[held.0].force = self.lines[held.0].force + share * change;
        }
    }

    fn let_go(&mut self, position: usize, slope: usize) {
        self.lines[self.held.remove(position).0].rest_on(slope);
        self.basis.remove(position);
        self.is_excused.fill(false);
    }

    /// Whitens a line into the scratch space, and returns its length.
    pub(super) fn whiten(&mut self, metric: &impl Metric<T>, index: usize) -> f64 {
        let (line, Scratch { dense, whitened, .. }) = (&self.lines[index], &mut self.scratch);
        dense.fill(T::ZERO);
        dense[line.first..][..line.factors.len()].copy_from_slice(&line.factors);
        let (moving, giving) = whitened.split_at_mut(metric.size());
        metric.whiten(dense, moving);
        giving.fill(T::ZERO);
        if line.cost.give > 0.0 {
            let own = self.lines[..index].iter().filter(|line| line.cost.give > 0.0).count();
            giving[own] = T::from(line.cost.give).sqrt();
        }
        length(whitened)
    }

    /// Adds the whitened line of this length to the basis, unless it depends on those there.
    pub(super) fn extend_basis(&mut self, length: f64) -> bool {
        let Scratch { whitened, shares, .. } = &mut self.scratch;
        let is_new = self.basis.split(whitened, shares) > self.blur * length;
        if is_new {
            self.basis.push(whitened, shares);
        }
        is_new
    }

    /// Takes the whitened step in the scratch space.
    pub(super) fn advance(&mut self, metric: &impl Metric<T>, point: &mut [T]) {
        let Scratch { dense: step, whitened, .. } = &mut self.scratch;
        step.fill(T::ZERO);
        metric.add_step(&mut whitened[..metric.size()], step);
        for ((value, travel), &step) in point.iter_mut().zip(&mut self.travel).zip(&*step) {
            (*value, *travel) = (*value + step, *travel + step.size());
        }
    }
}
