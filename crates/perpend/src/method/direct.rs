//! The unconstrained minimum by one factorisation: z = −H⁺ g. Where answers tie, it is the
//! shortest on standardised columns.

use super::Position;
use crate::driver::{Iterate, State};
use crate::linalg::{Factor, NullSpace, Real, length};
use crate::model::{Design, Quadratic};
use crate::{Inference, Result, Threads};

/// Entries of a null vector below this share of its length are rounding.
const NEGLIGIBLE_SHARE: f64 = 1e-9;

/// The factor of the independent columns, and the directions that the others add.
pub struct Decomposition<T> {
    pub factor: Factor<T>,
    /// The columns that take part in a dependence.
    pub dependent: Vec<usize>,
    intercept_is_determined: bool,
    null_space: NullSpace<T>,
}

impl<T: Real> Decomposition<T> {
    /// `None` if columns seem dependent in double precision, which cannot tell.
    pub fn new(design: &Design<T>, threads: Threads<'_>) -> Result<Option<Self>> {
        let size = design.size();
        let mut factor = Factor::new(size);
        factor.extend(design, &Vec::from_iter(0..size), size, threads)?;
        let mut left_out = (0..size).filter(|j| factor.members().binary_search(j).is_err());
        if !T::IS_EXTENDED && left_out.any(|j| !design.axes[j].is_idle()) {
            return Ok(None);
        }

        let vectors = factor.null_vectors(design, size);
        let (mut dependent, mut intercept_is_determined) = (Vec::new(), true);
        for vector in &vectors {
            let negligible = NEGLIGIBLE_SHARE * length(vector);
            let involved = (0..size).filter(|&j| vector[j].to_f64().abs() > negligible);
            let terms = involved.clone().map(|j| (vector[j].to_f64(), &design.axes[j]));
            let level: f64 = terms.clone().map(|(v, axis)| v * axis.mean.0).sum();
            let magnitude: f64 = terms.map(|(v, axis)| v.abs() * axis.magnitude).sum();
            intercept_is_determined &= level.abs() <= NEGLIGIBLE_SHARE * magnitude;
            dependent.extend(involved);
        }
        dependent.sort_unstable();
        dependent.dedup();
        let metric = |j: usize| {
            T::from(if design.axes[j].energy > 0.0 { design.axes[j].energy } else { 1.0 })
        };
        let null_space = NullSpace::new(vectors, metric, threads)?;
        Ok(Some(Self { factor, dependent, intercept_is_determined, null_space }))
    }

    /// The rank of the design with its intercept.
    pub fn rank(&self, design: &Design<T>) -> usize {
        self.factor.members().len() + usize::from(design.centred)
    }

    /// The roots of the diagonal of (X'WX)⁻¹, for a design without a ridge.
    pub fn inference(&self, design: &Design<T>, rows: usize, threads: Threads<'_>) -> Inference {
        let members = self.factor.members();
        let mut coef = vec![f64::NAN; design.size()];
        for (&j, variance) in members.iter().zip(self.factor.inverse_diagonal(threads)) {
            coef[j] = (variance / design.weight).sqrt() * (design.axes[j].shrink / design.unit[j]);
        }
        self.dependent.iter().for_each(|&j| coef[j] = f64::NAN);

        let mut intercept = f64::NAN;
        if design.centred && self.intercept_is_determined {
            // var(b0) = (1 + m'H⁻¹m) / Σ w
            let means: Vec<T> =
                members.iter().map(|&j| T::from_quad(design.axes[j].mean)).collect();
            let mut solved = means.clone();
            self.factor.solve(&mut solved);
            intercept = ((1.0 + T::dot(&means, &solved).to_f64()) / design.weight).sqrt();
        }
        Inference { degrees_of_freedom: rows.saturating_sub(self.rank(design)), intercept, coef }
    }
}

pub struct Direct<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    decomposition: &'r Decomposition<T>,
    at: &'r mut Position<T>,
    done: bool,
}

impl<'r, 'a, T: Real> Direct<'r, 'a, T> {
    pub fn new(
        model: &'r Quadratic<'a, T>,
        decomposition: &'r Decomposition<T>,
        at: &'r mut Position<T>,
    ) -> Self {
        Self { model, decomposition, at, done: false }
    }

    fn newton(&mut self) {
        self.decomposition.factor.solve_scattered(&mut self.at.gradient);
        T::add_scaled(&mut self.at.offset, T::from(-1.0), &self.at.gradient);
    }
}

impl<T: Real> Iterate for Direct<'_, '_, T> {
    fn state(&self) -> State {
        self.at.state(self.model, 1.0)
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(!self.done)
    }

    fn step(&mut self) -> Result<()> {
        self.newton();
        if !self.decomposition.null_space.is_empty() {
            self.decomposition.null_space.remove_from(&mut self.at.offset);
            // A direction that is null only up to rounding has moved the fit by as much.
            self.at.evaluate(self.model);
            self.newton();
        }
        self.at.evaluate(self.model);
        self.done = true;
        Ok(())
    }
}
