//! The moments of rows on a GPU: by cuBLAS where the guard allows, and otherwise in double-double.

use cudarc::cublas::result::dgemm_strided_batched;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use perpend::backend::{
    ExtendedGram, Frame, Gram, Moments, guarded_moments, runs, sampled_rows, unit_of,
};
use perpend::{Result, Threads};

use crate::GpuRows;
use crate::gpu::{Bench, blas_failure};
use crate::memory::{Buffer, after};
use crate::picks::{BLOCK_WORDS, Pick, Picks, Totals};
use crate::table::Table;

/// What one read tells of a column of `[X y]`.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    /// Its value in the heaviest row.
    pub origin: f64,
    /// The means of its distance from there, and of the square of that.
    pub offset: f64,
    pub square: f64,
    least: f64,
    most: f64,
}

impl GpuRows<'_> {
    pub(crate) fn rounded_moments(&self, threads: Threads<'_>) -> Result<Option<Moments>> {
        let chosen = sampled_rows(self.store.rows, self.weights.as_deref(), self.tally);
        let sample = self.gpu.work(|bench| self.store.fetch(bench, &Vec::from_iter(chosen)))?;
        let sum = |frames: &[Frame]| {
            let picks = with_ones(frames);
            Ok(Gram { sums: self.products(&picks, threads)?, stride: picks.len() })
        };
        let is_constant = |column: usize, value| {
            self.survey(threads).map(|all| (all[column].least, all[column].most) == (value, value))
        };
        guarded_moments(&self.store.view(&sample)?, self.tally.weight.0, sum, is_constant)
    }

    pub(crate) fn extended_moments(&self, threads: Threads<'_>) -> Result<Moments> {
        let describe = |column: &Column| {
            let peak = column.most.max(-column.least);
            (peak, Frame { shift: column.origin, scale: unit_of(peak).recip() })
        };
        let (peaks, frames): (Vec<_>, Vec<_>) = self.survey(threads)?.iter().map(describe).unzip();
        let sums = self.gpu.work(|bench| {
            let picks = bench.pick(&with_ones(&frames))?;
            let mut totals = Totals::new(picks.size * (picks.size + 1) / 2);
            self.each_block(bench, threads, |bench, rows| {
                bench.add_extended_products(rows, picks, &mut totals)
            })?;
            bench.extended(totals)
        })?;
        Ok(ExtendedGram { peaks, frames, sums }.moments(self.tally.weight))
    }

    /// It also refuses values that are not finite.
    pub(crate) fn survey(&self, threads: Threads<'_>) -> Result<&[Column]> {
        if let Some(known) = self.survey.get() {
            return Ok(known);
        }
        let columns = self.gpu.work(|bench| {
            let origins = self.store.fetch(bench, &[self.tally.heaviest])?;
            let frames = origins.iter().map(|&shift| Frame { shift, scale: 1.0 });
            let picks = bench.pick(&Pick::all(frames))?;
            let at =
                |&origin| Column { origin, offset: 0.0, square: 0.0, least: origin, most: origin };
            let mut columns = Vec::from_iter(origins.iter().map(at));
            self.each_block(bench, threads, |bench, rows| {
                let parts = bench.survey(rows, picks, self.per_weight().0)?;
                for (k, &[least, most, offset, square]) in parts.as_chunks().0.iter().enumerate() {
                    let it = &mut columns[k % picks.size];
                    (it.least, it.most) = (it.least.min(least), it.most.max(most));
                    (it.offset, it.square) = (it.offset + offset, it.square + square);
                }
                Ok(())
            })?;
            if !columns.iter().all(|column| column.square.is_finite()) {
                self.store.check_finite(bench, threads)?;
            }
            Ok(columns)
        })?;
        Ok(self.survey.get_or_init(|| columns))
    }

    /// Σ w z zᵀ for the picked columns z. Only the lower triangle is whole.
    pub(crate) fn products(&self, picks: &[Pick], threads: Threads<'_>) -> Result<Vec<f64>> {
        // cuBLAS sums a slice in one run. The rounding of slices averages out, so with √n of them
        // the error is that of a run of 64 rows, as on the CPU.
        let (size, slice) =
            (picks.len(), (8 * self.store.rows.isqrt()).next_multiple_of(16).min(1024));
        let slices =
            (BLOCK_WORDS / (size * size.max(slice))).clamp(1, self.store.rows.div_ceil(slice));
        self.gpu.work(|bench| {
            let (picks, mut totals) = (bench.pick(picks)?, Totals::new(size * size));
            let mut block = Buffer::empty(&bench.stream);
            bench.parts.reserve(slices * size * size)?;
            bench.parts.clear()?;
            self.each_block(bench, threads, |bench, rows| {
                rows.parts(slices * slice).try_for_each(|rows| {
                    threads.check()?;
                    bench.multiply_slices(rows, picks, slice, &mut block)?;
                    bench.add_up(rows.rows.div_ceil(slice), &mut totals)
                })
            })?;
            bench.rounded(totals)
        })
    }
}

impl Bench {
    /// Writes Zᵀ Z for each slice of the rows, as parts. One product of all the rows would give most
    /// of the GPU nothing to do, since it has so few entries.
    fn multiply_slices(
        &mut self,
        table: Table,
        picks: Picks,
        slice: usize,
        block: &mut Buffer,
    ) -> Result<()> {
        let (size, slices) = (picks.size, table.rows.div_ceil(slice));
        let height = slices * slice;
        let (z, parts) = (block.reserve(height * size)?, self.parts.reserve(slices * size * size)?);
        // The copy keeps the order of X. cuBLAS sees Zᵀ in one stored by row.
        let ([down, right], lead, [left_op, right_op]) = match table.x.is_by_row() {
            true => ([size, 1], size, [CUBLAS_OP_N, CUBLAS_OP_T]),
            false => ([1, height], height, [CUBLAS_OP_T, CUBLAS_OP_N]),
        };
        // SAFETY: the block has just that size.
        unsafe { self.copy(table, picks, (z, height, [down, right]))? };
        let (handle, between) = (*self.blas()?.handle(), (slice * down) as i64);
        // Each panel of columns meets only those up to its own end.
        for panel in runs(0..size, (size / 8).next_multiple_of(64).max(64)) {
            // SAFETY: the operands are columns of the block, and the products those of the parts.
            unsafe {
                dgemm_strided_batched(
                    handle,
                    left_op,
                    right_op,
                    panel.end as i32,
                    panel.len() as i32,
                    slice as i32,
                    &1.0,
                    z as *const f64,
                    lead as i32,
                    between,
                    after(z, panel.start * right) as *const f64,
                    lead as i32,
                    between,
                    &0.0,
                    after(parts, panel.start * size) as *mut f64,
                    size as i32,
                    (size * size) as i64,
                    slices as i32,
                )
            }
            .map_err(blas_failure)?;
        }
        Ok(())
    }
}

fn with_ones(frames: &[Frame]) -> Vec<Pick> {
    [Pick::all(frames.iter().copied()), vec![Pick::ONES]].concat()
}
