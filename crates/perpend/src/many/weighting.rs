//! Turns a weighted problem with an intercept into a plain one: each variable v becomes
//! √w (v − v̄). The copy is transposed, so that loops run across variables.

use faer::Mat;

use crate::Matrix;
use crate::simd::vectorised;

/// Sums of squares outside this range could overflow or underflow in a later product.
pub(super) const SAFE_SQUARES: std::ops::Range<f64> = 1e-120..1e120;

pub(super) struct Weighting {
    /// The weight of each row over the largest.
    weights: Vec<f64>,
    heaviest_row: usize,
    /// The weight that counts as 1.
    pub unit: f64,
    pub total: f64,
}

/// Some columns of X or y, ready for a plain fit.
pub(super) struct Variables {
    /// One row for each variable.
    pub values: Mat<f64>,
    /// Zero unless centred.
    pub mean: Vec<f64>,
    /// Σ w (v − v̄)². NaN unless all values are zero or the sum is in the safe range.
    pub squares: Vec<f64>,
    origin: Vec<f64>,
}

impl Weighting {
    pub fn new(weights: Option<&[f64]>, rows: usize) -> Self {
        let mut weights = weights.map_or_else(|| vec![1.0; rows], <[f64]>::to_vec);
        let heaviest = weights.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let (heaviest_row, unit) = heaviest.unwrap_or((0, 1.0));
        weights.iter_mut().for_each(|weight| *weight /= unit);
        Self { total: weights.iter().sum(), weights, heaviest_row, unit }
    }
}

impl Variables {
    pub fn new(count: usize, rows: usize) -> Self {
        let zeros = || vec![0.0; count];
        Self { values: Mat::zeros(count, rows), mean: zeros(), squares: zeros(), origin: zeros() }
    }

    pub fn load(&mut self, source: Matrix<'_>, weighting: &Weighting, centred: bool) {
        source.transpose().copy_to(self.values.as_mut());
        vectorised(
            #[inline(always)]
            || {
                if centred {
                    self.centre(weighting);
                }
                self.weigh(weighting);
            },
        );
        for (variable, squares) in self.squares.iter_mut().enumerate() {
            if !SAFE_SQUARES.contains(squares)
                && self.values.row(variable).iter().any(|&v| v != 0.0)
            {
                *squares = f64::NAN;
            }
        }
    }

    /// Measures from one of the rows first. So a large mean costs no digits, and a constant
    /// variable becomes exactly zero.
    #[inline(always)]
    fn centre(&mut self, weighting: &Weighting) {
        let Self { values, mean, origin, .. } = self;
        origin.copy_from_slice(values.col_as_slice(weighting.heaviest_row));
        mean.fill(0.0);
        for (row, weight) in weighting.weights.iter().enumerate() {
            for ((mean, value), origin) in
                mean.iter_mut().zip(values.col_as_slice(row)).zip(&*origin)
            {
                *mean += weight * (value - origin);
            }
        }
        mean.iter_mut().for_each(|mean| *mean /= weighting.total);
        for row in 0..values.ncols() {
            for ((value, mean), origin) in
                values.col_as_slice_mut(row).iter_mut().zip(&*mean).zip(&*origin)
            {
                *value = *value - origin - mean;
            }
        }
        mean.iter_mut().zip(&*origin).for_each(|(mean, origin)| *mean += origin);
    }

    #[inline(always)]
    fn weigh(&mut self, weighting: &Weighting) {
        for (row, weight) in weighting.weights.iter().enumerate().filter(|row| *row.1 != 1.0) {
            let root = weight.sqrt();
            self.values.col_as_slice_mut(row).iter_mut().for_each(|value| *value *= root);
        }
        sum_squares(&self.values, &mut self.squares);
    }
}

/// The sum of squares of each row.
#[inline(always)]
pub(super) fn sum_squares(values: &Mat<f64>, sums: &mut [f64]) {
    sums.fill(0.0);
    for column in 0..values.ncols() {
        for (sum, value) in sums.iter_mut().zip(values.col_as_slice(column)) {
            *sum += value * value;
        }
    }
}
