//! The Cholesky factor of a changing selection of the rows and columns of a semidefinite matrix.
//! An index that depends on those already chosen is turned away, so the factor is never singular.

use super::cholesky::{BLOCKED, Cholesky};
use super::{Real, length};
use crate::{Result, Threads};

/// A positive semidefinite matrix that is known up to some noise.
pub trait Symmetric<T> {
    /// Writes the entries of column j that lie in the rows `among`.
    fn entries(&self, j: usize, among: &[usize], out: &mut [T]);

    /// A direction v counts as null when v'Av ≤ Σ v_j² noise(j).
    fn noise(&self, j: usize) -> f64;

    /// The multiplications that one entry takes.
    fn entry_cost(&self) -> usize;
}

#[derive(Clone, Debug)]
pub struct Factor<T> {
    members: Vec<usize>,
    cholesky: Cholesky<T>,
    scratch: Vec<T>,
}

impl<T: Real> Factor<T> {
    /// An empty selection, of a matrix with `size` rows.
    pub fn new(size: usize) -> Self {
        let room = size.min(BLOCKED);
        Self {
            members: Vec::with_capacity(room),
            cholesky: Cholesky::with_capacity(room),
            scratch: Vec::with_capacity(2 * room),
        }
    }

    /// The chosen indices, in the order that [`solve`](Self::solve) uses.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// Adds those of `candidates` that are independent, in order, until there are `limit` members.
    pub fn extend(
        &mut self,
        matrix: &impl Symmetric<T>,
        candidates: &[usize],
        limit: usize,
        threads: Threads<'_>,
    ) -> Result<()> {
        let first = &candidates[..candidates.len().min(limit.saturating_sub(self.members.len()))];
        let size = self.members.len() + first.len();
        let at_once = worth_refactoring(matrix, size, first.len())
            && self.refactor(matrix, [&self.members, first].concat(), threads);
        for (done, &j) in candidates.iter().enumerate().skip(if at_once { first.len() } else { 0 })
        {
            if self.members.len() >= limit {
                break;
            }
            if done % 16 == 15 {
                threads.check()?;
            }
            self.insert(matrix, j);
        }
        Ok(())
    }

    /// Removes the members for which `leaves` holds.
    pub fn remove(
        &mut self,
        matrix: &impl Symmetric<T>,
        leaves: impl Fn(usize) -> bool,
        threads: Threads<'_>,
    ) {
        let leaving = self.members.iter().filter(|&&j| leaves(j)).count();
        let staying = || self.members.iter().copied().filter(|&j| !leaves(j)).collect();
        if worth_refactoring(matrix, self.members.len() - leaving, 2 * leaving)
            && self.refactor(matrix, staying(), threads)
        {
            return;
        }
        for position in (0..self.members.len()).rev() {
            if leaves(self.members[position]) {
                self.cholesky.remove(position, &mut self.scratch);
                self.members.remove(position);
            }
        }
    }

    /// v ← A⁻¹ v, with one entry for each member.
    pub fn solve(&self, v: &mut [T]) {
        self.cholesky.forward(v);
        self.cholesky.backward(v);
    }

    /// v ← L⁻¹ v, where A = L L'.
    pub fn forward(&self, v: &mut [T]) {
        self.cholesky.forward(v);
    }

    /// v ← L'⁻¹ v
    pub fn backward(&self, v: &mut [T]) {
        self.cholesky.backward(v);
    }

    /// As [`solve`](Self::solve), with one entry for each index. Those of non-members become zero.
    pub fn solve_scattered(&self, v: &mut [T]) {
        let mut gathered: Vec<T> = self.members.iter().map(|&j| v[j]).collect();
        self.solve(&mut gathered);
        v.fill(T::ZERO);
        self.members.iter().zip(gathered).for_each(|(&j, solved)| v[j] = solved);
    }

    /// The diagonal of A⁻¹, with one entry for each member.
    pub fn inverse_diagonal(&self, threads: Threads<'_>) -> Vec<f64> {
        self.cholesky.inverse_diagonal(threads)
    }

