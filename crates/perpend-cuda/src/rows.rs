//! The [`Data`] of a GPU.

use std::sync::{Arc, OnceLock};

use perpend::backend::{
    Moments, Point, Precision, Quad, Residuals, Reweigh, Rows, Shape, Spreads, Tally, unit_of,
};
use perpend::{Arrays, Data, Dense, Error, Matrix, Result, Threads};

use crate::gpu::Bench;
use crate::memory::{Buffer, after};
use crate::moments::Column;
use crate::picks::Totals;
use crate::reader::Reader;
use crate::store::{Store, dense};
use crate::table::{Table, View};
use crate::{Gpu, GpuMatrix};

/// A thread then holds 128 entries of a row.
const MOST_COLUMNS: usize = 1 << 16;

/// Dense rows whose sums a GPU works out.
pub struct GpuRows<'a> {
    pub(crate) gpu: Gpu,
    pub(crate) store: Arc<Store<'a>>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) tally: Tally,
    /// The power of two that brings the largest weight near 1, and the weights times that.
    pub(crate) weight_scale: f64,
    scaled_weights: Buffer,
    pub(crate) survey: OnceLock<Vec<Column>>,
}

impl<'a> GpuRows<'a> {
    /// Rows in the host's memory. Their digest takes them a block at a time. A method that reads
    /// them over and over keeps a copy on the GPU, in doubles.
    pub fn of_host(gpu: &Gpu, rows: impl Into<Arrays<'a>>) -> Result<Self> {
        let rows = dense(rows.into())?;
        Self::new(gpu, Arc::new(Store::on_host(rows)), rows.parts().2.map(<[f64]>::to_vec))
    }

    /// X and y that are on the GPU, read in place.
    pub fn in_place(gpu: &Gpu, x: GpuMatrix<'a>, y: GpuMatrix<'a>) -> Result<Self> {
        Self::beside(gpu, x, (y.view, y.shape()), Buffer::empty(&gpu.stream))
    }

    /// The same with y in the host's memory.
    pub fn with_host_targets(gpu: &Gpu, x: GpuMatrix<'a>, y: Matrix<'_>) -> Result<Self> {
        let (mut values, mut copy) = (Vec::new(), Buffer::empty(&gpu.stream));
        let alone = Dense::new(Matrix::column_major::<f64>(&[], y.rows(), 0)?, y)?;
        alone.gather(&Vec::from_iter(0..y.rows()), &mut values, Threads::default().single());
        let view = View::by_row(gpu.work(|_| copy.fill(&values))?, y.columns());
        Self::beside(gpu, x, (view, [y.rows(), y.columns()]), copy)
    }

    /// A copy of any dense rows that can be read again, such as those of a table.
    pub fn upload(gpu: &Gpu, data: &dyn Data, threads: Threads<'_>) -> Result<Self> {
        let (store, weights) = Store::upload(gpu, data, threads)?;
        Self::new(gpu, Arc::new(store), weights)
    }

    /// The same rows with a weight for each: 0 drops a row, and 2 repeats it.
    pub fn weighted(&self, weights: Vec<f64>) -> Result<Self> {
        Self::new(&self.gpu, Arc::clone(&self.store), Some(weights))
    }

    fn beside(gpu: &Gpu, x: GpuMatrix<'a>, y: (View, [usize; 2]), owned: Buffer) -> Result<Self> {
        let ([rows, columns], (y, [target_rows, targets])) = (x.shape(), y);
        Shape::check(rows, target_rows, targets)?;
        let table = Table::new(x.view, y, rows, columns);
        Self::new(gpu, Arc::new(Store::on_gpu(table, targets, owned)), None)
    }

