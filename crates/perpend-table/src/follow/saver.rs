//! Keeps a checkpoint up to date from a thread of its own, since a pipe may fall silent at any time.

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use crate::table::lock;
use crate::{Checkpoint, Error, Result, Stored, write_atomically};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

/// A large state is saved less often, so that saving takes at most this share of the time.
const SHARE: f64 = 0.2;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// An output that nobody reads blocks the work and the save. A request to end waits only this long.
const PATIENCE: Duration = Duration::from_secs(3);

/// How a request to end the process, such as Ctrl-C, waits until the checkpoint is saved.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    /// From now on, requests are only noted.
    pub defer: fn(),
    /// Whether one has been noted.
    pub is_asked: fn() -> bool,
    /// Lets them end the process again, beginning with any that was noted.
    pub allow: fn(),
}

/// Saves before `work`, during it and after it. `work` must ask, under the lock, whether to go on.
pub fn while_saving<E: From<Error>>(
    path: Option<&Path>,
    state: &Mutex<Checkpoint>,
    halt: Option<Halt>,
    work: impl FnOnce(&dyn Fn() -> bool) -> Result<(), E>,
) -> Result<(), E> {
    let Some(path) = path else { return work(&|| true) };
    let mut saved_rows = None;
    let mut save = move || {
        let checkpoint = lock(state);
        if saved_rows.replace(checkpoint.rows()) == Some(checkpoint.rows()) {
            return Ok(());
        }
        let bytes = checkpoint.to_bytes()?;
        drop(checkpoint);
        write_atomically(path, bytes)
    };
    save()?;
    let is_halted = move || halt.is_some_and(|halt| (halt.is_asked)());
    halt.inspect(|halt| (halt.defer)());
    thread::scope(|scope| {
        let (working, work_ends) = mpsc::channel::<()>();
        let mut keep_saving = move || {
            let mut due = Instant::now() + SHORTEST_PAUSE;
            while work_ends.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout)
                && !is_halted()
            {
                let began = Instant::now();
                if began >= due {
                    save()?;
                    due = Instant::now() + began.elapsed().div_f64(SHARE).max(SHORTEST_PAUSE);
                }
            }
            save()
        };
        let (saving, saving_ends) = mpsc::channel::<()>();
        let saver = scope.spawn(move || {
            let _saving = saving;
            keep_saving()
        });
        scope.spawn(move || {
            let goes_on = |time| saving_ends.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            while !is_halted() && goes_on(BETWEEN_LOOKS) {}
            goes_on(PATIENCE);
            halt.inspect(|halt| (halt.allow)());
        });
        let worked = work(&|| !saver.is_finished() && !is_halted());
        drop(working);
        saver.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        worked
    })
}
