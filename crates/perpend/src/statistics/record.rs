//! What a fit remembers of its problem, so that statistics can wait until they are wanted.

use qd::Quad;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::constraint::Feasible;
use crate::data::{Moments, Precision, Spreads};
use crate::{Error, Fit, Problem, Result, Settings, Specification, Threads};

/// The moments of more columns take over 8 MB, and seconds to factorise.
pub(super) const MOST_COLUMNS: usize = 1000;

/// Those of more columns would swamp a model file.
const MOST_TO_SAVE: usize = 200;

/// It holds no rows, and takes no part in the equality of fits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The shares of the rows that were held out: for testing, and of the rest for validation.
    pub held_out: [f64; 2],
    pub(super) seed: u64,
    pub(super) specification: Option<Specification>,
    /// The sum of the weights.
    pub(super) weight: Option<f64>,
    /// Whether the rows are known to have had weights.
    pub is_weighted: bool,
    pub(super) moments: Option<Kept>,
    /// In a reweighted fit, the coefficients and then the intercept of the logarithm of the variance.
    pub(super) variance: Vec<f64>,
    /// For a curve under inequalities, the bounds of each unknown, or NaN if any limit is reached.
    pub(super) ranges: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Kept(#[serde(with = "MomentsFormat")] pub Moments);

impl PartialEq for Record {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Record {
    /// The strengths of the lasso and of the ridge.
    pub fn penalties(&self) -> Option<[f64; 2]> {
        self.specification.as_ref().map(|it| [it.l1, it.l2])
    }

    /// Keeps the moments that a solve has read anyway, if they are precise and few enough.
    pub(crate) fn of_moments(moments: Option<Moments>) -> Self {
        let is_useful =
            |it: &Moments| it.precision >= Precision::Double && it.unit.len() <= MOST_COLUMNS + 1;
        let weight = moments.as_ref().map(|moments| moments.weight);
        Self { weight, moments: moments.filter(is_useful).map(Kept), ..Self::default() }
    }

    /// At a limit, a curve's errors are those of a smaller model, whose intervals would mislead.
    pub(crate) fn of_curve(feasible: &Feasible, parameters: &[f64]) -> Self {
        if !feasible.has_inequalities() {
            return Self::default();
        }
        let bounds = (0..=parameters.len()).map(|j| feasible.region.bounds_of(j).into());
        let mut ranges: Vec<[f64; 2]> = bounds.collect();
        let is_held = feasible.holds(&[parameters, &[0.0]].concat());
        if (0..parameters.len()).any(|j| is_held[j] && ranges[j][0] < ranges[j][1]) {
            ranges.fill([f64::NAN; 2]);
        }
        Self { ranges, ..Self::default() }
    }

    /// The part that belongs in a model file, if it says anything.
    pub fn portable(&self) -> Option<Self> {
        let moments = self.moments.as_ref().filter(|it| it.0.unit.len() <= MOST_TO_SAVE + 1);
        let says_something = self.specification.is_some() || !self.ranges.is_empty();
        says_something.then(|| Self { moments: moments.cloned(), ..self.clone() })
    }

    /// For fits that come by the hundred.
    pub(crate) fn without_moments(self) -> Self {
        Self { moments: None, ..self }
    }

    /// Whether its sizes are those of `fit`, as they may not be in a damaged file.
    pub fn belongs_to(&self, fit: &Fit) -> bool {
        let width = fit.columns() + fit.outcomes.len();
        let is_whole = |Kept(it): &Kept| {
            let low = if it.precision == Precision::Extended { width * width } else { 0 };
            [it.unit.len(), it.mean.len(), it.covariance.len(), it.covariance_low.len()]
                == [width, width, width * width, low]
        };
        let fits = |length: usize| length == 0 || length == fit.columns() + 1;
        self.moments.iter().all(is_whole) && fits(self.variance.len()) && fits(self.ranges.len())
    }

    /// Empty if they are not known.
    pub fn constraints(&self) -> &[crate::Constraint] {
        self.specification.as_ref().map_or(&[], |it| &it.constraints)
    }

    /// The means and deviations of the columns of `[X y]`, if the moments were kept.
    pub fn spreads(&self) -> Option<[Vec<f64>; 2]> {
        let spreads = Spreads::of_moments(&self.moments.as_ref()?.0);
        Some([spreads.mean, spreads.deviation])
    }

    /// Whether the weights come from [`Fit::reweighted`].
    pub fn is_reweighted(&self) -> bool {
        !self.variance.is_empty()
    }
}

impl Problem<'_> {
    /// Completes the record of a fit of this problem.
    pub(crate) fn file(&self, mut fit: Fit, settings: &Settings<'_>) -> Result<Fit> {
        let is_digest = || self.data.arrays().is_none() && self.data.reader().is_none();
        if fit.record.weight.is_none() && fit.columns() <= MOST_COLUMNS && is_digest() {
            let moments = self.data.moments(Precision::Double, settings.threads)?;
            fit.record = Record::of_moments(Some(moments));
        }
        Ok(self.describe(fit, settings))
    }

    /// The part of that which reads nothing.
    pub(crate) fn describe(&self, mut fit: Fit, settings: &Settings<'_>) -> Fit {
        if let Some(rows) = self.data.arrays() {
            fit.record.weight = Some(rows.dense.tally.weight.0);
            fit.record.is_weighted = rows.dense.weights.is_some();
        }
        fit.record.seed = settings.seed;
        fit.record.specification = Some(Specification {
            intercept: self.intercept,
            l1: self.penalty.l1,
            l2: self.penalty.l2,
            standardize: self.penalty.standardize,
            penalty_weights: self.penalty.weights.map(<[f64]>::to_vec),
            constraints: self.constraints.to_vec(),
        });
        fit
    }
}

impl Specification {
    /// Whether the objective is more than the loss.
    pub(super) fn has_penalty(&self) -> bool {
        self.l1 > 0.0 || self.l2 > 0.0 || self.constraints.iter().any(|it| it.is_soft())
    }
}

impl Fit {
    pub(super) fn specification(&self) -> Result<&Specification> {
        if self.outcomes.len() > 1 {
            return Err(Error::unsupported("this needs a fit of a single target"));
        }
        self.record.specification.as_ref().ok_or_else(|| {
            Error::unsupported("this needs a linear fit that knows its constraints and penalty")
        })
    }

    /// The whole space, if the constraints are not known.
    pub(super) fn feasible(&self, threads: Threads<'_>) -> Result<Feasible> {
        Feasible::new(self.record.constraints(), self.columns(), self.has_intercept, threads)
    }

    /// The coefficients of one target, and then its intercept.
    pub(super) fn unknowns(&self, target: usize) -> Vec<f64> {
        [self.coef_of(target), &[self.outcomes[target].intercept]].concat()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Moments")]
struct MomentsFormat {
    #[serde(with = "PrecisionFormat")]
    precision: Precision,
    weight: f64,
    unit: Vec<f64>,
    #[serde(serialize_with = "write_pairs", deserialize_with = "read_pairs")]
    mean: Vec<Quad>,
    covariance: Vec<f64>,
    covariance_low: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Precision")]
enum PrecisionFormat {
    Single,
    Double,
    Extended,
}

fn write_pairs<S: Serializer>(values: &[Quad], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(|value| (value.0, value.1)))
}

fn read_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Quad>, D::Error> {
    let pairs = Vec::<(f64, f64)>::deserialize(deserializer)?;
    Ok(pairs.into_iter().map(|(high, low)| Quad(high, low)).collect())
}
