//! Matrices and rows on the GPU, as `kernels/common.cu` declares them.

use std::marker::PhantomData;
use std::ops::Range;

use cudarc::driver::DeviceRepr;
use perpend::Result;
use perpend::backend::{Element, runs};

use crate::Gpu;
use crate::memory::{Address, after};

/// A matrix of `f32` or `f64` that is on a GPU already, and is read in place.
#[derive(Clone, Copy, Debug)]
pub struct GpuMatrix<'a> {
    pub(crate) view: View,
    shape: [usize; 2],
    memory: PhantomData<&'a [u8]>,
}

impl GpuMatrix<'_> {
    /// `shape` and `steps` are for rows and then columns, and steps count entries.
    ///
    /// # Safety
    /// They must reach only aligned entries of `T`, in the primary context of the GPU that reads
    /// them. Those must be ready on its legacy default stream, and stay as they are while it lives.
    pub unsafe fn new<T: Element>(address: u64, shape: [usize; 2], steps: [i64; 2]) -> Self {
        let ([row_step, column_step], is_single) = (steps, (size_of::<T>() == 4).into());
        let view = View { values: address, row_step, column_step, is_single };
        Self { view, shape, memory: PhantomData }
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// A copy in the host's memory, row after row.
    pub fn download(&self, gpu: &Gpu) -> Result<Vec<f64>> {
        let [rows, columns] = self.shape;
        gpu.work(|bench| bench.download(Table::new(self.view, self.view, rows, columns), columns))
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct View {
    values: Address,
    row_step: i64,
    column_step: i64,
    is_single: i64,
}

impl View {
    /// Of doubles, row after row.
    pub fn by_row(values: Address, width: usize) -> Self {
        Self { values, row_step: width as i64, column_step: 1, is_single: 0 }
    }

    pub fn is_single(self) -> bool {
        self.is_single != 0
    }

    pub fn is_by_row(self) -> bool {
        self.column_step.abs() <= self.row_step.abs()
    }

    /// The part that begins at this entry.
    pub fn from(self, row: usize, column: usize) -> Self {
        let entries = row as i64 * self.row_step + column as i64 * self.column_step;
        let bytes = entries * if self.is_single() { 4 } else { 8 };
        Self { values: self.values.wrapping_add_signed(bytes), ..self }
    }
}

/// Some rows of `[X y]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Table {
    pub x: View,
    pub y: View,
    /// One for each row of X, or null.
    pub weights: Address,
    /// The number of the row at each place, or null.
    pub order: Address,
    pub rows: usize,
    pub columns: usize,
}

// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Table {}

impl Table {
    pub fn new(x: View, y: View, rows: usize, columns: usize) -> Self {
        Self { x, y, weights: 0, order: 0, rows, columns }
    }

    /// Of `[X y]` in doubles, row after row.
    pub fn packed(values: Address, rows: usize, columns: usize, targets: usize) -> Self {
        let x = View::by_row(values, columns + targets);
        Self::new(x, x.from(0, columns), rows, columns)
    }

    pub fn part(self, places: Range<usize>) -> Self {
        let (first, rows) = (places.start, places.len());
        if self.order != 0 {
            return Self { order: after(self.order, first), rows, ..self };
        }
        let (x, y) = (self.x.from(first, 0), self.y.from(first, 0));
        Self { x, y, weights: after(self.weights, first), rows, ..self }
    }

    /// In parts of at most `height` rows.
    pub fn parts(self, height: usize) -> impl Iterator<Item = Self> {
        runs(0..self.rows, height).map(move |places| self.part(places))
    }
}
