//! What the data says of the parameters at the end: (J'J)⁻¹ on the face of the active constraints.

use super::job::{Job, Site};
use super::linear::Care;
use super::scaled::Scaled;
use crate::Result;
use crate::constraint::FEASIBLE;
use crate::linalg::{Basis, Extended, Real, length};

/// A parameter with less than this share of an open direction has no part in it.
const NEGLIGIBLE: f64 = 1e-6;

pub struct Determination {
    /// p × p, for a residual variance of 1. Zero for a parameter that the constraints decide, and
    /// NaN for one that nothing does.
    pub inverse: Vec<f64>,
    pub undetermined: Vec<usize>,
    /// The directions that neither the data nor the constraints decide.
    pub open: usize,
    /// The directions that the data decides.
    pub fitted: usize,
}

impl Job<'_> {
    pub fn determine(&self, at: &Site) -> Result<Determination> {
        match at.linear.care {
            Care::Extended => self.determine_in::<Extended>(at),
            Care::Rough | Care::Fine => self.determine_in::<f64>(at),
        }
    }

    /// With active rows A, and J'J + A'A = L L', the answer is L'⁻¹ P L⁻¹, where P removes the
    /// span of L⁻¹ A'.
    fn determine_in<T: Real>(&self, at: &Site) -> Result<Determination> {
        let is_free = |&k: &usize| !self.is_on_bound(&at.point, self.moving[k]);
        let free: Vec<usize> = (0..self.moving.len()).filter(is_free).collect();
        let parameters: Vec<usize> = free.iter().map(|&k| self.moving[k]).collect();
        let mut scaled = Scaled::<T>::new(&at.linear, &free, |_| 0.0);
        let errors = || free.iter().map(|&k| at.linear.errors[k].min(1e-2));
        scaled.noise = errors().map(|it| (30.0 * it).powi(2).max(30.0 * T::EPSILON)).collect();
        let active: Vec<Vec<T>> = self.active_rows(&at.point, &parameters, &scaled.units);
        active.iter().for_each(|row| scaled.add_square(row));

        let factor = scaled.factor(self.threads)?;
        let members = factor.members();
        let whiten = |entry: &dyn Fn(usize) -> T| {
            let mut v: Vec<T> = members.iter().map(|&k| entry(k)).collect();
            factor.forward(&mut v);
            v
        };
        let (mut basis, mut shares) = (Basis::new(members.len().max(1)), Vec::new());
        let mut fitted = members.len();
        for mut row in active.iter().map(|row| whiten(&|k| row[k])) {
            if 1e-10 * length(&row) < basis.split(&mut row, &mut shares) {
                basis.push(&row, &shares);
                fitted -= 1;
            }
        }
        let roots = members.iter().map(|&member| {
            let mut root = whiten(&|k| T::from(if k == member { scaled.units[k] } else { 0.0 }));
            if 1e-10 * length(&root) >= basis.split(&mut root, &mut shares) {
                root.fill(T::ZERO);
            }
            (parameters[member], root)
        });
        let (roots, size) = (Vec::from_iter(roots), at.point.len());
        let mut inverse = vec![0.0; size * size];
        for (i, left) in &roots {
            roots
                .iter()
                .for_each(|(j, right)| inverse[i * size + j] = T::dot(left, right).to_f64());
        }

        let open = factor.null_vectors(&scaled, free.len());
        let least = errors().map(|it| 30.0 * it).fold(NEGLIGIBLE, f64::max).min(1e-2);
        let takes_part = |&k: &usize| open.iter().any(|v| v[k].size() > least * length(v));
        let undetermined =
            Vec::from_iter((0..free.len()).filter(takes_part).map(|k| parameters[k]));
        for &j in &undetermined {
            (0..size).for_each(|i| {
                (inverse[i * size + j], inverse[j * size + i]) = (f64::NAN, f64::NAN)
            });
        }
        Ok(Determination { inverse, undetermined, open: open.len(), fitted })
    }

    /// The hard rows that are met with equality, on these scaled parameters, each of length 1.
    fn active_rows<T: Real>(
        &self,
        point: &[f64],
        parameters: &[usize],
        units: &[f64],
    ) -> Vec<Vec<T>> {
        let active = self.rows.iter().filter(|row| {
            let is_at = |limit| row.sum(|j| point[j]).excess_over(limit).abs() <= FEASIBLE;
            row.price.is_none() && (is_at(row.lower) || is_at(row.upper))
        });
        let scaled = active.filter_map(|row| {
            let factor = |j| row.terms.iter().find(|term| term.0 == j).map_or(0.0, |term| term.1);
            let row =
                parameters.iter().zip(units).map(|(&j, &unit)| T::from(factor(j)).times(unit));
            let row: Vec<T> = row.collect();
            let length = Some(length(&row)).filter(|&length| length > 0.0)?;
            Some(row.iter().map(|entry| entry.times(length.recip())).collect())
        });
        scaled.collect()
    }
}
