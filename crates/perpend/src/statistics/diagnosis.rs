//! What the rows say about a fit: its errors on them, and whether its assumptions hold.

use faer::Mat;

use super::covariance::Covariance;
use super::distributions::chi_squared_tail;
use super::record::MOST_COLUMNS;
use super::survey::{Survey, Tally};
use super::{Case, Errors, Level, Observations, Quality, Uncertainty, Withheld};
use crate::constraint::{Feasible, Linear};
use crate::data::{Precision, Spreads};
use crate::linalg::Real;
use crate::{Error, Fit, Result, Threads};

/// How well a fit predicts some rows.
#[derive(Clone, Debug)]
pub struct Accuracy {
    pub rows: usize,
    /// Centred with an intercept, uncentred without.
    pub r2: f64,
    /// NaN where the unknowns cannot be counted.
    pub adjusted_r2: f64,
    pub rmse: f64,
    /// The weighted mean absolute error.
    pub mae: f64,
    /// Up to 10,000 of the rows, in an order whose every beginning is spread evenly over them.
    pub sample: Vec<Case>,
}

/// A test of an assumption, which a small p value speaks against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    pub statistic: f64,
    pub p_value: f64,
}

/// Everything that one read of the rows tells. Figures that are undefined are NaN.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub uncertainty: Result<Uncertainty, Withheld>,
    pub quality: Quality,
    pub training: Accuracy,
    pub test: Option<Accuracy>,
    /// The weighted mean and population deviation of each column of `[X y]`.
    pub means: Vec<f64>,
    pub deviations: Vec<f64>,
    /// By what factor the other columns raise the variance of each coefficient. Empty for wide data.
    pub inflation: Vec<f64>,
    /// The condition number of the standardised columns.
    pub condition: f64,
    /// The RMSE when each row is predicted from the others.
    pub leave_one_out: f64,
    /// Koenker's form of the Breusch–Pagan test.
    pub equal_variance: Test,
    /// The Jarque–Bera test, and the shape of the residuals that it rests on.
    pub normality: Test,
    pub skewness: f64,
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
        self.check_rows(&training, survey.unit, &spreads)?;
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
        let is_plain = self.has_intercept && training.weighted[4] == 0.0;
        let whole = usable.ok().filter(|_| is_plain && feasible.equalities().is_empty());
        let left_out = if usable.is_ok() { training.left_out } else { f64::NAN };
        Ok(Diagnosis {
            quality: self.quality_with(known, 0, training.weighted[4]),
            uncertainty,
            inflation: covariance.as_ref().map(Covariance::inflation).unwrap_or_default(),
            condition: covariance.as_ref().map_or(f64::NAN, Covariance::condition),
            leave_one_out: (left_out / training.weighted[0]).sqrt() * survey.unit,
            equal_variance: breusch_pagan(&training, whole),
            normality,
            skewness,
            excess_kurtosis,
            influential: training
                .influential
                .clone()
                .into_cases()
                .into_iter()
                .map(in_units)
                .collect(),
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

    /// Takes all the rows as they come, with none held out.
    fn tally(&self, rows: Observations<'_>, means: &[f64], threads: Threads<'_>) -> Result<Tally> {
        let whole = Self { record: Default::default(), ..self.clone() };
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

    /// Other rows or weights would give figures that look right and are not.
    fn check_rows(&self, tally: &Tally, unit: f64, spreads: &Spreads) -> Result<()> {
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

impl Survey<'_> {
    /// The tallies of the training and the test rows, dealt as they were for `fit`.
    fn read(&self, fit: &Fit, rows: Observations<'_>, threads: Threads<'_>) -> Result<[Tally; 2]> {
        let (mut lanes, mut first) = (Vec::from_iter((0..threads.count()).map(|_| self.lane())), 0);
        rows.deal(fit, threads, &mut |window, test| {
            self.add(&mut lanes, (window, first), [window.dense.weights, test], threads)?;
            first += window.x().shape().0;
            if lanes.iter().flat_map(|lane| &lane.tallies).any(|it| it.powers[1].is_nan()) {
                window
                    .sparse
                    .map_or(Ok(()), |x| x.check_finite())
                    .and(window.dense.check_finite())?;
            }
            Ok(())
        })?;
        let merge = |[a, b]: [Tally; 2], [c, d]: [Tally; 2]| [a.merged(c), b.merged(d)];
        lanes.into_iter().map(|lane| lane.tallies).reduce(merge).ok_or(Error::NoRows)
    }
}

impl Covariance {
    fn inflation(&self) -> Vec<f64> {
        let factors = self.errors().into_iter().zip(&self.lengths);
        let factor = |(error, length): (f64, &f64)| (error * length).powi(2);
        factors.map(factor).map(|it| if it.is_nan() { f64::INFINITY } else { it }).collect()
    }

    /// The rows of F, on standardised columns, have the reciprocals of their singular values.
    fn condition(&self) -> f64 {
        let p = self.lengths.len();
        if !self.is_identified() {
            return f64::INFINITY;
        }
        let scaled = Mat::from_fn(p, self.root.ncols(), |j, k| self.root[(j, k)] * self.lengths[j]);
        let values = if p == 0 { Vec::new() } else { scaled.singular_values().unwrap_or_default() };
        // Each equality leaves a direction that cannot vary.
        let free = p.saturating_sub(self.root.ncols() - self.parameters);
        values.get(free.wrapping_sub(1)).map_or(f64::NAN, |least| values[0] / least)
    }
}

/// The roots of the diagonal of F (Σ w r² z z') F'.
fn sandwich(covariance: &Covariance, tally: &Tally, errors: Errors, unit: f64) -> Vec<f64> {
    let (rows, left) = (tally.rows as f64, tally.rows.saturating_sub(covariance.parameters) as f64);
    let correction = if errors == Errors::Hc1 { rows / left } else { 1.0 };
    let error = |(j, length): (usize, f64)| {
        let direction = covariance.root.row(j) / if length > 0.0 { length } else { 1.0 };
        length * unit * (correction * (&direction * &tally.meat * direction.transpose())).sqrt()
    };
    covariance.errors().into_iter().enumerate().map(error).collect()
}

/// The skewness, the excess kurtosis, and their test.
fn shape(tally: &Tally) -> (f64, f64, Test) {
    let rows = tally.rows as f64;
    let [mean, square, cube, fourth] = tally.powers.map(|sum| sum / rows);
    let variance = square - mean * mean;
    let skewness = (cube - 3.0 * mean * variance - mean.powi(3)) / variance.powf(1.5);
    let central = fourth - 4.0 * mean * cube + 6.0 * mean * mean * square - 3.0 * mean.powi(4);
    let excess = central / (variance * variance) - 3.0;
    let statistic = rows / 6.0 * (skewness * skewness + excess * excess / 4.0);
    (skewness, excess, Test { statistic, p_value: chi_squared_tail(statistic, 2) })
}

/// rows × R² of the squared residuals: on the `whole` design, or else on the predictions.
fn breusch_pagan(tally: &Tally, whole: Option<&Covariance>) -> Test {
    let (rows, [sum, squares, products]) = (tally.rows as f64, tally.trend);
    let mean = tally.powers[1] / rows;
    let (explained, freedom) = match whole {
        Some(it) => {
            (f64::dot(&tally.scores, &tally.scores) - rows * mean * mean, it.parameters - 1)
        }
        None => ((products - sum * mean).powi(2) / (squares - sum * sum / rows), 1),
    };
    let statistic = explained.abs() / (tally.powers[3] / rows - mean * mean);
    Test { statistic, p_value: chi_squared_tail(statistic, freedom) }
}
