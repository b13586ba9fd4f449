//! The response and the weights of a curve.

use crate::{Dense, Error, Matrix, Result};

/// Beyond these sizes, the squares of a response and of its rounding errors leave the floats.
const SIZES: std::ops::RangeInclusive<f64> = 1e-120..=1e120;

pub struct Target<'a> {
    pub y: &'a [f64],
    /// The root of each weight over `weight_unit`.
    pub roots: Option<Vec<f64>>,
    /// A power of two near the largest weight. Every sum over the rows is in this unit.
    pub weight_unit: f64,
    /// Σ w
    pub weight: f64,
    /// Those of positive weight.
    pub rows: usize,
    /// Σ w y²
    pub square: f64,
    /// Σ w (y − ȳ)²
    centred: f64,
}

impl<'a> Target<'a> {
    pub fn new(y: &'a [f64], weights: Option<&[f64]>) -> Result<Self> {
        let column = Matrix::column(y);
        if let Some(found) = weights.map(<[f64]>::len).filter(|&found| found != y.len()) {
            let problem = format!("y has {} values, but there are {found} weights", y.len());
            return Err(Error::Shape(problem));
        }
        let data = Dense::new(column, column)?;
        let data = weights.map_or(Ok(data), |weights| data.weighted(weights))?;
        data.check_has_rows()?;

        // Measuring from one of the values leaves exactly nothing of a constant response.
        let (scale, origin) = (data.weight_scale(), y[data.tally.heaviest]);
        let (mut offset, mut spread) = (0.0, 0.0);
        for (row, &y) in y.iter().enumerate() {
            let weighted = data.weight(row) * scale * (y - origin);
            (offset, spread) = (offset + weighted, spread + weighted * (y - origin));
        }
        let weight = data.tally.weight.0 * scale;
        let centred = spread - offset * offset / weight;
        let square = centred + weight * (origin + offset / weight).powi(2);
        if !SIZES.contains(&(square / weight).sqrt()) {
            column.check_finite("y")?;
            let peak = data.counted_rows().map(|row| y[row].abs()).fold(0.0, f64::max);
            if peak > 0.0 {
                let rule = "between 1e-120 and 1e120; change its unit";
                return Err(Error::setting("the size of the response", format!("{peak:e}"), rule));
            }
        }
        let roots = weights.map(|all| all.iter().map(|w| (w * scale).sqrt()).collect());
        let (weight_unit, rows) = (scale.recip(), data.tally.rows);
        Ok(Self { y, roots, weight_unit, weight, rows, square, centred })
    }

    /// Centred, for this weighted sum of squared residuals. NaN if the response does not vary.
    pub fn r2(&self, squares: f64) -> f64 {
        if self.centred > 0.0 { 1.0 - squares / self.centred } else { f64::NAN }
    }

    pub fn residuals(&self, values: &[f64]) -> Vec<f64> {
        let mut residuals: Vec<f64> = self.y.iter().zip(values).map(|(y, f)| y - f).collect();
        self.weigh(&mut residuals);
        residuals
    }

    /// Multiplies a value for each row by the root of its weight. A weight of 0 clears even NaN.
    pub fn weigh(&self, values: &mut [f64]) {
        for (value, &root) in values.iter_mut().zip(self.roots.as_deref().unwrap_or_default()) {
            *value = crate::expression::Operation::Scale.at(root, *value);
        }
    }
}

/// The centred R² of a curve's predictions.
pub fn curve_r2(predictions: &[f64], y: &[f64], weights: Option<&[f64]>) -> Result<f64> {
    Dense::new(Matrix::column(predictions), Matrix::column(y))?;
    let target = Target::new(y, weights)?;
    Ok(target.r2(crate::linalg::length(&target.residuals(predictions)).powi(2)))
}
