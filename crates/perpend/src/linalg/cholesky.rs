//! A = L L', with L stored row after row so that rows can be appended and removed.

use std::array::from_fn;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Mat, MatMut, MatRef};

use super::arithmetic::triangle as row_start;
use super::{Real, add_combination};
use crate::Threads;
use crate::simd::vectorised;

/// From these sizes on, faer's blocked routines beat working row by row.
pub const BLOCKED: usize = 20;
const BLOCKED_INVERSE: usize = 56;

#[derive(Clone, Debug)]
pub struct Cholesky<T> {
    /// Row i has i + 1 entries, and the last is the reciprocal of the diagonal.
    rows: Vec<T>,
    size: usize,
}

impl<T: Real> Cholesky<T> {
    pub fn with_capacity(size: usize) -> Self {
        Self { rows: Vec::with_capacity(row_start(size)), size: 0 }
    }

    /// Factors the matrix whose column j begins at `j * size`, and overwrites its lower triangle,
    /// which is all that it reads. `None` if it is not positive definite, or not in double precision.
    pub fn blocked(matrix: &mut [T], size: usize, threads: Threads<'_>) -> Option<Self> {
        let mut factor = MatMut::from_column_major_slice_mut(T::as_doubles(matrix)?, size, size);
        let factored = threads.with_faer(size.pow(3) / 6, |par| {
            let scratch = llt::cholesky_in_place_scratch::<f64>(size, par, Default::default());
            let mut buffer = MemBuffer::new(scratch);
            let (plain, stack) = (Default::default(), MemStack::new(&mut buffer));
            llt::cholesky_in_place(factor.as_mut(), plain, par, stack, Default::default())
        });
        factored.ok()?;
        let mut rows = Vec::with_capacity(row_start(size));
        for i in 0..size {
            rows.extend(factor.as_ref().row(i).get(..i).iter().map(|&entry| T::from(entry)));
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

    /// v ← L⁻¹ v. Each entry waits for the one before it, so rows go four at a time.
    pub fn forward(&self, v: &mut [T]) {
        let zeros = v[..self.size].iter().take_while(|&&value| value == T::ZERO).count();
        let (first, last) = (zeros - zeros % 4, self.size - self.size % 4);
        vectorised(
            #[inline(always)]
            || {
                for four in first / 4..last / 4 {
                    self.forward_rows::<4>(4 * four, first, v);
                }
                match self.size % 4 {
                    1 => self.forward_rows::<1>(last, first, v),
                    2 => self.forward_rows::<2>(last, first, v),
                    3 => self.forward_rows::<3>(last, first, v),
                    _ => {}
                }
            },
        );
    }

    /// v ← L'⁻¹ v
    pub fn backward(&self, v: &mut [T]) {
        let last = self.size - self.size % 4;
        vectorised(
            #[inline(always)]
            || {
                match self.size % 4 {
                    1 => self.backward_rows::<1>(last, v),
                    2 => self.backward_rows::<2>(last, v),
                    3 => self.backward_rows::<3>(last, v),
                    _ => {}
                }
                for four in (0..last / 4).rev() {
                    self.backward_rows::<4>(4 * four, v);
                }
            },
        );
    }

    /// Solves for the N entries from `top` on. Those before `first` are zero.
    #[inline(always)]
    fn forward_rows<const N: usize>(&self, top: usize, first: usize, v: &mut [T]) {
        let (rows, (known, own)) = (self.rows_from::<N>(top), v.split_at_mut(top));
        let products = T::dots(rows.map(|row| &row[first..]), &known[first..]);
        let mut solved: [T; N] = from_fn(|k| own[k] - products[k]);
        for k in 0..N {
            let row = &rows[k][top..];
            solved[k] = (0..k).fold(solved[k], |rest, j| rest - row[j] * solved[j]) * row[k];
        }
        own[..N].copy_from_slice(&solved);
    }

    /// Solves for the N entries from `top` on, and takes their part out of those before them.
    #[inline(always)]
    fn backward_rows<const N: usize>(&self, top: usize, v: &mut [T]) {
        let (rows, (open, own)) = (self.rows_from::<N>(top), v.split_at_mut(top));
        let mut solved: [T; N] = from_fn(|k| own[k]);
        for k in (0..N).rev() {
            let row = &rows[k][top..];
            solved[k] = solved[k] * row[k];
            (0..k).for_each(|j| solved[j] = solved[j] - row[j] * solved[k]);
        }
        own[..N].copy_from_slice(&solved);
        T::add_terms(open, solved.map(|value| -value), rows);
    }

    #[inline(always)]
    fn rows_from<const N: usize>(&self, top: usize) -> [&[T]; N] {
        let (mut rows, mut rest) = ([&[][..]; N], &self.rows[row_start(top)..]);
        for (k, row) in rows.iter_mut().enumerate() {
            (*row, rest) = rest.split_at(top + k + 1);
        }
        rows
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
        if self.size >= BLOCKED_INVERSE {
            return self.blocked_inverse_diagonal(threads);
        }
        let size = self.size;
        let (mut inverse, mut squares) = (vec![T::ZERO; size * size], vec![0.0; size]);
        for i in 0..size {
            let (row, reciprocal) = self.row(i);
            let (earlier, current) = inverse.split_at_mut(i * size);
            let factors = row.iter().map(|&entry| -entry * reciprocal);
            add_combination(&mut current[..i], factors.zip(earlier.chunks(size)));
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
