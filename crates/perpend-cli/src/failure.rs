//! How a command fails, and the exit code of each way.

use std::io;

use thiserror::Error;

pub const BAD_INPUT: u8 = 2;
const NOT_SOLVED: u8 = 3;
const INFEASIBLE: u8 = 4;

#[derive(Debug, Error)]
pub enum Failure {
    #[error(transparent)]
    Library(#[from] perpend_table::Error),

    #[error("{0}")]
    Usage(String),

    #[error("cannot write the output: {0}")]
    Output(io::Error),

    #[error("the fit ended as {status}, not optimal; {advice}")]
    NotSolved { status: &'static str, advice: String },
}

impl From<perpend::Error> for Failure {
    fn from(error: perpend::Error) -> Self {
        Self::Library(error.into())
    }
}

impl Failure {
    /// Fails for the first fit that was not solved.
    pub fn unless_solved<'a>(fits: impl IntoIterator<Item = &'a perpend::Fit>) -> Result<(), Self> {
        fits.into_iter().find(|fit| fit.status.is_failure()).map_or(Ok(()), |fit| {
            Err(Self::NotSolved {
                status: fit.status.name(),
                advice: fit.reason.clone().unwrap_or_default(),
            })
        })
    }

    pub fn exit_code(&self) -> u8 {
        use perpend_table::Error::Solver;
        match self {
            Self::Library(Solver(perpend::Error::Infeasible { .. })) => INFEASIBLE,
            Self::NotSolved { .. } => NOT_SOLVED,
            Self::Library(_) | Self::Usage(_) | Self::Output(_) => BAD_INPUT,
        }
    }
}
