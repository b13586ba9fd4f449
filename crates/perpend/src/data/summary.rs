//! Means and centred second moments in double-double precision, which merge without the rows.

use qd::Quad;
use serde::{Deserialize, Serialize};

use super::extended::ExtendedGram;
use super::{Dense, Moments, Point, Precision, Residuals, check_total_weight, check_width};
use crate::linalg::arithmetic::{accumulate, mirror, product, scaled, triangle, unit_of};
use crate::linalg::{Extended, Real};
use crate::simd::vectorised;
use crate::{Result, Threads};

/// The columns of `[X y]`, each over the unit of its peak.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(super) struct Summary {
    weight: Quad,
    /// The largest size in each column.
    peaks: Vec<f64>,
    mean: Vec<Quad>,
    /// The lower triangle, row after row.
    covariance: Vec<Quad>,
}

impl Summary {
    /// At least one row must have a positive weight.
    pub fn of(data: &Dense<'_>, threads: Threads<'_>) -> Result<Self> {
        check_width(data.width(), Precision::Extended)?;
        if data.x.rows() == 1 {
            return Self::of_row(data);
        }
        Ok(Self::centred(ExtendedGram::of(data, threads)?, data.tally.weight))
    }

    pub fn centred(gram: ExtendedGram, weight: Quad) -> Self {
        let ExtendedGram { peaks, frames, sums: mut covariance } = gram;
        let width = peaks.len();
        let mut mean = covariance.split_off(triangle(width));
        let per_weight = mean[width].recip();
        mean.truncate(width);
        mean.iter_mut().for_each(|offset| *offset *= per_weight);
        vectorised(
            #[inline(always)]
            || {
                for (row, &offset) in mean.iter().enumerate() {
                    for (entry, &other) in covariance[triangle(row)..][..=row].iter_mut().zip(&mean)
                    {
                        *entry = accumulate(
                            product(*entry, per_weight),
                            product(scaled(offset, -1.0), other),
                        );
                    }
                }
            },
        );
        for (mean, frame) in mean.iter_mut().zip(frames) {
            *mean = mean.add_accurate((frame.shift * frame.scale).into());
        }
        Self { weight, peaks, mean, covariance }
    }

    fn of_row(data: &Dense<'_>) -> Result<Self> {
        data.check_finite()?;
        let values = || (0..data.width()).map(|column| data.get(0, column));
        Ok(Self {
            weight: data.tally.weight,
            peaks: values().map(f64::abs).collect(),
            mean: values().map(|value| Quad::from(value / unit_of(value.abs()))).collect(),
            covariance: vec![Quad::ZERO; triangle(data.width())],
        })
    }

    /// From the means and a factor R of the covariance RᵀR. Row j of R starts at its diagonal.
    pub fn of_factor(
        weight: f64,
        means: &[Quad],
        factor: &[&[f64]],
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (mut peaks, mut mean, mut covariance) = (Vec::new(), Vec::new(), Vec::new());
        let mut columns = Vec::with_capacity(means.len());
        for (j, &level) in means.iter().enumerate() {
            threads.check()?;
            let entries = || (0..=j).map(|i| factor[i][j - i]);
            let peak = entries().fold(level.0.abs(), |peak, entry| entry.abs().max(peak));
            let scale = unit_of(peak).recip();
            columns.push(Vec::from_iter(entries().map(|entry| Extended::from(entry * scale))));
            let products = columns.iter().map(|other| Extended::dot(other, &columns[j]).to_quad());
            covariance.extend(products);
            peaks.push(peak);
            mean.push(scaled(level, scale));
        }
        Ok(Self { weight: weight.into(), peaks, mean, covariance })
    }

    pub fn width(&self) -> usize {
        self.peaks.len()
    }

