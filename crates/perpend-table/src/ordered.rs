//! Working on a table's blocks on all threads, and taking the results in the table's order.

use perpend::Threads;

use crate::table::Block;
use crate::{Error, Result, Table};

const BLOCKS_PER_ROUND: usize = 8;

impl Table {
    /// Runs `work` on each block, with a copy of `lane` for each thread, and hands what it makes to
    /// `each`, in bounded memory. Returns the lanes.
    pub(crate) fn in_order<Lane: Clone + Send, T: Send, E: From<Error>>(
        &mut self,
        lane: Lane,
        threads: Threads<'_>,
        work: impl Fn(&mut Lane, &Block) -> Result<T> + Sync,
        mut each: impl FnMut(T) -> Result<(), E>,
    ) -> Result<Vec<Lane>, E> {
        let lanes = std::iter::repeat_n(lane, threads.count()).map(|lane| (lane, Vec::new()));
        let mut lanes: Vec<_> = lanes.collect();
        // Many tables are one block, which is done before another thread could wake.
        let later = std::iter::repeat((BLOCKS_PER_ROUND * lanes.len(), threads));
        let mut rounds = std::iter::once((1, threads.single())).chain(later);
        while let Some((blocks, threads)) = rounds.next().filter(|_| !self.is_finished()) {
            self.deal(blocks, &mut lanes, threads, |(lane, done), block| {
                work(lane, block).map(|output| done.push((block.index, output)))
            })?;
            let mut done: Vec<_> = lanes.iter_mut().flat_map(|(_, done)| done.drain(..)).collect();
            done.sort_by_key(|(index, _)| *index);
            done.into_iter().try_for_each(|(_, output)| each(output))?;
        }
        Ok(lanes.into_iter().map(|(lane, _)| lane).collect())
    }
}
