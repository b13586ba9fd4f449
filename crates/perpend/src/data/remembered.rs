//! Data whose moments are worked out once, however many fits ask for them.

use std::sync::{Mutex, OnceLock, PoisonError};

use qd::Quad;

use super::{Arrays, Data, Dense, Moments, Point, Precision, Residuals, Rows, Shape, Spreads};
use crate::{Result, Threads};

pub struct Remembered<'a> {
    data: &'a dyn Data,
    moments: Mutex<Option<Moments>>,
    spreads: OnceLock<Spreads>,
}

impl<'a> Remembered<'a> {
    pub fn new(data: &'a dyn Data) -> Self {
        Self::knowing(data, None)
    }

    pub fn knowing(data: &'a dyn Data, moments: Option<Moments>) -> Self {
        Self { data, moments: Mutex::new(moments), spreads: OnceLock::new() }
    }

    /// The moments, if anyone asked for them.
    pub fn into_moments(self) -> Option<Moments> {
        self.moments.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Data for Remembered<'_> {
    fn shape(&self) -> Shape {
        self.data.shape()
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        let mut known = self.moments.lock().unwrap_or_else(PoisonError::into_inner);
        match known.as_ref().filter(|known| known.precision >= precision) {
            Some(known) => Ok(known.clone()),
            // Single precision would cost each fit another read of the rows.
            None => Ok(known
                .insert(self.data.moments(precision.max(Precision::Double), threads)?)
                .clone()),
        }
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        self.data.residuals(point, threads)
    }

    fn spreads(&self, threads: Threads<'_>) -> Result<Spreads> {
        let known = self.moments.lock().unwrap_or_else(PoisonError::into_inner);
        match (known.as_ref(), self.spreads.get()) {
            (Some(moments), _) => Ok(Spreads::of_moments(moments)),
            (None, Some(spreads)) => Ok(spreads.clone()),
            (None, None) => {
                self.data.spreads(threads).map(|it| self.spreads.get_or_init(|| it).clone())
            }
        }
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        self.data.in_memory()
    }

    fn arrays(&self) -> Option<Arrays<'_>> {
        self.data.arrays()
    }

    fn stored(&self) -> Option<usize> {
        self.data.stored()
    }

    fn is_remote(&self) -> bool {
        self.data.is_remote()
    }

    fn reader(&self) -> Option<Box<dyn Rows + '_>> {
        self.data.reader()
    }
}

impl Moments {
    /// The moments of two sets of rows together, in double precision, by Chan's formula.
    pub(crate) fn merged(&self, other: &Self) -> Self {
        let (weight, width) = (self.weight + other.weight, self.unit.len());
        let (a, b) = (self.weight / weight, other.weight / weight);
        // A column of zeros has the unit 1, which says nothing about its size elsewhere.
        let own = |it: &Self, j: usize| {
            if it.mean[j].0 == 0.0 && it.covariance[j * (width + 1)] == 0.0 {
                0.0
            } else {
                it.unit[j]
            }
        };
        let unit = Vec::from_iter(
            (0..width).map(|j| crate::linalg::unit_of(own(self, j).max(own(other, j)))),
        );
        let [to_a, to_b] =
            [self, other].map(|it| Vec::from_iter((0..width).map(|j| own(it, j) / unit[j])));
        let gap = |j: usize| {
            (other.mean[j] * Quad::from(to_b[j])).sub_accurate(self.mean[j] * Quad::from(to_a[j]))
        };
        let gaps = Vec::from_iter((0..width).map(gap));
        let mean = (0..width)
            .map(|j| (self.mean[j] * Quad::from(to_a[j])).add_accurate(gaps[j] * Quad::from(b)));
        let mut covariance = Vec::with_capacity(width * width);
        for (i, (ours, theirs)) in
            self.covariance.chunks(width).zip(other.covariance.chunks(width)).enumerate()
        {
            covariance.extend((0..width).map(|j| {
                a * (to_a[i] * to_a[j]) * ours[j]
                    + b * (to_b[i] * to_b[j]) * theirs[j]
                    + a * b * (gaps[i].0 * gaps[j].0)
            }));
        }
        Self {
            precision: Precision::Double,
            weight,
            mean: mean.collect(),
            unit,
            covariance,
            covariance_low: Vec::new(),
        }
    }
}