    /// Chan's formula: with shares a and b of the weight, and a gap d between the means, the
    /// covariance is a A + b B + a b d dᵀ. A failure changes nothing.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let weight = self.weight.add_accurate(other.weight);
        check_total_weight(weight.0)?;
        let share = |part| {
            let scale = unit_of(weight.0).recip();
            scaled(part, scale) / scaled(weight, scale)
        };
        let (a, b) = (share(self.weight), share(other.weight));
        let peaks: Vec<_> = self.peaks.iter().zip(&other.peaks).map(|(a, b)| a.max(*b)).collect();
        let units: Vec<_> = peaks.iter().map(|&peak| unit_of(peak)).collect();
        let (to_a, to_b) = (self.conversions(&units), other.conversions(&units));
        let mut gaps = Vec::with_capacity(peaks.len());
        for row in 0..peaks.len() {
            let means = (scaled(self.mean[row], to_a[row]), scaled(other.mean[row], to_b[row]));
            let gap = means.1.sub_accurate(means.0);
            gaps.push(gap);
            // Stepping from the heavier side keeps a far, light batch from costing digits.
            self.mean[row] =
                if a >= b { means.0.add_accurate(b * gap) } else { means.1.sub_accurate(a * gap) };
            let between = a * b * gap;
            let (a, b, entries) =
                (scaled(a, to_a[row]), scaled(b, to_b[row]), triangle(row)..triangle(row + 1));
            let (ours, theirs) =
                (&mut self.covariance[entries.clone()], &other.covariance[entries]);
            let (to_a, to_b, gaps) = (&to_a[..=row], &to_b[..=row], &gaps[..=row]);
            vectorised(
                #[inline(always)]
                || {
                    for (j, (ours, &theirs)) in ours.iter_mut().zip(theirs).enumerate() {
                        let sum = accumulate(
                            scaled(product(a, *ours), to_a[j]),
                            scaled(product(b, theirs), to_b[j]),
                        );
                        *ours = accumulate(sum, product(between, gaps[j]));
                    }
                },
            );
        }
        (self.weight, self.peaks) = (weight, peaks);
        Ok(())
    }

    /// The summary of other columns. `None` is a column of zeros.
    pub fn select(&self, columns: &[Option<usize>]) -> Result<Self> {
        check_width(columns.len(), Precision::Extended)?;
        let mut covariance = Vec::with_capacity(triangle(columns.len()));
        for (row, a) in columns.iter().enumerate() {
            let entry = |b: &Option<usize>| a.zip(*b).map_or(Quad::ZERO, |(a, b)| self.entry(a, b));
            covariance.extend(columns[..=row].iter().map(entry));
        }
        Ok(Self {
            weight: self.weight,
            peaks: columns.iter().map(|column| column.map_or(0.0, |j| self.peaks[j])).collect(),
            mean: columns
                .iter()
                .map(|column| column.map_or(Quad::ZERO, |j| self.mean[j]))
                .collect(),
            covariance,
        })
    }

    pub fn moments(&self) -> Moments {
        let width = self.peaks.len();
        let square = |word: fn(&Quad) -> f64| {
            let mut square = vec![0.0; width * width];
            for (row, slots) in square.chunks_mut(width).enumerate() {
                let entries = &self.covariance[triangle(row)..][..=row];
                slots.iter_mut().zip(entries).for_each(|(slot, entry)| *slot = word(entry));
            }
            mirror(&mut square, width);
            square
        };
        Moments {
            precision: Precision::Extended,
            weight: self.weight.0,
            unit: self.peaks.iter().map(|&peak| unit_of(peak)).collect(),
            mean: self.mean.clone(),
            covariance: square(|entry| entry.0),
            covariance_low: square(|entry| entry.1),
        }
    }

    /// The residual is a combination c of the columns, less the intercept. Its covariance with
    /// them is C c, and its variance is cᵀ C c, or zero if that is only the rounding of C.
    pub fn residuals(&self, point: Point<'_>) -> Residuals {
        let (columns, target) = (point.coef.len(), point.coef.len() + point.target);
        let (unit, conversions) = (point.unit[target], self.conversions(point.unit));
        let mut terms = vec![(target, Quad::from(conversions[target]))];
        for (column, coef) in point.coef.iter().enumerate() {
            if *coef != 0.0 && self.peaks[column] != 0.0 {
                terms.push((column, Quad::from(-coef * unit_of(self.peaks[column]) / unit)));
            }
        }
        let combine = |value: &dyn Fn(usize) -> Quad| {
            terms.iter().fold(Quad::ZERO, |sum, &(j, factor)| sum.add_accurate(factor * value(j)))
        };
        let mean = combine(&|j| self.mean[j]).sub_accurate((point.intercept / unit).into());
        let covariance_with = |column| combine(&|j| self.entry(column, j));
        let covariances: Vec<_> = (0..columns).map(covariance_with).collect();
        let variance =
            combine(&|j| covariances.get(j).copied().unwrap_or_else(|| covariance_with(j)));
        let spread = |&(j, factor): &(usize, Quad)| factor.0.abs() * self.entry(j, j).0.sqrt();
        let rounding = (2.0 * f64::EPSILON * terms.iter().map(spread).sum::<f64>()).powi(2);
        let variance = if variance.0 < rounding { Quad::ZERO } else { variance };
        let correlation = (0..columns)
            .map(|j| scaled(covariances[j].add_accurate(mean * self.mean[j]), conversions[j]));
        Residuals {
            mean,
            mean_square: variance.add_accurate(mean * mean),
            correlation: correlation.collect(),
        }
    }

    fn entry(&self, a: usize, b: usize) -> Quad {
        self.covariance[triangle(a.max(b)) + a.min(b)]
    }

    /// The factors that take each column to other units.
    fn conversions(&self, units: &[f64]) -> Vec<f64> {
        let convert = |(&peak, unit)| if peak == 0.0 { 0.0 } else { unit_of(peak) / unit };
        self.peaks.iter().zip(units).map(convert).collect()
    }
}

/// A summary as it is stored, with each number as a high and a low word.
#[derive(Serialize, Deserialize)]
struct Stored {
    weight: [f64; 2],
    /// In place of the peaks, each of which is a value from some row. Zero for a column of zeros.
    units: Vec<f64>,
    mean: Vec<[f64; 2]>,
    covariance: Vec<[f64; 2]>,
}

impl From<Summary> for Stored {
    fn from(Summary { weight, peaks, mean, covariance }: Summary) -> Self {
        let words = |Quad(high, low)| [high, low];
        Self {
            weight: words(weight),
            units: peaks
                .iter()
                .map(|&peak| if peak == 0.0 { 0.0 } else { unit_of(peak) })
                .collect(),
            mean: mean.into_iter().map(words).collect(),
            covariance: covariance.into_iter().map(words).collect(),
        }
    }
}

impl TryFrom<Stored> for Summary {
    type Error = &'static str;

    fn try_from(Stored { weight, units, mean, covariance }: Stored) -> Result<Self, Self::Error> {
        if mean.len() != units.len() || covariance.len() != triangle(units.len()) {
            return Err("its lists differ in length");
        }
        let numbers = [&weight, &units[..], mean.as_flattened(), covariance.as_flattened()];
        if weight[0] <= 0.0 || !numbers.into_iter().flatten().all(|number| number.is_finite()) {
            return Err("a number is out of range");
        }
        let quad = |[high, low]: [f64; 2]| Quad(high, low);
        Ok(Self {
            weight: quad(weight),
            peaks: units,
            mean: mean.into_iter().map(quad).collect(),
            covariance: covariance.into_iter().map(quad).collect(),
        })
    }
}
