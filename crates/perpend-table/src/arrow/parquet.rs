//! A Parquet file, decoded on all threads, in the order of its rows and in bounded memory.
//!
//! Row groups can be too large to hold, so threads share out the columns instead. Each strand of
//! columns is decoded in order, by whichever thread finds it free.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Compression;
use tempfile::TempPath;

use super::{Arrays, Shape};
use crate::table::{Header, Meter, ReadOptions, Reader, Undecoded, lock};
use crate::{Error, IndexMap, Result};

const MOST_STRANDS: usize = 32;

pub enum ParquetFile {
    InPlace(PathBuf),
    Copy(TempPath),
}

impl ParquetFile {
    /// The index is at the end of the file, so bytes from a pipe are kept on disk.
    pub fn copy(mut bytes: impl Read) -> io::Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        io::copy(&mut bytes, &mut file)?;
        Ok(Self::Copy(file.into_temp_path()))
    }

    fn open(&self) -> io::Result<File> {
        match self {
            Self::InPlace(path) => File::open(path),
            Self::Copy(path) => File::open(path),
        }
    }
}

pub struct ParquetReader {
    shape: Shape,
    file: ParquetFile,
    metadata: ArrowReaderMetadata,
    /// In ascending order.
    selected: Vec<usize>,
    /// Opened at the first read.
    strands: Option<Arc<[Mutex<Strand>]>>,
    groups: Range<usize>,
    /// Those of the groups before.
    rows_skipped: usize,
    rows: usize,
    rows_read: usize,
    meter: Meter,
    bytes_per_row: f64,
}

impl ParquetReader {
    pub fn new(
        path: &Path,
        file: ParquetFile,
        options: &ReadOptions,
        meter: Meter,
    ) -> Result<Self> {
        let opened = file.open().map_err(Error::io(path))?;
        let metadata = guarded(|| ArrowReaderMetadata::load(&opened, ArrowReaderOptions::new()));
        let metadata = metadata.map_err(|cause| Error::damaged(path, cause))?;
        let shape = Shape::new(path, metadata.schema(), "Parquet", options)?;

        let groups = metadata.metadata().row_groups();
        let is_rare = |codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO);
        if groups.iter().flat_map(|group| group.columns()).any(|c| is_rare(c.compression())) {
            let problem =
                "Brotli and LZO are not supported; write it with Snappy, zstd, gzip or LZ4";
            return Err(Error::file(path, problem));
        }
        let rows = metadata.metadata().file_metadata().num_rows();
        let grouped = groups.iter().try_fold(0_i64, |sum, group| sum.checked_add(group.num_rows()));
        let rows = usize::try_from(rows).ok().filter(|_| grouped == Some(rows));
        let rows = rows.ok_or_else(|| Error::damaged(path, "its counts of rows disagree"))?;
        let bytes_per_row = opened.metadata().map_err(Error::io(path))?.len() as f64 / rows as f64;
        let taken = options.row_groups.clone().unwrap_or(0..groups.len());
        let count = |range: Range<usize>| {
            let rows = groups.get(range)?.iter().map(|it| usize::try_from(it.num_rows()).ok());
            rows.sum::<Option<usize>>()
        };
        let (rows_skipped, rows) = (count(0..taken.start).zip(count(taken.clone())))
            .ok_or_else(|| Error::damaged(path, "it lacks some of its row groups"))?;
        let selected = (0..shape.header.names.len()).collect();
        Ok(Self {
            shape,
            file,
            metadata,
            selected,
            strands: None,
            groups: taken,
            rows_skipped,
            rows,
            rows_read: 0,
            meter,
            bytes_per_row,
        })
    }

    /// Each strand has a handle of its own, since copies of one would share its position.
    fn open_strand(&self, columns: &[usize]) -> Result<Mutex<Strand>> {
        let path = &self.shape.header.origin.path;
        let file = self.file.open().map_err(Error::io(path))?;
        let batches = guarded(|| {
            let mask =
                ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(mask)
                .with_row_groups(self.groups.clone().collect())
                .with_batch_size(self.shape.block_rows)
                .build()
        });
        let batches = Ok(batches.map_err(|cause| Error::damaged(path, cause))?);
        Ok(Mutex::new(Strand {
            columns: columns.to_vec(),
            batches,
            decoded: 0,
            ready: BTreeMap::new(),
        }))
    }
}