    /// An estimate of ‖A⁻¹‖, by inverse iteration from a start without structure.
    pub fn inverse_norm(&mut self) -> f64 {
        const GOLDEN: u32 = 0x9E37_79B9;
        let size = self.members.len();
        if size == 0 {
            return 0.0;
        }
        let v = &mut self.scratch;
        v.clear();
        v.extend(
            (1..=size as u32)
                .map(|i| T::from(f64::from(i.wrapping_mul(i).wrapping_mul(GOLDEN) as i32))),
        );
        self.cholesky.forward(v);
        self.cholesky.backward(v);
        self.cholesky.forward(v);
        let before = length(v);
        self.cholesky.backward(v);
        let iterated = (length(v) / before).powi(2);
        (0..size).fold(iterated, |norm, i| norm.max(1.0 / self.cholesky.pivot(i)))
    }

    /// A null vector for each index below `size` that is not a member.
    pub fn null_vectors(&self, matrix: &impl Symmetric<T>, size: usize) -> Vec<Vec<T>> {
        if self.members.len() == size {
            return Vec::new();
        }
        let mut is_member = vec![false; size];
        self.members.iter().for_each(|&j| is_member[j] = true);
        let mut combination = vec![T::ZERO; self.members.len()];
        let null_vector = |j| {
            matrix.entries(j, &self.members, &mut combination);
            self.solve(&mut combination);
            let mut vector = vec![T::ZERO; size];
            self.members.iter().zip(&combination).for_each(|(&i, &share)| vector[i] = -share);
            vector[j] = T::from(1.0);
            vector
        };
        (0..size).filter(|&j| !is_member[j]).map(null_vector).collect()
    }

    fn insert(&mut self, matrix: &impl Symmetric<T>, j: usize) {
        let size = self.members.len();
        self.members.push(j);
        self.scratch.resize(2 * size + 1, T::ZERO);
        let (column, combination) = self.scratch.split_at_mut(size + 1);
        matrix.entries(j, &self.members, column);
        let (diagonal, row) = (column[size], &mut column[..size]);
        self.cholesky.forward(row);
        let pivot = diagonal - T::dot(row, row);

        // The pivot is v'Av for v = column j less its best combination of the members.
        let mut noise = matrix.noise(j);
        if pivot.to_f64() < 1e-3 * diagonal.to_f64() {
            combination.copy_from_slice(row);
            self.cholesky.backward(combination);
            let terms = self.members.iter().zip(combination);
            noise += terms.map(|(&i, v)| v.to_f64().powi(2) * matrix.noise(i)).sum::<f64>();
        }
        if pivot.to_f64() > noise {
            self.cholesky.push(row, pivot);
        } else {
            self.members.pop();
        }
    }

    /// Starts afresh on `members`, unless some of them may be dependent.
    fn refactor(
        &mut self,
        matrix: &impl Symmetric<T>,
        members: Vec<usize>,
        threads: Threads<'_>,
    ) -> bool {
        let size = members.len();
        let mut entries = vec![T::ZERO; size * size];
        for (j, column) in entries.chunks_mut(size).enumerate() {
            matrix.entries(members[j], &members[j..], &mut column[j..]);
        }
        let Some(cholesky) = Cholesky::blocked(&mut entries, size, threads) else { return false };
        let clear =
            members.iter().enumerate().all(|(i, &j)| cholesky.pivot(i) > 1e3 * matrix.noise(j));
        if clear {
            (self.members, self.cholesky) = (members, cholesky);
        }
        clear
    }
}

/// Whether one blocked factorisation is cheaper than `changes` updates.
fn worth_refactoring<T: Real>(matrix: &impl Symmetric<T>, size: usize, changes: usize) -> bool {
    !T::IS_EXTENDED && size >= BLOCKED && changes > 8 + (size + 4 * matrix.entry_cost()) / 12
}
