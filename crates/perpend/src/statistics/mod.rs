//! Whether to trust a fit: intervals, figures of merit, diagnoses and resampling.
//!
//! A solve only files a [`Record`]. Everything here is worked out when it is asked for.

mod assumptions;
mod block;
mod bootstrap;
mod covariance;
mod diagnosis;
mod distributions;
mod findings;
mod frame;
mod landscape;
mod observations;
mod prediction;
mod quality;
mod range;
mod record;
mod reweighting;
mod sample;
mod survey;
mod tally;
mod uncertainty;

pub use assumptions::Test;
pub use bootstrap::{Spread, Stability};
pub use diagnosis::{Accuracy, Diagnosis};
pub use distributions::{Level, normal_quantile};
pub use findings::Finding;
pub use landscape::Landscape;
pub use observations::Observations;
pub use prediction::{Band, Reach};
pub use quality::Quality;
pub use record::Record;
pub use sample::Case;
pub use uncertainty::{Errors, Interval, Uncertainty, Withheld};
