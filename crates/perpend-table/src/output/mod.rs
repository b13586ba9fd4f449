//! The files that a job writes.

mod atomic;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub use atomic::write_atomically;
use same_file::is_same_file;

use crate::{Error, Result};

/// Refuses an output that cannot be written, or that would replace an input or another output,
/// however the paths are spelled. An input may be a folder. Each output comes with what it holds.
pub fn check_outputs(inputs: &[&Path], outputs: &[(&str, &Path)]) -> Result<()> {
    let mut taken: Vec<(&str, PathBuf)> = Vec::new();
    for &(what, path) in outputs {
        let because = |why: &str| format!("cannot save the {what} there: {why}");
        let refuse = |kind, why| Err(Error::io(path)(io::Error::new(kind, because(why))));
        let Some(place) = resolve(path) else {
            return refuse(ErrorKind::NotFound, "its folder does not exist");
        };
        if place.is_dir() {
            return refuse(ErrorKind::IsADirectory, "it is a folder");
        }
        // A pipe or a device is never replaced.
        if place.exists() && !place.is_file() {
            continue;
        }
        let clash = match taken.iter().find(|it| it.1 == place) {
            Some((other, _)) => Some(format!("it cannot share a file with the {other}")),
            None => is_among(&place, inputs).then(|| "it is the data file".into()),
        };
        if let Some(why) = clash {
            return Err(Error::file(path, because(&why)));
        }
        taken.push((what, place));
    }
    Ok(())
}

/// Without links or dots. `None` if its folder does not exist.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        let folder = path.parent()?.canonicalize().ok().filter(|it| it.is_dir())?;
        Some(folder.join(path.file_name()?))
    })
}

fn is_among(file: &Path, inputs: &[&Path]) -> bool {
    // Comparing opens both files, and a pipe would wait for its writer.
    let mut inputs = inputs.iter().filter(|input| input.is_file() || input.is_dir());
    let holds = |input| file.ancestors().any(|place| is_same_file(place, input).unwrap_or(false));
    file.is_file() && inputs.any(holds)
}
