//! Keeps a checkpoint up to date from a thread of its own, since a pipe may fall silent at any time.

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use crate::saved::write_atomically;
use crate::table::lock;
use crate::{Checkpoint, Error, Result, Stored};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

/// A large state is saved less often, so that saving takes at most this share of the time.
const SHARE: f64 = 0.2;

/// Saves before `work`, during it and after it. `work` may ask whether saving still succeeds.
pub fn while_saving<E: From<Error>>(
    path: Option<&Path>,
    state: &Mutex<Checkpoint>,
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
        write_atomically(path, bytes).map_err(Error::io(path))
    };
    save()?;
    thread::scope(|scope| {
        let (working, work_ends) = mpsc::channel::<()>();
        let saver = scope.spawn(move || {
            let mut pause = SHORTEST_PAUSE;
            while work_ends.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                save()?;
                pause = began.elapsed().div_f64(SHARE).max(SHORTEST_PAUSE);
            }
            save()
        });
        let worked = work(&|| !saver.is_finished());
        drop(working);
        saver.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        worked
    })
}
