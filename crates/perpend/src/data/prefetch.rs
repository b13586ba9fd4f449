//! Asks memory for the next block, a little at a time, while the processor works on this one.

use std::ops::Range;

use faer::MatRef;

use super::Matrix;
use super::matrix::with_view;

/// The bytes in a cache line.
pub(super) const LINE: usize = 64;

/// A smaller matrix is probably in cache already.
const LEAST_ENTRIES: usize = 1 << 16;

/// A walk over the cache lines of some rows, as runs of adjacent bytes.
#[derive(Default)]
pub(crate) struct Prefetch {
    run: usize,
    runs_left: usize,
    run_bytes: usize,
    run_stride: isize,
    /// The later runs, from the last, where no stride leads to them.
    later: Vec<usize>,
    offset: usize,
    lines_per_step: usize,
}

impl Prefetch {
    /// Covers `rows` of `matrix` in about `steps` calls of [`step`](Self::step).
    pub fn new(matrix: Matrix<'_>, rows: Range<usize>, steps: usize) -> Self {
        if rows.is_empty() || matrix.rows() * matrix.columns() < LEAST_ENTRIES {
            return Self::default();
        }
        with_view!(matrix.subrows(rows), |view| Self::over(view, steps), |apart| {
            let (runs, mut columns) = (apart.each().len(), apart.each());
            let Some(first) = columns.next() else { return Self::default() };
            let mut later = Vec::from_iter(columns.map(|column| column.as_ptr().addr()));
            later.reverse();
            let one = Self::over(first, 1);
            let lines_per_step = (runs * one.lines_per_step).div_ceil(steps.max(1));
            Self { runs_left: runs, later, lines_per_step, ..one }
        })
    }

    /// Asks for all of a small matrix at once.
    pub fn whole(matrix: Matrix<'_>) {
        if matrix.rows() * matrix.columns() < LEAST_ENTRIES / 8 {
            with_view!(matrix, |view| Self::over(view, 1).step(), |_apart| ());
        }
    }

    fn over<T>(view: MatRef<'_, T>, steps: usize) -> Self {
        let view = if view.row_stride() == 1 { view } else { view.transpose() };
        if view.row_stride() != 1 {
            return Self::default();
        }
        let (length, runs) = match view.shape() {
            (length, runs) if view.col_stride() == length as isize => (length * runs, 1),
            shape => shape,
        };
        // A run that starts inside a line reaches into one more.
        let run_bytes = length * size_of::<T>() + LINE - 1;
        Self {
            run: view.as_ptr().addr(),
            runs_left: runs,
            run_bytes,
            run_stride: view.col_stride().wrapping_mul(size_of::<T>() as isize),
            later: Vec::new(),
            offset: 0,
            lines_per_step: (runs * run_bytes.div_ceil(LINE)).div_ceil(steps.max(1)),
        }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.lines_per_step {
            if self.offset >= self.run_bytes {
                if self.runs_left <= 1 {
                    return;
                }
                self.run =
                    self.later.pop().unwrap_or(self.run.wrapping_add_signed(self.run_stride));
                (self.runs_left, self.offset) = (self.runs_left - 1, 0);
            }
            prefetch(std::ptr::without_provenance::<u8>(self.run.wrapping_add(self.offset)));
            self.offset += LINE;
        }
    }
}

/// Starts loading the line at `address` into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, and is harmless at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