impl Reader for ParquetReader {
    fn header(&self) -> Arc<Header> {
        Arc::clone(&self.shape.header)
    }

    fn select(&mut self, columns: &[usize]) {
        self.selected = columns.to_vec();
        self.selected.sort_unstable();
        self.selected.dedup();
    }

    fn read(&mut self) -> Result<Option<Undecoded>> {
        if self.is_finished() {
            return Ok(None);
        }
        let strands = match &self.strands {
            Some(strands) => Arc::clone(strands),
            None => {
                let groups =
                    self.selected.chunks(self.selected.len().div_ceil(MOST_STRANDS).max(1));
                groups.map(|columns| self.open_strand(columns)).collect::<Result<_>>()?
            }
        };
        self.strands = Some(Arc::clone(&strands));
        let Shape { notation, block_rows, .. } = self.shape;
        let (header, block) = (self.header(), self.rows_read / block_rows);
        let first_row = self.rows_skipped + self.rows_read;
        let rows = block_rows.min(self.rows - self.rows_read);
        self.rows_read += rows;
        self.meter.add((rows as f64 * self.bytes_per_row) as u64);
        Ok(Some(Box::new(move || {
            let columns = gather(&strands, block, rows);
            let columns = columns.map_err(|cause| Error::damaged(&header.origin.path, cause))?;
            Ok(Box::new(Arrays { columns, rows, first_row, notation }))
        })))
    }

    fn is_finished(&self) -> bool {
        self.rows_read == self.rows
    }
}

/// The columns of one block. A strand that is busy waits until no other is free.
fn gather(
    strands: &[Mutex<Strand>],
    block: usize,
    rows: usize,
) -> Result<IndexMap<usize, ArrayRef>, String> {
    let (mut columns, mut left) = (IndexMap::default(), VecDeque::from_iter(strands));
    while !left.is_empty() {
        let free =
            left.iter().enumerate().find_map(|(at, strand)| Some((at, strand.try_lock().ok()?)));
        let (at, mut strand) = free.unwrap_or_else(|| (0, lock(left[0])));
        let batch = strand.take(block)?;
        if batch.num_rows() != rows {
            return Err("a column has the wrong number of rows".into());
        }
        columns.extend(strand.columns.iter().copied().zip(batch.columns().iter().cloned()));
        left.remove(at);
    }
    Ok(columns)
}

struct Strand {
    columns: Vec<usize>,
    /// After a failure, its cause.
    batches: Result<ParquetRecordBatchReader, String>,
    decoded: usize,
    /// By block: decoded on the way to a later one, and not yet taken.
    ready: BTreeMap<usize, RecordBatch>,
}

impl Strand {
    fn take(&mut self, block: usize) -> Result<RecordBatch, String> {
        loop {
            if let Some(batch) = self.ready.remove(&block) {
                return Ok(batch);
            }
            let batches = self.batches.as_mut().map_err(|cause| cause.clone())?;
            let next = guarded(|| batches.next().transpose());
            match next.and_then(|batch| batch.ok_or_else(|| "a column ends early".into())) {
                Ok(batch) => _ = self.ready.insert(self.decoded, batch),
                Err(cause) => self.batches = Err(cause),
            }
            self.decoded += 1;
        }
    }
}

/// The library panics on some damaged files.
fn guarded<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let result = catch_unwind(AssertUnwindSafe(call)).map_err(|_| "it cannot be decoded")?;
    result.map_err(|error| error.to_string())
}
