//! A function of the caller's, with its own Jacobian or with finite differences.

use std::cell::Cell;

use super::CurveFunction;
use super::linear::{Care, EXACT, Linearisation, Linearise};
use super::target::Target;
use crate::Result;
use crate::constraint::Region;
use crate::expression::BLOCK;
use crate::linalg::{length, magnitude};

/// How many spacings one derivative may try.
const MOST_SPACINGS: usize = 6;

pub struct Opaque<'a> {
    values: CurveFunction<'a>,
    jacobian: Option<CurveFunction<'a>>,
    target: &'a Target<'a>,
    region: &'a Region,
    moving: &'a [usize],
    /// The bits that any value has had so far. They show the precision that the function works in.
    bits: Cell<u64>,
}

/// A column of J, and its relative error.
type Slope = (Vec<f64>, f64);

impl<'a> Opaque<'a> {
    pub fn new(
        values: CurveFunction<'a>,
        jacobian: Option<CurveFunction<'a>>,
        target: &'a Target<'a>,
        region: &'a Region,
        moving: &'a [usize],
    ) -> Self {
        Self { values, jacobian, target, region, moving, bits: Cell::new(0) }
    }

    fn precision(&self) -> f64 {
        precision_of(self.bits.get())
    }

    /// The model's values, not yet weighted.
    fn call(&self, point: &[f64]) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.target.y.len()];
        (self.values)(point, &mut values)?;
        self.bits.set(bits_of(&values) | self.bits.get());
        Ok(values)
    }

    /// The weighted values, and the weighted residuals.
    fn centre(&self, point: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut values = self.call(point)?;
        let residuals = self.target.residuals(&values);
        self.target.weigh(&mut values);
        Ok((values, residuals))
    }

    fn slopes(&self, point: &[f64], centre: &[f64], care: Care) -> Result<Vec<Slope>> {
        let Some(jacobian) = self.jacobian else {
            return self.moving.iter().map(|&j| self.estimate(point, j, centre, care)).collect();
        };
        let mut all = vec![0.0; centre.len() * point.len()];
        jacobian(point, &mut all)?;
        let error = precision_of(bits_of(&all) | self.bits.get()).max(EXACT);
        let slope = |&j: &usize| {
            let mut column = all[j * centre.len()..][..centre.len()].to_vec();
            self.target.weigh(&mut column);
            (column, error)
        };
        Ok(self.moving.iter().map(slope).collect())
    }

    /// The derivative by parameter j. The spacing starts as a share of the parameter, and then
    /// moves to balance rounding against curvature, so neither a zero nor a large offset misleads it.
    fn estimate(&self, point: &[f64], j: usize, centre: &[f64], care: Care) -> Result<Slope> {
        let (size, level) = (magnitude(point[j]), length(centre));
        if care == Care::Rough {
            let [offset, _] = self.offsets(point, j, self.precision().sqrt() * size);
            let slope = self.secant(point, j, offset, centre)?;
            let error = self.precision() * level / (length(&slope) * offset.abs());
            if error < self.precision().powf(0.25) && length(&slope).is_finite() {
                return Ok((slope, error));
            }
        }
        let mut spacing = self.precision().cbrt() * size;
        let mut best: Option<Slope> = None;
        for _ in 0..MOST_SPACINGS {
            let (slope, bend) = self.parabola(point, j, spacing, centre)?;
            // Secants that straddle a whole peak cancel, but are far apart.
            let (steepness, ideal) = (length(&slope).hypot(bend), self.precision().powf(2.0 / 3.0));
            let rounding = self.precision() * (level / steepness + point[j].abs()) / spacing;
            let truncation = (bend / steepness - 4.0 * rounding).max(0.0).powi(2);
            let error = if steepness.is_finite() { (rounding + truncation).min(1.0) } else { 2.0 };
            let factor = match steepness {
                0.0 => 1e4,
                _ if error > 1.0 => 1e-3,
                _ => (rounding / truncation).cbrt().min(rounding / ideal).clamp(1e-4, 1e4),
            };
            if best.as_ref().is_none_or(|best| error < best.1) {
                best = Some((slope, error.max(ideal)));
            }
            if error <= 16.0 * ideal || (0.25..4.0).contains(&factor) {
                break;
            }
            spacing *= if factor.is_nan() { 1e4 } else { factor };
        }
        Ok(best.unwrap_or_default())
    }

    /// The slope of the parabola through the centre and two more points, and how far the two
    /// secants are apart. It keeps to one side where the other is out of bounds or undefined.
    fn parabola(&self, point: &[f64], j: usize, spacing: f64, centre: &[f64]) -> Result<Slope> {
        let [mut a, mut b] = self.offsets(point, j, spacing);
        let mut near = self.secant(point, j, a, centre)?;
        let mut far = self.secant(point, j, b, centre)?;
        if a * b < 0.0 && !length(&near).is_finite() {
            (a, b) = (b, a);
            std::mem::swap(&mut near, &mut far);
        }
        if a * b < 0.0 && !length(&far).is_finite() {
            b = representable(point[j], 0.5 * a);
            far = self.secant(point, j, b, centre)?;
        }
        for (near, far) in near.iter_mut().zip(&mut far) {
            *far -= *near;
            *near -= *far * (a / (b - a));
        }
        Ok((near, length(&far)))
    }

    /// Two moves of parameter j that stay within its bounds.
    fn offsets(&self, point: &[f64], j: usize, spacing: f64) -> [f64; 2] {
        let (below, above) = (point[j] - self.region.lower[j], self.region.upper[j] - point[j]);
        let one_side = if above >= below { spacing.min(above) } else { -spacing.min(below) };
        let offsets = match below.min(above) >= spacing {
            true => [spacing, -spacing],
            false => [0.9 * one_side, 0.45 * one_side],
        };
        offsets.map(|offset| representable(point[j], offset))
    }

    fn secant(&self, point: &[f64], j: usize, offset: f64, centre: &[f64]) -> Result<Vec<f64>> {
        let mut moved = point.to_vec();
        moved[j] += offset;
        let mut values = self.call(&moved)?;
        self.target.weigh(&mut values);
        values
            .iter_mut()
            .zip(centre)
            .for_each(|(value, centre)| *value = (*value - centre) / offset);
        Ok(values)
    }
}

