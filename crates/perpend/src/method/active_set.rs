//! The exact finish: a primal active-set method for bounds, a lasso and one equality.
//!
//! A step frees a batch of the coefficients that pull hardest, then moves to the minimum of a face.
//! Each step lowers the objective and ends on a face's minimum, so no face comes twice and the
//! method ends. Where rounding hides the decrease, it ends after a few such steps.

use super::Position;
use crate::Result;
use crate::driver::{Iterate, State};
use crate::linalg::Real;
use crate::model::{Face, Quadratic};

const MOST_IDLE_STEPS: usize = 4;

pub struct ActiveSet<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    face: &'r mut Face<'a, T>,
    at: &'r mut Position<T>,
    /// Whether the point is the minimum of its face.
    settled: bool,
    lowest: T,
    idle_steps: usize,
    /// The largest size that the multiplier of the equality has had.
    price: f64,
    /// The most coefficients to free at once. It grows while leaps succeed.
    batch: usize,
    entering: Vec<usize>,
    /// How hard each of those pulls, by column.
    pulls: Vec<f64>,
    is_free: Vec<bool>,
    step: Vec<T>,
    origin: Vec<T>,
    /// Under a lasso, the side of zero to which each free coefficient keeps during a step.
    sides: Vec<f64>,
    /// A coefficient that pulls, but whose column the free ones already span.
    usurper: Option<usize>,
}

/// The bounds, narrowed to each coefficient's side of zero. The objective is smooth within them.
struct Cell<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    sides: &'r [f64],
}

impl<T: Real> Cell<'_, '_, T> {
    #[inline]
    fn clamp(&self, j: usize, wanted: T) -> T {
        let bounded = self.model.clamp(j, wanted);
        match self.sides.get(j) {
            Some(1.0) if bounded < self.model.zero(j) => self.model.zero(j),
            Some(-1.0) if bounded > self.model.zero(j) => self.model.zero(j),
            _ => bounded,
        }
    }
}

impl<'r, 'a, T: Real> ActiveSet<'r, 'a, T> {
    /// From a feasible point. Coefficients off the face stay where they are until they are freed.
    pub fn new(
        model: &'r Quadratic<'a, T>,
        face: &'r mut Face<'a, T>,
        at: &'r mut Position<T>,
    ) -> Self {
        let size = at.offset.len();
        let balance = model.balance(&mut at.gradient, &at.offset, face.free());
        Self {
            price: balance.multiplier.abs(),
            model,
            settled: face.free().is_empty(),
            lowest: at.value,
            idle_steps: 0,
            batch: 16,
            entering: Vec::with_capacity(size),
            pulls: vec![0.0; size],
            is_free: vec![false; size],
            step: Vec::with_capacity(size),
            origin: Vec::with_capacity(size),
            sides: vec![0.0; model.lasso.len()],
            usurper: None,
            face,
            at,
        }
    }

    /// Frees the held coefficients that pull hardest, of those that pull more than noise.
    fn release(&mut self) -> Result<bool> {
        let (model, Position { offset, gradient, .. }) = (self.model, &mut *self.at);
        let balance = model.balance(gradient, offset, self.face.free());
        let noise = model.gradient_noise(offset);
        self.is_free.fill(false);
        self.face.free().iter().for_each(|&j| self.is_free[j] = true);
        let pull = |j: usize| model.pull(j, offset, gradient);
        let pulls = |&j: &usize| !self.is_free[j] && pull(j) > noise * model.leverage(j, balance);
        self.entering.clear();
        self.entering.extend((0..offset.len()).filter(pulls));
        if let Some(traders) = balance.traders.filter(|traders| traders.iter().any(pulls)) {
            // One coefficient alone cannot move along the equality.
            self.entering.splice(.., traders);
        }
        // The strongest come first: they are the likeliest to stay, and late rows leave cheaply.
        self.entering.iter().for_each(|&j| self.pulls[j] = pull(j));
        self.entering.sort_unstable_by(|&a, &b| self.pulls[b].total_cmp(&self.pulls[a]));
        let before = self.face.free().len();
        self.face.release(&self.entering, self.batch)?;
        let has_grown = self.face.free().len() > before;
        self.usurper =
            self.entering.first().copied().filter(|_| !has_grown && !model.lasso.is_empty());
        Ok(has_grown || self.usurper.is_some())
    }

