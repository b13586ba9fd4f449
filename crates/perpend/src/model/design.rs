//! The scaled design: what all targets of a problem share.

use qd::Quad;

use super::{Axis, Columns};
use crate::data::{Moments, Precision};
use crate::linalg::{Real, Symmetric, add_combination, reciprocal_power_of_two};
use crate::problem::Task;
use crate::{Dense, Result};

/// A direction whose mean square is below this, on scaled columns, counts as a linear dependence.
pub const RANK_THRESHOLD: f64 = 2e-28;

/// H = Z'Z + diag(ridge), where Z is the scaled design with row i times √(w_i / Σ w).
pub enum Hessian<T> {
    /// Every entry, p × p.
    Gram(Vec<T>),
    /// Z itself, where there are more columns than rows.
    Wide(Columns<T>),
}

/// One target, over its unit.
pub struct Target<T> {
    pub mean: Quad,
    pub variance: T,
}

pub struct Design<T> {
    pub hessian: Hessian<T>,
    pub axes: Vec<Axis>,
    pub targets: Vec<Target<T>>,
    /// The covariances of the scaled columns with each target, target after target.
    pub covariances: Vec<T>,
    /// The units of `[X y]`.
    pub unit: Vec<f64>,
    pub weight: f64,
    /// Whether the intercept is free, and so eliminated by centring.
    pub centred: bool,
    /// The typical error of an entry of H.
    pub noise: f64,
    /// The equality is normal · z = total · `normal_scale` / unit of y. Empty without one.
    pub normal: Vec<T>,
    pub normal_scale: f64,
}

impl<T: Real> Design<T> {
    pub fn from_moments(task: &Task<'_>, centred: bool, moments: &Moments) -> Self {
        let (p, m) = (task.shape.columns, moments.unit.len());
        let with_low_word = |a: usize, b: usize, high: f64| {
            let low = if T::IS_EXTENDED { moments.covariance_low[a * m + b] } else { 0.0 };
            T::from_quad(Quad(high, low))
        };
        let covariance = |a: usize, b: usize| with_low_word(a, b, moments.covariance[a * m + b]);
        let axis = |j| {
            Axis::new(task, j, centred, moments.unit[j], moments.mean[j], covariance(j, j).to_f64())
        };
        let axes: Vec<Axis> = (0..p).map(axis).collect();

        let gains = Vec::from_iter(axes.iter().map(Axis::gain));
        let means =
            Vec::from_iter(axes.iter().filter(|_| !centred).map(|it| T::from_quad(it.mean)));
        let mut gram = Vec::with_capacity(p * p);
        for (a, axis) in axes.iter().enumerate() {
            let (gain, start) = (gains[a], gram.len());
            let highs = moments.covariance[a * m..].iter().zip(&gains).enumerate();
            gram.extend(
                highs.map(|(b, (&high, other))| with_low_word(a, b, high).times(gain * other)),
            );
            let row = &mut gram[start..];
            means.get(a).inspect(|&&mean| T::add_scaled(row, mean, &means));
            row[a] = row[a] + T::from(axis.ridge);
        }
        let mut covariances = Vec::with_capacity(p * (m - p));
        for t in p..m {
            covariances.extend(
                axes.iter().enumerate().map(|(j, axis)| covariance(t, j).times(axis.gain())),
            );
        }
        let targets = (p..m).map(|t| Target { mean: moments.mean[t], variance: covariance(t, t) });
        Self {
            hessian: Hessian::Gram(gram),
            axes,
            targets: targets.collect(),
            covariances,
            unit: moments.unit.clone(),
            weight: moments.weight,
            centred,
            noise: if moments.precision == Precision::Single {
                2e-7
            } else {
                Self::ARITHMETIC_NOISE
            },
            normal: Vec::new(),
            normal_scale: 1.0,
        }
        .with_equality(task)
    }

    pub fn from_rows(task: &Task<'_>, centred: bool, rows: &Dense<'_>) -> Result<Self> {
        let p = task.shape.columns;
        let (mut columns, summaries, weight) = Columns::<T>::centre(rows, task.threads)?;
        let mut axes = Vec::with_capacity(p);
        for (j, summary) in summaries[..p].iter().enumerate() {
            let axis =
                Axis::new(task, j, centred, summary.unit, summary.mean, summary.variance.to_f64());
            columns.rescale(
                j,
                axis.gain(),
                if centred { T::ZERO } else { T::from_quad(axis.mean) },
            );
            axes.push(axis);
        }
        let mut covariances = Vec::with_capacity(p * (summaries.len() - p));
        for t in p..summaries.len() {
            columns.products(0..p, columns.column(t), |_, product| covariances.push(product));
        }
        let targets = summaries[p..].iter().map(|y| Target { mean: y.mean, variance: y.variance });
        let design = Self {
            hessian: Hessian::Wide(columns),
            axes,
            targets: targets.collect(),
            covariances,
            unit: summaries.iter().map(|summary| summary.unit).collect(),
            weight,
            centred,
            noise: Self::ARITHMETIC_NOISE,
            normal: Vec::new(),
            normal_scale: 1.0,
        };
        Ok(design.with_equality(task))
    }

