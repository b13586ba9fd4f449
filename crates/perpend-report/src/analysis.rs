//! A model with its statistics: what the summary, the JSON and the page all show.

use perpend::statistics::{
    Diagnosis, Errors, Interval, Landscape, Level, Observations, Quality, Stability, Uncertainty,
    Withheld,
};
use perpend::{Threads, Unknown};
use perpend_table::{Error, Model, Result};

/// What to work out, beyond what a model remembers. All but the level and the pair need rows.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The rows that the model was fitted to, with any that were held out.
    pub rows: Option<Observations<'a>>,
    /// Other rows to judge it on.
    pub test: Option<Observations<'a>>,
    /// Classical or robust.
    pub errors: Errors,
    /// That of the intervals.
    pub level: Level,
    /// The number of resamples of a bootstrap, and their seed.
    pub bootstrap: Option<(usize, u64)>,
    /// The names of two unknowns whose contours to draw.
    pub pair: Option<[&'a str; 2]>,
    /// For any further reads of the rows.
    pub threads: Threads<'a>,
}

impl<'a> Request<'a> {
    /// For work that cannot do without them.
    pub fn fitted_rows(&self) -> Result<Observations<'a>> {
        self.rows.ok_or_else(|| needs_rows("this needs"))
    }
}

/// The statistics of a model.
pub struct Analysis<'a> {
    /// What they describe.
    pub model: &'a Model,
    /// The errors and intervals, or why there are none.
    pub uncertainty: Result<Uncertainty, Withheld>,
    /// `None` without the rows.
    pub diagnosis: Option<Diagnosis>,
    /// From the bootstrap, if one was asked for.
    pub stability: Option<Stability>,
    pub(crate) request: Request<'a>,
}

impl<'a> Analysis<'a> {
    /// From what the model remembers alone.
    pub(crate) fn of(model: &'a Model) -> Self {
        let request = Request::default();
        let uncertainty = model.fit.uncertainty(request.level, request.threads);
        let uncertainty = uncertainty.unwrap_or(Err(Withheld::Unavailable));
        Self { model, uncertainty, diagnosis: None, stability: None, request }
    }

    /// Reads the rows, if there are any.
    pub fn new(model: &'a Model, request: Request<'a>) -> Result<Self> {
        let Request { rows, test, errors, level, bootstrap, threads, .. } = request;
        let Some(rows) = rows else {
            if test.is_some() || errors != Errors::Classical || bootstrap.is_some() {
                return Err(needs_rows("test rows, robust errors and a bootstrap need"));
            }
            let uncertainty = model.fit.uncertainty(level, threads)?;
            return Ok(Self { model, uncertainty, diagnosis: None, stability: None, request });
        };
        let diagnosis = model.diagnose(rows, test, (errors, level), threads)?;
        let resample = |(resamples, seed)| model.fit.bootstrap(rows, resamples, seed, threads);
        let (stability, uncertainty) =
            (bootstrap.map(resample).transpose()?, diagnosis.uncertainty.clone());
        Ok(Self { model, uncertainty, diagnosis: Some(diagnosis), stability, request })
    }

    pub(crate) fn interval(&self, unknown: Unknown, target: usize) -> Option<Interval> {
        Some(self.uncertainty.as_ref().ok()?.of(unknown, target))
    }

    pub(crate) fn quality(&self, target: usize) -> Quality {
        let remembered = || self.model.fit.quality(self.uncertainty.as_ref().ok(), target);
        self.diagnosis.as_ref().map_or_else(remembered, |diagnosis| diagnosis.quality)
    }

    /// The means and deviations of a linear model's columns and its response, if they are known.
    pub(crate) fn spreads(&self) -> Option<[Vec<f64>; 2]> {
        let found = self.diagnosis.as_ref().filter(|_| self.model.curve.is_none());
        let read = found.map(|it| [it.means.clone(), it.deviations.clone()]);
        read.or_else(|| self.model.fit.record.spreads())
    }

    /// For the pair that was asked for, or else the first two that constraints hold or leave free.
    pub(crate) fn landscape(&self) -> Result<([String; 2], Landscape)> {
        let mut unknowns = self.model.unknowns();
        let find = |name: &str| {
            let found = unknowns.iter().find(|it| it.0 == name).cloned();
            found.ok_or_else(|| {
                Error::Model(format!("the pair names `{name}`, which is no coefficient"))
            })
        };
        let [a, b] = match self.request.pair {
            Some([a, b]) => [find(a)?, find(b)?],
            None => {
                let is_held =
                    |unknown| self.model.active.iter().any(|it| it.unknowns.contains(&unknown));
                unknowns.truncate(1001);
                unknowns.sort_by_cached_key(|it| (!is_held(it.1), it.1 == Unknown::Intercept));
                let first = unknowns.first_chunk().cloned();
                let mut pair: [_; 2] =
                    first.ok_or_else(|| Error::Model("contours need two coefficients".into()))?;
                pair.sort_by_key(|it| it.1);
                pair
            }
        };
        let Request { rows, threads, .. } = self.request;
        Ok(([a.0, b.0], self.model.fit.landscape([a.1, b.1], rows, threads)?))
    }
}

pub(crate) fn needs_rows(what: &str) -> Error {
    Error::Model(format!("{what} the rows that were fitted, which a fit does not keep; give them"))
}
