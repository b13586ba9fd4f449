//! An online fit that follows a table, or a pipe as its rows arrive.

mod lines;
mod rows;
mod saver;
mod start;

use std::path::PathBuf;
use std::sync::Mutex;

use lines::Lines;
use perpend::{Memory, Threads};
use rows::{Learner, Progress};
pub use saver::Halt;

use crate::stored::DigestReader;
use crate::table::lock;
use crate::{Checkpoint, Error, Regression, Result, Stored, Table};

/// How to follow a table.
#[derive(Clone, Debug)]
pub struct Follow {
    /// Without held-out rows or cross-validation.
    pub regression: Regression,
    /// How long a row counts.
    pub memory: Memory,
    /// The levels of categories. Those of the others take a first pass, which a pipe cannot give.
    pub levels: Vec<(String, Vec<String>)>,
    /// A file that is kept up to date. If it exists, the fit resumes from it.
    pub checkpoint: Option<PathBuf>,
    /// Whether the table begins with the rows that the checkpoint has seen.
    pub skip_seen: bool,
    /// What is written as the rows go by.
    pub output: Output,
    /// Without it, a process that is ended loses the rows since the last save.
    pub halt: Option<Halt>,
}

/// What is written for each row, as CSV.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// No lines at all.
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
        let (mut checkpoint, dropped, incomplete) = match earlier {
            Some(earlier) => (self.resume(earlier, &mut table)?, Default::default(), 0),
            None => self.start(&mut table, threads)?,
        };
        let (mut learner, names) = Learner::new(&checkpoint, &table, self.skip_seen)?;
        let lines =
            &mut Lines::new(self.output, &names, checkpoint.online.specification().intercept);
        let mut progress = Progress { checkpoint: &mut checkpoint, lines, threads };
        progress.count(&dropped, &table.header());
        (0..incomplete).try_for_each(|_| progress.pass(f64::NAN, false))?;
        let state = Mutex::new(checkpoint);
        saver::while_saving(self.checkpoint.as_deref(), &state, self.halt, |goes_on| {
            lines.flush(&mut write)?;
            while let Some(block) = table.next_block()? {
                // Under the lock, so that the checkpoint and the output keep in step.
                let checkpoint = &mut *lock(&state);
                if !goes_on() {
                    return Ok(());
                }
                let learned = learner.learn(&block, &mut Progress { checkpoint, lines, threads });
                lines.flush(&mut write).and(learned.map_err(E::from))?;
            }
            Ok::<_, E>(learner.finish(&table, &lock(&state))?)
        })?;
        Ok(state.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }
}
