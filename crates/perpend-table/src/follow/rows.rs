//! From blocks of cells to updates. A row without a response is predicted, but not learned.

use std::ops::Range;

use perpend::{Dense, Matrix, Threads};

use super::lines::Lines;
use crate::design::Design;
use crate::rows::{Dictionary, Frame, Layout};
use crate::stored::Provenance;
use crate::table::Block;
use crate::{Checkpoint, Error, Result, Stored, Table};

pub struct Learner {
    design: Design,
    inputs: Frame,
    outcomes: Frame,
    layout: Layout,
    /// The rows at the start of the table that the checkpoint has seen, and that are yet to pass.
    seen: usize,
}

impl Learner {
    /// Also gives the name of each coefficient.
    pub fn new(
        checkpoint: &Checkpoint,
        table: &Table,
        skip_seen: bool,
    ) -> Result<(Self, Vec<String>)> {
        let of_arrays = || Error::Model("the checkpoint is of arrays".into());
        let Provenance { design, levels, weights, .. } =
            checkpoint.provenance.as_ref().ok_or_else(of_arrays)?;
        let (header, predictors) = (table.header(), design.predictors(levels)?);
        let closed = levels.iter().map(|(name, all)| (name.clone(), Dictionary::closed(all)));
        let inputs = Frame::new(&header, design, closed.collect())?;
        let no_terms = Design { terms: Vec::new(), ..design.clone() };
        let outcomes = Frame::new(&header, &no_terms, Default::default())?;
        let learner = Self {
            design: design.clone(),
            outcomes: outcomes.with_response(&header, &design.response, weights.as_deref())?,
            layout: Layout::fixed(design, &predictors, &inputs),
            inputs,
            seen: if skip_seen { checkpoint.rows() } else { 0 },
        };
        Ok((learner, predictors.into_iter().map(|column| column.name).collect()))
    }

    pub fn learn(
        &mut self,
        block: &Block,
        checkpoint: &mut Checkpoint,
        lines: &mut Lines,
        threads: Threads<'_>,
    ) -> Result<()> {
        let first = self.seen.min(block.rows());
        self.seen -= first;
        if first == block.rows() {
            return Ok(());
        }
        let (y, weights) = self.read_outcomes(block)?;
        let mut visit = Visit { block, next: first, checkpoint, lines, threads };
        for batch in self.inputs.read(block, self.layout.width(&self.design))? {
            let (x, rows) = (self.layout.fill(&self.design, &batch)?, batch.rows());
            let are_alike = |a: &usize, b: &usize| a + 1 == *b && y[*a].is_nan() == y[*b].is_nan();
            let mut start = rows.partition_point(|&row| row < first);
            for run in rows[start..].chunk_by(are_alike) {
                let (x, run) = (x.subrows(start..start + run.len()), run[0]..run[0] + run.len());
                start += run.len();
                visit.skip(run.start, None)?;
                match y[run.start].is_nan() {
                    true => visit.skip(run.end, Some(x))?,
                    false => visit.learn(x, &y[run.clone()], &weights[run])?,
                }
            }
        }
        visit.skip(block.rows(), None)?;

        // Only a whole block knows which of its columns lack values.
        let dropped =
            [&mut self.inputs, &mut self.outcomes].map(|it| std::mem::take(&mut it.dropped));
        if let Some(provenance) = visit.checkpoint.provenance.as_mut().filter(|_| first == 0) {
            for (&position, &count) in dropped.iter().flat_map(|it| &it.by_column) {
                provenance.count_dropped(&block.header.names[position], count);
            }
        }
        Ok(())
    }

    /// The response and the weight of each row. The response is NaN where a row cannot be learned.
    fn read_outcomes(&mut self, block: &Block) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut y, mut weights) = (vec![f64::NAN; block.rows()], vec![1.0; block.rows()]);
        for batch in self.outcomes.read(block, 0)? {
            let values = batch.evaluate(&self.design.response)?;
            for (index, &row) in batch.rows().iter().enumerate() {
                (y[row], weights[row]) =
                    (values[index], batch.weights().map_or(1.0, |all| all[index]));
            }
        }
        Ok((y, weights))
    }

    /// Accounts for incomplete rows that passed before there was a learner.
    pub fn pass_over(
        &self,
        count: usize,
        checkpoint: &mut Checkpoint,
        lines: &mut Lines,
        threads: Threads<'_>,
    ) -> Result<()> {
        skip(0..count, None, checkpoint, lines, threads)?;
        checkpoint.provenance.iter_mut().for_each(|it| it.rows_dropped += count);
        Ok(())
    }

    pub fn finish(&self, table: &Table) -> Result<()> {
        match self.seen {
            0 => Ok(()),
            left => {
                Err(table.header().error(format!("it ends {left} rows before the checkpoint does")))
            }
        }
    }
}

/// The way through one block.
struct Visit<'a> {
    block: &'a Block,
    /// The first row that has not been dealt with.
    next: usize,
    checkpoint: &'a mut Checkpoint,
    lines: &'a mut Lines,
    threads: Threads<'a>,
}

impl Visit<'_> {
    fn learn(&mut self, x: Matrix<'_>, y: &[f64], weights: &[f64]) -> Result<()> {
        let (rows, done) =
            (Dense::new(x, Matrix::column(y))?.weighted(weights)?, self.checkpoint.rows());
        let online = &mut self.checkpoint.online;
        if self.lines.are_wanted() {
            self.lines.push_trace(done, &online.track(rows, self.threads)?);
        } else {
            online.update(rows, self.threads)?;
        }
        self.next += y.len();
        Ok(())
    }

    /// Passes the rows up to `end`, and predicts them if their inputs are given.
    fn skip(&mut self, end: usize, x: Option<Matrix<'_>>) -> Result<()> {
        let rows = std::mem::replace(&mut self.next, end)..end;
        let dropped = rows.clone().filter(|&row| !self.block.is_blank(row)).count();
        self.checkpoint.provenance.iter_mut().for_each(|it| it.rows_dropped += dropped);
        skip(rows, x, self.checkpoint, self.lines, self.threads)
    }
}

fn skip(
    rows: Range<usize>,
    x: Option<Matrix<'_>>,
    checkpoint: &mut Checkpoint,
    lines: &mut Lines,
    threads: Threads<'_>,
) -> Result<()> {
    if lines.are_wanted() && !rows.is_empty() {
        let online = &checkpoint.online;
        let predictions =
            x.map_or_else(|| Ok(vec![f64::NAN; rows.len()]), |x| online.predict(x, threads))?;
        lines.push_skipped(checkpoint.rows(), &predictions, online.estimate(threads)?);
    }
    checkpoint.rows_skipped += rows.len();
    Ok(())
}
