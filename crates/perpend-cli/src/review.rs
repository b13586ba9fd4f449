//! The statistics, plots and report of one fit. The comments on flags are for `--help`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use perpend::statistics::{Errors, Level, Observations};
use perpend::study::CrossValidation;
use perpend::{Method, Settings, Source};
use perpend_report::{Analysis, Request, plot};
use perpend_table::{Model, Table};

use crate::failure::Failure;
use crate::input::Input;
use crate::plots::{HEADING, Plots};

const PLOTS_OF_ROWS: [&str; 5] = ["curve", "predicted", "residuals", "histogram", "qq"];
const CROSS_VALIDATION: &str = "cv";
const SMALL_TABLE: u64 = 10_000_000;

#[derive(Args)]
pub struct Review {
    /// Write one self-contained HTML page, with findings and plots
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    report: Option<PathBuf>,

    /// Read the rows again, for the mean absolute error and findings about the model
    #[arg(long, help_heading = HEADING)]
    diagnose: bool,

    /// classical, or robust to unequal variance: robust (which is HC3), HC0, HC1 or HC2
    #[arg(long, value_name = "KIND", default_value = "classical", help_heading = HEADING)]
    errors: Errors,

    /// The share of the time that an interval holds the truth
    #[arg(long, value_name = "SHARE", default_value_t = 0.95, help_heading = HEADING)]
    #[arg(allow_hyphen_values = true)]
    level: f64,

    /// Refit to so many resamples of the rows, and show how stable the coefficients are
    #[arg(long, value_name = "RESAMPLES", allow_hyphen_values = true, help_heading = HEADING)]
    bootstrap: Option<usize>,

    /// Estimate each row's variance, and refit with weights against it
    #[arg(long, help_heading = HEADING)]
    reweight: bool,

    /// The two coefficients of the contour plot
    #[arg(long, value_name = "NAME", num_args = 2, action = clap::ArgAction::Set, help_heading = HEADING)]
    pair: Option<Vec<String>>,

    #[command(flatten)]
    plots: Plots,
}

/// What a fit leaves beside its model.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub rows: Option<Observations<'a>>,
    pub search: Option<&'a CrossValidation>,
    pub settings: &'a Settings<'a>,
}

impl Review {
    /// Checks the flags, and lists the files that they write.
    pub fn outputs(&self) -> Result<Vec<(&str, &Path)>, Failure> {
        Level::new(self.level)?;
        let mut outputs =
            self.plots.outputs(&[&Analysis::PLOTS[..], &[CROSS_VALIDATION]].concat())?;
        outputs.extend(self.report.as_deref().map(|path| ("report", path)));
        if self.pair.is_some() && self.report.is_none() && !self.plots.wants(&["contour"]) {
            return Err(Failure::Usage("--pair needs --report or --plot contour=FILE".into()));
        }
        Ok(outputs)
    }

    /// Whether a run must keep its iterates, for the contour plot.
    pub fn wants_path(&self, method: Method) -> bool {
        let is_exact = matches!(
            method,
            Method::Auto | Method::Direct | Method::ActiveSet | Method::Components(_)
        );
        !is_exact && (self.pair.is_some() || self.plots.wants(&["contour"]))
    }

    pub fn needs_rows(&self) -> bool {
        let flags = [self.diagnose, self.reweight, self.bootstrap.is_some()];
        flags.contains(&true)
            || self.errors != Errors::Classical
            || self.plots.wants(&PLOTS_OF_ROWS)
    }

    /// Whether any flag has a use for the rows.
    pub fn wants_rows(&self) -> bool {
        self.needs_rows() || self.report.is_some() || self.plots.wants(&["coefficients", "contour"])
    }

    /// Whether the table is to be read again. A report makes do without a pipe's or a digest's rows.
    pub fn rereads(&self, table: &mut Table) -> Result<bool, Failure> {
        match self.wants_rows().then(|| table.check_keeps_rows()) {
            Some(Err(error)) if self.needs_rows() => Err(error.into()),
            Some(Err(_)) => {
                let note = "these rows cannot be read again, so there are no findings";
                _ = writeln!(io::stderr(), "note: {note}");
                Ok(false)
            }
            checked => Ok(checked.is_some()),
        }
    }

    /// The weighted refit, if one is wanted.
    pub fn reweighted(
        &self,
        model: &Model,
        evidence: Evidence<'_>,
    ) -> Result<Option<Model>, Failure> {
        let rows = evidence.rows.filter(|_| self.reweight);
        Ok(rows.map(|rows| model.reweighted(rows, evidence.settings.threads)).transpose()?)
    }

    pub fn analyse<'a>(
        &'a self,
        model: &'a Model,
        evidence: Evidence<'a>,
    ) -> Result<Analysis<'a>, Failure> {
        let request = Request {
            rows: evidence.rows,
            test: None,
            errors: self.errors,
            level: Level::new(self.level)?,
            bootstrap: self.bootstrap.map(|resamples| (resamples, evidence.settings.seed)),
            pair: self.pair.as_ref().map(|pair| [&*pair[0], &*pair[1]]),
            threads: evidence.settings.threads,
        };
        Ok(Analysis::new(model, request)?)
    }

    /// Writes the report and the plots.
    pub fn save(
        &self,
        analysis: &Analysis<'_>,
        search: Option<&CrossValidation>,
    ) -> Result<(), Failure> {
        let curve = || {
            search.map(|it| {
                plot::cross_validation(&it.l1, &it.l2, [&it.errors, &it.std_errors], it.chosen)
            })
        };
        self.report.iter().try_for_each(|path| analysis.save_page(path, curve().as_slice()))?;
        let unsearched =
            || perpend_table::Error::Model("the plot cv needs --l1 cv or --l2 cv".into());
        self.plots.save(|name| match name {
            CROSS_VALIDATION => curve().ok_or_else(unsearched),
            _ => analysis.plot(name),
        })
    }
}

/// The rows of a model's table, if they are `wanted`.
pub fn reread(
    wanted: bool,
    model: &Model,
    input: &Input,
    settings: &Settings<'_>,
) -> Result<Option<Box<dyn Source + Send>>, Failure> {
    Ok(wanted.then(|| model.rows_of(input.open_with_progress()?, settings.threads)).transpose()?)
}

/// Whether another read of the table costs too little to ask about.
pub fn is_small(table: &mut Table) -> bool {
    table.size().is_some_and(|bytes| bytes <= SMALL_TABLE) && table.check_keeps_rows().is_ok()
}
