//! Where X and y are, and how they reach the kernels.

use std::sync::OnceLock;

use perpend::backend::{Shape, runs};
use perpend::{Arrays, Data, Dense, Error, Matrix, Result, Threads};

use crate::Gpu;
use crate::gpu::Bench;
use crate::memory::Buffer;
use crate::table::Table;

/// The host sends this many doubles at a time: 32 MiB.
const SENT_WORDS: usize = 1 << 22;

pub struct Store<'a> {
    pub rows: usize,
    pub columns: usize,
    pub targets: usize,
    place: Place<'a>,
}

enum Place<'a> {
    /// Sent block by block, until a method that reads them over and over asks for a copy.
    Host { rows: Dense<'a>, copy: OnceLock<Buffer> },
    /// With the part of that memory that is not the caller's.
    Gpu { table: Table, _owned: Buffer },
}

impl<'a> Store<'a> {
    pub fn on_host(rows: Dense<'a>) -> Self {
        let (x, y, _) = rows.parts();
        let place = Place::Host { rows, copy: OnceLock::new() };
        Self { rows: x.rows(), columns: x.columns(), targets: y.columns(), place }
    }

    pub fn on_gpu(table: Table, targets: usize, owned: Buffer) -> Self {
        let place = Place::Gpu { table, _owned: owned };
        Self { rows: table.rows, columns: table.columns, targets, place }
    }

    /// Copies the rows of positive weight, and returns those weights too if they are not all 1.
    pub fn upload(
        gpu: &Gpu,
        data: &dyn Data,
        threads: Threads<'_>,
    ) -> Result<(Self, Option<Vec<f64>>)> {
        let Shape { rows, columns, targets } = data.shape();
        let refusal =
            || Error::Unsupported("a GPU takes rows, which a digest does not keep".into());
        let changed = || Error::Shape("the rows changed while they were read".into());
        let mut reader = data.reader().ok_or_else(refusal)?;
        let (mut copy, mut weights) =
            (gpu.work(|_| Buffer::new(&gpu.stream, rows * (columns + targets)))?, vec![]);
        reader.each_window(1, threads, &mut |window| {
            let window = dense(window)?;
            let ((x, _, own), first) = (window.parts(), weights.len());
            let weight = |row: usize| own.map_or(1.0, |own| own[row]);
            let counted = Vec::from_iter((0..x.rows()).filter(|&row| weight(row) > 0.0));
            weights.extend(counted.iter().map(|&row| weight(row)));
            if weights.len() > rows {
                return Err(changed());
            }
            gpu.work(|_| send(&window, &counted, &mut copy, first, threads)).map(|()| true)
        })?;
        if weights.len() < rows {
            return Err(changed());
        }
        let table = Table::packed(copy.address(), rows, columns, targets);
        Ok((
            Self::on_gpu(table, targets, copy),
            Some(weights).filter(|all| all.iter().any(|&w| w != 1.0)),
        ))
    }

    pub fn width(&self) -> usize {
        self.columns + self.targets
    }

    /// All the rows at once, which the GPU then keeps.
    pub fn whole(&self, bench: &mut Bench, threads: Threads<'_>) -> Result<Table> {
        match &self.place {
            Place::Gpu { table, .. } => Ok(*table),
            Place::Host { rows, copy } => {
                if copy.get().is_none() {
                    let mut made = Buffer::new(&bench.stream, self.rows * self.width())?;
                    send(rows, &Vec::from_iter(0..self.rows), &mut made, 0, threads)?;
                    _ = copy.set(made);
                }
                let address = copy.get().map_or(0, Buffer::address);
                Ok(Table::packed(address, self.rows, self.columns, self.targets))
            }
        }
    }

    /// Visits every row, in blocks, each with the number of its first.
    pub fn each_block(
        &self,
        bench: &mut Bench,
        threads: Threads<'_>,
        mut visit: impl FnMut(&mut Bench, Table, usize) -> Result<()>,
    ) -> Result<()> {
        let host = match &self.place {
            Place::Host { rows, copy } if copy.get().is_none() => rows,
            _ => return self.whole(bench, threads).and_then(|all| visit(bench, all, 0)),
        };
        let (mut block, mut packed) = (Buffer::empty(&bench.stream), Vec::new());
        // The GPU works on one block while the host packs the next.
        for rows in runs(0..self.rows, SENT_WORDS.div_ceil(self.width())) {
            threads.check()?;
            host.gather(&Vec::from_iter(rows.clone()), &mut packed, threads);
            let table = Table::packed(block.fill(&packed)?, rows.len(), self.columns, self.targets);
            visit(bench, table, rows.start)?;
        }
        Ok(())
    }

    /// A few rows of `[X y]`, one after another.
    pub fn fetch(&self, bench: &mut Bench, chosen: &[usize]) -> Result<Vec<f64>> {
        match &self.place {
            Place::Host { rows, .. } => {
                let mut values = Vec::new();
                rows.gather(chosen, &mut values, Threads::default().single());
                Ok(values)
            }
            Place::Gpu { table, .. } => {
                let mut order = Buffer::empty(&bench.stream);
                let table = Table { order: order.fill(chosen)?, rows: chosen.len(), ..*table };
                bench.download(table, self.width())
            }
        }
    }

    /// What [`fetch`](Self::fetch) gave, as rows.
    pub fn view<'v>(&self, values: &'v [f64]) -> Result<Dense<'v>> {
        let all = Matrix::row_major(values, values.len() / self.width(), self.width())?.transpose();
        let [x, y] = [0..self.columns, self.columns..self.width()].map(|part| all.subrows(part));
        Dense::new(x.transpose(), y.transpose())
    }

    /// Names the first NaN or infinity. It is slow, and only for sums that have shown one.
    pub fn check_finite(&self, bench: &mut Bench, threads: Threads<'_>) -> Result<()> {
        if let Place::Host { rows, .. } = &self.place {
            return rows.check_finite();
        }
        for rows in runs(0..self.rows, SENT_WORDS.div_ceil(self.width())) {
            threads.check()?;
            let values = self.fetch(bench, &Vec::from_iter(rows.clone()))?;
            let mut found = self.view(&values)?.check_finite();
            if let Err(Error::NotFinite { row, .. }) = &mut found {
                *row += rows.start;
            }
            found?;
        }
        Ok(())
    }
}

pub fn dense(rows: Arrays<'_>) -> Result<Dense<'_>> {
    let refusal = "a GPU takes a dense X, and this one is sparse; use the device \"cpu\"";
    rows.as_dense().ok_or_else(|| Error::Unsupported(refusal.into()))
}

/// Writes the `chosen` rows of `[X y]` to a copy, from its row `first` on.
fn send(
    rows: &Dense<'_>,
    chosen: &[usize],
    copy: &mut Buffer,
    first: usize,
    threads: Threads<'_>,
) -> Result<()> {
    let (width, mut packed) = (rows.shape().columns + rows.shape().targets, Vec::new());
    runs(0..chosen.len(), SENT_WORDS.div_ceil(width)).try_for_each(|run| {
        threads.check()?;
        rows.gather(&chosen[run.clone()], &mut packed, threads);
        copy.write((first + run.start) * width, &packed)
    })
}
