//! A table in any format and any number of files, read in blocks of whole rows.

mod block;
mod deal;
mod files;
pub(crate) mod header;
mod input;
mod options;
mod partition;
mod reader;
mod slice;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::vec;

use arrow_array::RecordBatch;
use perpend::Threads;

pub(crate) use block::Block;
use block::Part;
pub(crate) use deal::lock;
pub(crate) use header::{Header, Origin, made_up_name};
pub use input::Input;
pub(crate) use input::Meter;
pub(crate) use options::HeaderRow;
pub use options::ReadOptions;
pub(crate) use reader::{Cells, Reader, Undecoded};

use crate::stored::DigestReader;
use crate::{Error, Result, SavedDigest};

/// A block that has its place in the table, and the work of decoding it.
type Pending = Box<dyn FnOnce() -> Result<Block> + Send>;

/// An open table whose header has been read. Each opening gives its rows once.
pub struct Table {
    header: Arc<Header>,
    options: ReadOptions,
    /// All of the inputs, or the name of one that cannot be read again.
    inputs: Result<Vec<Input>, PathBuf>,
    /// `None` for all columns.
    selected: Option<Vec<usize>>,
    reader: Box<dyn Reader>,
    part: Arc<Part>,
    waiting: vec::IntoIter<Input>,
    returned: Option<Block>,
    blocks_taken: usize,
    meter: Meter,
    observer: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

impl Table {
    /// Opens a file in any format, or a folder of them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new([Input::path(path)], &ReadOptions::default())
    }

    /// Reads the bytes of a file from any source. Messages call it `name`.
    pub fn from_reader(name: impl AsRef<Path>, bytes: impl Read + Send + 'static) -> Result<Self> {
        Self::new([Input::bytes(name, bytes)], &ReadOptions::default())
    }

    /// The rows of all `inputs`, one after another. They have the same columns, in any order.
    pub fn new(inputs: impl IntoIterator<Item = Input>, options: &ReadOptions) -> Result<Self> {
        keep_freed_blocks();
        let mut all = Vec::new();
        for input in inputs {
            all.extend(input.expand()?);
        }
        let inputs = all.iter().map(Input::try_clone).collect();
        let (mut waiting, meter) = (all.into_iter(), Meter::default());
        let first = waiting.next().ok_or_else(|| Error::Reading("no file was given".into()))?;
        let reader = first.open(options, &meter)?;
        let header = reader.header();
        let part = Arc::new(Part {
            number: 0,
            header: Arc::clone(&header),
            columns: (0..header.names.len()).collect(),
            missing: options.missing.clone(),
        });
        let (options, selected, returned, observer) = (options.clone(), None, None, None);
        Ok(Self {
            header,
            options,
            inputs,
            selected,
            reader,
            part,
            waiting,
            returned,
            blocks_taken: 0,
            meter,
            observer,
        })
    }

    /// The same table from its first row, in the same blocks. A pipe or a stream refuses.
    pub fn reopen(&self) -> Result<Self> {
        let inputs = self.check_rereadable()?;
        let mut table = Self::new(inputs.iter().flat_map(Input::try_clone), &self.options)?;
        table.observer = self.observer.clone();
        self.selected.clone().map_or(Ok(()), |positions| table.select(positions))?;
        Ok(table)
    }

    pub(crate) fn check_rereadable(&self) -> Result<&[Input]> {
        self.inputs.as_deref().map_err(|name| {
            let problem = "a pipe or a stream can be read only once, and this job needs its rows \
                           again; save them to a file, and give that";
            Error::file(name, problem)
        })
    }

    /// All of its rows, if they are in memory and in one piece.
    pub(crate) fn sole_batch(&self) -> Option<&RecordBatch> {
        let [input] = self.inputs.as_deref().ok()? else { return None };
        input.sole_batch()
    }

    /// The size of all its files in bytes, unless some rows come from elsewhere.
    pub fn size(&self) -> Option<u64> {
        self.inputs.as_ref().ok()?.iter().map(Input::size).sum()
    }

