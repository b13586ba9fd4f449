//! Starts the kernels of `kernels/rows.cu`.

use perpend::Result;
use perpend::backend::{Combination, Point};

use crate::compile::Program;
use crate::gpu::{Bench, launch};
use crate::memory::Address;
use crate::picks::{BLOCK_WORDS, Totals};
use crate::table::{Table, View};

/// How the threads of a block share out the entries of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// Of X, and of y.
    is_single: [bool; 2],
    is_by_row: bool,
    threads: usize,
    /// The threads that share a row, and the entries that each holds.
    across: usize,
    each: usize,
}

impl Layout {
    pub fn new(columns: usize, is_single: [bool; 2], is_by_row: bool) -> Self {
        /// With their sums and coefficients, this many entries fit in a thread's registers.
        const FEW: usize = 8;
        let wanted = columns.div_ceil(FEW).next_power_of_two();
        // Stored by column, more rows at a time use whole cache lines.
        let threads = if is_by_row && wanted <= 256 { 256 } else { 512 };
        let across = wanted.min(threads);
        Self { is_single, is_by_row, threads, across, each: columns.div_ceil(across).max(1) }
    }

    fn of(table: Table) -> Self {
        Self::new(table.columns, [table.x, table.y].map(View::is_single), table.x.is_by_row())
    }

    pub fn macros(self) -> Vec<String> {
        let Self { is_single, is_by_row, threads, across, each } = self;
        let [entry, target] = is_single.map(|is_single| if is_single { "float" } else { "double" });
        vec![
            format!("-DENTRY={entry}"),
            format!("-DTARGET={target}"),
            format!("-DBY_ROW={is_by_row}"),
            format!("-DTHREADS={threads}"),
            format!("-DACROSS={across}"),
            format!("-DEACH={each}"),
        ]
    }
}

impl Bench {
    /// Adds the sums of weight · `per_weight` · r · (x − centre), and those of r and r².
    pub fn add_gradient(
        &mut self,
        table: Table,
        Combination { centre, coef, level, share }: Combination<'_>,
        per_weight: f64,
        totals: &mut Totals,
    ) -> Result<()> {
        let (layout, grid, vectors) = self.prepare(table, [centre, coef])?;
        let (parts, rows) =
            (self.parts.reserve(grid[0] * (table.columns + 2))?, Program::Rows(layout));
        // SAFETY: each block has room for its sums.
        unsafe {
            launch!(self, rows, gradient[grid, layout.threads](table, vectors, parts, level, share, per_weight))
        };
        self.add_up(grid[0], totals)
    }

    /// The same in extended precision, for the residuals and the units of a point.
    pub fn add_residuals(
        &mut self,
        table: Table,
        at: Point<'_>,
        totals: &mut Totals,
    ) -> Result<()> {
        let (scales, factors) = at.scales_and_factors();
        let (y_scale, level) = (scales[table.columns], factors[table.columns + 1]);
        let table = Table { y: table.y.from(0, at.target), ..table };
        let (layout, grid, vectors) = self.prepare(table, [&scales, &factors])?;
        let (parts, rows) =
            (self.parts.reserve(2 * grid[0] * (table.columns + 2))?, Program::Rows(layout));
        // SAFETY: each block has room for both words of its sums.
        unsafe {
            launch!(self, rows, residuals[grid, layout.threads](table, vectors, parts, level, y_scale))
        };
        self.add_up(2 * grid[0], totals)
    }

    /// The largest of weight · (`base` + Σ metric · (x − centre)²) in any row.
    pub fn curvature(&mut self, table: Table, vectors: [&[f64]; 2], base: f64) -> Result<f64> {
        let (layout, grid, vectors) = self.prepare(table, vectors)?;
        let slots = grid[0] * (layout.threads / layout.across);
        let (parts, rows) = (self.parts.reserve(slots)?, Program::Rows(layout));
        // SAFETY: each slot has its word.
        unsafe {
            launch!(self, rows, curvature[grid, layout.threads](table, vectors, parts, base))
        };
        Ok(self.parts.read(slots)?.into_iter().fold(0.0, f64::max))
    }

    /// Sends two vectors, and chooses the grid.
    fn prepare(
        &mut self,
        table: Table,
        vectors: [&[f64]; 2],
    ) -> Result<(Layout, [usize; 3], Address)> {
        let (layout, columns) = (Layout::of(table), table.columns);
        let width = layout.across * layout.each;
        let mut padded = vec![0.0; 2 * width];
        for (padded, vector) in padded.chunks_mut(width).zip(vectors) {
            padded[..columns].copy_from_slice(&vector[..columns]);
        }
        // Whether a processor holds 1, 2, 3, 4 or 6 blocks, twelve leave none of them idle.
        let most = (12 * self.processors).min(BLOCK_WORDS / (2 * width));
        let blocks = table.rows.div_ceil(4 * layout.threads / layout.across).min(most);
        Ok((layout, [blocks, 1, 1], self.inputs.fill(&padded)?))
    }
}
