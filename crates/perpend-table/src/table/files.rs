//! The files that a path stands for.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// What shows that a regular file is as it was.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub size: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Option<Self> {
        file.is_file().then(|| Self { size: file.len(), modified: file.modified().ok() })
    }
}

/// `path` itself or, for a folder, the files anywhere under it in the order of their names.
pub fn list(path: &Path) -> Result<Vec<(PathBuf, Option<Stamp>)>> {
    let metadata = path.metadata().map_err(Error::io(path))?;
    if !metadata.is_dir() {
        return Ok(vec![(path.to_owned(), Stamp::of(&metadata))]);
    }
    let walk = WalkDir::new(path).follow_links(true).sort_by_key(natural_order);
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry)) {
        let described = entry.and_then(|entry| Ok((entry.metadata()?, entry)));
        let (metadata, entry) = described.map_err(|error| Error::io(path)(error.into()))?;
        files.extend(Stamp::of(&metadata).map(|stamp| (entry.into_path(), Some(stamp))));
    }
    if files.is_empty() {
        return Err(Error::file(path, "the folder holds no files"));
    }
    Ok(files)
}

/// What systems, Spark and Excel leave beside the data.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    [".", "_", "~$", "Thumbs.db", "desktop.ini"].iter().any(|start| name.starts_with(start))
}

/// Puts `part-2` before `part-10`, by padding each run of digits.
fn natural_order(entry: &DirEntry) -> (Vec<u8>, Vec<u8>) {
    let name = entry.file_name().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padded = runs.flat_map(|run| {
        let zeros = if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
        std::iter::repeat_n(b'0', zeros).chain(run.iter().copied())
    });
    (padded.collect(), name.to_vec())
}
