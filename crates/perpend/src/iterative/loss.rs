//! The smooth part of a least-squares objective, from the moments or from the rows.

use faer::Mat;
use qd::Quad;

use super::{Objective, Space};
use crate::data::{self, Combination, Moments, Rows, Sweeper};
use crate::linalg::Real;
use crate::{Data, Result, Threads};

/// The error of a loss from the moments is kept under this share of it.
const LOSS_ERROR: f64 = 1e-12;

pub struct Loss<'a> {
    source: Source<'a>,
    centre: Vec<f64>,
    /// One for each unknown.
    pub ridge: Vec<f64>,
    pub threads: Threads<'a>,
}

enum Source<'a> {
    /// An evaluation costs p², whatever the number of rows.
    Moments(Box<Expansion<'a>>),
    Rows(Box<dyn Rows + 'a>),
}

/// value + gradient · d + d'Hd / 2, where d is the way from an anchor. When the error of H begins
/// to show, the anchor moves to the point asked for, by one read of the rows.
struct Expansion<'a> {
    data: &'a dyn Data,
    units: Vec<f64>,
    /// The mean of each column less its centre.
    offsets: Vec<f64>,
    hessian: Vec<f64>,
    anchor: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
    /// The size of what the moments, and not the rows, contributed at the anchor.
    inexact: f64,
    way: Vec<f64>,
}

impl<'a> Loss<'a> {
    pub fn on_rows(rows: Box<dyn Rows + 'a>, space: &Space, threads: Threads<'a>) -> Self {
        Self::new(Source::Rows(rows), space, threads)
    }

    pub fn on_moments(
        data: &'a dyn Data,
        moments: &Moments,
        space: &Space,
        threads: Threads<'a>,
    ) -> Self {
        let Moments { unit, mean, covariance, .. } = moments;
        let (p, size) = (space.centre.len(), space.size());
        let offset =
            |j: usize| (mean[j] * Quad::from(unit[j])).sub_accurate(space.centre[j].into()).0;
        let offsets = Vec::from_iter((0..p).map(offset).chain([1.0]));
        // Column p is the target here, and the ones in the Hessian.
        let spread = |i: usize, j: usize| covariance[i * (p + 1) + j] * unit[i] * unit[j];
        let entry = |i: usize, j: usize| {
            offsets[i] * offsets[j] + if i.max(j) < p { spread(i, j) } else { 0.0 }
        };
        let target = mean[p].0 * unit[p];
        let left = if size > p { 0.0 } else { target };
        let slope = |j: usize| if j < p { -spread(j, p) - offsets[j] * left } else { 0.0 };
        let value = 0.5 * (spread(p, p) + left * left);
        let expansion = Expansion {
            data,
            units: unit.clone(),
            hessian: (0..size * size).map(|k| entry(k / size, k % size)).collect(),
            anchor: (0..size).map(|j| if j < p { 0.0 } else { target }).collect(),
            value,
            gradient: (0..size).map(slope).collect(),
            inexact: (2.0 * value).sqrt(),
            way: vec![0.0; size],
            offsets,
        };
        Self::new(Source::Moments(Box::new(expansion)), space, threads)
    }

    fn new(source: Source<'a>, space: &Space, threads: Threads<'a>) -> Self {
        Self { source, centre: space.centre.clone(), ridge: vec![0.0; space.size()], threads }
    }

    pub fn is_on_rows(&self) -> bool {
        matches!(self.source, Source::Rows(_))
    }

    /// Writes H v.
    pub fn product(&mut self, v: &[f64], product: &mut [f64]) -> Result<()> {
        match &mut self.source {
            Source::Moments(expansion) => expansion.product(v, product),
            Source::Rows(rows) => {
                _ = read_rows(&mut **rows, &self.centre, v, 0.0, product, self.threads)?
            }
        }
        self.add_ridge(v, product);
        Ok(())
    }

    /// The entries of H among these unknowns.
    pub fn hessian(&mut self, among: &[usize]) -> Result<Mat<f64>> {
        let (size, count) = (self.ridge.len(), among.len());
        let mut hessian = match &mut self.source {
            Source::Moments(it) => {
                Mat::from_fn(count, count, |a, b| it.hessian[among[b] * size + among[a]])
            }
            Source::Rows(rows) => rows.products(among, &self.centre, self.threads)?,
        };
        among.iter().enumerate().for_each(|(k, &j)| hessian[(k, k)] += self.ridge[j]);
        Ok(hessian)
    }

