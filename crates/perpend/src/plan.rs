//! The one place that picks a method, and refuses a pairing that cannot work.

use std::str::FromStr;

use crate::constraint::Region;
use crate::{Error, Result, Settings};

/// How to find the minimum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// `Direct` without constraints or a start, and `ActiveSet` with either.
    #[default]
    Auto,
    /// One factorisation, refined. It gives the rank and standard errors, and takes no constraints.
    Direct,
    /// Accelerated projected gradient to guess which bounds hold, then an exact finish.
    ActiveSet,
}

impl Method {
    const ALL: [Self; 3] = [Self::Auto, Self::Direct, Self::ActiveSet];

    /// The word that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Direct => "direct",
            Self::ActiveSet => "active-set",
        }
    }

    pub(crate) fn plan(self, region: &Region, settings: &Settings<'_>) -> Result<Self> {
        let refuse = |what| {
            Err(Error::Unsupported(format!(
                "the direct method takes no {what}; use \"active-set\" or \"auto\""
            )))
        };
        match (self, region.is_whole_space(), settings.start) {
            (Self::Auto | Self::Direct, true, None) => Ok(Self::Direct),
            (Self::Auto | Self::ActiveSet, ..) => Ok(Self::ActiveSet),
            (Self::Direct, false, _) => refuse("constraints"),
            (Self::Direct, true, Some(_)) => refuse("start"),
        }
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || {
            Error::setting("method", format!("{name:?}"), "\"auto\", \"direct\" or \"active-set\"")
        };
        Self::ALL.into_iter().find(|method| method.name() == name).ok_or_else(unknown)
    }
}
