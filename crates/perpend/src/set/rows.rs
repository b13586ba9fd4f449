//! Any linear rows, hard or soft, by the dual active-set method in a diagonal metric.

use super::prox::{Coupling, Terms};
use crate::constraint::{Linear, clamp};
use crate::linalg::reciprocal_power_of_two;
use crate::polyhedron::{Cost, Diagonal, Line, Polyhedron};
use crate::{Result, Threads};

pub struct Rows {
    rows: Vec<Linear>,
    /// Built on first use, in units that suit those steps.
    polyhedron: Option<Polyhedron<f64>>,
    units: Vec<f64>,
    metric: Diagonal,
    scaled: Vec<f64>,
    gradient: Vec<f64>,
}

impl Rows {
    pub fn new(rows: Vec<Linear>, size: usize) -> Self {
        let zeros = || vec![0.0; size];
        let metric = Diagonal(zeros());
        Self { rows, polyhedron: None, units: zeros(), metric, scaled: zeros(), gradient: zeros() }
    }
}

impl Coupling for Rows {
    fn apply(&mut self, point: &mut [f64], terms: Terms<'_>) -> Result<()> {
        let Self { rows, polyhedron, units, metric, scaled, gradient } = self;
        if !point.iter().all(|value| value.is_finite()) {
            return Ok(());
        }
        let polyhedron = polyhedron.get_or_insert_with(|| {
            *units = terms
                .each()
                .map(|term| reciprocal_power_of_two(term.step.sqrt().recip()))
                .collect();
            let own = terms.each().enumerate().map(|(j, term)| {
                Line::new(
                    &[(j, 1.0)],
                    |j| units[j],
                    Cost::of_coefficient(term.lower, term.upper, term.lasso),
                )
            });
            let shared =
                rows.iter().map(|row| Line::new(&row.terms, |j| units[j], Cost::of_row(row)));
            Polyhedron::new(own.chain(shared).collect(), point.len())
        });
        let mut has_changed = false;
        for (j, step) in terms.steps.iter().enumerate() {
            let root = step.sqrt() / units[j];
            has_changed |= std::mem::replace(&mut metric.0[j], root) != root;
            (scaled[j], gradient[j]) = (point[j] / units[j], 0.0);
        }
        if has_changed {
            polyhedron.adopt(metric);
        }
        // The second pass starts at the answer, so it loses no digits to a distant point.
        for _ in 0..2 {
            polyhedron.minimise(metric, scaled, gradient, Threads::default())?;
            for (j, root) in metric.0.iter().enumerate() {
                gradient[j] = (scaled[j] - point[j] / units[j]) / (root * root);
            }
        }
        for (j, term) in terms.each().enumerate() {
            point[j] = clamp(scaled[j] * units[j], term.lower, term.upper);
        }
        Ok(())
    }
}
