//! Everything that can be wrong with a table, a formula, a constraint or a saved model.

use std::io;
use std::path::{Path, PathBuf};

use thiserror::Error;

/// The result of anything that reads what a user wrote.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was refused. Lines count from one.
#[derive(Debug, Error)]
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

    /// A line is no row of the table.
    #[error("{}, line {line}: {problem}", path.display())]
    Line { path: PathBuf, line: usize, problem: String },

    /// A cell cannot be used.
    #[error("{}, line {line}, column `{column}`: {problem}", path.display())]
    Cell { path: PathBuf, line: usize, column: String, problem: String },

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
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io { path: path.to_owned(), source }
    }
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
