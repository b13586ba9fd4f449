//! Where rows come from, and which reader suits them.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use flate2::read::MultiGzDecoder;

use super::files::{self, Stamp};
use super::partition::{self, Partition};
use super::{ReadOptions, Reader};
use crate::arrow::{BatchReader, ParquetFile, ParquetReader};
use crate::csv::TextReader;
use crate::stored::DigestReader;
use crate::{Error, Result, workbook};

type Bytes = Box<dyn Read + Send>;

/// One source of a table's rows.
pub struct Input {
    /// What messages call it.
    name: PathBuf,
    kind: Kind,
    partition: Partition,
}

enum Kind {
    /// With a stamp once it is known to be a regular file.
    Path(Option<Stamp>),
    Bytes(Bytes),
    Batches(SchemaRef, Vec<RecordBatch>),
    Stream(Box<dyn RecordBatchReader + Send>),
}

impl Input {
    /// A file in any format, or a folder of them.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::new(path, Kind::Path(None))
    }

    /// The bytes of a file in any format, which can be read once.
    pub fn bytes(name: impl AsRef<Path>, bytes: impl Read + Send + 'static) -> Self {
        Self::new(name, Kind::Bytes(Box::new(bytes)))
    }

    /// An Arrow table in memory.
    pub fn batches(name: impl AsRef<Path>, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self::new(name, Kind::Batches(schema, batches))
    }

    /// An Arrow stream, which can be read once.
    pub fn stream(name: impl AsRef<Path>, stream: impl RecordBatchReader + Send + 'static) -> Self {
        Self::new(name, Kind::Stream(Box::new(stream)))
    }

    /// The same rows in memory, under another name.
    pub fn renamed(self, name: impl AsRef<Path>) -> Self {
        Self { name: name.as_ref().to_owned(), ..self }
    }

    /// The files that a path stands for, in the order of their rows.
    pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
        Ok(files::list(path)?.into_iter().map(|(file, _)| file).collect())
    }

    /// One of those, with the columns that the folders below `root` name.
    pub fn within(self, root: &Path) -> Result<Vec<Self>> {
        let place = |it: Self| Self { partition: partition::between(root, &it.name), ..it };
        Ok(self.expand()?.into_iter().map(place).collect())
    }

    fn new(name: impl AsRef<Path>, kind: Kind) -> Self {
        Self { name: name.as_ref().to_owned(), kind, partition: Partition::new() }
    }

    /// The files of a folder, or else just this input.
    pub(super) fn expand(self) -> Result<Vec<Self>> {
        let Kind::Path(None) = self.kind else { return Ok(vec![self]) };
        let input = |(name, stamp): (PathBuf, _)| Self {
            partition: partition::between(&self.name, &name),
            name,
            kind: Kind::Path(stamp),
        };
        Ok(files::list(&self.name)?.into_iter().map(input).collect())
    }

    /// The same rows again, unless they can be read only once.
    pub(super) fn try_clone(&self) -> Result<Self, PathBuf> {
        let kind = match &self.kind {
            Kind::Path(Some(stamp)) => Kind::Path(Some(*stamp)),
            Kind::Batches(schema, batches) => Kind::Batches(Arc::clone(schema), batches.clone()),
            Kind::Path(None) | Kind::Bytes(_) | Kind::Stream(_) => return Err(self.name.clone()),
        };
        Ok(Self { name: self.name.clone(), kind, partition: self.partition.clone() })
    }

    pub(super) fn sole_batch(&self) -> Option<&RecordBatch> {
        let Kind::Batches(_, batches) = &self.kind else { return None };
        batches.first().filter(|_| batches.len() == 1)
    }

    /// The file or folder that it reads, if it is one.
    pub fn file(&self) -> Option<&Path> {
        matches!(self.kind, Kind::Path(_)).then_some(&self.name)
    }

    pub(crate) fn name(&self) -> &Path {
        &self.name
    }

    /// The bytes of a single file, out of any compression.
    pub(crate) fn unpack(self) -> Result<Bytes> {
        let bytes = match self.kind {
            Kind::Path(_) => Box::new(File::open(&self.name).map_err(Error::io(&self.name))?),
            Kind::Bytes(bytes) => bytes,
            _ => return Err(Error::file(&self.name, "it is not a file")),
        };
        Ok(decompress(&self.name, recognise(&self.name, bytes)?)?.1)
    }

    /// In bytes, for a regular file.
    pub(super) fn size(&self) -> Option<u64> {
        match self.kind {
            Kind::Path(stamp) => stamp.map(|stamp| stamp.size),
            _ => None,
        }
    }

    pub(super) fn open(self, options: &ReadOptions, meter: &Meter) -> Result<Box<dyn Reader>> {
        let Self { name, kind, partition } = self;
        let stream: Box<dyn RecordBatchReader + Send> = match kind {
            Kind::Path(stamp) => {
                let file = File::open(&name).map_err(Error::io(&name))?;
                if stamp.is_some() && stamp != file.metadata().ok().as_ref().and_then(Stamp::of) {
                    return Err(Error::file(&name, "the file changed while it was being read"));
                }
                let reader = open_bytes(&name, Box::new(file), stamp.is_some(), options, meter)?;
                return Ok(partition::extend(reader, partition));
            }
            Kind::Bytes(bytes) => return open_bytes(&name, bytes, false, options, meter),
            Kind::Batches(schema, batches) => {
                Box::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
            }
            Kind::Stream(stream) => stream,
        };
        Ok(Box::new(BatchReader::new(&name, stream, options)?))
    }
}

