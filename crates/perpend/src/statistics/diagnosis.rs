//! What the rows say about a fit: its errors on them, and whether its assumptions hold.

use super::assumptions::{breusch_pagan, sandwich, shape};
use super::covariance::Covariance;
use super::record::MOST_COLUMNS;
use super::survey::Survey;
use super::tally::Tally;
use super::{Case, Errors, Level, Observations, Quality, Test, Uncertainty, Withheld};
use crate::constraint::{Feasible, Linear};
use crate::data::{Precision, Spreads};
use crate::{Arrays, Data, Error, Fit, Result, Threads};

/// How well a fit predicts some rows.
#[derive(Clone, Debug)]
pub struct Accuracy {
    /// Those of positive weight.
    pub rows: usize,
    /// Centred with an intercept, uncentred without.
    pub r2: f64,
    /// NaN where the unknowns cannot be counted.
    pub adjusted_r2: f64,
    /// The root of the weighted mean squared error.
    pub rmse: f64,
    /// The weighted mean absolute error.
    pub mae: f64,
    /// Up to 10,000 of the rows, in an order whose every beginning is spread evenly over them.
    pub sample: Vec<Case>,
}

/// Everything that one read of the rows tells. Figures that are undefined are NaN.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The errors and intervals, or why there are none.
    pub uncertainty: Result<Uncertainty, Withheld>,
    /// The figures of merit.
    pub quality: Quality,
    /// On the rows that were fitted.
    pub training: Accuracy,
    /// On the test rows, if there are any.
    pub test: Option<Accuracy>,
    /// The weighted mean of each column of `[X y]`.
    pub means: Vec<f64>,
    /// The weighted population deviation of each.
    pub deviations: Vec<f64>,
    /// By what factor the other columns raise the variance of each coefficient. Empty for wide data.
    pub inflation: Vec<f64>,
    /// The condition number of the standardised columns.
    pub condition: f64,
    /// The RMSE when each row is predicted from the others.
    pub leave_one_out: f64,
    /// Koenker's form of the Breusch–Pagan test.
    pub equal_variance: Test,
    /// The Jarque–Bera test.
    pub normality: Test,
    /// That of the residuals.
    pub skewness: f64,
    /// Their kurtosis, less 3.
    pub excess_kurtosis: f64,
    /// The ten rows of the largest Cook's distance, from the largest down.
    pub influential: Vec<Case>,
}

impl Fit {
    /// Reads the rows that this was fitted to, with any that were held out, and perhaps `test` rows.
    pub fn diagnose(
        &self,
        rows: Observations<'_>,
        test: Option<Observations<'_>>,
        (errors, level): (Errors, Level),
        threads: Threads<'_>,
    ) -> Result<Diagnosis> {
        if test.is_some() && self.record.held_out[0] > 0.0 {
            return Err(Error::unsupported("this fit has test rows already, from test_size"));
        }
        let feasible = self.feasible(threads)?;
        let covariance = self.covariance_of(Some(rows), &feasible.equalities(), threads)?;
        let spreads = match &self.record.moments {
            Some(kept) => Spreads::of_moments(&kept.0),
            None => rows.with_training(self, threads, |data| data.spreads(threads))?,
        };
        let usable = self.usable(covariance.as_ref(), &feasible);
        if let (Err(reason), true) = (usable, errors != Errors::Classical) {
            return Err(Error::Unsupported(format!("this fit has no robust errors: {reason}")));
        }
        let survey = Survey::new(self, usable.ok(), errors, &spreads.mean);
        let [training, held_out] = survey.read(self, rows, threads)?;
        self.check_rows(&training, &spreads)?;
        let test = match test {
            Some(rows) => Some(self.tally(rows, &spreads.mean, threads)?),
            None => (held_out.rows > 0).then_some(held_out),
        };

        let uncertainty = match usable {
            Ok(covariance) if self.inference.is_none() || errors != Errors::Classical => {
                let robust = (errors != Errors::Classical)
                    .then(|| (errors, sandwich(covariance, &training, errors, survey.unit)));
                Ok(Uncertainty::from_covariance(
                    self,
                    (covariance, &feasible),
                    robust,
                    level,
                    threads,
                )?)
            }
            Err(reason) if self.inference.is_none() => Err(reason),
            _ => self.uncertainty(level, threads)?,
        };
        let known = uncertainty.as_ref().ok();
        let parameters = known.map_or(f64::NAN, |it| (self.rows - it.degrees_of_freedom) as f64);
        let deviation = known.map_or(f64::NAN, |it| it.deviations[0]);
        let per_distance = (survey.unit / deviation).powi(2) / parameters;
        let in_units = |case: Case| Case { distance: case.distance * per_distance, ..case };
        let accuracy = |tally: Tally| self.accuracy(tally, &survey, parameters, in_units);
        let (skewness, excess_kurtosis, normality) = shape(&training);
        let is_plain = self.has_intercept && !training.is_weighted;
        let whole = usable.ok().filter(|_| is_plain && feasible.equalities().is_empty());
        let left_out =
            if deviation.is_nan() || usable.is_err() { f64::NAN } else { training.left_out };
        let influential = training.influential.clone().into_cases().into_iter().map(in_units);
        Ok(Diagnosis {
            quality: self.quality_with(known, 0, training.weighted[4]),
            uncertainty,
            inflation: covariance.as_ref().map(Covariance::inflation).unwrap_or_default(),
            condition: covariance.as_ref().map_or(f64::NAN, |it| it.condition(threads)),
            leave_one_out: (left_out / training.weighted[0]).sqrt() * survey.unit,
            equal_variance: breusch_pagan(&training, whole),
            normality,
            skewness,
            excess_kurtosis,
            influential: influential.filter(|case| !case.distance.is_nan()).collect(),
            training: accuracy(training),
            test: test.map(accuracy),
            means: spreads.mean,
            deviations: spreads.deviation,
        })
    }

