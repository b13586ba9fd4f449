//! An online fit that follows a table, or a pipe as its rows arrive.

mod lines;
mod rows;
mod saver;
mod start;

use std::path::PathBuf;
use std::sync::Mutex;

use lines::Lines;
use perpend::{Memory, Threads};
use rows::Learner;

use crate::stored::DigestReader;
use crate::table::lock;
use crate::{Checkpoint, Error, Regression, Result, Stored, Table};

/// How to follow a table.
#[derive(Clone, Debug)]
pub struct Follow {
    /// Without held-out rows or cross-validation.
    pub regression: Regression,
    pub memory: Memory,
    /// The levels of categories. Those of the others take a first pass, which a pipe cannot give.
    pub levels: Vec<(String, Vec<String>)>,
    /// A file that is kept up to date. If it exists, the fit resumes from it.
    pub checkpoint: Option<PathBuf>,
    /// Whether the table begins with the rows that the checkpoint has seen.
    pub skip_seen: bool,
    pub output: Output,
}

/// What is written for each row, as CSV.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Nothing,
    /// Its number, and its prediction from the rows before it.
    Predictions,
    /// Also the status and the coefficients after it.
    Coefficients,
}

impl Follow {
    /// The state to resume from, if there is one.
    pub fn earlier(&self) -> Result<Option<Checkpoint>> {
        self.checkpoint.as_ref().filter(|path| path.exists()).map(Checkpoint::load).transpose()
    }

    /// Learns from every row, and hands `write` the output as soon as each block has arrived.
    /// After an error too, the checkpoint holds all that was written.
    pub fn run<E: From<Error>>(
        &self,
        mut table: Table,
        earlier: Option<Checkpoint>,
        threads: Threads<'_>,
        mut write: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<Checkpoint, E> {
        if table.digest().is_some() {
            return Err(table.header().error(DigestReader::NO_ROWS.into()).into());
        }
        let (checkpoint, incomplete) = match earlier {
            Some(earlier) => (self.resume(earlier, &mut table)?, 0),
            None => self.start(&mut table, threads)?,
        };
        let (mut learner, names) = Learner::new(&checkpoint, &table, self.skip_seen)?;
        let mut lines =
            Lines::new(self.output, &names, checkpoint.online.specification().intercept);
        let state = Mutex::new(checkpoint);
        learner.pass_over(incomplete, &mut lock(&state), &mut lines, threads)?;
        saver::while_saving(self.checkpoint.as_deref(), &state, |is_saving| {
            lines.flush(&mut write)?;
            while is_saving()
                && let Some(block) = table.next_block()?
            {
                // Under the lock, so that no checkpoint is ahead of the output.
                let mut checkpoint = lock(&state);
                let learned = learner.learn(&block, &mut checkpoint, &mut lines, threads);
                lines.flush(&mut write).and(learned.map_err(E::from))?;
            }
            Ok::<_, E>(learner.finish(&table)?)
        })?;
        Ok(state.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }
}
