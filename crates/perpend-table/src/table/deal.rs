//! Sharing a table's blocks among threads, with the same result on every run.

use std::sync::{Mutex, MutexGuard, PoisonError};

use perpend::Threads;

use super::{Block, Table};
use crate::Result;

impl Table {
    /// Deals up to `blocks` blocks to `lanes` in turn, like cards, and runs `work` on all threads.
    /// A lane gets the same blocks in the same order on every run, whichever thread carries them,
    /// and the error that comes back is the first in the table.
    pub(crate) fn deal<Lane: Send>(
        &mut self,
        blocks: usize,
        lanes: &mut [Lane],
        threads: Threads<'_>,
        work: impl Fn(&mut Lane, &Block) -> Result<()> + Sync,
    ) -> Result<()> {
        let is_last = self.waiting.len() == 0 && self.reader.is_finished();
        let workers = if is_last { 1 } else { threads.count() };
        let lanes: Vec<_> = lanes.iter_mut().map(Mutex::new).collect();
        let dealer = Mutex::new((self, 0..blocks));
        let take_turn = |turn: &mut usize| -> Result<bool> {
            let mut dealer = lock(&dealer);
            let Some(next) = dealer.1.next() else { return Ok(false) };
            *turn = next;
            let taken = dealer.0.take().inspect_err(|_| dealer.1 = 0..0);
            let Some(decode) = taken? else { return Ok(false) };
            // Taking the lane before releasing the dealer is what keeps a lane's blocks in order.
            let mut lane = lock(&lanes[next % lanes.len()]);
            drop(dealer);
            threads.check()?;
            work(&mut lane, &decode()?).map(|()| true)
        };
        let failures = threads.map(0..workers, |_| {
            let mut turn = 0;
            loop {
                match take_turn(&mut turn) {
                    Ok(true) => {}
                    Ok(false) => return None,
                    Err(error) => {
                        lock(&dealer).1 = 0..0;
                        return Some((turn, error));
                    }
                }
            }
        });
        let first = failures.into_iter().flatten().min_by_key(|&(turn, _)| turn);
        first.map_or(Ok(()), |(_, error)| Err(error))
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