/// The first bytes tell the format. A name may be wrong, and a pipe has none.
enum Format {
    Gzip,
    Zstd,
    Parquet,
    Workbook,
    Digest,
    Text,
}

fn recognise(name: &Path, mut bytes: Bytes) -> Result<(Format, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(5).read_to_end(&mut start).map_err(Error::reading(name))?;
    if start == b"perpe" {
        bytes.by_ref().take(10).read_to_end(&mut start).map_err(Error::reading(name))?;
    }
    let format = match start[..] {
        _ if start == b"perpend-digest " => Format::Digest,
        [0x1f, 0x8b, ..] => Format::Gzip,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Format::Zstd,
        // A column of text may be named PAR1, but no control code follows it.
        [b'P', b'A', b'R', b'1', 0..=8 | 14..=31] => Format::Parquet,
        [b'P', b'K', 3, 4, ..] => Format::Workbook,
        _ => Format::Text,
    };
    Ok((format, Box::new(Cursor::new(start).chain(bytes))))
}

fn decompress(name: &Path, (format, bytes): (Format, Bytes)) -> Result<(Format, Bytes)> {
    match format {
        Format::Gzip => recognise(name, Box::new(MultiGzDecoder::new(bytes))),
        Format::Zstd => {
            recognise(name, Box::new(zstd::Decoder::new(bytes).map_err(Error::reading(name))?))
        }
        _ => Ok((format, bytes)),
    }
}

fn open_bytes(
    name: &Path,
    bytes: Bytes,
    is_file: bool,
    options: &ReadOptions,
    meter: &Meter,
) -> Result<Box<dyn Reader>> {
    let (outer, bytes) = recognise(name, Box::new(Metered(bytes, meter.clone())))?;
    if is_file && matches!(outer, Format::Parquet) {
        let file = ParquetFile::InPlace(name.to_owned());
        return Ok(Box::new(ParquetReader::new(name, file, options, meter.clone())?));
    }
    let (format, bytes) = decompress(name, (outer, bytes))?;
    Ok(match format {
        Format::Gzip | Format::Zstd => {
            return Err(Error::file(name, "the file is compressed twice; unpack it once"));
        }
        Format::Parquet => {
            let file = ParquetFile::copy(bytes).map_err(Error::reading(name))?;
            Box::new(ParquetReader::new(name, file, options, Meter::default())?)
        }
        Format::Workbook => Box::new(workbook::open(name, bytes, options)?),
        Format::Digest => Box::new(DigestReader::new(name, bytes)?),
        Format::Text => Box::new(TextReader::new(name, bytes, options, options.live && !is_file)?),
    })
}

/// Counts the bytes that a table has taken from its files.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

struct Metered(Bytes, Meter);

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.add(count as u64))
    }
}
