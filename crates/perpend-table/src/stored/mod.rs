//! Digests and checkpoints as files.
//!
//! A file is one line of text, such as `perpend-digest 1 rows=500`, then MessagePack with named
//! fields, and then the CRC-32 of all that. The names of those fields are part of the format.

mod checkpoint;
mod digest;
mod provenance;
mod reader;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use checkpoint::Checkpoint;
pub use digest::SavedDigest;
pub(crate) use digest::{every_level, select};
pub(crate) use provenance::Provenance;
pub(crate) use reader::DigestReader;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, write_atomically};

/// State that can be saved, and that later versions can load.
pub trait Stored: Serialize + DeserializeOwned {
    /// What users call it.
    const KIND: &str;
    /// The version of the format that is written.
    const VERSION: u64;

    /// The number of rows behind it.
    fn rows(&self) -> usize;

    /// Whether its parts, each of which is valid, belong together.
    fn is_consistent(&self) -> bool;

    /// The contents of its file.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let (kind, version, rows) = (Self::KIND, Self::VERSION, self.rows());
        let mut bytes = format!("perpend-{kind} {version} rows={rows}\n").into_bytes();
        rmp_serde::encode::write_named(&mut bytes, self).map_err(|_| {
            Error::Model(format!("a {kind} cannot hold a projection function of your own"))
        })?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads the contents of a file of this or any earlier version.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map_err(Error::Model)
    }

    /// Whatever happens, `path` holds all of the old file or all of the new.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), self.to_bytes()?)
    }

    /// Reads a file of this or any earlier version.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read(path, File::open(path).map_err(Error::io(path))?)
    }
}

fn signature<T: Stored>() -> Vec<u8> {
    format!("perpend-{} ", T::KIND).into_bytes()
}

/// A file of another kind is refused before the rest of it is read.
fn read<T: Stored>(path: &Path, mut source: impl Read) -> Result<T> {
    let (signature, mut bytes) = (signature::<T>(), Vec::new());
    let mut start = source.by_ref().take(signature.len() as u64);
    start.read_to_end(&mut bytes).map_err(Error::reading(path))?;
    if bytes == signature {
        source.read_to_end(&mut bytes).map_err(Error::reading(path))?;
    }
    decode(&bytes).map_err(|problem| Error::file(path, problem))
}

fn decode<T: Stored>(bytes: &[u8]) -> Result<T, String> {
    let (kind, newest) = (T::KIND, T::VERSION);
    let damaged = |cause: &str| format!("the {kind} is damaged or cut short ({cause})");
    let rest = (bytes.strip_prefix(&signature::<T>()[..]))
        .ok_or_else(|| format!("this is not a Perpend {kind}"))?;
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    let version = String::from_utf8_lossy(digits).parse::<u64>().unwrap_or(0);
    if version > newest {
        return Err(format!(
            "the {kind} has format version {version}, from a newer Perpend; \
             this one reads up to version {newest}, so upgrade it"
        ));
    }
    let contents = (bytes.split_last_chunk())
        .filter(|(contents, sum)| crc32fast::hash(contents).to_le_bytes() == **sum)
        .and_then(|(contents, _)| contents.splitn(2, |&byte| byte == b'\n').nth(1))
        .ok_or_else(|| damaged("its checksum is wrong"))?;
    let value: T = rmp_serde::from_slice(contents).map_err(|error| damaged(&error.to_string()))?;
    let is_sound = version > 0 && value.is_consistent();
    is_sound.then_some(value).ok_or_else(|| damaged("its parts do not belong together"))
}
