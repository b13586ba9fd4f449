//! The coefficients that are free to move, and Newton's step among them.

use super::{Columns, Design, Kernel};
use crate::linalg::{Factor, Real, Symmetric};
use crate::{Result, Threads};

pub struct Face<'a, T> {
    design: &'a Design<T>,
    threads: Threads<'a>,
    form: Form<'a, T>,
    scratch: Vec<T>,
}

enum Form<'a, T> {
    /// The factor of the free block of the Hessian.
    Block(Factor<T>),
    /// A ridge can free far more coefficients than there are rows. Woodbury's identity then needs
    /// only an n × n factor: H⁻¹ = D⁻¹ − D⁻¹ Z' K⁻¹ Z D⁻¹.
    Woodbury { free: Vec<usize>, columns: &'a Columns<T>, compliance: Vec<T>, factor: Factor<T> },
}

impl<'a, T: Real> Face<'a, T> {
    /// A face on which nothing moves.
    pub fn new(design: &'a Design<T>, threads: Threads<'a>) -> Self {
        Self::from_factor(design, Factor::new(design.size()), threads)
    }

    pub fn from_factor(design: &'a Design<T>, factor: Factor<T>, threads: Threads<'a>) -> Self {
        Self { design, threads, form: Form::Block(factor), scratch: Vec::new() }
    }

    /// The free coefficients, in the order of a step's entries.
    pub fn free(&self) -> &[usize] {
        match &self.form {
            Form::Block(factor) => factor.members(),
            Form::Woodbury { free, .. } => free,
        }
    }

    /// Whether the equality can be met by moving along the face.
    pub fn moves_equality(&self) -> bool {
        let normal = &self.design.normal;
        !normal.is_empty() && self.free().iter().any(|&j| normal[j] != T::ZERO)
    }

    /// Frees up to `most` of `candidates`, in order, passing over any that depend on the free ones.
    pub fn release(&mut self, candidates: &[usize], most: usize) -> Result<()> {
        let candidates_taken = &candidates[..most.min(candidates.len())];
        let size = self.free().len() + candidates_taken.len();
        let rank_limit = match self.design.wide() {
            Some(columns) if !self.design.has_ridge() => columns.rows() + 1,
            _ => usize::MAX,
        };
        let outgrown = self.outgrown(size).is_some();
        match &mut self.form {
            Form::Block(factor) if !outgrown => {
                factor.extend(self.design, candidates, size.min(rank_limit), self.threads)
            }
            _ if candidates_taken.is_empty() => Ok(()),
            _ => self.reset([self.free(), candidates_taken].concat()),
        }
    }

    /// Holds the free coefficients for which `stops` is true.
    pub fn hold(&mut self, stops: impl Fn(usize) -> bool) -> Result<()> {
        match &mut self.form {
            Form::Block(factor) => factor.remove(self.design, stops, self.threads),
            Form::Woodbury { free, .. } if free.iter().any(|&j| stops(j)) => {
                let free = free.iter().copied().filter(|&j| !stops(j)).collect();
                self.reset(free)?;
            }
            Form::Woodbury { .. } => {}
        }
        Ok(())
    }

    /// Makes `free` the face, as far as its coefficients are independent.
    pub fn reset(&mut self, free: Vec<usize>) -> Result<()> {
        let Some(columns) = self.outgrown(free.len()) else {
            self.form = Form::Block(Factor::new(self.design.size()));
            return self.release(&free, free.len());
        };
        let (kernel, factor) = Kernel::factored(self.design, columns, &free, self.threads)?;
        self.form = Form::Woodbury { free, columns, compliance: kernel.compliance, factor };
        Ok(())
    }

    /// The step s that minimises g's + s'Hs/2 on the face, with normal · s = `shortfall` if it can.
    pub fn newton(&mut self, gradient: &[T], shortfall: T, step: &mut Vec<T>) {
        step.clear();
        step.extend(self.free().iter().map(|&j| -gradient[j]));
        self.solve(step);
        if !self.moves_equality() {
            return;
        }
        let mut response = std::mem::take(&mut self.scratch);
        let normal = self.free().iter().map(|&j| self.design.normal[j]);
        response.clear();
        response.extend(normal.clone());
        self.solve(&mut response);
        let along = |v: &[T]| normal.clone().zip(v).fold(T::ZERO, |sum, (a, &v)| sum + a * v);
        let force = (shortfall - along(step)) / along(&response);
        T::add_scaled(step, force, &response);
        self.scratch = response;
    }

    /// The combination of the free columns that is nearest column j.
    pub fn combination(&self, j: usize, shares: &mut Vec<T>) {
        shares.resize(self.free().len(), T::ZERO);
        self.design.entries(j, self.free(), shares);
        self.solve(shares);
    }

    /// An estimate of ‖H⁻¹‖ on the face: how much a step magnifies errors in the gradient.
    pub fn sensitivity(&mut self) -> f64 {
        match &mut self.form {
            Form::Block(factor) => factor.inverse_norm(),
            Form::Woodbury { columns, factor, .. } if factor.members().len() < columns.rows() => {
                f64::INFINITY
            }
            Form::Woodbury { compliance, .. } => {
                compliance.iter().fold(0.0, |most, c| c.to_f64().max(most))
            }
        }
    }

    fn outgrown(&self, size: usize) -> Option<&'a Columns<T>> {
        self.design
            .wide()
            .filter(|columns| size > 2 * columns.rows() + 1 && self.design.has_ridge())
    }

    fn solve(&self, v: &mut [T]) {
        match &self.form {
            Form::Block(factor) => factor.solve(v),
            Form::Woodbury { free, columns, compliance, factor } => {
                let yielded = v.iter().zip(compliance).map(|(&v, &c)| v * c);
                let mut rows = columns.combine(free.iter().copied().zip(yielded));
                factor.solve_scattered(&mut rows);
                columns.products(free.iter().copied(), &rows, |k, product| {
                    v[k] = (v[k] - product) * compliance[k];
                });
            }
        }
    }
}
