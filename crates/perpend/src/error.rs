//! Everything that can be wrong with a problem. How a run ended is a [`Status`](crate::Status).

use std::sync::Arc;

use thiserror::Error;

/// The result of anything that checks its input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a problem was refused. Rows and columns count from zero.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum Error {
    /// The data holds NaN or an infinity.
    #[error("{array} has {value} at row {row}, column {column}; every value must be finite")]
    NotFinite {
        /// The input that holds it.
        array: &'static str,
        /// The row.
        row: usize,
        /// The column.
        column: usize,
        /// What was found.
        value: f64,
    },

    /// A weight is negative, NaN or infinite.
    #[error("the weight of row {row} is {value}; weights must be finite and at least 0")]
    Weight {
        /// The row.
        row: usize,
        /// What was found.
        value: f64,
    },

    /// At the start, a curve is not finite in a row or, by this parameter, its derivative is not.
    #[error(
        "at the start, the model{} is not finite at row {row}; choose another start",
        parameter.map_or_else(String::new, |j| format!("'s derivative by parameter {j}"))
    )]
    Undefined {
        /// The row.
        row: usize,
        /// Its position among the parameters.
        parameter: Option<usize>,
    },

    /// Two sizes that must agree do not.
    #[error("{0}")]
    Shape(String),

    /// No row has a positive weight.
    #[error("there are no rows to fit (rows of weight 0 do not count)")]
    NoRows,

    /// A setting breaks its rule.
    #[error("{name} is {value}; it must be {rule}")]
    Setting {
        /// The word that users type.
        name: String,
        /// What was found.
        value: String,
        /// What it must be.
        rule: &'static str,
    },

    /// No method takes this combination, or the problem is past a stated limit.
    #[error("{0}")]
    Unsupported(String),

    /// A large allocation failed, here or on a GPU.
    #[error("out of memory: {0}")]
    OutOfMemory(String),

    /// No point meets the constraints.
    #[error(
        "these constraints cannot hold together: {} ({reason}){}",
        abridge(conflict),
        remedy(relaxation)
    )]
    Infeasible {
        /// Without any one of these, some point meets the rest.
        conflict: Vec<String>,
        /// Why they contradict each other.
        reason: String,
        /// Limits to loosen, and by how much, with the least total that ends the contradiction.
        relaxation: Vec<(String, f64)>,
    },

    /// A function, projection or callback of the caller's failed.
    #[error(transparent)]
    Caller(CallerError),

    /// The caller asked to stop, through [`Threads::interrupt_when`](crate::Threads::interrupt_when).
    #[error("interrupted")]
    Interrupted,
}

/// The caller's own error, which passes through a run unchanged.
#[derive(Clone, Debug, Error)]
#[error(transparent)]
pub struct CallerError(pub Arc<dyn std::error::Error + Send + Sync>);

impl PartialEq for CallerError {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Error {
    /// Wraps an error of the caller's own, to return from a function, projection or callback.
    pub fn caller(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Caller(CallerError(Arc::new(error)))
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported(message.into())
    }

    pub(crate) fn setting(name: impl ToString, value: impl ToString, rule: &'static str) -> Self {
        Self::Setting { name: name.to_string(), value: value.to_string(), rule }
    }
}

fn abridge(labels: &[String]) -> String {
    const SHOWN: usize = 8;
    if labels.len() <= SHOWN {
        return labels.join("; ");
    }
    format!("{}; and {} more", labels[..SHOWN].join("; "), labels.len() - SHOWN)
}

fn remedy(relaxation: &[(String, f64)]) -> String {
    let moves: Vec<_> = relaxation.iter().map(|(label, by)| format!("{label} by {by:?}")).collect();
    if moves.is_empty() { String::new() } else { format!(". Loosen {}", abridge(&moves)) }
}

/// What a numerical setting must be. NaN breaks every rule.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Finite,
    NotNegative,
    Positive,
    /// In [0, 1).
    Share,
    /// In (0, 1).
    PositiveShare,
}

impl Rule {
    /// A setting that was left out passes.
    pub fn check(self, name: impl ToString, value: impl Into<Option<f64>>) -> Result<()> {
        let Some(value) = value.into().filter(|&value| !self.allows(value)) else { return Ok(()) };
        let rule = match self {
            Self::Finite => "finite",
            Self::NotNegative => "finite and at least 0",
            Self::Positive => "finite and above 0",
            Self::Share => "at least 0 and below 1",
            Self::PositiveShare => "above 0 and below 1",
        };
        Err(Error::setting(name, value, rule))
    }

    pub fn check_each(self, name: &str, values: &[f64]) -> Result<()> {
        let Some(j) = values.iter().position(|&value| !self.allows(value)) else { return Ok(()) };
        self.check(format_args!("{name}[{j}]"), values[j])
    }

    #[inline]
    fn allows(self, value: f64) -> bool {
        let holds = match self {
            Self::Finite => true,
            Self::NotNegative => value >= 0.0,
            Self::Positive => value > 0.0,
            Self::Share => (0.0..1.0).contains(&value),
            Self::PositiveShare => value > 0.0 && value < 1.0,
        };
        holds && value.is_finite()
    }
}

pub(crate) fn check_count(name: &str, count: impl Into<Option<usize>>) -> Result<()> {
    if count.into() == Some(0) { Err(Error::setting(name, 0, "at least 1")) } else { Ok(()) }
}

/// Refuses a list that does not have one value for each column.
pub(crate) fn check_length(
    name: impl std::fmt::Display,
    given: usize,
    columns: usize,
) -> Result<()> {
    if given == columns {
        return Ok(());
    }
    Err(Error::Shape(format!("{name} has {given} values, but there are {columns} coefficients")))
}

/// Refuses new rows that are not as wide as those of the fit.
pub(crate) fn check_columns(name: &str, found: usize, fitted: usize) -> Result<()> {
    if found == fitted {
        return Ok(());
    }
    Err(Error::Shape(format!("{name} has {found} columns, but the fit has {fitted}")))
}
