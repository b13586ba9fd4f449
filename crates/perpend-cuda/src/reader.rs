//! What gradient methods ask of rows on a GPU. Only vectors go there and back.

use std::ops::Range;

use perpend::backend::{Batches, Combination, Frame, Rows, VisitWindow};
use perpend::faer::Mat;
use perpend::{Error, Result, Threads};

use crate::GpuRows;
use crate::gpu::Bench;
use crate::memory::Buffer;
use crate::picks::{Pick, Totals};
use crate::table::Table;

pub struct Reader<'a> {
    rows: &'a GpuRows<'a>,
    order: Buffer,
    arranged: usize,
}

impl<'a> Reader<'a> {
    pub fn new(rows: &'a GpuRows<'a>) -> Self {
        Self { rows, order: Buffer::empty(&rows.gpu.stream), arranged: 0 }
    }
}

impl Rows for Reader<'_> {
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        threads.check()?;
        self.rows.gpu.work(|bench| {
            let table = self.rows.whole(bench, threads)?;
            gradient(bench, table, at, self.rows.per_weight().0, slopes)
        })
    }

    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let pick = |&j: &usize| {
            centre.get(j).map_or(Pick::ONES, |&shift| Pick::new(j, Frame { shift, scale: 1.0 }))
        };
        let (picks, size) = (Vec::from_iter(columns.iter().map(pick)), columns.len());
        let sums = if size == 0 { Vec::new() } else { self.rows.products(&picks, threads)? };
        let per_weight = self.rows.per_weight().0;
        Ok(Mat::from_fn(size, size, |i, j| sums[i.max(j) * size + i.min(j)] * per_weight))
    }

    fn each_window(&mut self, _: usize, _: Threads<'_>, _: VisitWindow<'_>) -> Result<bool> {
        Err(Error::Unsupported("this needs the rows themselves; use the device \"cpu\"".into()))
    }

    fn batches(&mut self) -> Option<&mut dyn Batches> {
        Some(self)
    }
}

impl Batches for Reader<'_> {
    fn largest_curvature(
        &mut self,
        centre: &[f64],
        metric: &[f64],
        base: f64,
        threads: Threads<'_>,
    ) -> Result<f64> {
        self.rows.gpu.work(|bench| {
            let table = self.rows.whole(bench, threads)?;
            Ok(bench.curvature(table, [centre, metric], base)? / self.rows.weight_scale)
        })
    }

    fn list_rows(&self, order: &mut Vec<usize>) {
        let counts = |&row: &usize| self.rows.weights.as_ref().is_none_or(|all| all[row] > 0.0);
        order.extend((0..self.rows.store.rows).filter(counts));
    }

    fn arrange(&mut self, order: &[usize]) -> Result<()> {
        assert!(order.iter().max().is_none_or(|&row| row < self.rows.store.rows));
        self.arranged = 0;
        self.rows.gpu.work(|_| self.order.fill(order)).map(|_| self.arranged = order.len())
    }

    fn batch_gradient(
        &mut self,
        places: Range<usize>,
        per_weight: f64,
        at: Combination<'_>,
        slopes: &mut [f64],
    ) -> Result<f64> {
        assert!(places.end <= self.arranged);
        self.rows.gpu.work(|bench| {
            let all = self.rows.whole(bench, Threads::default())?;
            let batch = Table { order: self.order.address(), ..all }.part(places);
            Ok(gradient(bench, batch, at, per_weight / self.rows.weight_scale, slopes)?[0])
        })
    }
}

/// Writes the slopes, and returns the sums of r and of r² / 2.
fn gradient(
    bench: &mut Bench,
    table: Table,
    at: Combination<'_>,
    per_weight: f64,
    slopes: &mut [f64],
) -> Result<[f64; 2]> {
    let (columns, mut totals) = (table.columns, Totals::new(table.columns + 2));
    bench.add_gradient(table, at, per_weight, &mut totals)?;
    let sums = bench.rounded(totals)?;
    slopes.copy_from_slice(&sums[..columns]);
    Ok([sums[columns], 0.5 * sums[columns + 1]])
}
