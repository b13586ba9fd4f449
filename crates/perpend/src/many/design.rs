//! What all targets share. With z = scale · b, each of them minimises
//! ½ |y − Z z|² + ½ Σ ridge · z², whose Hessian is H = Z'Z + ridge.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Par};

use super::weighting::{SAFE_SQUARES, Variables, Weighting};
use crate::Dense;
use crate::constraint::{Equality, Region};
use crate::linalg::add_outer_products;
use crate::problem::Task;

/// Past this, a factorisation for each target and step costs more than the general solver.
const MOST_CONSTRAINED_COLUMNS: usize = 128;

/// A step that is solved with H must gain at least three digits.
const LARGEST_STEP_ERROR: f64 = 1e-3;

pub(super) struct Design {
    pub weighting: Weighting,
    /// Z', with one row for each column of X.
    pub transposed: Mat<f64>,
    pub mean: Vec<f64>,
    /// Powers of two that bring the diagonal of H near 1, so bounds carry over without rounding.
    pub scale: Vec<f64>,
    pub ridge: Vec<f64>,
    pub hessian: Mat<f64>,
    /// L⁻¹, where H = L L'.
    pub inverse_factor: Mat<f64>,
    /// The trace of H⁻¹, which is at least 1 / λmin.
    pub flatness: f64,
    /// The relative rounding error of a sum over the rows.
    pub rounding: f64,
    /// The constraints on z; `None` if there are none.
    pub region: Option<Region>,
}

impl Design {
    /// `None` for a design whose normal equations cannot be trusted, or would not pay.
    pub fn new(task: &Task<'_>, rows: &Dense<'_>) -> Option<Self> {
        let (row_count, columns) = (rows.x.rows(), rows.x.columns());
        let bounded =
            task.region().bounds().any(|(lower, upper)| lower.is_finite() || upper.is_finite());
        let constrained = bounded || task.region().equality.is_some();
        if constrained && columns > MOST_CONSTRAINED_COLUMNS {
            return None;
        }

        let weighting = Weighting::new(rows.weights, row_count);
        let mut x = Variables::new(columns, row_count);
        let mut penalty = vec![task.penalty.l2 * weighting.total; columns];
        if task.penalty.standardize && task.penalty.l2 > 0.0 {
            x.load(rows.x, &weighting, true);
            penalty = x.squares.iter().map(|squares| task.penalty.l2 * squares).collect();
            x.mean.fill(0.0);
        }
        x.load(rows.x, &weighting, task.intercept);

        let diagonal = x.squares.iter().zip(&penalty).map(|(squares, penalty)| squares + penalty);
        let scale: Vec<f64> = diagonal.map(power_of_two_near_root).collect::<Option<_>>()?;
        let ridge: Vec<f64> =
            penalty.iter().zip(&scale).map(|(it, scale)| it / scale / scale).collect();
        let mut transposed = x.values;
        let per_scale = Vec::from_iter(scale.iter().map(|scale| scale.recip()));
        for row in 0..row_count {
            let values = transposed.col_as_slice_mut(row);
            values.iter_mut().zip(&per_scale).for_each(|(value, factor)| *value *= factor);
        }

        let mut lower = Mat::from_fn(columns, columns, |i, j| if i == j { ridge[i] } else { 0.0 });
        let inverse_factor = task.threads.with_faer(row_count * columns * columns, |par| {
            add_outer_products(lower.as_mut(), transposed.as_ref(), par);
            invert_cholesky(lower.clone(), par)
        })?;
        let hessian = Mat::from_fn(columns, columns, |i, j| lower[(i.max(j), i.min(j))]);
        let flatness = inverse_factor.squared_norm_l2();
        let rounding = f64::EPSILON * (1.0 + 0.25 * (row_count as f64).sqrt());
        let region = if constrained { Some(scaled(task.region(), &scale)?) } else { None };
        (flatness * rounding <= LARGEST_STEP_ERROR).then_some(Self {
            weighting,
            transposed,
            mean: x.mean,
            scale,
            ridge,
            hessian,
            inverse_factor,
            flatness,
            rounding,
            region,
        })
    }

    pub fn columns(&self) -> usize {
        self.transposed.nrows()
    }

    pub fn rows(&self) -> usize {
        self.transposed.ncols()
    }
}

fn power_of_two_near_root(square: f64) -> Option<f64> {
    SAFE_SQUARES.contains(&square).then(|| 2f64.powi((0.5 * square.log2()).round() as i32))
}

fn invert_cholesky(mut matrix: Mat<f64>, par: Par) -> Option<Mat<f64>> {
    let size = matrix.nrows();
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(size, par, Default::default()));
    let stack = MemStack::new(&mut scratch);
    cholesky_in_place(matrix.as_mut(), Default::default(), par, stack, Default::default()).ok()?;
    let mut inverse = Mat::zeros(size, size);
    invert_lower_triangular(inverse.as_mut(), matrix.as_ref(), par);
    Some(inverse)
}

/// The region of z, with no factor above 1. `None` if a bound would lose digits by underflow.
fn scaled(region: &Region, scale: &[f64]) -> Option<Region> {
    let times_scale = |bounds: &[f64]| {
        let exact = |(&bound, scale): (&f64, &f64)| {
            Some(bound * scale).filter(|scaled| bound == 0.0 || scaled.abs() >= f64::MIN_POSITIVE)
        };
        bounds.iter().zip(scale).map(exact).collect::<Option<Vec<f64>>>()
    };
    let equality = region.equality.as_ref().map(|Equality { factors, total }| {
        let factors = || factors.iter().zip(scale).map(|(factor, scale)| factor / scale);
        let largest = factors().fold(0.0, |most: f64, factor| most.max(factor.abs()));
        Equality {
            factors: factors().map(|factor| factor / largest).collect(),
            total: total / largest,
        }
    });
    let (lower, upper) = (times_scale(&region.lower)?, times_scale(&region.upper)?);
    Some(Region { lower, upper, intercept: region.intercept, equality })
}
