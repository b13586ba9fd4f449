//! The unconstrained minimum of a wide problem, through its rows: z = D⁻¹ Z'α with α = K⁺ y.
//! Without a ridge it is the shortest on standardised columns. Later steps refine it.

use super::Position;
use crate::driver::{Iterate, State};
use crate::linalg::{Factor, NullSpace, Real, length};
use crate::model::{Columns, Design, Kernel, Quadratic};
use crate::{Result, Threads};

/// Beyond this condition number of K, a double-precision answer would lose too many digits.
const WORST_DOUBLE_CONDITION: f64 = 1e9;

/// The factor of the kernel's independent rows, and the directions that no column reaches.
pub struct RowDecomposition<'a, T> {
    columns: &'a Columns<T>,
    compliance: Vec<T>,
    factor: Factor<T>,
    unreachable: NullSpace<T>,
}

impl<'a, T: Real> RowDecomposition<'a, T> {
    /// `None` if double precision is not enough.
    pub fn new(
        design: &Design<T>,
        columns: &'a Columns<T>,
        threads: Threads<'_>,
    ) -> Result<Option<Self>> {
        let rows = columns.rows();
        let (kernel, mut factor) =
            Kernel::factored(design, columns, &Vec::from_iter(0..design.size()), threads)?;
        let largest = (0..rows).fold(0.0, |largest, i| kernel.entry(i, i).to_f64().max(largest));
        let is_clear = factor.members().len() == rows
            && largest * factor.inverse_norm() < WORST_DOUBLE_CONDITION;
        if !T::IS_EXTENDED && !is_clear {
            return Ok(None);
        }
        // Under an uneven ridge, K can lose the columns that are penalised most in its rounding.
        let is_unreachable = |v: &Vec<T>| {
            let reach = |j| T::dot(columns.column(j), v).to_f64().abs();
            !design.has_ridge()
                || (0..design.size())
                    .all(|j| reach(j) <= 1e-13 * design.axes[j].magnitude * length(v))
        };
        let mut directions = factor.null_vectors(&kernel, rows);
        directions.retain(is_unreachable);
        let unreachable = NullSpace::new(directions, |_| T::from(1.0), threads)?;
        Ok(Some(Self { columns, compliance: kernel.compliance, factor, unreachable }))
    }

    /// The rank of a design without a ridge, its intercept included.
    pub fn rank(&self) -> usize {
        self.factor.members().len()
    }
}

pub struct Dual<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    decomposition: &'r RowDecomposition<'a, T>,
    pub at: Position<T>,
    target: Vec<T>,
    /// Under a ridge, the optimal α equals the residual.
    alpha: Vec<T>,
    /// The reachable part of the residual, less α under a ridge. Zero at the optimum.
    pub mismatch: Vec<T>,
    previous_mismatch: f64,
}

impl<'r, 'a, T: Real> Dual<'r, 'a, T> {
    pub fn new(model: &'r Quadratic<'a, T>, decomposition: &'r RowDecomposition<'a, T>) -> Self {
        let target = model.target_column(decomposition.columns);
        let mut mismatch = target.clone();
        decomposition.unreachable.remove_from(&mut mismatch);
        Self {
            model,
            decomposition,
            at: Position::at_anchor(model),
            alpha: vec![T::ZERO; target.len()],
            target,
            mismatch,
            previous_mismatch: f64::INFINITY,
        }
    }

    /// Works from the residual itself, which keeps the digits of an objective near zero.
    fn evaluate(&mut self) {
        let (columns, design) = (self.decomposition.columns, self.model.design);
        let mut residual = columns.combine(self.at.offset.iter().map(|&z| -z).enumerate());
        T::add_scaled(&mut residual, T::from(1.0), &self.target);
        let mut doubled = T::dot(&residual, &residual);
        let Position { offset, gradient, .. } = &mut self.at;
        columns.products(0..design.size(), &residual, |j, product| {
            let pull = offset[j].times(design.axes[j].ridge);
            (gradient[j], doubled) = (pull - product, doubled + offset[j] * pull);
        });
        self.at.value = doubled.times(0.5);
        if design.has_ridge() {
            T::add_scaled(&mut residual, T::from(-1.0), &self.alpha);
        }
        self.decomposition.unreachable.remove_from(&mut residual);
        self.mismatch = residual;
    }
}

impl<T: Real> Iterate for Dual<'_, '_, T> {
    fn state(&self) -> State {
        self.at.state(self.model, 1.0)
    }

    fn has_step(&mut self) -> Result<bool> {
        let mismatch = length(&self.mismatch);
        let negligible = 0.25 * f64::EPSILON * length(&self.at.offset).max(length(&self.target));
        Ok(mismatch > negligible && mismatch < 0.01 * self.previous_mismatch)
    }

    fn step(&mut self) -> Result<()> {
        let RowDecomposition { columns, compliance, factor, .. } = self.decomposition;
        self.previous_mismatch = length(&self.mismatch);
        factor.solve_scattered(&mut self.mismatch);
        T::add_scaled(&mut self.alpha, T::from(1.0), &self.mismatch);
        let offset = &mut self.at.offset;
        columns.products(0..offset.len(), &self.mismatch, |j, product| {
            offset[j] = offset[j] + compliance[j] * product;
        });
        self.evaluate();
        Ok(())
    }
}
