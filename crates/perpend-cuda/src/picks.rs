//! Starts the kernels of `kernels/columns.cu`.

use cudarc::driver::DeviceRepr;
use perpend::Result;
use perpend::backend::{Frame, Quad};

use crate::compile::Program::Columns;
use crate::gpu::{Bench, launch};
use crate::memory::Address;
use crate::table::Table;

const THREADS: usize = 256;
const WARP: usize = 32;
const SIDE: usize = 16;

/// The most doubles in a block of rows, or in the sums of one: 256 MiB.
pub const BLOCK_WORDS: usize = 1 << 25;

/// A column of `[X y]`, in a frame.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pick {
    column: i64,
    shift: f64,
    scale: f64,
}

// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Pick {}

impl Pick {
    pub const ONES: Self = Self { column: -1, shift: 0.0, scale: 1.0 };

    pub fn new(column: usize, Frame { shift, scale }: Frame) -> Self {
        Self { column: column as i64, shift, scale }
    }

    /// Every column in its frame.
    pub fn all(frames: impl IntoIterator<Item = Frame>) -> Vec<Self> {
        frames.into_iter().enumerate().map(|(column, frame)| Self::new(column, frame)).collect()
    }
}

/// Picks that are on the GPU.
#[derive(Clone, Copy)]
pub struct Picks {
    address: Address,
    pub size: usize,
}

/// Totals that are on the GPU, in extended precision.
pub struct Totals {
    width: usize,
    is_empty: bool,
}

impl Totals {
    pub fn new(width: usize) -> Self {
        Self { width, is_empty: true }
    }
}

impl Bench {
    /// They last until the next inputs.
    pub fn pick(&mut self, picks: &[Pick]) -> Result<Picks> {
        Ok(Picks { address: self.inputs.fill(picks)?, size: picks.len() })
    }

    /// Runs of the least, the greatest, and the sums of distances and their squares, of each column.
    pub fn survey(&mut self, table: Table, picks: Picks, per_weight: f64) -> Result<Vec<f64>> {
        let (across, grid) = self.lanes(table, picks, table.rows);
        let words = 4 * grid[1] * (THREADS / across as usize) * picks.size;
        let (Picks { address, size }, parts) = (picks, self.parts.reserve(words)?);
        // SAFETY: there are four words for each lane.
        unsafe {
            launch!(self, Columns, survey[grid, THREADS](table, address, size, across, per_weight, parts))
        };
        self.parts.read(words)
    }

    /// Copies the picked columns to `block`, and adds rows of zeros up to `height`.
    ///
    /// # Safety
    /// Those rows and columns, at these steps, must lie within the block.
    pub unsafe fn copy(
        &mut self,
        table: Table,
        picks: Picks,
        (block, height, [down, right]): (Address, usize, [usize; 2]),
    ) -> Result<()> {
        let ((across, grid), Picks { address, size }) = (self.lanes(table, picks, height), picks);
        // SAFETY: the caller vouches for the block.
        unsafe {
            launch!(self, Columns, copy[grid, THREADS](table, address, size, across, height, down, right, block))
        };
        Ok(())
    }

    /// The first `width` columns as they are, row after row.
    pub fn download(&mut self, table: Table, width: usize) -> Result<Vec<f64>> {
        let (picks, mut values) = (self.pick(&Pick::all(vec![Frame::RAW; width]))?, Vec::new());
        let table = Table { weights: 0, rows: if width == 0 { 0 } else { table.rows }, ..table };
        for part in table.parts(BLOCK_WORDS.div_ceil(width.max(1))) {
            let block = self.parts.reserve(part.rows * width)?;
            // SAFETY: the block has just that size.
            unsafe { self.copy(part, picks, (block, part.rows, [width, 1]))? };
            values.append(&mut self.parts.read(part.rows * width)?);
        }
        Ok(values)
    }

    /// Adds the lower triangle of Σ w z zᵀ, row after row.
    pub fn add_extended_products(
        &mut self,
        table: Table,
        Picks { address, size }: Picks,
        totals: &mut Totals,
    ) -> Result<()> {
        assert_eq!(totals.width, size * (size + 1) / 2);
        let side = size.div_ceil(SIDE);
        let layers = (32 * self.processors / (side * side)).clamp(1, table.rows.div_ceil(SIDE));
        let (parts, grid) = (self.parts.reserve(2 * layers * totals.width)?, [side, side, layers]);
        // SAFETY: there are two triangles for each layer.
        unsafe {
            launch!(self, Columns, extended_products[grid, THREADS](table, address, size, parts))
        };
        self.add_up(2 * layers, totals)
    }

    /// Adds the first `count` parts, which a kernel has written, to the totals.
    pub fn add_up(&mut self, count: usize, totals: &mut Totals) -> Result<()> {
        let (width, is_first) = (totals.width, i32::from(std::mem::take(&mut totals.is_empty)));
        let (parts, sums) = (self.parts.reserve(count * width)?, self.totals.reserve(2 * width)?);
        let grid = [width.div_ceil(WARP), 1, 1];
        // SAFETY: both buffers have just been given their sizes.
        unsafe {
            launch!(self, Columns, add_up[grid, THREADS](parts, count, width, is_first, sums))
        };
        Ok(())
    }

    pub fn rounded(&self, totals: Totals) -> Result<Vec<f64>> {
        self.totals.read(totals.width)
    }

    pub fn extended(&self, totals: Totals) -> Result<Vec<Quad>> {
        let words = self.totals.read(2 * totals.width)?;
        let (high, low) = words.split_at(totals.width);
        Ok(high.iter().zip(low).map(|(&high, &low)| Quad(high, low)).collect())
    }

    /// The columns in a block, and a grid that fills the GPU, so that neighbours read neighbours.
    fn lanes(&self, table: Table, picks: Picks, rows: usize) -> (i32, [usize; 3]) {
        let across = if table.x.is_by_row() { WARP } else { THREADS / WARP };
        let (wide, down) = (picks.size.div_ceil(across), THREADS / across);
        (across as i32, [wide, (8 * self.processors / wide).clamp(1, rows.div_ceil(down)), 1])
    }
}
