//! The constraints that a solution meets with equality.

use std::slice;

use crate::constraint::{Restriction, restrictions};
use crate::{Constraint, Error, Problem, Result};

/// A row is active within this share of its terms.
const ACTIVE: f64 = 1e-10;

/// A bound on the intercept counts as a row.
#[derive(Default)]
pub struct Active {
    pub bounds: Vec<Bound>,
    pub rows: Vec<Row>,
}

pub struct Bound {
    pub constraint: usize,
    pub unknown: usize,
    pub is_lower: bool,
    pub is_upper: bool,
    /// The user wrote it times this.
    pub factor: f64,
}

pub struct Row {
    pub constraint: usize,
    /// One for each coefficient, and one for the intercept.
    pub factors: Vec<f64>,
}

/// Refuses the constraints under which a solution has no derivative here.
pub fn check(constraints: &[Constraint], columns: usize, intercept: bool) -> Result<()> {
    let mut refused = None;
    restrictions(constraints, columns, intercept, |label, restriction| match restriction {
        Restriction::Curved(_) => refused = Some(format!("`{label}` is not linear")),
        Restriction::Row(row) if row.price.is_some() => {
            refused = Some(format!("`{label}` is soft"))
        }
        _ => {}
    })?;
    refused.map_or(Ok(()), |why| {
        Err(Error::Unsupported(format!("gradients need hard linear constraints, and {why}")))
    })
}

impl Active {
    pub fn at(problem: &Problem<'_>, point: &[f64]) -> Result<Self> {
        let (mut active, columns) = (Self::default(), point.len() - 1);
        for (constraint, one) in problem.constraints.iter().enumerate() {
            let mut add_row = |terms: &[(usize, f64)]| {
                let mut factors = vec![0.0; point.len()];
                terms.iter().for_each(|&(unknown, factor)| factors[unknown] = factor);
                active.rows.push(Row { constraint, factors });
            };
            restrictions(slice::from_ref(one), columns, problem.intercept, |_, it| match it {
                Restriction::Bounds { unknown, lower, upper, factor } => {
                    let (is_lower, is_upper) = (point[unknown] == lower, point[unknown] == upper);
                    if (is_lower || is_upper) && unknown == columns {
                        add_row(&[(unknown, factor)]);
                    } else if is_lower || is_upper {
                        let bound = Bound { constraint, unknown, is_lower, is_upper, factor };
                        active.bounds.push(bound);
                    }
                }
                Restriction::Row(row) => {
                    if row.lower == row.upper || row.is_at_limit(point, ACTIVE) {
                        add_row(&row.terms);
                    }
                }
                Restriction::Curved(_) | Restriction::Impossible => {}
            })?;
        }
        Ok(active)
    }
}
