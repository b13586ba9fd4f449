//! Σ w z zᵀ over each window, where z = [x − shift, y − shift, 1], by additions alone.
//!
//! A boundary cuts each window in two. The rows before it are summed backward and those after it
//! forward, so that no sum holds a row from outside the window. Once the windows have passed the
//! boundary it moves ahead. The shift is a row just before it, which all those windows share.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use faer::MatMut;
use pulp::Simd;

use super::{Rolling, Windows};
use crate::Dense;

/// The windows that are summed at once.
pub const BATCH: usize = 64;

/// Where the entries of a sum lie. Its lower triangle is cut into strips one vector wide.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The length of z.
    size: usize,
    lanes: usize,
}

impl Layout {
    /// Of entry (i, j), for j ≤ i.
    #[inline(always)]
    pub fn entry(self, i: usize, j: usize) -> usize {
        let strip = j / self.lanes;
        (self.vectors_before(strip) + i - strip * self.lanes) * self.lanes + j % self.lanes
    }

    /// Of the shift of column j, which follows the sum.
    #[inline(always)]
    pub fn shift(self, j: usize) -> usize {
        self.sum_vectors() * self.lanes + j
    }

    /// The values that each window takes.
    pub fn stride(self) -> usize {
        self.shift(self.strips() * self.lanes)
    }

    fn strips(self) -> usize {
        self.size.div_ceil(self.lanes)
    }

    fn sum_vectors(self) -> usize {
        self.vectors_before(self.strips())
    }

    #[inline(always)]
    fn vectors_before(self, strip: usize) -> usize {
        strip * self.size - self.lanes * (strip * strip.saturating_sub(1) / 2)
    }
}

/// It works on chunks of consecutive windows. All of a chunk share its core of rows.
pub struct Sums<'a, S: Simd> {
    rows: Rows<'a, S>,
    rolling: Rolling,
    /// The row after the end of the last window that will be asked for.
    end: usize,
    chunk: usize,
    boundary: usize,
    /// For each coming chunk, latest first: the start of its core, and the sum up to the boundary.
    older: Vec<(usize, Vec<S::f64s>)>,
    /// From the boundary to the end of the next window.
    newer: Vec<S::f64s>,
    running: Vec<S::f64s>,
    batch: Vec<S::f64s>,
}

impl<'a, S: Simd> Sums<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, windows: &Windows<'a>, end: usize) -> Self {
        let layout = Layout { size: windows.rows.x.columns() + 2, lanes: S::F64_LANES };
        let zeros = |vectors| vec![simd.splat_f64s(0.0); vectors];
        let rows = Rows {
            simd,
            data: windows.rows,
            layout,
            shift: zeros(layout.strips()),
            loaded: zeros(BATCH * layout.strips()),
        };
        Self {
            rows,
            rolling: windows.rolling,
            end,
            chunk: 1 << windows.rolling.window.map_or(BATCH, |rows| rows.min(BATCH)).ilog2(),
            boundary: 0,
            older: Vec::new(),
            newer: zeros(layout.sum_vectors()),
            running: zeros(layout.sum_vectors()),
            batch: zeros(BATCH * layout.stride() / layout.lanes),
        }
    }

    pub fn layout(&self) -> Layout {
        self.rows.layout
    }

    /// The relative error of a sum over so many rows.
    pub fn rounding(&self, rows: usize) -> f64 {
        let additions = rows.min(BATCH) + rows / self.chunk;
        f64::EPSILON * (2.0 + 0.25 * (additions as f64).sqrt())
    }

    /// The sums of the windows that end at these rows: the next [`BATCH`], or the last ones.
    #[inline(always)]
    pub fn next_batch(&mut self, ends: Range<usize>) -> &[f64] {
        for first in ends.clone().step_by(self.chunk) {
            let core = self.core_start(first);
            if core >= self.boundary {
                self.move_boundary(first);
            }
            while self.older.pop_if(|older| older.0 < core).is_some() {}
            self.sum_chunk(first..ends.end.min(first + self.chunk), first - ends.start);
        }
        cast_slice(&self.batch)
    }

    /// For the chunk whose first window ends at the row `first`.
    fn core_start(&self, first: usize) -> usize {
        self.rolling.rows(self.end.min(first + self.chunk) - 1).start
    }

    #[inline(always)]
    fn move_boundary(&mut self, first: usize) {
        self.boundary = first + 1;
        let cores = (first..self.end).step_by(self.chunk).map(|first| self.core_start(first));
        let mut cores = Vec::from_iter(cores.take_while(|&core| core < self.boundary));
        cores.dedup();
        self.rows.shift_by_last_of(self.rolling.rows(first));
        self.older.clear();
        let zero = self.rows.simd.splat_f64s(0.0);
        self.newer.fill(zero);
        let (mut total, mut from) = (self.newer.clone(), self.boundary);
        for core in cores.into_iter().rev() {
            for start in (core..from).step_by(BATCH) {
                let rows = start..from.min(start + BATCH);
                self.running.fill(zero);
                self.rows.load(rows.clone());
                for row in rows {
                    self.rows.add_to(&mut self.running, start, row);
                }
                add(self.rows.simd, &mut total, &self.running);
            }
            self.older.push((core, total.clone()));
            from = core;
        }
    }

    #[inline(always)]
    fn sum_chunk(&mut self, ends: Range<usize>, first_slot: usize) {
        let Self { rows, rolling, older, newer, running, batch, .. } = self;
        let (simd, length, stride) =
            (rows.simd, running.len(), rows.layout.stride() / S::F64_LANES);
        let slots = &mut batch[first_slot * stride..][..ends.len() * stride];
        let Some((core, older)) = older.last() else { return };

        let oldest = rolling.rows(ends.start).start;
        rows.load(oldest..*core);
        running.copy_from_slice(older);
        add(simd, running, newer);
        for (slot, end) in slots.chunks_exact_mut(stride).zip(ends.clone()).rev() {
            let start = rolling.rows(end).start;
            if end + 1 < ends.end && start < rolling.rows(end + 1).start {
                rows.add_to(running, oldest, start);
            }
            slot[..length].copy_from_slice(running);
            slot[length..].copy_from_slice(&rows.shift);
        }

        let arrivals = ends.start + 1..self.end.min(ends.end + 1);
        rows.load(arrivals.clone());
        running.fill(simd.splat_f64s(0.0));
        for (slot, end) in slots.chunks_exact_mut(stride).zip(ends) {
            add(simd, slot, running);
            if end + 1 < arrivals.end {
                rows.add_to(running, arrivals.start, end + 1);
            }
        }
        add(simd, newer, running);
    }
}

