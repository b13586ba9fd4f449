//! Minimises a definite quadratic plus piecewise linear costs of linear functions of the point:
//! bounds, rows, soft rows and a lasso alike.
//!
//! It is the dual active-set method of Goldfarb and Idnani. From the minimum without walls, it takes
//! the line that is most out of place, holds it at its kink, and lets go of any whose force leaves
//! its range. The dual objective rises all the way, so it needs no feasible start, and it ends.

mod line;
mod pivot;
mod shortlist;

use line::Place;
pub use line::{Cost, Line};
use shortlist::{Displaced, Shortlist};

use crate::linalg::{Basis, Real};
use crate::{Result, Threads};

/// A line that is out of place by this share of its terms is in place.
const CLOSE_ENOUGH: f64 = 2e-14;

/// A move is taken to be this many roundings off.
const ROUNDINGS: f64 = 8.0;

/// The Hessian H = L L'. Coordinates that it leaves out stay where they are.
pub trait Metric<T> {
    /// The number of coordinates that can move.
    fn size(&self) -> usize;

    /// Writes L⁻¹ v.
    fn whiten(&self, v: &[T], whitened: &mut [T]);

    /// step += L'⁻¹ w. It may overwrite w.
    fn add_step(&self, whitened: &mut [T], step: &mut [T]);
}

/// A diagonal Hessian, given by L⁻¹.
pub struct Diagonal(pub Vec<f64>);

impl<T: Real> Metric<T> for Diagonal {
    fn size(&self) -> usize {
        self.0.len()
    }

    fn whiten(&self, v: &[T], whitened: &mut [T]) {
        whitened.iter_mut().zip(v).zip(&self.0).for_each(|((w, v), &root)| *w = v.times(root));
    }

    fn add_step(&self, whitened: &mut [T], step: &mut [T]) {
        let terms = step.iter_mut().zip(&*whitened).zip(&self.0);
        terms.for_each(|((step, w), &root)| *step = *step + w.times(root));
    }
}

/// Proof that no point meets some lines: this combination of them is zero on every coordinate that
/// can move, yet must be below `-gap`.
pub struct Ray {
    pub lines: Vec<(usize, f64)>,
    pub gap: f64,
}

#[derive(Clone)]
pub struct Polyhedron<T> {
    lines: Vec<Line<T>>,
    /// The share of a whitened line that must be new for it to count as independent.
    pub blur: f64,
    /// The lines at their kinks, with the length of each once whitened.
    held: Vec<(usize, f64)>,
    /// The whitened lines that are held. Each line that gives way adds a dimension of its own.
    basis: Basis<T>,
    /// Lines that the held ones imply, and that only rounding puts out of place.
    is_excused: Vec<bool>,
    /// How far each coordinate has moved in this call, which measures its rounding.
    travel: Vec<f64>,
    shortlist: Shortlist,
    scratch: Scratch<T>,
}

#[derive(Clone)]
struct Scratch<T> {
    /// One entry for each coordinate.
    dense: Vec<T>,
    whitened: Vec<T>,
    /// One entry for each held line.
    excesses: Vec<T>,
    shares: Vec<T>,
    changes: Vec<T>,
}

impl<T: Real> Polyhedron<T> {
    /// For points of `size` coordinates.
    pub fn new(lines: Vec<Line<T>>, size: usize) -> Self {
        let (dense, none) = (vec![T::ZERO; size], Vec::new);
        Self {
            blur: 100.0 * T::EPSILON,
            held: Vec::new(),
            basis: Basis::new(1),
            is_excused: vec![false; lines.len()],
            travel: vec![0.0; size],
            shortlist: Shortlist::default(),
            scratch: Scratch {
                dense,
                whitened: none(),
                excesses: none(),
                shares: none(),
                changes: none(),
            },
            lines,
        }
    }

    /// What the caller's line was multiplied by.
    pub fn scale_of(&self, line: usize) -> f64 {
        self.lines[line].scale
    }

    /// The multiplier of a line, in the caller's units.
    pub fn force(&self, line: usize) -> f64 {
        self.lines[line].force.to_f64() * self.lines[line].scale
    }

    /// sum += factor · line, in the caller's units.
    pub fn add_line(&self, line: usize, factor: f64, sum: &mut [T]) {
        let line = &self.lines[line];
        T::add_scaled(&mut sum[line.first..], T::from(factor / line.scale), &line.factors);
    }

    /// gradient += Σ force · line. Returns the largest sum of the sizes of an entry's terms.
    pub fn add_forces(&self, gradient: &mut [T]) -> f64 {
        let pressing = self.lines.iter().filter(|line| line.force != T::ZERO);
        pressing.fold(0.0, |size, line| {
            T::add_scaled(&mut gradient[line.first..], line.force, &line.factors);
            size + line.force.size()
        })
    }

