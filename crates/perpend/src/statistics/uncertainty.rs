//! Standard errors and confidence intervals.
//!
//! Under equalities they are exact. Under inequalities they are those of the fit without them, and
//! each interval is cut to the values that its unknown can take, which loses no coverage.

use std::str::FromStr;

use super::Level;
use super::covariance::Covariance;
use super::distributions::Student;
use crate::constraint::{Feasible, clamp};
use crate::{Error, Fit, Result, Threads, Unknown};

/// Moments that a solve has left are used while they give variances to this relative error.
const LEAST_ACCURACY: f64 = 1e-6;

/// How standard errors are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Errors {
    /// Every row has the same variance, over its weight.
    #[default]
    Classical,
    /// White's sandwich, from the squared residuals.
    Hc0,
    /// The same times rows / degrees of freedom.
    Hc1,
    /// Each square is divided by 1 − leverage.
    Hc2,
    /// Each is divided by the square of that. This is `robust`.
    Hc3,
}

impl Errors {
    /// The word that users type.
    pub fn name(self) -> &'static str {
        ["classical", "HC0", "HC1", "HC2", "HC3"][self as usize]
    }
}

impl FromStr for Errors {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Classical, Self::Hc0, Self::Hc1, Self::Hc2, Self::Hc3].into_iter();
        let rule = "classical, robust, HC0, HC1, HC2 or HC3";
        (all.find(|kind| kind.name().eq_ignore_ascii_case(name)))
            .or((name == "robust").then_some(Self::Hc3))
            .ok_or_else(|| Error::setting("errors", format!("{name:?}"), rule))
    }
}

/// Why a fit has no intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Withheld {
    /// It has a penalty, a soft constraint or principal components.
    #[error("a penalty biases the estimates; a bootstrap shows how stable they are")]
    Penalty,
    /// Its answers would tie without the inequalities.
    #[error("the data does not identify the fit without its inequalities")]
    NotIdentified,
    /// Its status is a failure.
    #[error("the problem was not solved")]
    NotSolved,
    /// It remembers no moments, or none precise enough.
    #[error("they take another read of the rows; use --diagnose, or give the rows to summary")]
    NeedsRows,
    /// It is too wide, or does not know its own problem.
    #[error("they are not worked out for this kind or size of fit")]
    Unavailable,
}

/// How sure the data is of one unknown. NaN where undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// NaN, as are t and p, for an unknown that an inequality holds or equalities fix.
    pub std_error: f64,
    /// The value over its standard error.
    pub t_value: f64,
    /// The chance of a t value this far from zero, on either side, if the unknown were zero.
    pub p_value: f64,
    /// The lower end of the interval.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
}

/// The errors and intervals of every unknown.
#[derive(Clone, Debug)]
pub struct Uncertainty {
    /// That of the intervals.
    pub level: Level,
    /// The kind of the standard errors.
    pub errors: Errors,
    /// The rows, less the unknowns that they determine.
    pub degrees_of_freedom: usize,
    /// The residual deviation of each target.
    pub deviations: Vec<f64>,
    /// Whether all this describes the fit without its inequalities.
    pub is_relaxed: bool,
    /// Whether the errors of a curve take a limit that it reached as given. It has no intervals then.
    pub is_conditional: bool,
    student: Student,
    /// These have an entry for each unknown, with the intercept last, target after target.
    centres: Vec<f64>,
    std_errors: Vec<f64>,
    ends: Vec<[f64; 2]>,
}

impl Uncertainty {
    /// NaN if the fit has no such column or target.
    pub fn of(&self, unknown: Unknown, target: usize) -> Interval {
        let (targets, width) = (self.deviations.len(), self.centres.len() / self.deviations.len());
        let at = unknown.index(width - 1).filter(|_| target < targets).map(|j| target * width + j);
        let figures = at.map(|at| (self.centres[at], self.std_errors[at], self.ends[at]));
        let (centre, std_error, [lower, upper]) =
            figures.unwrap_or((f64::NAN, f64::NAN, [f64::NAN; 2]));
        let t_value = centre / std_error;
        let p_value = self.student.both_tails(t_value);
        Interval { std_error, t_value, p_value, lower, upper }
    }

    fn new(level: Level, freedom: usize, centres: Vec<f64>, unit: &[f64], rss: &[f64]) -> Self {
        let per_freedom = if freedom == 0 { f64::NAN } else { (freedom as f64).recip() };
        let deviations = Vec::from_iter(rss.iter().map(|rss| (rss * per_freedom).sqrt()));
        let std_errors = deviations.iter().flat_map(|it| unit.iter().map(move |unit| unit * it));
        Self {
            level,
            errors: Errors::Classical,
            degrees_of_freedom: freedom,
            std_errors: std_errors.collect(),
            deviations,
            is_relaxed: false,
            is_conditional: false,
            student: Student::new(freedom as f64),
            centres,
            ends: Vec::new(),
        }
    }

    fn with_ends(mut self) -> Self {
        let t = self.level.student(self.degrees_of_freedom);
        let pairs = self.centres.iter().zip(&self.std_errors);
        self.ends = pairs.map(|(centre, error)| [centre - t * error, centre + t * error]).collect();
        self
    }

