//! What the data says of the parameters at the end: (J'J)⁻¹ on the face of the active constraints.

use super::job::{Job, Site};
use super::linear::Care;
use super::scaled::Scaled;
use crate::Result;
use crate::constraint::{FEASIBLE, Linear, clamp};
use crate::linalg::{Basis, Extended, Real, length};

/// A parameter with less than this share of an open direction has no part in it.
const NEGLIGIBLE: f64 = 1e-6;

/// A parameter is faint if all of it moves the model by under this share of the residual deviation.
const FAINT: f64 = 1e-3;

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
        let (mut free, mut lost) = (Vec::new(), Vec::new());
        for (k, &j) in
            self.moving.iter().enumerate().filter(|it| !self.is_on_bound(&at.point, *it.1))
        {
            if self.is_on_plateau(at, k)? { lost.push(j) } else { free.push(k) }
        }
        match at.linear.care {
            Care::Extended => self.determine_in::<Extended>(at, &free, lost),
            Care::Rough | Care::Fine => self.determine_in::<f64>(at, &free, lost),
        }
    }

    /// Scaling makes any column of J look sound, even that of a rate whose exponential is gone. A
    /// parameter that is merely near zero is as faint, but its column stays the same under a nudge.
    fn is_on_plateau(&self, at: &Site, k: usize) -> Result<bool> {
        let (j, square) = (self.moving[k], at.linear.square(k));
        let deviation = (2.0 * at.linear.loss() / self.target.rows as f64).sqrt();
        let effect = square.sqrt() * at.point[j].abs();
        let is_in_row = |row: &Linear| row.terms.iter().any(|term| term.0 == j);
        if effect == 0.0
            || effect > FAINT * deviation + at.linear.precision * at.size
            || self.active(&at.point).any(is_in_row)
        {
            return Ok(false);
        }
        let ((lower, upper), mut point) = (self.feasible.region.bounds_of(j), at.point.clone());
        let inward = 0.9 * point[j];
        point[j] = if (lower..=upper).contains(&inward) {
            inward
        } else {
            clamp(1.1 * point[j], lower, upper)
        };
        let nudged = self.model.linearise(&point, at.linear.care, f64::INFINITY)?;
        Ok(nudged.is_some_and(|it| (it.square(k) - square).abs() > 0.1 * square))
    }

    /// With active rows A, and J'J + A'A = L L', the answer is L'⁻¹ P L⁻¹, where P removes the
    /// span of L⁻¹ A'. The `lost` parameters count as constants, and as undetermined.
    fn determine_in<T: Real>(
        &self,
        at: &Site,
        free: &[usize],
        lost: Vec<usize>,
    ) -> Result<Determination> {
        let parameters: Vec<usize> = free.iter().map(|&k| self.moving[k]).collect();
        let mut scaled = Scaled::<T>::new(&at.linear, free, |_| 0.0);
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
        let mut undetermined =
            Vec::from_iter((0..free.len()).filter(takes_part).map(|k| parameters[k]));
        undetermined.extend(&lost);
        undetermined.sort_unstable();
        for &j in &undetermined {
            (0..size).for_each(|i| {
                (inverse[i * size + j], inverse[j * size + i]) = (f64::NAN, f64::NAN)
            });
        }
        Ok(Determination { inverse, undetermined, open: open.len() + lost.len(), fitted })
    }

    /// The hard rows that are met with equality.
    fn active(&self, point: &[f64]) -> impl Iterator<Item = &Linear> {
        self.rows.iter().filter(|row| row.price.is_none() && row.is_at_limit(point, FEASIBLE))
    }

    /// Those rows on these scaled parameters, each of length 1.
    fn active_rows<T: Real>(
        &self,
        point: &[f64],
        parameters: &[usize],
        units: &[f64],
    ) -> Vec<Vec<T>> {
        let scaled = self.active(point).filter_map(|row| {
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
