//! From blocks of cells to updates. It learns the rows that a fit would, and only predicts the rest.

use perpend::{Dense, Matrix, Threads};

use super::lines::Lines;
use crate::design::Design;
use crate::rows::{Dictionary, Dropped, Frame, Layout, no_rows};
use crate::stored::Provenance;
use crate::table::{Block, Header};
use crate::{Checkpoint, Error, Result, Stored, Table};

pub struct Learner {
    design: Design,
    frame: Frame,
    layout: Layout,
    predictor: Predictor,
    /// The rows at the start of the table that the checkpoint has seen, and that are yet to pass.
    seen: usize,
    has_learned: bool,
}

/// Reads the inputs alone, for the rows that are not learned.
struct Predictor {
    frame: Frame,
    layout: Layout,
    is_loaded: bool,
}

/// What each row changes.
pub struct Progress<'a> {
    pub checkpoint: &'a mut Checkpoint,
    pub lines: &'a mut Lines,
    pub threads: Threads<'a>,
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
        let frame = Frame::new(&header, design, Dictionary::all_closed(levels))?;
        let layout = Layout::fixed(design, &predictors, &frame);
        let learner = Self {
            design: design.clone(),
            frame: frame.clone().with_response(&header, &design.response, weights.as_deref())?,
            layout: layout.clone(),
            predictor: Predictor { frame, layout, is_loaded: false },
            seen: if skip_seen { checkpoint.rows() } else { 0 },
            has_learned: checkpoint.online.rows() > 0,
        };
        Ok((learner, predictors.into_iter().map(|column| column.name).collect()))
    }

    /// Takes in the rows of `block` up to the first bad one.
    pub fn learn(&mut self, block: &Block, progress: &mut Progress<'_>) -> Result<()> {
        let first = self.seen.min(block.rows());
        self.seen -= first;
        match first {
            _ if first == block.rows() => return Ok(()),
            0 => {}
            _ => return self.learn(&block.slice(first..block.rows()), progress),
        }
        let before = progress.checkpoint.rows();
        let visited = self.visit(block, progress);
        let done = progress.checkpoint.rows() - before;
        progress.count(&self.frame.complete_rows(block, done).1, &block.header);
        if visited.is_ok() || block.rows() - done < 2 {
            return visited;
        }
        // Rows are refused in batches, and halving finds the good ones before the bad.
        let middle = done.midpoint(block.rows());
        self.learn(&block.slice(done..middle), progress)?;
        self.learn(&block.slice(middle..block.rows()), progress)
    }

    fn visit(&mut self, block: &Block, progress: &mut Progress<'_>) -> Result<()> {
        let Self { design, frame, layout, predictor, has_learned, .. } = self;
        frame.load(block)?;
        predictor.is_loaded = false;
        let (is_complete, _) = frame.complete_rows(block, block.rows());
        let mut pass = |row: usize, progress: &mut Progress<'_>| {
            let prediction = predictor.predict(design, block, row, progress);
            progress.pass(prediction.unwrap_or(f64::NAN), is_complete[row])
        };
        let mut next = 0;
        for batch in frame.batches(block, layout.width(design))? {
            let (x, y) = (layout.fill(design, &batch)?, batch.evaluate(&design.response)?);
            let mut start = 0;
            for run in batch.rows().chunk_by(|a, b| a + 1 == *b) {
                (next..run[0]).try_for_each(|row| pass(row, progress))?;
                let part = start..start + run.len();
                let rows = Dense::new(x.subrows(part.clone()), Matrix::column(&y[part.clone()]))?;
                progress
                    .learn(batch.weights().map_or(Ok(rows), |all| rows.weighted(&all[part]))?)?;
                (start, next, *has_learned) = (start + run.len(), run[0] + run.len(), true);
            }
        }
        (next..block.rows()).try_for_each(|row| pass(row, progress))
    }

    pub fn finish(&self, table: &Table, checkpoint: &Checkpoint) -> Result<()> {
        let problem = match (self.seen, &checkpoint.provenance) {
            (left @ 1.., _) => format!("it ends {left} rows before the checkpoint does"),
            (_, Some(it)) if !self.has_learned => {
                no_rows(&it.dropped_by_column, it.weights.as_deref())
            }
            _ => return Ok(()),
        };
        Err(table.header().error(problem))
    }
}

impl Predictor {
    /// `None` if it is not wanted, or the model cannot take the row. A fit would not mind that.
    fn predict(
        &mut self,
        design: &Design,
        block: &Block,
        row: usize,
        progress: &Progress<'_>,
    ) -> Option<f64> {
        if progress.lines.are_wanted() && !self.is_loaded {
            self.is_loaded = self.frame.load(block).is_ok();
        }
        let batch = self.is_loaded.then(|| self.frame.row(block, row))??;
        let x = self.layout.fill(design, &batch).ok()?;
        progress.checkpoint.online.predict(x, progress.threads).ok()?.pop()
    }
}

impl Progress<'_> {
    fn learn(&mut self, rows: Dense<'_>) -> Result<()> {
        let (done, online) = (self.checkpoint.rows(), &mut self.checkpoint.online);
        if self.lines.are_wanted() {
            self.lines.push_trace(done, &online.track(rows, self.threads)?);
        } else {
            online.update(rows, self.threads)?;
        }
        Ok(())
    }

    /// Accounts for a row that is not learned: an incomplete one, or else one of weight 0.
    pub fn pass(&mut self, prediction: f64, is_complete: bool) -> Result<()> {
        let (done, online) = (self.checkpoint.rows(), &mut self.checkpoint.online);
        if is_complete {
            // It ages the other rows, as in an array. Its values do not matter.
            let zeros = vec![0.0; online.columns()];
            let row = Dense::new(Matrix::column(&zeros).transpose(), Matrix::column(&[0.0]))?;
            online.update(row.weighted(&[0.0])?, self.threads)?;
        } else {
            self.checkpoint.rows_skipped += 1;
        }
        if self.lines.are_wanted() {
            let now = self.checkpoint.online.estimate(self.threads)?;
            let status = if is_complete { now.standing.name() } else { "skipped" };
            self.lines.push_unlearned(done, prediction, status, now);
        }
        Ok(())
    }

    pub fn count(&mut self, dropped: &Dropped, header: &Header) {
        if let Some(provenance) = &mut self.checkpoint.provenance {
            provenance.rows_dropped += dropped.rows;
            dropped.named(header).iter().for_each(|it| provenance.count_dropped(&it.0, it.1));
        }
    }
}