    /// `robust` replaces the classical standard errors.
    pub(super) fn from_covariance(
        fit: &Fit,
        (covariance, feasible): (&Covariance, &Feasible),
        robust: Option<(Errors, Vec<f64>)>,
        level: Level,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let freedom = fit.rows.saturating_sub(covariance.parameters);
        let (centres, rss) = match fit.inference {
            Some(_) => (fit.unknowns(0), fit.outcomes[0].rss),
            None => (covariance.optimum(fit), (fit.outcomes[0].rss - covariance.gain()).max(0.0)),
        };
        let mut all = Self::new(level, freedom, centres, &covariance.errors(), &[rss]);
        if let Some(robust) = robust {
            (all.errors, all.std_errors) = robust;
        }
        let (mut all, point) = (all.with_ends(), fit.unknowns(0));
        all.is_relaxed = feasible.has_inequalities();
        if all.is_relaxed {
            feasible.cut(&mut all.ends, &point, threads)?;
        }
        let (is_held, unit_errors) = (feasible.holds(&point), covariance.errors());
        for j in (0..point.len()).filter(|&j| is_held[j] || unit_errors[j] == 0.0) {
            all.std_errors[j] = f64::NAN;
        }
        Ok(all)
    }
}

impl Fit {
    /// Classical errors and intervals, from what the fit remembers, or why there are none.
    pub fn uncertainty(
        &self,
        level: Level,
        threads: Threads<'_>,
    ) -> Result<Result<Uncertainty, Withheld>> {
        if let Some(inference) = &self.inference {
            if self.status.is_failure() {
                return Ok(Err(Withheld::NotSolved));
            }
            let centres = (0..self.outcomes.len()).flat_map(|target| self.unknowns(target));
            let unit = [&inference.coef[..], &[inference.intercept]].concat();
            let rss = Vec::from_iter(self.outcomes.iter().map(|outcome| outcome.rss));
            let freedom = inference.degrees_of_freedom;
            let mut all =
                Uncertainty::new(level, freedom, centres.collect(), &unit, &rss).with_ends();
            for (ends, &[lower, upper]) in all.ends.iter_mut().zip(&self.record.ranges) {
                all.is_conditional = lower.is_nan();
                let is_known = !(all.is_conditional || ends[0].is_nan());
                *ends =
                    if is_known { ends.map(|end| clamp(end, lower, upper)) } else { [f64::NAN; 2] };
            }
            return Ok(Ok(all));
        }
        Ok(match self.remembered_covariance(threads)? {
            Ok((covariance, feasible)) => Ok(Uncertainty::from_covariance(
                self,
                (&covariance, &feasible),
                None,
                level,
                threads,
            )?),
            Err(reason) => Err(reason),
        })
    }

    pub(super) fn remembered_covariance(
        &self,
        threads: Threads<'_>,
    ) -> Result<Result<(Covariance, Feasible), Withheld>> {
        if let Some(reason) = self.bar_to_intervals() {
            return Ok(Err(reason));
        }
        let Some(kept) = &self.record.moments else { return Ok(Err(Withheld::NeedsRows)) };
        let feasible = self.feasible(threads)?;
        let covariance = Covariance::new(self, &kept.0, &feasible.equalities(), threads)?;
        Ok(match covariance.bar_to_intervals(&feasible) {
            Some(reason) => Err(reason),
            None if covariance.error > LEAST_ACCURACY => Err(Withheld::NeedsRows),
            None => Ok((covariance, feasible)),
        })
    }

    /// A reason that no read of the rows would remove.
    pub(super) fn bar_to_intervals(&self) -> Option<Withheld> {
        let Ok(terms) = self.specification() else { return Some(Withheld::Unavailable) };
        if terms.has_penalty() || self.method == "components" {
            Some(Withheld::Penalty)
        } else if self.status.is_failure() {
            Some(Withheld::NotSolved)
        } else if self.columns() > self.rows + terms.constraints.len() {
            Some(Withheld::NotIdentified)
        } else {
            (self.columns() > super::record::MOST_COLUMNS).then_some(Withheld::Unavailable)
        }
    }
}

impl Covariance {
    pub fn bar_to_intervals(&self, feasible: &Feasible) -> Option<Withheld> {
        (!self.is_identified() && feasible.has_inequalities()).then_some(Withheld::NotIdentified)
    }
}

impl Unknown {
    /// Its place among the coefficients, which the intercept follows, if there is such a column.
    pub(super) fn index(self, columns: usize) -> Option<usize> {
        match self {
            Self::Coefficient(column) => (column < columns).then_some(column),
            Self::Intercept => Some(columns),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::Observations;
    use crate::{Dense, Matrix, Problem};

    fn line() -> (Dense<'static>, Fit) {
        let (x, y) = (&[1.0, 2.0, 3.0, 4.0, 5.0], &[2.0, 4.0, 5.0, 4.0, 5.0]);
        let data = Dense::new(Matrix::column(x), Matrix::column(y)).unwrap();
        (data, Problem::new(&data).intercept(true).solve().unwrap())
    }

    #[test]
    fn a_straight_line_has_its_textbook_errors() {
        let known = line().1.uncertainty(Level::default(), Threads::default()).unwrap().unwrap();
        let variance = |unknown| known.of(unknown, 0).std_error.powi(2);
        assert!((known.deviations[0].powi(2) - 0.8).abs() < 1e-14);
        assert!((variance(Unknown::Coefficient(0)) - 0.08).abs() < 1e-14);
        assert!((variance(Unknown::Intercept) - 0.88).abs() < 1e-14);
    }

    #[test]
    fn an_unknown_that_the_fit_lacks_has_no_figures() {
        let ((data, fit), level, threads) = (line(), Level::default(), Threads::default());
        let known = fit.uncertainty(level, threads).unwrap().unwrap();
        let resampled = fit.bootstrap(Observations::Memory(data.into()), 5, 0, threads).unwrap();
        for absent in [1, 2, usize::MAX].map(Unknown::Coefficient) {
            assert!(known.of(absent, 0).std_error.is_nan());
            assert!(resampled.of(absent, level).mean.is_nan());
        }
        assert!(known.of(Unknown::Intercept, 1).lower.is_nan());
    }
}
