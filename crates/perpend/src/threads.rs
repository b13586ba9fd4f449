//! How much of the machine a job may use, and how it is told to stop.

use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const MOST_THREADS: usize = 1024;

/// Waking a thread costs about as much as this many multiplications.
const WORK_PER_THREAD: usize = 1 << 20;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// A thread count, and optionally a question that long jobs ask to learn whether to give up.
#[derive(Clone, Copy)]
pub struct Threads<'a> {
    count: usize,
    interrupted: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl Default for Threads<'_> {
    /// One thread for each core.
    fn default() -> Self {
        Self { count: *CORES, interrupted: None }
    }
}

impl<'a> Threads<'a> {
    /// At most `count` threads. The same count always gives the same answer, bit for bit.
    pub fn new(count: usize) -> Result<Self> {
        if !(1..=MOST_THREADS).contains(&count) {
            return Err(Error::setting("threads", count, "between 1 and 1024"));
        }
        Ok(Self { count, interrupted: None })
    }

    /// Ends the job with [`Error::Interrupted`] once `interrupted` says so. It is asked often, from
    /// every working thread, and the thread that started the job is always one of them.
    pub fn interrupt_when(self, interrupted: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { interrupted: Some(interrupted), ..self }
    }

    /// The largest number of threads that a job may use.
    pub fn count(self) -> usize {
        self.count
    }

    /// The same interruption on one thread, for work inside a parallel job.
    pub fn single(self) -> Self {
        Self { count: 1, ..self }
    }

    /// Fails if the caller has asked to stop.
    pub fn check(self) -> Result<()> {
        match self.interrupted {
            Some(interrupted) if interrupted() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    /// Runs `work` on every part at once, the first on this thread, and keeps their order.
    /// Give it at most [`count`](Self::count) parts.
    pub fn map<P: Send, R: Send>(
        self,
        parts: impl IntoIterator<Item = P>,
        work: impl Fn(P) -> R + Sync,
    ) -> Vec<R> {
        let mut parts = parts.into_iter().peekable();
        let Some(first) = parts.next() else { return Vec::new() };
        let Some(pool) = parts.peek().and_then(|_| self.pool()) else {
            return std::iter::once(first).chain(parts).map(work).collect();
        };
        let parts: Vec<P> = parts.collect();
        let mut results: Vec<Option<R>> = parts.iter().map(|_| None).collect();
        let work = &work;
        let first = pool.in_place_scope(|scope| {
            for (part, result) in parts.into_iter().zip(&mut results) {
                scope.spawn(move |_| *result = Some(work(part)));
            }
            work(first)
        });
        std::iter::once(first).chain(results.into_iter().flatten()).collect()
    }

    /// Cuts `0..items` into equal ranges, one for each thread that the work can keep busy.
    pub(crate) fn ranges(
        self,
        items: usize,
        work_per_item: usize,
    ) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let parts = self.useful(items.saturating_mul(work_per_item)).min(items.max(1));
        (0..parts).map(move |part| part * items / parts..(part + 1) * items / parts)
    }

    /// Runs a faer routine of about `work` multiplications.
    pub(crate) fn with_faer<R: Send>(
        self,
        work: usize,
        routine: impl FnOnce(faer::Par) -> R + Send,
    ) -> R {
        let count = self.useful(work / 16);
        match (count > 1).then(|| self.pool()).flatten() {
            Some(pool) => pool.install(|| routine(faer::Par::rayon(count))),
            None => routine(faer::Par::Seq),
        }
    }

    fn useful(self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.count)
    }

    /// The shared pool, or `None` where there is one thread or the system grants no more.
    fn pool(self) -> Option<Arc<ThreadPool>> {
        static SHARED: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
        if self.count == 1 {
            return None;
        }
        let build = || ThreadPoolBuilder::new().num_threads(self.count).build().ok().map(Arc::new);
        // Never wait: after a fork, the thread that holds the lock may not exist.
        let Ok(mut shared) = SHARED.try_lock() else { return build() };
        let process = std::process::id();
        if shared.as_ref().is_some_and(|(owner, _)| *owner != process) {
            // A forked child has the pool's memory but not its threads, so it cannot be shut down.
            std::mem::forget(shared.take());
        }
        if shared.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != self.count) {
            *shared = Some((process, build()?));
        }
        shared.as_ref().map(|(_, pool)| Arc::clone(pool))
    }
}