impl Linearise for Opaque<'_> {
    fn linearise(&self, point: &[f64], care: Care, ceiling: f64) -> Result<Option<Linearisation>> {
        let (centre, residuals) = self.centre(point)?;
        let loss = 0.5 * length(&residuals).powi(2);
        if loss > ceiling || !loss.is_finite() {
            return Ok(None);
        }
        let care = if self.jacobian.is_some() { care.max(Care::Fine) } else { care };
        let (mut columns, errors): (Vec<_>, _) =
            self.slopes(point, &centre, care)?.into_iter().unzip();
        let mut linear = Linearisation::new(columns.len(), care);
        (linear.errors, linear.precision) = (errors, self.precision());
        columns.push(residuals);
        for first in (0..centre.len()).step_by(BLOCK) {
            let rows = first..centre.len().min(first + BLOCK);
            linear.add(&Vec::from_iter(columns.iter().map(|column| &column[rows.clone()])));
        }
        Ok(Some(linear))
    }

    fn find_undefined(&self, point: &[f64]) -> Result<Option<(usize, Option<usize>)>> {
        let (centre, residuals) = self.centre(point)?;
        if let Some(found) = super::first_undefined(&[&residuals]) {
            return Ok(Some(found));
        }
        let slopes = self.slopes(point, &centre, Care::Fine)?;
        let columns = slopes.iter().map(|slope| &slope.0[..]).chain([&residuals[..]]);
        Ok(super::first_undefined(&Vec::from_iter(columns)))
    }
}

/// The move nearest `offset` that rounding leaves of it.
fn representable(value: f64, offset: f64) -> f64 {
    (value + offset) - value
}

fn bits_of(values: &[f64]) -> u64 {
    values.iter().fold(0, |bits, value| bits | value.to_bits())
}

/// Values that were single precision have none of the low bits of a double.
fn precision_of(bits: u64) -> f64 {
    let is_single = bits.trailing_zeros() >= f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    if is_single { f32::EPSILON.into() } else { f64::EPSILON }
}
