//! Plots as SVG. Each function turns results into the marks of a chart, which draws itself.

mod canvas;
mod chart;
mod contour;
mod fitted;
mod labels;
mod runs;
mod series;

use std::path::Path;

pub use fitted::curve_over;
use perpend::Fit;
use perpend_table::{Error, Result, write_atomically};
pub use runs::rate_sweep;
use runs::{Against, loss};
pub use series::{OF_SWEEP, components, cross_validation, limit_sweep, path, rolling};

use crate::analysis::needs_rows;
use crate::{Analysis, Request};

/// A finished picture.
#[derive(Clone, Debug)]
pub struct Plot {
    svg: String,
    caption: &'static str,
}

impl Plot {
    /// It stands alone, or inside a page.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// How to read it.
    pub fn caption(&self) -> &'static str {
        self.caption
    }

    /// Writes all of it or nothing.
    pub fn save(&self, path: &Path) -> Result<()> {
        check_path(path).and_then(|()| write_atomically(path, &self.svg))
    }
}

/// Refuses a name that promises another format.
pub fn check_path(path: &Path) -> Result<()> {
    match path.extension().filter(|ending| !ending.eq_ignore_ascii_case("svg")) {
        Some(_) => {
            Err(Error::Model(format!("plots are SVG, so {} must end in .svg", path.display())))
        }
        None => Ok(()),
    }
}

/// Refuses a name that is not among those `known`.
pub fn check_name(name: &str, known: &[&str]) -> Result<()> {
    let refusal = || format!("there is no plot {name:?} here; choose from {}", known.join(", "));
    if known.contains(&name) { Ok(()) } else { Err(Error::Model(refusal())) }
}

/// The plots of several methods side by side.
pub const OF_COMPARISON: [&str; 3] = ["loss", "time", "predicted"];

/// One of [`OF_COMPARISON`]. Predictions are of the rows of the `request`, which may be any.
pub fn comparison(
    name: &str,
    fits: &[(&str, &Fit)],
    response: &str,
    request: Request<'_>,
) -> Result<Plot> {
    check_name(name, &OF_COMPARISON)?;
    if name != "predicted" {
        let runs = Vec::from_iter(fits.iter().map(|&(name, fit)| (name, &fit.history[..])));
        return loss(&runs, if name == "time" { Against::Time } else { Against::Iteration });
    }
    let rows = request.fitted_rows()?;
    let samples = fits.iter().map(|(_, fit)| fit.sample(rows, request.threads));
    let samples = samples.collect::<perpend::Result<Vec<_>>>()?;
    let series = Vec::from_iter(fits.iter().zip(&samples).map(|(it, sample)| (it.0, &sample[..])));
    Ok(fitted::predicted_by_method(&series, response))
}

impl Analysis<'_> {
    /// The plots of one fit.
    pub const PLOTS: [&'static str; 9] = [
        "curve",
        "predicted",
        "residuals",
        "histogram",
        "qq",
        "coefficients",
        "contour",
        "loss",
        "time",
    ];

    /// One of [`PLOTS`](Self::PLOTS).
    pub fn plot(&self, name: &str) -> Result<Plot> {
        check_name(name, &Self::PLOTS)?;
        let (fit, response) = (&self.model.fit, self.model.response_name());
        let run = [(&*fit.method, &fit.history[..])];
        let found = || self.diagnosis.as_ref().ok_or_else(|| needs_rows("this plot needs"));
        match name {
            "loss" => loss(&run, Against::Iteration),
            "time" => loss(&run, Against::Time),
            "contour" => self.landscape().map(|(names, it)| contour::contour(&names, &it)),
            "coefficients" => fitted::coefficients(self),
            "curve" => fitted::curve(self),
            "predicted" => Ok(fitted::predicted(&fitted::parts(found()?), &response)),
            "residuals" => Ok(fitted::residuals(&fitted::parts(found()?), &response)),
            "histogram" => Ok(fitted::histogram(&found()?.training.sample)),
            _ => Ok(fitted::quantiles(&found()?.training.sample)),
        }
    }

    /// Those that can be drawn, and say something about this fit.
    pub(crate) fn plots(&self) -> Result<Vec<Plot>> {
        let (fit, is_asked) = (&self.model.fit, self.request.pair.is_some());
        let says_something = |name: &&str| match *name {
            "loss" | "time" => fit.iterations > 1,
            "contour" => is_asked || !self.model.active.is_empty() || !fit.trail.is_empty(),
            _ => true,
        };
        let mut plots = Vec::new();
        for name in Self::PLOTS.into_iter().filter(says_something) {
            match self.plot(name) {
                Err(error) if name == "contour" && is_asked => return Err(error),
                plot => plots.extend(plot),
            }
            self.request.threads.check()?;
        }
        Ok(plots)
    }
}
