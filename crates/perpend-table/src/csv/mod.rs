//! Delimited text, read once, in blocks of whole rows that threads share out.

mod block;
mod header;
mod scan;
mod stream;
pub(crate) mod value;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use perpend::Threads;

pub(crate) use block::Block;
pub(crate) use header::Header;
use stream::Stream;

use crate::{Error, Result};

/// An open table whose header has been read. Its rows can be read once.
pub struct Table {
    header: Arc<Header>,
    stream: Stream,
}

impl Table {
    /// Opens a file of delimited text.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_reader(path, File::open(path).map_err(Error::io(path))?)
    }

    /// Reads delimited text from any source. Messages call it `name`.
    pub fn from_reader(name: impl AsRef<Path>, bytes: impl Read + Send + 'static) -> Result<Self> {
        let mut stream = Stream::new(name.as_ref(), bytes)?;
        let header = Header::read(&mut stream)?;
        stream.suit_width(header.names.len());
        Ok(Self { header: Arc::new(header), stream })
    }

    pub(crate) fn header(&self) -> Arc<Header> {
        Arc::clone(&self.header)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.stream.is_finished()
    }

    /// The next rows, which [`put_back`](Self::put_back) can return to the table.
    pub(crate) fn next_block(&mut self) -> Result<Option<Block>> {
        let mut block = Block::new(self.header());
        if !self.stream.read(&mut block.text)? {
            return Ok(None);
        }
        block.split()?;
        Ok(Some(block))
    }

    pub(crate) fn put_back(&mut self, block: Block) {
        self.stream.put_back(&block.text, 0);
    }

    /// Deals up to `blocks` blocks to `lanes` in turn, like cards, and runs `work` on all threads.
    /// A lane gets the same blocks in the same order on every run, whichever thread carries them,
    /// and the error that comes back is the first in the file.
    pub(crate) fn deal<Lane: Send>(
        &mut self,
        blocks: usize,
        lanes: &mut [Lane],
        threads: Threads<'_>,
        work: impl Fn(&mut Lane, &Block) -> Result<()> + Sync,
    ) -> Result<()> {
        let workers = if self.stream.is_drained() { 1 } else { threads.count() };
        let lanes: Vec<_> = lanes.iter_mut().map(Mutex::new).collect();
        let dealer = Mutex::new((&mut self.stream, 0..blocks));
        let take_turn = |block: &mut Block, turn: &mut usize| -> Result<bool> {
            let mut dealer = lock(&dealer);
            let Some(next) = dealer.1.next() else { return Ok(false) };
            *turn = next;
            if !dealer.0.read(&mut block.text)? {
                return Ok(false);
            }
            // Taking the lane before releasing the dealer is what keeps a lane's blocks in order.
            let mut lane = lock(&lanes[next % lanes.len()]);
            drop(dealer);
            threads.check()?;
            block.split()?;
            work(&mut lane, block).map(|()| true)
        };
        let failures = threads.map(0..workers, |_| {
            let (mut block, mut turn) = (Block::new(Arc::clone(&self.header)), 0);
            loop {
                match take_turn(&mut block, &mut turn) {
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