    /// Tells `observer` now and then how many bytes of its files this pass has read.
    pub fn on_progress(self, observer: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// As one piece of a larger table, it may have no rows, and cannot judge a column by itself.
    pub(crate) fn into_piece(mut self) -> Self {
        self.options.is_piece = true;
        self
    }

    pub(crate) fn is_piece(&self) -> bool {
        self.options.is_piece
    }

    pub(crate) fn header(&self) -> Arc<Header> {
        Arc::clone(&self.header)
    }

    /// What the first input holds, if it is a digest.
    pub(crate) fn digest(&mut self) -> Option<&mut SavedDigest> {
        self.reader.digest()
    }

    /// Takes away the inputs that are not open yet, as a table of their own.
    pub(crate) fn rest(&mut self) -> Result<Option<Self>> {
        let rest = Some(std::mem::take(&mut self.waiting)).filter(|rest| rest.len() > 0);
        rest.map(|inputs| Self::new(inputs, &self.options)).transpose()
    }

    /// The spellings of a missing value that the user declared.
    pub(crate) fn missing(&self) -> &[String] {
        self.options.missing.declared()
    }

    /// Declares more of them, before the first read.
    pub(crate) fn declare_missing(&mut self, spellings: &[String]) {
        spellings.iter().for_each(|spelling| self.options.missing.declare(spelling));
        Arc::make_mut(&mut self.part).missing = self.options.missing.clone();
    }

    /// Promises, before the first read, that only the columns at `positions` will be asked for.
    /// A format that stores columns apart then leaves the others unread.
    pub(crate) fn select(&mut self, positions: Vec<usize>) -> Result<()> {
        let columns: Vec<_> = positions.iter().map(|&at| self.part.columns[at]).collect();
        columns.iter().try_for_each(|&column| self.part.header.check_usable(column))?;
        self.reader.select(&columns);
        self.selected = Some(positions);
        Ok(())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.returned.is_none() && self.waiting.len() == 0 && self.reader.is_finished()
    }

    /// The next rows, which [`put_back`](Self::put_back) can return to the table.
    pub(crate) fn next_block(&mut self) -> Result<Option<Block>> {
        self.take()?.map(|decode| decode()).transpose()
    }

    pub(crate) fn put_back(&mut self, block: Block) {
        self.returned = Some(block);
    }

    /// Those of `positions` that have no value in any row. Nearly always the first block shows that
    /// there are none. If not it takes a second pass, and a pipe is given the benefit of the doubt.
    pub(crate) fn empty_columns(
        &mut self,
        mut positions: Vec<usize>,
        threads: Threads<'_>,
    ) -> Result<Vec<usize>> {
        if positions.is_empty() || self.is_piece() {
            return Ok(Vec::new());
        }
        let Some(first) = self.next_block()? else { return Ok(positions) };
        positions.retain(|&position| first.values(position).next().is_none());
        let is_known = positions.is_empty() || self.is_finished();
        self.put_back(first);
        if is_known || self.inputs.is_err() {
            return Ok(if is_known { positions } else { Vec::new() });
        }
        let mut again = self.reopen()?;
        again.select(positions.clone())?;
        while !positions.is_empty()
            && let Some(block) = again.next_block()?
        {
            threads.check()?;
            positions.retain(|&position| block.values(position).next().is_none());
        }
        Ok(positions)
    }

    fn take(&mut self) -> Result<Option<Pending>> {
        if let Some(block) = self.returned.take() {
            return Ok(Some(Box::new(|| Ok(block))));
        }
        let decode = loop {
            if let Some(decode) = self.reader.read()? {
                break decode;
            }
            let Some(input) = self.waiting.next() else { return Ok(None) };
            self.move_on_to(input)?;
        };
        self.observer.iter().for_each(|observer| observer(self.meter.total()));
        let (header, part, index) = (self.header(), Arc::clone(&self.part), self.blocks_taken);
        self.blocks_taken += 1;
        Ok(Some(Box::new(move || Ok(Block { header, index, part, cells: decode()?.into() }))))
    }

    fn move_on_to(&mut self, input: Input) -> Result<()> {
        self.reader = input.open(&self.options, &self.meter)?;
        let header = self.reader.header();
        if self.digest().is_some() {
            return Err(header.error(DigestReader::NO_ROWS.into()));
        }
        let (columns, missing) = (header.align(&self.header)?, self.options.missing.clone());
        self.part = Arc::new(Part { number: self.part.number + 1, header, columns, missing });
        self.selected.take().map_or(Ok(()), |positions| self.select(positions))
    }
}

/// glibc returns freed blocks to the system, and then faults their pages in again, until it has
/// seen a larger allocation freed: see M_MMAP_THRESHOLD in mallopt(3). That took a third of a read.
/// This serves Rust callers only: the command and the Python package use another allocator.
fn keep_freed_blocks() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
}