    /// The residuals at x with the ridge, if the rows are sparse and in memory.
    pub fn sweeper(&mut self, x: &[f64]) -> Result<Option<(Sweeper<'_>, &[f64])>> {
        let Source::Rows(rows) = &mut self.source else { return Ok(None) };
        let sweeper = rows.sweeper(combination(&self.centre, x, 1.0), self.threads)?;
        Ok(sweeper.map(|sweeper| (sweeper, &self.ridge[..])))
    }

    pub fn ridge_cost(&self, x: &[f64]) -> f64 {
        0.5 * x.iter().zip(&self.ridge).map(|(x, ridge)| ridge * x * x).sum::<f64>()
    }

    fn add_ridge(&self, x: &[f64], sum: &mut [f64]) {
        sum.iter_mut().zip(x).zip(&self.ridge).for_each(|((sum, x), ridge)| *sum += ridge * x);
    }
}

impl Objective for Loss<'_> {
    const IS_QUADRATIC: bool = true;

    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let ridge_cost = self.ridge_cost(x);
        let value = match &mut self.source {
            Source::Moments(it) => {
                it.evaluate(x, gradient, ridge_cost, &self.centre, self.threads)?
            }
            Source::Rows(rows) => {
                read_rows(&mut **rows, &self.centre, x, 1.0, gradient, self.threads)?
            }
        };
        self.add_ridge(x, gradient);
        Ok(value + ridge_cost)
    }
}

/// The unknowns as the rows take them.
#[inline(always)]
pub fn combination<'a>(centre: &'a [f64], x: &'a [f64], share: f64) -> Combination<'a> {
    let (coef, level) = x.split_at(centre.len());
    Combination { centre, coef, level: level.first().copied().unwrap_or(0.0), share }
}

/// Returns the loss on the rows. With a `share` of 1 it writes the gradient at x, and with 0 the
/// Hessian times x.
pub fn read_rows(
    rows: &mut dyn Rows,
    centre: &[f64],
    x: &[f64],
    share: f64,
    gradient: &mut [f64],
    threads: Threads<'_>,
) -> Result<f64> {
    let (slopes, level) = gradient.split_at_mut(centre.len());
    let [mean, value] = rows.gradient(combination(centre, x, share), slopes, threads)?;
    level.fill(mean);
    Ok(value)
}

impl Expansion<'_> {
    fn product(&self, v: &[f64], product: &mut [f64]) {
        let rows = self.hessian.chunks(v.len().max(1));
        product.iter_mut().zip(rows).for_each(|(entry, row)| *entry = f64::dot(row, v));
    }

    fn evaluate(
        &mut self,
        x: &[f64],
        gradient: &mut [f64],
        penalty: f64,
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<f64> {
        self.way
            .iter_mut()
            .zip(x)
            .zip(&self.anchor)
            .for_each(|((way, x), anchor)| *way = x - anchor);
        self.product(&self.way, gradient);
        let value =
            self.value + f64::dot(&self.gradient, &self.way) + 0.5 * f64::dot(gradient, &self.way);
        let diagonal = self.hessian.iter().step_by(x.len() + 1);
        let square: f64 = self.way.iter().zip(diagonal).map(|(way, entry)| way * entry * way).sum();
        if f64::EPSILON * (square.sqrt() + self.inexact).powi(2) > LOSS_ERROR * (value + penalty) {
            self.move_anchor(x, centre, threads)?;
            gradient.copy_from_slice(&self.gradient);
            return Ok(self.value);
        }
        f64::add_scaled(gradient, 1.0, &self.gradient);
        Ok(value)
    }

    fn move_anchor(&mut self, x: &[f64], centre: &[f64], threads: Threads<'_>) -> Result<()> {
        let (at, p) = (combination(centre, x, 1.0), centre.len());
        let terms =
            at.coef.iter().zip(centre).map(|(&b, &centre)| Quad::from(b) * Quad::from(centre));
        let Quad(intercept, lost) = terms.fold(Quad::from(at.level), Quad::sub_accurate);
        let point = data::Point { target: 0, coef: at.coef, intercept, unit: &self.units };
        let (found, unit) = (self.data.residuals(point, threads)?, self.units[p]);
        // The rows were read with an intercept that lacks `lost`.
        let mean = found.mean.0 * unit;
        for (j, slope) in self.gradient.iter_mut().enumerate() {
            let centred = |j: usize| {
                found.correlation[j]
                    .sub_accurate(Quad::from(centre[j] / self.units[j]) * found.mean)
            };
            *slope = lost * self.offsets[j]
                - if j < p { centred(j).0 * self.units[j] * unit } else { mean };
        }
        self.value =
            (0.5 * found.mean_square.0 * unit * unit - lost * (mean - 0.5 * lost)).max(0.0);
        self.anchor.copy_from_slice(x);
        self.inexact = 0.0;
        Ok(())
    }
}
