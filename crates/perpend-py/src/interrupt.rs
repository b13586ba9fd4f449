//! Runs library calls without the GIL, and lets Ctrl-C end them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Instant;

use perpend::Threads;
use pyo3::prelude::*;

use crate::error::exception;

/// A look at the signals takes the GIL, for which a busy Python thread makes it wait 5 ms.
const MILLISECONDS_BETWEEN_LOOKS: u64 = 50;

/// Runs `job` without the GIL. If a signal handler raises, the job ends with that exception.
pub fn interruptible<T: Send, E: Into<perpend_table::Error> + Send>(
    py: Python<'_>,
    threads: Threads<'static>,
    job: impl FnOnce(Threads<'_>) -> Result<T, E> + Send,
) -> PyResult<T> {
    let signals = Signals::watch();
    let result = py.detach(|| job(threads.interrupt_when(&|| signals.have_raised())));
    match signals.raised.into_inner() {
        Some(raised) => Err(raised),
        None => result.map_err(exception),
    }
}

struct Signals {
    caller: ThreadId,
    start: Instant,
    /// Milliseconds after `start`.
    next_look: AtomicU64,
    raised: OnceLock<PyErr>,
}

impl Signals {
    fn watch() -> Self {
        Self {
            caller: thread::current().id(),
            start: Instant::now(),
            next_look: AtomicU64::new(MILLISECONDS_BETWEEN_LOOKS),
            raised: OnceLock::new(),
        }
    }

    /// Only the caller's thread runs Python's handlers. The others learn the outcome from it.
    fn have_raised(&self) -> bool {
        if self.raised.get().is_none() && thread::current().id() == self.caller {
            self.look_if_due();
        }
        self.raised.get().is_some()
    }

    fn look_if_due(&self) {
        let now = self.start.elapsed().as_millis() as u64;
        if now < self.next_look.load(Relaxed) {
            return;
        }
        self.next_look.store(now + MILLISECONDS_BETWEEN_LOOKS, Relaxed);
        if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
            self.raised.get_or_init(|| raised);
        }
    }
}
