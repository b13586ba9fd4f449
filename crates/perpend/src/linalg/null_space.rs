//! The null directions of a semidefinite matrix, orthonormal in a diagonal metric.

use super::Real;
use crate::{Result, Threads};

pub struct NullSpace<T> {
    /// Each direction v, with metric ∘ v beside it.
    basis: Vec<(Vec<T>, Vec<T>)>,
}

impl<T: Real> NullSpace<T> {
    /// The span of independent `vectors`, by Gram-Schmidt.
    pub fn new(
        vectors: Vec<Vec<T>>,
        metric: impl Fn(usize) -> T,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let mut space = Self { basis: Vec::new() };
        for mut vector in vectors {
            threads.check()?;
            // The second pass removes what cancellation left of the first.
            space.remove_from(&mut vector);
            space.remove_from(&mut vector);
            let mut dual: Vec<T> = vector.iter().enumerate().map(|(j, &v)| v * metric(j)).collect();
            let reciprocal = T::from(1.0) / T::dot(&vector, &dual).sqrt();
            vector.iter_mut().chain(&mut dual).for_each(|v| *v = *v * reciprocal);
            space.basis.push((vector, dual));
        }
        Ok(space)
    }

    pub fn is_empty(&self) -> bool {
        self.basis.is_empty()
    }

    /// Makes `point` the shortest of those that differ from it by a null direction.
    pub fn remove_from(&self, point: &mut [T]) {
        for (vector, dual) in &self.basis {
            let share = T::dot(dual, point);
            T::add_scaled(point, -share, vector);
        }
    }
}