    const ARITHMETIC_NOISE: f64 = if T::IS_EXTENDED { 1e-29 } else { 4e-16 };

    fn with_equality(mut self, task: &Task<'_>) -> Self {
        let Some(equality) = &task.region().equality else { return self };
        let entry = |axis: &Axis, j: usize| equality.factors[j] * (axis.shrink / self.unit[j]);
        let felt = self.axes.iter().enumerate().filter(|(_, axis)| !axis.is_idle());
        let largest = felt.fold(0.0, |largest, (j, axis)| entry(axis, j).abs().max(largest));
        self.normal_scale = if largest > 0.0 { reciprocal_power_of_two(largest) } else { 1.0 };
        for (j, axis) in self.axes.iter_mut().enumerate() {
            // An idle column has no scale of its own, and must not swamp the equality.
            if axis.is_idle() && equality.factors[j] != 0.0 {
                *axis =
                    axis.scaled(reciprocal_power_of_two(entry(axis, j).abs() * self.normal_scale));
            }
            self.normal.push(T::from(entry(axis, j) * self.normal_scale));
        }
        self
    }

    /// Takes the means and variances of the targets from moments of y alone.
    pub fn replace_targets(&mut self, alone: &Moments) {
        let (p, k) = (self.size(), self.targets.len());
        for (t, target) in self.targets.iter_mut().enumerate() {
            let ratio = alone.unit[t] / self.unit[p + t];
            let variance = T::from(alone.covariance[t * k + t] * ratio * ratio);
            *target = Target { mean: alone.mean[t] * Quad::from(ratio), variance };
        }
    }

    pub fn size(&self) -> usize {
        self.axes.len()
    }

    /// The rows of a wide design.
    pub fn wide(&self) -> Option<&Columns<T>> {
        match &self.hessian {
            Hessian::Gram(_) => None,
            Hessian::Wide(columns) => Some(columns),
        }
    }

    pub fn has_ridge(&self) -> bool {
        self.axes.iter().any(|axis| axis.ridge > 0.0)
    }

    /// sum += H v, at least in the entries `needed`. Zeros of v cost nothing.
    pub fn add_product(&self, sum: &mut [T], v: &[T], needed: impl Iterator<Item = usize>) {
        match &self.hessian {
            _ if v.iter().all(|&entry| entry == T::ZERO) => {}
            Hessian::Gram(gram) => {
                add_combination(sum, v.iter().copied().zip(gram.chunks(self.size().max(1))));
            }
            Hessian::Wide(columns) => {
                let fitted = columns.combine(v.iter().copied().enumerate());
                let needed = Vec::from_iter(needed);
                columns.products(needed.iter().copied(), &fitted, |k, product| {
                    let j = needed[k];
                    sum[j] = sum[j] + product + v[j].times(self.axes[j].ridge);
                });
            }
        }
    }
}

/// H + normal normal'. It has the minimisers of H along the equality, and is singular only where
/// they tie.
impl<T: Real> Symmetric<T> for Design<T> {
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]) {
        match &self.hessian {
            Hessian::Gram(gram) => {
                let row = &gram[j * self.size()..][..self.size()];
                out.iter_mut().zip(among).for_each(|(entry, &i)| *entry = row[i]);
            }
            Hessian::Wide(columns) => {
                columns.products(among.iter().copied(), columns.column(j), |k, product| {
                    out[k] =
                        product + T::from(if among[k] == j { self.axes[j].ridge } else { 0.0 });
                });
            }
        }
        if let Some(&factor) = self.normal.get(j) {
            out.iter_mut()
                .zip(among)
                .for_each(|(entry, &i)| *entry = *entry + factor * self.normal[i]);
        }
    }

    fn noise(&self, j: usize) -> f64 {
        let axis = &self.axes[j];
        // A ridge settles a tie that the rounding of the data would leave open.
        (10.0 * self.noise).max(RANK_THRESHOLD) + if axis.ridge > 0.0 { 0.0 } else { axis.blur() }
    }

    fn entry_cost(&self) -> usize {
        self.wide().map_or(0, Columns::rows)
    }
}
