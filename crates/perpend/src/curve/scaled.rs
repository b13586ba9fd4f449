//! J'J for some of the parameters, scaled to a diagonal near 1, and its factor.

use super::linear::Linearisation;
use crate::linalg::{Factor, Real, Symmetric, reciprocal_power_of_two};
use crate::{Result, Threads};

pub struct Scaled<T> {
    /// A parameter is its unit times its scaled value.
    pub units: Vec<f64>,
    pub noise: Vec<f64>,
    entries: Vec<T>,
}

impl<T: Real> Scaled<T> {
    /// Of the `chosen` columns, with `extra` added to the diagonal.
    pub fn new(linear: &Linearisation, chosen: &[usize], extra: impl Fn(usize) -> f64) -> Self {
        let unit = |&j: &usize| match linear.square(j).abs() + extra(j) {
            0.0 => 1.0,
            square => reciprocal_power_of_two(square.sqrt()),
        };
        let units: Vec<f64> = chosen.iter().map(unit).collect();
        let mut entries = Vec::with_capacity(chosen.len().pow(2));
        for (&i, &row_unit) in chosen.iter().zip(&units) {
            entries.extend(chosen.iter().zip(&units).map(|(&j, &unit)| {
                let entry = linear.curvature::<T>(i, j);
                (if i == j { entry + T::from(extra(j)) } else { entry }).times(row_unit).times(unit)
            }));
        }
        Self { noise: vec![0.0; chosen.len()], units, entries }
    }

    pub fn damped(linear: &Linearisation, damping: &[f64]) -> Self {
        Self::new(linear, &Vec::from_iter(0..damping.len()), |k| damping[k])
    }

    /// Adds v v'.
    pub fn add_square(&mut self, v: &[T]) {
        for (row, &factor) in self.entries.chunks_mut(v.len().max(1)).zip(v) {
            T::add_scaled(row, factor, v);
        }
    }

    pub fn factor(&self, threads: Threads<'_>) -> Result<Factor<T>> {
        let size = self.units.len();
        let mut factor = Factor::new(size);
        factor.extend(self, &Vec::from_iter(0..size), size, threads)?;
        Ok(factor)
    }
}

impl<T: Real> Symmetric<T> for Scaled<T> {
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]) {
        let row = &self.entries[j * self.units.len()..];
        out.iter_mut().zip(among).for_each(|(out, &i)| *out = row[i]);
    }

    fn noise(&self, j: usize) -> f64 {
        self.noise[j]
    }

    fn entry_cost(&self) -> usize {
        1
    }
}
