//! A = L L', with L stored row after row so that rows can be appended and removed.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Mat, MatMut, MatRef};

use super::Real;
use crate::Threads;

/// From this size on, faer's blocked routines beat working row by row.
pub const BLOCKED: usize = 48;

#[derive(Clone, Debug)]
pub struct Cholesky<T> {
    /// Row i has i + 1 entries, and the last is the reciprocal of the diagonal.
    rows: Vec<T>,
    size: usize,
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl<T: Real> Cholesky<T> {
    pub fn with_capacity(size: usize) -> Self {
        Self { rows: Vec::with_capacity(row_start(size)), size: 0 }
    }

    /// Factors the matrix whose row i begins at `i * size`; only its lower triangle is read.
    /// `None` if it is not positive definite, or not in double precision.
    pub fn blocked(matrix: &mut [T], size: usize, threads: Threads<'_>) -> Option<Self> {
        let lower = MatMut::from_row_major_slice_mut(T::as_doubles(matrix)?, size, size);
        // faer is fastest on contiguous columns.
        let mut factor = Mat::<f64>::zeros(size, size);
        factor.copy_from_triangular_lower(lower);
        let factored = threads.with_faer(size.pow(3) / 6, |par| {
            let scratch = llt::cholesky_in_place_scratch::<f64>(size, par, Default::default());
            let mut buffer = MemBuffer::new(scratch);
            let (plain, stack) = (Default::default(), MemStack::new(&mut buffer));
            llt::cholesky_in_place(factor.as_mut(), plain, par, stack, Default::default())
        });
        factored.ok()?;
        let mut rows = Vec::with_capacity(row_start(size));
        for i in 0..size {
            rows.extend(factor.row(i).iter().take(i).map(|&entry| T::from(entry)));
            rows.push(T::from(1.0 / factor[(i, i)]));
        }
        Some(Self { rows, size })
    }

    /// Row i left of the diagonal, and the reciprocal of the diagonal.
    fn row(&self, i: usize) -> (&[T], T) {
        let row = &self.rows[row_start(i)..][..=i];
        (&row[..i], row[i])
    }

    /// The square of diagonal entry i.
    pub fn pivot(&self, i: usize) -> f64 {
        self.row(i).1.to_f64().powi(-2)
    }

    /// v ← L⁻¹ v
    pub fn forward(&self, v: &mut [T]) {
        let first = v.iter().position(|&value| value != T::ZERO).unwrap_or(self.size);
        for i in first..self.size {
            let (row, reciprocal) = self.row(i);
            v[i] = (v[i] - T::dot(&row[first..], &v[first..])) * reciprocal;
        }
    }

    /// v ← L'⁻¹ v
    pub fn backward(&self, v: &mut [T]) {
        for i in (0..self.size).rev() {
            let (row, reciprocal) = self.row(i);
            let solved = v[i] * reciprocal;
            v[i] = solved;
            T::add_scaled(v, -solved, row);
        }
    }

    /// Appends `[row, √pivot]`, where `row` is L⁻¹ times the new column of A.
    pub fn push(&mut self, row: &[T], pivot: T) {
        self.rows.extend_from_slice(row);
        self.rows.push(T::from(1.0) / pivot.sqrt());
        self.size += 1;
    }

    pub fn truncate(&mut self, size: usize) {
        self.rows.truncate(row_start(size));
        self.size = size;
    }

    /// Removes row and column k of A. Rotations of neighbouring columns restore the triangle.
    pub fn remove(&mut self, k: usize, rotations: &mut Vec<T>) {
        rotations.clear();
        for i in k + 1..self.size {
            let (before, after) = self.rows.split_at_mut(row_start(i));
            let (new, old) = (&mut before[row_start(i - 1)..], &after[..=i]);
            new[..k].copy_from_slice(&old[..k]);
            let mut carried = old[k];
            let entries = new[k..].iter_mut().zip(&old[k + 1..i]);
            for ((new, &next), &[cos, sin]) in entries.zip(rotations.as_chunks().0) {
                *new = cos * carried + sin * next;
                carried = cos * next - sin * carried;
            }
            let diagonal = T::from(1.0) / old[i];
            let reciprocal = T::from(1.0) / (carried * carried + diagonal * diagonal).sqrt();
            new[i - 1] = reciprocal;
            rotations.extend([carried * reciprocal, diagonal * reciprocal]);
        }
        self.truncate(self.size - 1);
    }

    /// The diagonal of A⁻¹: the squared lengths of the columns of L⁻¹.
    pub fn inverse_diagonal(&self, threads: Threads<'_>) -> Vec<f64> {
        if self.size >= BLOCKED {
            return self.blocked_inverse_diagonal(threads);
        }
        let mut inverse = vec![T::ZERO; self.rows.len()];
        let mut squares = vec![0.0; self.size];
        for i in 0..self.size {
            let (row, reciprocal) = self.row(i);
            let (earlier, current) = inverse.split_at_mut(row_start(i));
            for (k, &entry) in row.iter().enumerate() {
                T::add_scaled(current, -entry * reciprocal, &earlier[row_start(k)..][..=k]);
            }
            current[i] = reciprocal;
            for (square, entry) in squares.iter_mut().zip(&current[..=i]) {
                *square += entry.to_f64().powi(2);
            }
        }
        squares
    }

    /// Rounding an extended L to doubles costs the condition number of L, not that of A.
    fn blocked_inverse_diagonal(&self, threads: Threads<'_>) -> Vec<f64> {
        let size = self.size;
        let mut transposed = vec![0.0; size * size];
        for (i, column) in transposed.chunks_mut(size).enumerate() {
            let (row, reciprocal) = self.row(i);
            column.iter_mut().zip(row).for_each(|(to, from)| *to = from.to_f64());
            column[i] = 1.0 / reciprocal.to_f64();
        }
        let upper = MatRef::from_column_major_slice(&transposed, size, size);
        let mut inverse = Mat::<f64>::zeros(size, size);
        threads.with_faer(size.pow(3) / 6, |par| {
            invert_upper_triangular(inverse.as_mut(), upper, par)
        });
        let mut squares = vec![0.0; size];
        for i in 0..size {
            let column = &inverse.col_as_slice(i)[..=i];
            squares.iter_mut().zip(column).for_each(|(square, entry)| *square += entry * entry);
        }
        squares
    }
}