    /// A coefficient at zero leaves it downhill.
    fn choose_sides(&mut self) {
        let Position { offset, gradient, .. } = &*self.at;
        let has_lasso = |_: &&usize| !self.model.lasso.is_empty();
        for &j in self.face.free().iter().chain(&self.usurper).take_while(has_lasso) {
            self.sides[j] = match self.model.sign(j, offset) {
                _ if self.model.lasso[j] == 0.0 => 0.0,
                0.0 => -gradient[j].to_f64().signum(),
                sign => sign,
            };
        }
    }

    /// Gives the free coefficients at zero the lasso's slope on their side.
    fn add_friction(&mut self) {
        let Position { offset, gradient, .. } = &mut *self.at;
        for &j in self.face.free().iter().filter(|&&j| j < self.sides.len()) {
            gradient[j] = gradient[j] + T::from(self.sides[j] * self.model.friction(j, offset));
        }
    }

    /// Trading free coefficients for the usurper changes no prediction, and lowers the lasso. The
    /// trade goes on until one of them stops, and gives up its place.
    fn trade(&mut self, usurper: usize) -> Result<()> {
        self.face.combination(usurper, &mut self.step);
        let (cell, offset) = (Cell { model: self.model, sides: &self.sides }, &mut self.at.offset);
        let way = T::from(-self.at.gradient[usurper].to_f64().signum());
        let free = self.face.free().iter().zip(&self.step).map(|(&j, &share)| (j, -way * share));
        let moves: Vec<(usize, T)> = free.chain([(usurper, way)]).collect();
        let wall =
            |j: usize, change: T| cell.clamp(j, T::from(f64::INFINITY.copysign(change.to_f64())));
        let stops = moves
            .iter()
            .filter(|(j, change)| *change != T::ZERO && wall(*j, *change).size().is_finite());
        let stops = stops.map(|&(j, change)| ((wall(j, change) - offset[j]) / change, j, change));
        if let Some((length, stopped, change)) = stops.reduce(|a, b| if b.0 < a.0 { b } else { a })
        {
            moves
                .iter()
                .for_each(|&(j, change)| offset[j] = cell.clamp(j, offset[j] + length * change));
            offset[stopped] = wall(stopped, change);
        }
        self.hold_bounded()?;
        if self.model.is_loose(usurper, &self.at.offset) {
            self.face.release(&[usurper], 1)?;
        }
        self.at.evaluate(self.model);
        Ok(())
    }

    fn newton(&mut self) {
        self.face.newton(&self.at.gradient, self.model.shortfall(&self.at.offset), &mut self.step);
    }

    /// Holds the free coefficients that are on a bound or a kink.
    fn hold_bounded(&mut self) -> Result<()> {
        self.face.hold(|j| !self.model.is_loose(j, &self.at.offset))
    }

    /// Takes whole Newton steps, and holds every coefficient that crosses a bound, until none does.
    /// This reaches the minimum of a face in a few solves, but not always a lower one.
    fn leap(&mut self) -> Result<bool> {
        let model = self.model;
        let mut clipped = Vec::new();
        loop {
            self.newton();
            clipped.clear();
            let cell = Cell { model, sides: &self.sides };
            for (&j, &change) in self.face.free().iter().zip(&self.step) {
                let wanted = self.at.offset[j] + change;
                self.at.offset[j] = cell.clamp(j, wanted);
                if self.at.offset[j] != wanted {
                    clipped.resize(self.at.offset.len(), T::ZERO);
                    clipped[j] = self.at.offset[j] - wanted;
                }
            }
            let (moved_equality, before) = (self.face.moves_equality(), self.face.free().len());
            self.hold_bounded()?;
            if clipped.is_empty() {
                return Ok(true);
            }
            if self.face.free().len() == before || moved_equality && !self.face.moves_equality() {
                return Ok(false);
            }
            // The gradient on the face was zero before the clipping.
            self.at.gradient.fill(T::ZERO);
            model.design.add_product(
                &mut self.at.gradient,
                &clipped,
                self.face.free().iter().copied(),
            );
            model.task.threads.check()?;
        }
    }