    /// What the forces lack of being exact multipliers at `point`, as a duality gap.
    pub fn complementarity(&self, point: &[T]) -> f64 {
        let beyond_rounding = |line: &Line<T>, excess: T| {
            // Double precision must leave room for its own rounding. Past it, nothing can do better.
            let rounding = if T::IS_EXTENDED { -2.0 * CLOSE_ENOUGH } else { f64::EPSILON };
            (excess.size() + rounding * line.weigh(|j| point[j].size())).max(0.0)
        };
        let gap = |line: &Line<T>| match (line.place, line.crossing(point)) {
            (Place::Kink(kink), _) => {
                let (before, after) = (line.cost.slopes[kink], line.cost.slopes[kink + 1]);
                let (range, excess) =
                    (Some(after - before).filter(|it| it.is_finite()), line.excess(point, kink));
                let is_exact = line.factors.len() == 1 && excess == T::ZERO;
                if is_exact {
                    0.0
                } else {
                    range.unwrap_or(line.force.size()) * beyond_rounding(line, excess)
                }
            }
            // Crossing a wall is a violation, which is judged apart.
            (_, Some((kink, excess))) => Some(line.cost.slopes[kink + 1] - line.cost.slopes[kink])
                .filter(|range| range.is_finite())
                .map_or(0.0, |range| range * beyond_rounding(line, excess)),
            (_, None) => 0.0,
        };
        self.lines.iter().map(gap).sum()
    }

    /// Must be called when the metric has changed. The held lines stay, as a guess.
    pub fn adopt(&mut self, metric: &impl Metric<T>) {
        let giving = self.lines.iter().filter(|line| line.cost.give > 0.0).count();
        let length = (metric.size() + giving).max(1);
        if length != self.scratch.whitened.len() {
            self.scratch.whitened.resize(length, T::ZERO);
            self.basis = Basis::new(length);
        }
        self.basis.clear();
        let mut held = std::mem::take(&mut self.held);
        held.retain_mut(|(line, length)| {
            *length = self.whiten(metric, *line);
            let is_new = self.extend_basis(*length);
            if !is_new {
                self.lines[*line].release();
            }
            is_new
        });
        self.held = held;
    }

    /// Moves `point`, where the quadratic has this `gradient`, to the minimum. It starts from the
    /// lines that were held last time, so a second call refines the first.
    pub fn minimise(
        &mut self,
        metric: &impl Metric<T>,
        point: &mut [T],
        gradient: &[T],
        threads: Threads<'_>,
    ) -> Result<Option<Ray>> {
        if self.scratch.whitened.is_empty() {
            self.adopt(metric);
        }
        // In extended precision, what is this small beside the whole point is only rounding.
        self.travel.fill(if T::IS_EXTENDED { crate::linalg::length(point) } else { 0.0 });
        self.is_excused.fill(false);
        let mut residual = std::mem::take(&mut self.scratch.dense);
        residual.copy_from_slice(gradient);
        self.add_forces(&mut residual);
        residual.iter_mut().for_each(|entry| *entry = -*entry);
        metric.whiten(&residual, &mut self.scratch.whitened[..metric.size()]);
        self.scratch.dense = residual;
        self.advance(metric, point);
        self.restore(metric, point);

        // Only rounding can make it go round in circles.
        let mut is_restored = false;
        for _ in 0..100 + 20 * self.lines.len() {
            threads.check()?;
            match self.most_displaced(point) {
                Some(Displaced { line, kink, excess, .. }) => {
                    if let Some(ray) = self.hold(metric, point, line, kink, excess) {
                        return Ok(Some(ray));
                    }
                    is_restored = false;
                }
                None if is_restored => break,
                None => {
                    self.restore(metric, point);
                    is_restored = true;
                }
            }
        }
        self.snap(point);
        Ok(None)
    }

    /// The most that rounding has moved any coordinate in the last call.
    pub fn most_rounding(&self) -> f64 {
        (0..self.travel.len()).map(|j| self.rounding(j)).fold(0.0, f64::max)
    }

    fn rounding(&self, coordinate: usize) -> f64 {
        ROUNDINGS * T::EPSILON * self.travel[coordinate]
    }

    /// Puts on their kinks the coordinates that are held there, or that only rounding keeps off.
    fn snap(&self, point: &mut [T]) {
        for (j, value) in point.iter_mut().enumerate() {
            if value.size() <= self.rounding(j) {
                *value = T::ZERO;
            }
        }
        for line in
            self.lines.iter().filter(|line| line.factors.len() == 1 && line.cost.give == 0.0)
        {
            let (j, Cost { kinks, slopes, count, .. }) = (line.first, line.cost);
            for kink in 0..count {
                let (excess, factor) = (line.excess(point, kink), line.factors[0]);
                let is_past_wall = slopes[kink + usize::from(excess > T::ZERO)].is_infinite();
                let play = (self.rounding(j) + f64::EPSILON * point[j].size()) * factor.size();
                if line.place == Place::Kink(kink) || is_past_wall || excess.size() <= play {
                    point[j] = T::from(kinks[kink]) / factor;
                }
            }
        }
    }
}
