//! Convex sets, and their exact projections in any diagonal metric.

mod ball;
mod bounds;
mod chain;
mod check;
mod plane;
mod prox;
mod psd;
mod root;
mod rows;
mod simplex;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub(crate) use ball::Norm;
pub use check::{ProjectionCheck, check_projection};
pub(crate) use plane::Plane;
pub(crate) use prox::{Coupling, Prox, Terms, shrink};
use serde::{Deserialize, Serialize};

use crate::constraint::Feasible;
use crate::error::{Rule, check_length};
use crate::{Error, Limits, Result, Threads};

/// A closed convex set. It constrains a fit through [`Constraint`](crate::Constraint), and projects
/// on its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Set {
    /// lower ≤ x ≤ upper
    Box {
        /// The least values.
        lower: Limits,
        /// The greatest values.
        upper: Limits,
    },
    /// 0 ≤ x ≤ cap and Σ x = total. The cap may be infinite.
    Simplex {
        /// The sum of the values.
        total: f64,
        /// The most that any one may be.
        cap: f64,
    },
    /// Σ |x| ≤ radius
    L1Ball {
        /// The greatest length.
        radius: f64,
    },
    /// √(Σ x²) ≤ radius
    L2Ball {
        /// The greatest length.
        radius: f64,
    },
    /// row · x = total, for each row.
    Affine {
        /// The factors of each equation.
        rows: Vec<Vec<f64>>,
        /// The right side of each.
        totals: Vec<f64>,
    },
    /// normal · x ≤ limit
    HalfSpace {
        /// It points out of the set.
        normal: Vec<f64>,
        /// The greatest product with it.
        limit: f64,
    },
    /// Each value is at least, or at most, the one before.
    Monotone {
        /// Whether the values rise.
        increasing: bool,
    },
    /// The values, row after row, are a symmetric matrix with no negative eigenvalue.
    Psd,
    /// The set onto which the caller's function projects. It cannot be stored.
    #[serde(skip)]
    Custom(Projection),
}

/// A function that replaces a point by the nearest one of some convex set.
#[derive(Clone)]
pub struct Projection(Arc<ProjectionFn>);

type ProjectionFn = dyn Fn(&mut [f64]) -> Result<()> + Send + Sync;

impl Projection {
    /// [`check_projection`] tests whether `project` is one.
    pub fn new(project: impl Fn(&mut [f64]) -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(project))
    }

    fn apply(&self, point: &mut [f64]) -> Result<()> {
        self.0(point)?;
        Rule::Finite.check_each("the projection's result", point)
    }
}

impl fmt::Debug for Projection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Projection")
    }
}

impl Set {
    /// The name that users type.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Box { .. } => "Box",
            Self::Simplex { .. } => "Simplex",
            Self::L1Ball { .. } => "L1Ball",
            Self::L2Ball { .. } => "L2Ball",
            Self::Affine { .. } => "Affine",
            Self::HalfSpace { .. } => "HalfSpace",
            Self::Monotone { .. } => "Monotone",
            Self::Psd => "Psd",
            Self::Custom(_) => "Projection",
        }
    }

    /// The checks that need no point.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Simplex { cap, .. } if cap.is_nan() || *cap < 0.0 => {
                Err(Error::setting("cap", cap, "at least 0"))
            }
            Self::Simplex { total, .. } => Rule::NotNegative.check("total", *total),
            Self::L1Ball { radius } | Self::L2Ball { radius } => {
                Rule::NotNegative.check("radius", *radius)
            }
            Self::Affine { rows, totals } if rows.len() != totals.len() => Err(Error::Shape(
                format!("Affine has {} rows, but {} totals", rows.len(), totals.len()),
            )),
            Self::Affine { totals, .. } => Rule::Finite.check_each("totals", totals),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_size(&self, size: usize) -> Result<()> {
        match self {
            Self::Affine { rows, .. } => {
                rows.iter().try_for_each(|row| check_length("a row of Affine", row.len(), size))
            }
            Self::HalfSpace { normal, .. } => check_length("normal", normal.len(), size),
            Self::Psd if size.isqrt().pow(2) != size => {
                Err(Error::Shape(format!("Psd needs a square matrix, but has {size} values")))
            }
            _ => Ok(()),
        }
    }

    /// Writes the point of the set that is nearest `point`.
    pub fn project(&self, point: &[f64], nearest: &mut [f64]) -> Result<()> {
        check_length("the output", nearest.len(), point.len())?;
        self.check()?;
        // These shortcuts leave anything unusual, and every refusal, to the general way.
        let is_done = match self {
            Self::Simplex { total, cap } => {
                cap >= total && simplex::project(point, *total, nearest)
            }
            Self::Box { lower, upper } => bounds::project(point, lower, upper, nearest),
            _ => false,
        };
        if is_done {
            return Ok(());
        }
        self.project_weighted(point, &vec![1.0; point.len()], nearest)
    }

    /// Writes the x in the set that minimises Σ weight · (x − point)². That is the right projection
    /// for scaled columns and adaptive steps. `Psd` and `Custom` take only equal weights.
    pub fn project_weighted(
        &self,
        point: &[f64],
        weights: &[f64],
        nearest: &mut [f64],
    ) -> Result<()> {
        let size = point.len();
        check_length("the output", nearest.len(), size)?;
        check_length("weights", weights.len(), size)?;
        Rule::Finite.check_each("point", point)?;
        Rule::Positive.check_each("weights", weights)?;
        if self.needs_common_step() && weights.iter().any(|weight| *weight != weights[0]) {
            return Err(Error::unsupported(format!(
                "{} projects only with equal weights",
                self.name()
            )));
        }
        let mut prox = match *self {
            Self::Monotone { increasing } => Prox::monotone(size, increasing),
            _ => {
                let feasible =
                    Feasible::new(&[self.clone().into()], size, false, Threads::default())?;
                Prox::plain(&feasible)?
            }
        };
        nearest.copy_from_slice(point);
        prox.apply(nearest, &Vec::from_iter(weights.iter().map(|weight| weight.recip())))
    }

    /// Whether all that is known of the set is its plain projection.
    pub(crate) fn needs_common_step(&self) -> bool {
        matches!(self, Self::Psd | Self::Custom(_))
    }

    pub(crate) fn ball(&self) -> Option<(Norm, f64)> {
        match *self {
            Self::L1Ball { radius } => Some((Norm::One, radius)),
            Self::L2Ball { radius } => Some((Norm::Two, radius)),
            _ => None,
        }
    }

    /// How far `point` is from a curved set, relative to its size.
    pub(crate) fn breach(&self, point: &[f64]) -> Result<f64> {
        let length = |values: &[f64]| Norm::Two.of(values.iter().copied());
        let (distance, size) = if let Some((norm, radius)) = self.ball() {
            let size = norm.of(point.iter().copied());
            (size - radius, size)
        } else {
            let mut nearest = vec![0.0; point.len()];
            self.project(point, &mut nearest)?;
            let distance = Norm::Two.of(point.iter().zip(&nearest).map(|(a, b)| a - b));
            (distance, length(point).max(length(&nearest)))
        };
        Ok(if distance <= 0.0 { 0.0 } else { distance / size })
    }
}
