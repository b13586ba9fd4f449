//! The lasso as the exact methods see it: a kink at zero, which holds a coefficient as a bound does.

use std::cell::RefCell;

use super::Quadratic;
use super::screen::Screen;
use crate::linalg::Real;
use crate::penalty::Penalty;

impl<T: Real> Quadratic<'_, T> {
    pub fn set_l1(&mut self, l1: f64) {
        let (penalty, unit) = (Penalty { l1, ..self.task.penalty }, self.unit());
        let axes = self.design.axes.iter().enumerate();
        self.lasso = axes
            .map(|(j, axis)| penalty.lasso(j, axis.deviation) / unit * (self.to_user(j) / unit))
            .collect();
    }

    /// From now on, the gradient of a wide design is only estimated where that shows that a
    /// coefficient stays at zero. Call it before the anchor moves.
    pub fn start_screening(&mut self) {
        let columns = self.design.wide().filter(|_| self.design.normal.is_empty());
        let screen = |columns| Screen::new(self.target_column(columns), self.design.size());
        self.screen = columns.map(screen).map(RefCell::new);
    }

    /// The offset at which coefficient j is zero.
    #[inline]
    pub fn zero(&self, j: usize) -> T {
        T::from(0.0 - self.anchored(j))
    }

    /// −1, 0 or 1.
    #[inline]
    pub fn sign(&self, j: usize, offset: &[T]) -> f64 {
        f64::from(i8::from(offset[j] > self.zero(j)) - i8::from(offset[j] < self.zero(j)))
    }

    /// The slope that coefficient j must overcome to move either way.
    #[inline]
    pub fn friction(&self, j: usize, offset: &[T]) -> f64 {
        self.lasso.get(j).copied().filter(|_| offset[j] == self.zero(j)).unwrap_or(0.0)
    }

    /// Whether coefficient j is on neither a bound nor a kink.
    #[inline]
    pub fn is_loose(&self, j: usize, offset: &[T]) -> bool {
        self.room(j, offset) == (true, true) && self.friction(j, offset) == 0.0
    }

    pub fn lasso_cost(&self, offset: &[T]) -> T {
        let terms = self.lasso.iter().enumerate().filter(|&(j, _)| offset[j] != self.zero(j));
        terms.fold(T::ZERO, |sum, (j, lasso)| {
            sum + (offset[j] - self.zero(j)).times(lasso * self.sign(j, offset))
        })
    }
}
