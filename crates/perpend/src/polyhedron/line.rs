//! One linear function of the point, and the convex, piecewise linear cost of its value.

use crate::Price;
use crate::constraint::Linear;
use crate::linalg::{Real, length, reciprocal_power_of_two};

const WALL: f64 = f64::INFINITY;

/// No line is longer than this, once it has been scaled.
pub(super) const LONGEST: f64 = 1.5;

/// Bounds, a lasso and soft limits are all costs of this form.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Rising. Only the first `count` are in use.
    pub(super) kinks: [f64; 3],
    /// The slope before each kink, and after the last. An infinite one is a hard limit.
    pub(super) slopes: [f64; 4],
    pub(super) count: usize,
    /// A limit with a squared price gives way by this much for each unit of force.
    pub(super) give: f64,
}

impl Cost {
    /// lasso · |value| within the bounds.
    pub fn of_coefficient(lower: f64, upper: f64, lasso: f64) -> Self {
        Self::new(lower, upper, lasso, WALL)
    }

    pub fn of_row(row: &Linear) -> Self {
        match row.price {
            None => Self::new(row.lower, row.upper, 0.0, WALL),
            Some(Price::Linear(price)) => Self::new(row.lower, row.upper, 0.0, price),
            Some(Price::Squared(price)) => {
                Self { give: 1.0 / price, ..Self::new(row.lower, row.upper, 0.0, WALL) }
            }
        }
    }

    fn new(lower: f64, upper: f64, lasso: f64, price: f64) -> Self {
        let slope_after = |value: f64| match value {
            _ if value >= upper && upper < WALL => price,
            _ if value >= 0.0 => lasso,
            _ => -lasso,
        };
        let first = if lower > -WALL { -price } else { -lasso };
        let mut cost = Self { kinks: [0.0; 3], slopes: [first; 4], count: 0, give: 0.0 };
        let zero = (lasso > 0.0 && lower < 0.0 && 0.0 < upper).then_some(0.0);
        let kinks = [Some(lower), zero, (lower < upper).then_some(upper)];
        for kink in kinks.into_iter().flatten().filter(|kink| kink.is_finite()) {
            (cost.kinks[cost.count], cost.slopes[cost.count + 1]) = (kink, slope_after(kink));
            cost.count += 1;
        }
        cost
    }

    /// The same cost times `factor`.
    pub fn times(self, factor: f64) -> Self {
        Self { slopes: self.slopes.map(|slope| slope * factor), give: self.give / factor, ..self }
    }

    /// The slopes just before and just after `value`.
    pub fn slopes_at(&self, value: f64) -> (f64, f64) {
        let kinks = &self.kinks[..self.count];
        let passed = |is_passed: fn(&f64, &f64) -> bool| {
            self.slopes[kinks.iter().filter(|kink| is_passed(kink, &value)).count()]
        };
        (passed(f64::lt), passed(f64::le))
    }
}

/// Where a line's value is taken to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// Between kinks, where the force is the slope of this number.
    Slope(usize),
    /// Held at this kink, by any force between the slopes on either side.
    Kink(usize),
}

#[derive(Clone)]
pub struct Line<T> {
    /// The factors apply to the entries from this one on.
    pub(super) first: usize,
    pub(super) factors: Vec<T>,
    /// The line is the caller's times this power of two, which brings its length near 1.
    pub(super) scale: f64,
    pub(super) cost: Cost,
    pub(super) place: Place,
    /// The multiplier.
    pub(super) force: T,
}

impl<T: Real> Line<T> {
    /// Σ factor · unit(j) · point[j] over the `terms`, which are in order.
    pub fn new(terms: &[(usize, f64)], unit: impl Fn(usize) -> f64, cost: Cost) -> Self {
        let (first, last) = (terms[0].0, terms[terms.len() - 1].0);
        let (mut factors, mut peak) = (vec![T::ZERO; last + 1 - first], 0);
        for &(j, factor) in terms {
            let scaled = factor * unit(j);
            (factors[j - first], peak) = (T::from(scaled), scaled.abs().to_bits().max(peak));
        }
        let peak = reciprocal_power_of_two(f64::from_bits(peak));
        let rescale = |factors: &mut [T], by: f64| {
            factors.iter_mut().for_each(|factor| *factor = T::from(factor.to_f64() * by));
        };
        rescale(&mut factors, peak);
        let per_length = reciprocal_power_of_two(length(&factors));
        rescale(&mut factors, per_length);
        let scale = peak * per_length;
        let cost = Cost {
            kinks: cost.kinks.map(|kink| kink * scale),
            slopes: cost.slopes.map(|slope| slope / scale),
            give: cost.give * scale * scale,
            ..cost
        };
        let mut line = Self { first, factors, scale, cost, place: Place::Slope(0), force: T::ZERO };
        line.release();
        line
    }

    /// Puts the line on its gentlest slope, or on the only kink of a hard equality with no force.
    pub(super) fn release(&mut self) {
        let slopes = &self.cost.slopes[..=self.cost.count];
        let gentlest =
            (0..slopes.len()).min_by(|&a, &b| slopes[a].abs().total_cmp(&slopes[b].abs()));
        self.rest_on(gentlest.unwrap_or(0));
    }

    /// An equality has no slope to rest on. It waits, without force, to be held.
    pub(super) fn rest_on(&mut self, slope: usize) {
        self.place = Place::Slope(slope);
        self.force = T::from(if self.is_equality() { 0.0 } else { self.cost.slopes[slope] });
    }

    pub(super) fn is_equality(&self) -> bool {
        self.cost.slopes[..2] == [-WALL, WALL]
    }

    /// By how much the value is past a kink.
    pub(super) fn excess(&self, point: &[T], kink: usize) -> T {
        self.value(point) - T::from(self.cost.kinks[kink])
    }

    fn value(&self, point: &[T]) -> T {
        let sum = T::dot(&self.factors, &point[self.first..]);
        if self.cost.give > 0.0 { sum - self.force.times(self.cost.give) } else { sum }
    }

    /// The kink that a line on a slope has crossed, and the excess over it.
    #[inline(always)]
    pub(super) fn crossing(&self, point: &[T]) -> Option<(usize, T)> {
        let Place::Slope(slope) = self.place else { return None };
        if self.cost.count == 0 {
            return None;
        }
        let value = self.value(point);
        let excess = |kink: usize| (kink, value - T::from(self.cost.kinks[kink]));
        if self.is_equality() {
            return Some(excess(0));
        }
        let above = (slope < self.cost.count).then(|| excess(slope)).filter(|it| it.1 > T::ZERO);
        above.or_else(|| slope.checked_sub(1).map(excess).filter(|it| it.1 < T::ZERO))
    }

    /// Σ |factor| · size(j)
    pub(super) fn weigh(&self, size: impl Fn(usize) -> f64) -> f64 {
        (self.first..).zip(&self.factors).map(|(j, factor)| factor.size() * size(j)).sum()
    }

    /// The share of `change` that the force of a held line can take, if that is less than `most`,
    /// and the slope that it reaches there.
    #[inline]
    pub(super) fn room(&self, change: T, most: T) -> Option<(T, usize)> {
        let Place::Kink(kink) = self.place else { return None };
        let slope = kink + usize::from(change > T::ZERO);
        // A wall makes this infinite or NaN, which spares a branch that is hard to predict.
        let share = (T::from(self.cost.slopes[slope]) - self.force) / change;
        (share < most && change != T::ZERO && most > T::ZERO)
            .then(|| (if share > T::ZERO { share } else { T::ZERO }, slope))
    }
}