    /// Up to 10,000 of any rows, with their predictions, as in [`Accuracy::sample`].
    pub fn sample(&self, rows: Observations<'_>, threads: Threads<'_>) -> Result<Vec<Case>> {
        Ok(self.tally(rows, &[], threads)?.sample.into_cases())
    }

    /// Takes all the rows as they come, however many, with none held out.
    fn tally(&self, rows: Observations<'_>, means: &[f64], threads: Threads<'_>) -> Result<Tally> {
        let whole = Self { record: Default::default(), rows: 0, ..self.clone() };
        let [tally, _] =
            Survey::new(self, None, Errors::Classical, means).read(&whole, rows, threads)?;
        if tally.rows == 0 { Err(Error::NoRows) } else { Ok(tally) }
    }

    /// From the remembered moments if they are precise enough, or there are no rows.
    pub(super) fn covariance_of(
        &self,
        rows: Option<Observations<'_>>,
        equalities: &[Linear],
        threads: Threads<'_>,
    ) -> Result<Option<Covariance>> {
        let is_wide = self.columns() > MOST_COLUMNS.min(self.rows + equalities.len());
        if is_wide || self.outcomes.len() > 1 || self.record.specification.is_none() {
            return Ok(None);
        }
        let factorise = |moments: &_| Covariance::new(self, moments, equalities, threads);
        let known = self.record.moments.as_ref().map(|kept| factorise(&kept.0)).transpose()?;
        let Some(rows) = rows.filter(|_| !known.as_ref().is_some_and(Covariance::is_precise))
        else {
            return Ok(known);
        };
        rows.with_training(self, threads, |data| {
            match factorise(&data.moments(Precision::Double, threads)?)? {
                rounded if rounded.is_precise() => Ok(Some(rounded)),
                _ => factorise(&data.moments(Precision::Extended, threads)?).map(Some),
            }
        })
    }

    fn usable<'c>(
        &self,
        covariance: Option<&'c Covariance>,
        feasible: &Feasible,
    ) -> Result<&'c Covariance, Withheld> {
        let bar = self.bar_to_intervals().or_else(|| covariance?.bar_to_intervals(feasible));
        bar.map_or(covariance.ok_or(Withheld::NotIdentified), Err)
    }

    /// Fails unless these are the training rows, with their weights.
    pub(super) fn recognise(&self, rows: Arrays<'_>, threads: Threads<'_>) -> Result<()> {
        let tally = self.tally(Observations::Memory(rows), &[], threads)?;
        self.check_rows(&tally, &rows.spreads(threads)?)
    }

    /// Other rows or weights would give figures that look right and are not.
    fn check_rows(&self, tally: &Tally, spreads: &Spreads) -> Result<()> {
        let unit = Survey::unit_of(self);
        let (found, fitted) = (tally.powers[1].sqrt() * unit, self.outcomes[0].rss.sqrt());
        let rounding =
            (spreads.rounding_cost(&self.coef, self.intercept()) * spreads.weight).sqrt();
        let allowed = 1e-4 * fitted + 1e-7 * (spreads.target_square() * spreads.weight).sqrt();
        if tally.rows == self.rows && (found - fitted).abs() <= allowed + 100.0 * rounding {
            return Ok(());
        }
        Err(Error::Shape(format!(
            "these are not the rows and weights of the fit: {} rows leave a residual sum of squares \
             of {:.6e}, where its {} left {:.6e}; give other rows as test rows",
            tally.rows,
            found * found,
            self.rows,
            fitted * fitted,
        )))
    }

    fn accuracy(
        &self,
        tally: Tally,
        survey: &Survey<'_>,
        parameters: f64,
        in_units: impl Fn(Case) -> Case,
    ) -> Accuracy {
        let ([weight, absolute, sum, squares, _], rows) = (tally.weighted, tally.rows as f64);
        let mean =
            if self.has_intercept { 0.0 } else { sum / weight + survey.origin / survey.unit };
        let total = squares - sum * sum / weight + weight * mean * mean;
        let unexplained = if total > 0.0 { tally.powers[1] / total } else { f64::NAN };
        let left = if rows > parameters { rows - parameters } else { f64::NAN };
        Accuracy {
            rows: tally.rows,
            r2: 1.0 - unexplained,
            adjusted_r2: 1.0 - unexplained * (rows - f64::from(self.has_intercept)) / left,
            rmse: (tally.powers[1] / weight).sqrt() * survey.unit,
            mae: absolute / weight * survey.unit,
            sample: tally.sample.into_cases().into_iter().map(in_units).collect(),
        }
    }
}
