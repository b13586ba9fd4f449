//! Everything that can be wrong with a problem. How a run ended is a [`Status`](crate::Status).

use thiserror::Error;

/// The result of anything that checks its input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a problem was refused. Rows and columns count from zero.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum Error {
    /// The data holds NaN or an infinity.
    #[error("{array} has {value} at row {row}, column {column}; every value must be finite")]
    NotFinite { array: &'static str, row: usize, column: usize, value: f64 },

    /// A weight is negative, NaN or infinite.
    #[error("the weight of row {row} is {value}; weights must be finite and at least 0")]
    Weight { row: usize, value: f64 },

    /// Two sizes that must agree do not.
    #[error("{0}")]
    Shape(String),

    /// No row has a positive weight.
    #[error("there are no rows to fit (rows of weight 0 do not count)")]
    NoRows,

    /// A setting breaks its rule.
    #[error("{name} is {value}; it must be {rule}")]
    Setting { name: String, value: String, rule: &'static str },

    /// No method takes this combination, or the problem is past a stated limit.
    #[error("{0}")]
    Unsupported(String),

    /// No point meets the constraints. Without any one entry of `conflict`, some point meets the rest.
    #[error("these constraints cannot hold together: {} ({reason})", abridge(conflict))]
    Infeasible { conflict: Vec<String>, reason: String },

    /// The caller asked to stop, through [`Threads::interrupt_when`](crate::Threads::interrupt_when).
    #[error("interrupted")]
    Interrupted,
}

impl Error {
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