    fn new(gpu: &Gpu, store: Arc<Store<'a>>, weights: Option<Vec<f64>>) -> Result<Self> {
        if store.columns > MOST_COLUMNS {
            return Err(Error::Unsupported(format!(
                "X has {} columns; the limit on a GPU is {MOST_COLUMNS}",
                store.columns
            )));
        }
        let rows = store.rows;
        let tally = weights.as_ref().map_or(Ok(Tally::equal(rows)), |all| Tally::of(rows, all))?;
        if tally.rows == 0 {
            return Err(Error::NoRows);
        }
        let weight_scale = weights.as_ref().map_or(1.0, |all| unit_of(all[tally.heaviest]).recip());
        let scaled = Vec::from_iter(weights.iter().flatten().map(|weight| weight * weight_scale));
        let (mut scaled_weights, survey) = (Buffer::empty(&gpu.stream), OnceLock::new());
        gpu.work(|_| scaled_weights.fill(&scaled))?;
        Ok(Self { gpu: gpu.clone(), store, weights, tally, weight_scale, scaled_weights, survey })
    }

    /// One over the sum of the weights that kernels see.
    pub(crate) fn per_weight(&self) -> Quad {
        let (Quad(high, low), scale) = (self.tally.weight, self.weight_scale);
        Quad(high * scale, low * scale).recip()
    }

    /// All the rows at once, with their weights.
    pub(crate) fn whole(&self, bench: &mut Bench, threads: Threads<'_>) -> Result<Table> {
        Ok(Table { weights: self.scaled_weights.address(), ..self.store.whole(bench, threads)? })
    }

    /// Visits every row, in blocks, with their weights.
    pub(crate) fn each_block(
        &self,
        bench: &mut Bench,
        threads: Threads<'_>,
        mut visit: impl FnMut(&mut Bench, Table) -> Result<()>,
    ) -> Result<()> {
        self.store.each_block(bench, threads, |bench, table, first| {
            visit(bench, Table { weights: after(self.scaled_weights.address(), first), ..table })
        })
    }
}

impl Data for GpuRows<'_> {
    fn shape(&self) -> Shape {
        Shape { rows: self.tally.rows, columns: self.store.columns, targets: self.store.targets }
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        perpend::backend::check_width(self.store.width(), precision)?;
        let rounded = (precision < Precision::Extended).then(|| self.rounded_moments(threads));
        rounded.transpose()?.flatten().map_or_else(|| self.extended_moments(threads), Ok)
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        self.gpu.work(|bench| {
            let columns = self.store.columns;
            let mut totals = Totals::new(columns + 2);
            self.each_block(bench, threads, |bench, rows| {
                bench.add_residuals(rows, point, &mut totals)
            })?;
            let (mut means, per_weight) = (bench.extended(totals)?, self.per_weight());
            means.iter_mut().for_each(|sum| *sum *= per_weight);
            let (mean, mean_square) = (means[columns], means[columns + 1]);
            if !mean_square.0.is_finite() {
                self.store.check_finite(bench, threads)?;
            }
            means.truncate(columns);
            Ok(Residuals { mean, mean_square, correlation: means })
        })
    }

    fn spreads(&self, threads: Threads<'_>) -> Result<Spreads> {
        let columns = self.survey(threads)?.iter();
        let (mean, deviation): (Vec<f64>, Vec<f64>) =
            columns.map(|it| Spreads::about(it.origin, it.offset, it.square)).unzip();
        if !deviation.iter().all(|deviation| deviation.is_finite()) {
            return Err(Spreads::overflow());
        }
        Ok(Spreads { weight: self.tally.weight.0, mean, deviation })
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        None
    }

    fn reader(&self) -> Option<Box<dyn Rows + '_>> {
        Some(Box::new(Reader::new(self)))
    }

    fn reweigh(&self) -> Option<&dyn Reweigh> {
        Some(self)
    }
}

impl Reweigh for GpuRows<'_> {
    fn weights(&self) -> Vec<f64> {
        self.weights.clone().unwrap_or_else(|| vec![1.0; self.store.rows])
    }

    fn under(&self, weights: Vec<f64>) -> Result<Box<dyn Data + '_>> {
        Ok(Box::new(self.weighted(weights)?))
    }
}
