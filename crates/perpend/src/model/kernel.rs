//! The n × n matrix that stands in for the Hessian of a wide problem:
//! K = Z D⁻¹ Z' + I under a ridge D, and Z D⁻¹ Z' with D the columns' mean squares without one.

use faer::{MatMut, MatRef};

use super::{Columns, Design};
use crate::linalg::{Factor, Real, Symmetric, add_outer_products};
use crate::runs::runs;
use crate::{Result, Threads};

/// Under `standardize` a constant column has no ridge. It gets this, which moves nothing visibly.
const LEAST_RIDGE: f64 = 1e-20;

pub struct Kernel<T> {
    /// The lower triangle, column after column.
    entries: Vec<T>,
    size: usize,
    noise: f64,
    /// D⁻¹, for each column that takes part.
    pub compliance: Vec<T>,
}

impl<T: Real> Kernel<T> {
    /// Z D⁻¹ Z' of the columns `among`, given D⁻¹ for each.
    pub fn new(
        design: &Design<T>,
        columns: &Columns<T>,
        among: &[usize],
        compliance: Vec<T>,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let size = columns.rows();
        let (entries, noise) = (vec![T::ZERO; size * size], 10.0 * design.noise);
        let mut kernel = Self { entries, size, noise, compliance };

        const BATCH: usize = 512;
        let mut batch = Vec::with_capacity(size * among.len().min(BATCH));
        for (among, run) in among.chunks(BATCH).zip(runs(0..among.len(), BATCH)) {
            threads.check()?;
            batch.clear();
            for (&j, compliance) in among.iter().zip(&kernel.compliance[run]) {
                let root = compliance.sqrt();
                batch.extend(columns.column(j).iter().map(|&value| value * root));
            }
            kernel.add_outer_products(&mut batch, threads);
        }
        if design.centred {
            // Centred columns and targets never reach the ones, so K may be stiff along them.
            let trace: f64 = (0..size).map(|i| kernel.entry(i, i).to_f64()).sum();
            let root = if trace > 0.0 { (trace / size as f64).sqrt() } else { 1.0 };
            let mut ones: Vec<T> = columns.ones().iter().map(|one| one.times(root)).collect();
            kernel.add_outer_products(&mut ones, threads);
        }
        Ok(kernel)
    }

    /// The kernel of the columns `among`, and its factor.
    pub fn factored(
        design: &Design<T>,
        columns: &Columns<T>,
        among: &[usize],
        threads: Threads<'_>,
    ) -> Result<(Self, Factor<T>)> {
        let (size, has_ridge) = (columns.rows(), design.has_ridge());
        let compliance = among.iter().map(|&j| match design.axes[j] {
            axis if axis.is_idle() && !has_ridge => T::ZERO,
            axis if axis.ridge > 0.0 => T::from(1.0) / T::from(axis.ridge),
            axis => T::from(1.0 / if has_ridge { LEAST_RIDGE } else { axis.energy }),
        });
        let mut kernel = Self::new(design, columns, among, compliance.collect(), threads)?;
        if has_ridge {
            kernel
                .entries
                .iter_mut()
                .step_by(size + 1)
                .for_each(|entry| *entry = *entry + T::from(1.0));
        }
        let mut factor = Factor::new(size);
        factor.extend(&kernel, &Vec::from_iter(0..size), size, threads)?;
        Ok((kernel, factor))
    }

    pub fn entry(&self, i: usize, j: usize) -> T {
        self.entries[i.min(j) * self.size + i.max(j)]
    }

    /// K += Σ v v', over the vectors that stand one after another in `vectors`.
    fn add_outer_products(&mut self, vectors: &mut [T], threads: Threads<'_>) {
        let (size, count) = (self.size, vectors.len() / self.size);
        if let (Some(sum), Some(vectors)) =
            (T::as_doubles(&mut self.entries), T::as_doubles(vectors))
        {
            let sum = MatMut::from_column_major_slice_mut(sum, size, size);
            let v = MatRef::from_column_major_slice(vectors, size, count);
            return threads.with_faer(size * size * count, |par| add_outer_products(sum, v, par));
        }
        for (j, column) in self.entries.chunks_mut(size).enumerate() {
            vectors.chunks(size).for_each(|v| T::add_scaled(&mut column[j..], v[j], &v[j..]));
        }
    }
}

impl<T: Real> Symmetric<T> for Kernel<T> {
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]) {
        out.iter_mut().zip(among).for_each(|(entry, &i)| *entry = self.entry(i, j));
    }

    fn noise(&self, j: usize) -> f64 {
        self.noise * self.entry(j, j).to_f64()
    }

    fn entry_cost(&self) -> usize {
        0
    }
}
