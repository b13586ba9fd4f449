//! The complete rows of the columns that a curve reads, in memory.

use perpend::Threads;

use crate::design::Design;
use crate::rows::{Frame, no_rows};
use crate::table::Block;
use crate::{Error, IndexMap, Result, Table};

pub struct Columns<'a> {
    design: &'a Design,
    /// As it was before any row.
    frame: Frame,
    /// One for each term, then the response, then the weights, which may be empty.
    values: Vec<Vec<f64>>,
    /// The rows left out for a missing value, in all and by column.
    pub dropped: (usize, Vec<(String, usize)>),
}

impl<'a> Columns<'a> {
    pub fn read(
        table: &mut Table,
        design: &'a Design,
        weights: Option<&str>,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let header = table.header();
        table.select(header.find_all(design.columns().chain(weights))?)?;
        let frame = Frame::new(&header, design, IndexMap::default())?;
        let frame = frame.with_response(&header, &design.response, weights)?;

        let mut values = vec![Vec::new(); design.terms.len() + 2];
        let read = |frame: &mut Frame, block: &Block| read_block(frame, block, design);
        let lanes = table.in_order(frame.clone(), threads, read, |block| {
            values.iter_mut().zip(block).for_each(|(all, more)| all.extend_from_slice(&more));
            Ok::<_, Error>(())
        })?;
        let mut dropped = frame.dropped.clone();
        lanes.iter().for_each(|lane| dropped.add(&lane.dropped));
        let dropped = (dropped.rows, dropped.named(&header));
        if values[design.terms.len()].is_empty() {
            return Err(header.error(no_rows(&dropped.1, weights)));
        }
        Ok(Self { design, frame, values, dropped })
    }

    pub fn inputs(&self) -> Vec<&[f64]> {
        self.values[..self.design.terms.len()].iter().map(Vec::as_slice).collect()
    }

    pub fn response(&self) -> &[f64] {
        &self.values[self.design.terms.len()]
    }

    pub fn weights(&self) -> Option<&[f64]> {
        self.values.last().map(Vec::as_slice).filter(|weights| !weights.is_empty())
    }

    /// An error about one of these rows, with its values. Its place takes a second read, so that of
    /// a pipe is only a count.
    pub fn blame(&self, table: &Table, row: usize, problem: String, threads: Threads<'_>) -> Error {
        let names = self.design.inputs();
        let cells = names.zip(&self.values).map(|(name, all)| format!("{name} is {:?}", all[row]));
        let problem = match Vec::from_iter(cells.take(8)).join(" and ") {
            cells if cells.is_empty() => problem,
            cells => format!("{problem} where {cells}"),
        };
        let locate = |mut again: Table| {
            again.in_order(
                (self.frame.clone(), 0),
                threads.single(),
                |(frame, passed), block| {
                    for batch in frame.read(block, 0)? {
                        if let Some(&found) = batch.rows().get(row - *passed) {
                            return Err(block.row_error(found, problem.clone()));
                        }
                        *passed += batch.rows().len();
                    }
                    Ok(())
                },
                Ok::<(), Error>,
            )
        };
        table.reopen().ok().and_then(|again| locate(again).err()).unwrap_or_else(|| {
            table.header().error(format!("in complete row {}, {problem}", row + 1))
        })
    }
}

fn read_block(frame: &mut Frame, block: &Block, design: &Design) -> Result<Vec<Vec<f64>>> {
    let mut values = vec![Vec::new(); design.terms.len() + 2];
    for batch in frame.read(block, 0)? {
        for (all, expr) in
            values.iter_mut().zip(super::model::inputs(design).chain([&design.response]))
        {
            all.extend_from_slice(&batch.evaluate(expr)?);
        }
        values[design.terms.len() + 1].extend_from_slice(batch.weights().unwrap_or_default());
    }
    Ok(values)
}