    /// Follows Newton steps only as far as the first bound, and holds the coefficients that meet
    /// it. The objective falls all the way.
    fn walk(&mut self) -> Result<()> {
        let model = self.model;
        loop {
            self.newton();
            let cell = Cell { model, sides: &self.sides };
            let Position { offset, gradient, .. } = &mut *self.at;
            let share_within_bounds = |j: usize, from: T, change: T| {
                let reached = cell.clamp(j, from + change);
                if reached == from + change { T::from(1.0) } else { (reached - from) / change }
            };
            let moves = || self.face.free().iter().copied().zip(self.step.iter().copied());
            let shares = moves().map(|(j, change)| share_within_bounds(j, offset[j], change));
            let share =
                shares.fold(T::from(1.0), |least, share| if share < least { share } else { least });
            self.is_free.fill(true);
            for (j, change) in moves() {
                let blocks = share_within_bounds(j, offset[j], change) <= share;
                offset[j] = cell.clamp(j, offset[j] + if blocks { change } else { change * share });
                gradient[j] = gradient[j] * (T::from(1.0) - share);
                self.is_free[j] = !blocks;
            }
            if share >= T::from(1.0) {
                return self.hold_bounded();
            }
            self.face.hold(|j| !self.is_free[j])?;
            model.task.threads.check()?;
        }
    }

    fn return_to_origin(&mut self, face: Vec<usize>) -> Result<()> {
        self.at.offset.clone_from(&self.origin);
        self.at.evaluate(self.model);
        self.face.reset(face)?;
        self.model.balance(&mut self.at.gradient, &self.at.offset, self.face.free());
        Ok(())
    }
}

impl<T: Real> Iterate for ActiveSet<'_, '_, T> {
    fn state(&self) -> State {
        self.at.state(self.model, 1.0)
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(self.idle_steps < MOST_IDLE_STEPS && (!self.settled || self.release()?))
    }

    fn step(&mut self) -> Result<()> {
        let (model, face) = (self.model, self.face.free().to_vec());
        self.origin.clone_from(&self.at.offset);
        // A rounded point misses the equality a little, and to meet it may raise the objective.
        let owed = 2.0 * self.price * model.shortfall(&self.origin).size();
        let (before, noise) = (self.at.value, T::from(model.value_noise(&self.origin) + owed));

        self.choose_sides();
        self.settled = self.usurper.is_none();
        if let Some(usurper) = self.usurper.take() {
            self.trade(usurper)?;
        } else {
            self.add_friction();
            let landed = self.leap()?;
            self.at.evaluate(model);
            let moved = self.at.value < before - noise || self.face.free().len() == face.len();
            if landed && moved && self.at.value <= before + noise {
                self.batch = (2 * self.batch).min(self.origin.len());
            } else {
                self.batch = self.batch.div_ceil(4).max(2);
                self.return_to_origin(face.clone())?;
                self.add_friction();
                self.walk()?;
                self.at.evaluate(model);
            }
        }

        if self.at.value < self.lowest {
            (self.lowest, self.idle_steps) = (self.at.value, 0);
        } else {
            self.idle_steps += 1;
        }
        let slack = noise.times(1e3) + T::from(1e-12 * before.to_f64().abs());
        if self.at.value.partial_cmp(&(before + slack)).is_none_or(|order| order.is_gt()) {
            // The face is too ill-conditioned for this precision.
            self.idle_steps = MOST_IDLE_STEPS;
            self.return_to_origin(face)?;
        }
        let balance = model.balance(&mut self.at.gradient, &self.at.offset, self.face.free());
        self.price = self.price.max(balance.multiplier.abs());
        Ok(())
    }
}
