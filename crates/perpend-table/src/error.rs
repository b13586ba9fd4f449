//! Everything that can be wrong with a table, a formula, a constraint or a saved model.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use thiserror::Error;

/// The result of anything that reads what a user wrote.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was refused.
#[derive(Debug, Error)]
#[expect(missing_docs, reason = "the message of each variant shows its fields")]
pub enum Error {
    /// The solver refused the problem, or was interrupted.
    #[error(transparent)]
    Solver(#[from] perpend::Error),

    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },

    /// Something is wrong with a file as a whole.
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },

    /// A row does not belong in the table.
    #[error("{}, {place}: {problem}", path.display())]
    Row { path: PathBuf, place: Place, problem: String },

    /// A cell cannot be used.
    #[error("{}, {place}, column `{}`: {problem}", path.display(), abridge(column))]
    Cell { path: PathBuf, place: Place, column: String, problem: String },

    /// What was said about how to read a table makes no sense.
    #[error("{0}")]
    Reading(String),

    /// A formula cannot be read, or makes no model.
    #[error("in the formula, {0}")]
    Formula(String),

    /// A constraint cannot be read, or does not match the model.
    #[error("in the constraint \"{}\", {problem}", abridge(text))]
    Constraint { text: String, problem: String },

    /// A model is damaged, too new, or of the wrong kind for the job.
    #[error("{0}")]
    Model(String),
}

impl Error {
    /// For `map_err`: names the file that an operation failed on.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io { path: path.to_owned(), source }
    }

    /// For `map_err` on a read, which fails in the system or else in unpacking the bytes.
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |error| match error.raw_os_error() {
            Some(_) => Self::io(path)(error),
            None => Self::damaged(path, error),
        }
    }

    pub(crate) fn damaged(path: &Path, cause: impl fmt::Display) -> Self {
        Self::file(path, format!("the file is damaged or cut short ({cause})"))
    }

    pub(crate) fn file(path: &Path, problem: impl Into<String>) -> Self {
        Self::File { path: path.to_owned(), problem: problem.into() }
    }
}

/// Where in its file a row is, counted from one.
#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum Place {
    /// In text.
    #[error("line {0}")]
    Line(usize),
    /// In a sheet, a Parquet file or an Arrow table.
    #[error("row {0}")]
    Row(usize),
}

/// An option as Rust and Python name it, and as the command line does.
pub(crate) fn option(name: &str) -> String {
    format!("{name} (--{})", name.replace('_', "-"))
}

/// `text`, cut to a length that suits a message and kept on one line.
pub(crate) fn abridge(text: &str) -> String {
    const SHOWN: usize = 60;
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    let shown: String = text.chars().take(SHOWN).map(printable).collect();
    if text.chars().nth(SHOWN).is_some() { shown + "..." } else { shown }
}

/// A clause that names the candidate nearest to a mistyped `name`; empty if there is none.
pub(crate) fn suggest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let fold = |text: &str| abridge(text).to_lowercase();
    let name = fold(name);
    let likeness = |candidate: &str| strsim::jaro_winkler(&name, &fold(candidate));
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map_or_else(String::new, |(_, nearest)| format!("; the nearest is `{}`", abridge(nearest)))
}
