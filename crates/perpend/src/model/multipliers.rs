//! Multipliers: how hard the objective pushes on each coefficient that is held still.

use super::Quadratic;
use crate::linalg::Real;

/// What became of the equality's multiplier.
#[derive(Clone, Copy, Default)]
pub struct Balance {
    /// The length of the free part of the normal, or zero.
    support: f64,
    /// With no free coefficient in the equality, the two that would gain most by trading.
    pub traders: Option<[usize; 2]>,
    pub multiplier: f64,
}

impl<T: Real> Quadratic<'_, T> {
    /// Adds ν · normal to the gradient, with the ν that leaves least on the `free` coefficients.
    /// What remains on the others are their multipliers.
    pub fn balance(&self, gradient: &mut [T], offset: &[T], free: &[usize]) -> Balance {
        let normal = &self.design.normal;
        if normal.is_empty() {
            return Balance::default();
        }
        let along = |v: &[T]| free.iter().fold(T::ZERO, |sum, &j| sum + normal[j] * v[j]);
        let square = along(normal);
        let (multiplier, traders) = if square > T::ZERO {
            (-along(gradient) / square, None)
        } else {
            self.vertex_multiplier(gradient, offset)
        };
        T::add_scaled(gradient, multiplier, normal);
        Balance { support: square.to_f64().sqrt(), traders, multiplier: multiplier.to_f64() }
    }

    /// Each coefficient that could add to the total puts a floor under ν, and each that could take
    /// from it a ceiling over it. The middle serves if anything does.
    fn vertex_multiplier(&self, gradient: &[T], offset: &[T]) -> (T, Option<[usize; 2]>) {
        let (mut floor, mut ceiling) = (None::<(T, usize)>, None::<(T, usize)>);
        for (j, &a) in self.design.normal.iter().enumerate().filter(|&(_, &a)| a != T::ZERO) {
            let (limit, (rises, falls)) = (-gradient[j] / a, self.room(j, offset));
            let (adds, takes) = if a > T::ZERO { (rises, falls) } else { (falls, rises) };
            let play = T::from(self.friction(j, offset) / a.size());
            if adds && floor.is_none_or(|(highest, _)| limit - play > highest) {
                floor = Some((limit - play, j));
            }
            if takes && ceiling.is_none_or(|(lowest, _)| limit + play < lowest) {
                ceiling = Some((limit + play, j));
            }
        }
        let beyond = |limit: T| T::from(1.0 + limit.to_f64().abs());
        match (floor, ceiling) {
            (Some((low, i)), Some((high, j))) => {
                ((low + high).times(0.5), (low > high).then_some([i, j]))
            }
            (Some((low, _)), None) => (low + beyond(low), None),
            (None, Some((high, _))) => (high - beyond(high), None),
            (None, None) => (T::ZERO, None),
        }
    }

    /// Whether coefficient j can rise, and whether it can fall.
    #[inline]
    pub fn room(&self, j: usize, offset: &[T]) -> (bool, bool) {
        (offset[j] < T::from(self.region.upper[j]), offset[j] > T::from(self.region.lower[j]))
    }

    /// The offset of coefficient j that is nearest `wanted` and within its bounds.
    pub fn clamp(&self, j: usize, wanted: T) -> T {
        let (lower, upper) = (T::from(self.region.lower[j]), T::from(self.region.upper[j]));
        if wanted < lower {
            lower
        } else if wanted > upper {
            upper
        } else {
            wanted
        }
    }

    /// How fast the objective falls as coefficient j moves the best way that it can.
    /// Negative where it presses against its bound.
    #[inline]
    pub fn pull(&self, j: usize, offset: &[T], balanced: &[T]) -> f64 {
        let slope = balanced[j].to_f64();
        let gain = match self.room(j, offset) {
            (true, true) => slope.abs(),
            (true, false) => -slope,
            (false, true) => slope,
            (false, false) => f64::NEG_INFINITY,
        };
        gain - self.friction(j, offset)
    }

    /// How much the error of ν magnifies gradient noise in the multiplier of coefficient j.
    pub fn leverage(&self, j: usize, balance: Balance) -> f64 {
        if balance.support > 0.0 {
            1.0 + self.design.normal[j].to_f64().abs() / balance.support
        } else {
            1.0
        }
    }

    /// The forces of the bounds, the intercept's and the equality's, in the user's units.
    pub fn multipliers(&self, offset: &[T], free: &[usize], gradient: &mut Vec<T>) -> Vec<f64> {
        let (unit, size) = (self.unit(), offset.len());
        self.evaluate(offset, gradient);
        let balance = self.balance(gradient, offset, free);
        let mut forces = Vec::with_capacity(size + 2);
        forces.extend((0..size).map(|j| match self.room(j, offset) {
            (true, true) => 0.0,
            _ => {
                let (slope, friction) = (gradient[j].to_f64(), self.friction(j, offset));
                (slope.clamp(-friction, friction) - slope) * unit * (unit / self.to_user(j))
            }
        }));
        forces.push(self.mean_residual(offset) * unit);
        let equality = balance.multiplier * self.design.normal_scale * unit;
        forces.extend((!self.design.normal.is_empty()).then_some(equality));
        forces
    }

    /// The length of the part of a balanced gradient that the bounds do not hold back.
    pub fn unopposed(&self, offset: &[T], balanced: &[T]) -> f64 {
        (0..offset.len())
            .map(|j| self.pull(j, offset, balanced).max(0.0).powi(2))
            .sum::<f64>()
            .sqrt()
    }
}