/// A few rows of z at a time.
struct Rows<'a, S: Simd> {
    simd: S,
    data: Dense<'a>,
    layout: Layout,
    shift: Vec<S::f64s>,
    loaded: Vec<S::f64s>,
}

impl<S: Simd> Rows<'_, S> {
    fn shift_by_last_of(&mut self, rows: Range<usize>) {
        let counted = rows.rev().find(|&row| self.data.weight(row) > 0.0);
        let (shift, columns) = (cast_slice_mut(&mut self.shift), self.data.x.columns());
        shift.fill(0.0);
        if let Some(row) = counted {
            (0..columns).for_each(|j| shift[j] = self.data.x.get(row, j));
            shift[columns] = self.data.y.get(row, 0);
        }
    }

    #[inline(always)]
    fn load(&mut self, rows: Range<usize>) {
        let (strips, columns) = (self.layout.strips(), self.data.x.columns());
        let (stride, loaded) = (strips * S::F64_LANES, &mut self.loaded[..rows.len() * strips]);
        let values: &mut [f64] = cast_slice_mut(loaded);
        let target = MatMut::from_column_major_slice_mut(values, stride, rows.len());
        self.data.x.subrows(rows.clone()).transpose().copy_to(target.subrows_mut(0, columns));
        for (values, row) in values.chunks_exact_mut(stride).zip(rows) {
            (values[columns], values[columns + 1]) = (self.data.y.get(row, 0), 1.0);
        }
        for row in loaded.chunks_exact_mut(strips) {
            for (value, &shift) in row.iter_mut().zip(&self.shift) {
                *value = self.simd.sub_f64s(*value, shift);
            }
        }
    }

    /// Adds w z zᵀ of `row`, where the rows that are loaded start at `first`.
    #[inline(always)]
    fn add_to(&self, mut sum: &mut [S::f64s], first: usize, row: usize) {
        let (simd, strips) = (self.simd, self.shift.len());
        let vectors = &self.loaded[(row - first) * strips..][..strips];
        let values = &cast_slice::<_, f64>(vectors)[..self.layout.size];
        let weight = simd.splat_f64s(self.data.weight(row));
        for (strip, &vector) in vectors.iter().enumerate() {
            let (weighted, values) =
                (simd.mul_f64s(weight, vector), &values[strip * S::F64_LANES..]);
            let (entries, later) = sum.split_at_mut(values.len());
            for (entry, &value) in entries.iter_mut().zip(values) {
                *entry = simd.mul_add_e_f64s(simd.splat_f64s(value), weighted, *entry);
            }
            sum = later;
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, sum: &mut [S::f64s], other: &[S::f64s]) {
    for (sum, &other) in sum.iter_mut().zip(other) {
        *sum = simd.add_f64s(*sum, other);
    }
}
