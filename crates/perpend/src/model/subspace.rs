//! The Hessian on a working set of coefficients and the intercept, as the metric of a polyhedron.

use super::Design;
use crate::linalg::{Factor, Real, Symmetric};
use crate::polyhedron::Metric;
use crate::{Result, Threads};

/// The point has the scaled coefficients, and then the intercept over the unit of y.
pub struct Subspace<'a, T> {
    design: &'a Design<T>,
    /// The independent columns come first. The others have some stiffness added, which makes each
    /// solve a proximal step in them.
    factor: Factor<T>,
    pub independent: usize,
    /// ‖H⁻¹‖ on the independent columns.
    pub sensitivity: f64,
}

struct Stiffened<'a, T> {
    design: &'a Design<T>,
    is_dependent: Vec<bool>,
}

impl<'a, T: Real> Subspace<'a, T> {
    /// Small enough for a step to go all the way, and large enough to keep half of the digits.
    pub const STIFFNESS: f64 = if T::IS_EXTENDED { 1e-16 } else { 1e-7 };

    pub fn new(design: &'a Design<T>, columns: &[usize], threads: Threads<'_>) -> Result<Self> {
        let mut factor = Factor::new(design.size());
        factor.extend(design, columns, columns.len(), threads)?;
        let (independent, sensitivity) = (factor.members().len(), factor.inverse_norm());
        let mut stiffened = Stiffened { design, is_dependent: vec![true; design.size()] };
        factor.members().iter().for_each(|&j| stiffened.is_dependent[j] = false);
        let dependent =
            Vec::from_iter(columns.iter().copied().filter(|&j| stiffened.is_dependent[j]));
        factor.extend(&stiffened, &dependent, columns.len(), threads)?;
        Ok(Self { design, factor, independent, sensitivity })
    }

    pub fn columns(&self) -> &[usize] {
        self.factor.members()
    }

    fn mean(&self, j: usize) -> T {
        T::from_quad(self.design.axes[j].mean)
    }
}

/// On centred columns, the Hessian is H for the coefficients and 1 for the level b0 + mean · b.
impl<T: Real> Metric<T> for Subspace<'_, T> {
    fn size(&self) -> usize {
        self.columns().len() + usize::from(self.design.centred)
    }

    fn whiten(&self, v: &[T], whitened: &mut [T]) {
        let (slopes, level) = whitened.split_at_mut(self.columns().len());
        slopes.iter_mut().zip(self.columns()).for_each(|(slope, &j)| *slope = v[j]);
        level.fill(v[self.design.size()]);
        if let Some(&level) = level.first().filter(|level| **level != T::ZERO) {
            slopes
                .iter_mut()
                .zip(self.columns())
                .for_each(|(s, &j)| *s = *s - level * self.mean(j));
        }
        self.factor.forward(slopes);
    }

    fn add_step(&self, whitened: &mut [T], step: &mut [T]) {
        let (slopes, level) = whitened.split_at_mut(self.columns().len());
        self.factor.backward(slopes);
        let moves = || slopes.iter().zip(self.columns());
        moves().for_each(|(&change, &j)| step[j] = step[j] + change);
        if let Some(&level) = level.first() {
            let intercept = &mut step[self.design.size()];
            *intercept =
                moves().fold(*intercept + level, |b0, (&change, &j)| b0 - change * self.mean(j));
        }
    }
}

impl<T: Real> Symmetric<T> for Stiffened<'_, T> {
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]) {
        self.design.entries(j, among, out);
        if let Some(own) = among.iter().position(|&i| i == j).filter(|_| self.is_dependent[j]) {
            out[own] = out[own] + T::from(Subspace::<T>::STIFFNESS + 10.0 * self.design.noise(j));
        }
    }

    fn noise(&self, _: usize) -> f64 {
        0.0
    }

    fn entry_cost(&self) -> usize {
        self.design.entry_cost()
    }
}
