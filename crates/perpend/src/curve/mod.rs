//! Nonlinear least squares: minimise Σ w (y − f(b))² / (2 Σ w) under linear constraints on b.
//!
//! Each step is a linear problem on the products of [J r], solved by the same factor and the same
//! active-set method as any other. The certificate is the gain of an undamped step.

mod appeal;
mod compiled;
mod covariance;
mod descent;
mod ending;
mod job;
mod linear;
mod opaque;
mod scaled;
mod step;
mod target;

use std::str::FromStr;
use std::time::Instant;

use compiled::Compiled;
use fastrand::Rng;
use job::Job;
use linear::Linearise;
use opaque::Opaque;
use target::Target;
pub use target::curve_r2;

use crate::constraint::{Feasible, Region};
use crate::error::{Rule, check_count};
use crate::random::normal;
use crate::{Constraint, Error, Expression, Fit, Method, Result, Settings, Start};

const DEFAULT_LIMIT: usize = 2_000;
const MOST_PARAMETERS: usize = 1_000;

/// Takes the parameters, and writes the model's value in each row. As a Jacobian, it writes the
/// derivatives by the first parameter in each row, then those by the second, and so on.
pub type CurveFunction<'a> = &'a dyn Fn(&[f64], &mut [f64]) -> Result<()>;

/// A model to fit to a response.
///
/// ```
/// use perpend::{Curve, Expression, Function, Settings, Status};
///
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0], [8.0, 4.0, 2.0, 1.0]);
/// let [height, rate] = [0, 1].map(Expression::parameter);
/// let decay = height * (-rate * Expression::column(0)).apply(Function::Exp);
/// let fit = Curve::new(&decay, &[&x], &y).fit(&[1.0, 1.0], &Settings::default())?.fit;
///
/// assert_eq!(fit.status, Status::Optimal);
/// assert!((fit.coef[1] - 2f64.ln()).abs() < 1e-12);
/// # Ok::<(), perpend::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Curve<'a> {
    model: Model<'a>,
    y: &'a [f64],
    weights: Option<&'a [f64]>,
    constraints: &'a [Constraint],
    search: CurveSearch,
}

#[derive(Clone, Copy)]
enum Model<'a> {
    Expression(&'a Expression, &'a [&'a [f64]]),
    Function(CurveFunction<'a>, Option<CurveFunction<'a>>),
}

/// How to look for the minimum of a [`Curve`].
#[derive(Clone, Copy, Debug)]
pub struct CurveSearch {
    /// How each step is found.
    pub method: CurveMethod,
    /// The runs: one from the start, and the others from seeded points.
    pub starts: usize,
    /// Those points are the start times exp(spread · normal). By default the spread is 1, and a
    /// parameter with two bounds is drawn evenly between them.
    pub spread: Option<f64>,
}

/// How a step toward the minimum of a [`Curve`] is found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CurveMethod {
    /// Damps each step for as long as the linearisation predicts it badly.
    #[default]
    LevenbergMarquardt,
    /// Takes the undamped step, or half of it, or a quarter, and so on.
    GaussNewton,
}

/// The parameters are the coefficients of the fit, and its R² is centred.
#[derive(Clone, Debug)]
pub struct CurveFit {
    /// `Optimal` says that the point is stationary. `dependent` lists the parameters that the data
    /// cannot determine.
    pub fit: Fit,
    /// p × p, with active constraints taken as equalities. `None` with soft ones, or unsolved.
    pub covariance: Option<Vec<f64>>,
}

impl<'a> Curve<'a> {
    /// An expression of these columns. Its derivatives are exact, and never held for all rows.
    pub fn new(model: &'a Expression, columns: &'a [&'a [f64]], y: &'a [f64]) -> Self {
        Self::of(Model::Expression(model, columns), y)
    }

    /// Any function. Without a Jacobian, it gets differences that suit the precision of its values.
    pub fn of_function(
        values: CurveFunction<'a>,
        jacobian: Option<CurveFunction<'a>>,
        y: &'a [f64],
    ) -> Self {
        Self::of(Model::Function(values, jacobian), y)
    }

    fn of(model: Model<'a>, y: &'a [f64]) -> Self {
        Self { model, y, weights: None, constraints: &[], search: CurveSearch::default() }
    }

    /// A weight for each row: 0 drops it, and 2 repeats it.
    pub fn weighted(self, weights: impl Into<Option<&'a [f64]>>) -> Self {
        Self { weights: weights.into(), ..self }
    }

    /// Bounds and linear rows. Equal bounds fix a parameter.
    pub fn subject_to(self, constraints: &'a [Constraint]) -> Self {
        Self { constraints, ..self }
    }

    /// The method, and any further starts.
    pub fn search(self, search: CurveSearch) -> Self {
        Self { search, ..self }
    }

    /// Fits from the feasible point nearest `start`. Of the settings, it takes `tol`, `max_iter`
    /// for each run, `seed`, `keep_coef` and `threads`.
    pub fn fit(&self, start: &[f64], settings: &Settings<'_>) -> Result<CurveFit> {
        let (began, threads) = (Instant::now(), settings.threads);
        self.search.check(start, settings)?;
        let feasible = &Feasible::new(self.constraints, start.len(), false, threads)?;
        if let Some(member) = feasible.members.first() {
            let problem = "a curve takes only bounds and linear constraints";
            return Err(Error::unsupported(format!(
                "{problem}, and `{}` is neither",
                member.label
            )));
        }
        let (target, region, rows) =
            (&Target::new(self.y, self.weights)?, &feasible.region, feasible.all_rows());
        let moving =
            &Vec::from_iter((0..start.len()).filter(|&j| region.lower[j] < region.upper[j]));
        let model: &dyn Linearise = match self.model {
            Model::Expression(expression, columns) => {
                expression.check(columns, self.y.len(), start.len())?;
                &Compiled::new(expression, columns, target, moving, threads)
            }
            Model::Function(values, jacobian) => {
                &Opaque::new(values, jacobian, target, region, moving)
            }
        };
        let is_bounded = |&j: &usize| region.lower[j].is_finite() || region.upper[j].is_finite();
        let job = Job {
            model,
            target,
            feasible,
            is_constrained: !rows.is_empty() || moving.iter().any(is_bounded),
            rows,
            moving,
            method: self.search.method,
            tol: settings.tol(),
            keeps_trail: settings.keep_coef,
            limit: settings.max_iter.unwrap_or(DEFAULT_LIMIT),
            threads,
        };

        let first = job.enter(start)?.map_or_else(|| job.refuse_start(start), Ok)?;
        let (mut best, rng) = (job.solve_from(first, began)?, &mut Rng::with_seed(settings.seed));
        for _ in 1..self.search.starts {
            threads.check()?;
            if let Some(site) = job.enter(&self.search.draw(start, region, rng))? {
                best = best.or_better(job.solve_from(site, began)?);
            }
        }
        Ok(job.report(best))
    }
}

impl Default for CurveSearch {
    fn default() -> Self {
        Self { method: CurveMethod::default(), starts: 1, spread: None }
    }
}

impl CurveSearch {
    /// The checks that need no data, for callers who want them before a long read.
    pub fn check(&self, start: &[f64], settings: &Settings<'_>) -> Result<()> {
        settings.check()?;
        if !(1..=MOST_PARAMETERS).contains(&start.len()) {
            return Err(Error::setting("the number of parameters", start.len(), "from 1 to 1000"));
        }
        Rule::Finite.check_each("start", start)?;
        check_count("starts", self.starts)?;
        Rule::Positive.check("spread", self.spread)?;
        let refused = [
            (self.spread.is_some() && self.starts == 1, "spread without starts"),
            (settings.method != Method::Auto, "linear method"),
            (!matches!(settings.start, Start::Zero), "second start"),
        ];
        let refused = refused.into_iter().find_map(|(is_given, what)| is_given.then_some(what));
        let refusal = |what| Err(Error::unsupported(format!("a curve takes no {what}")));
        refused
            .or(Settings { keep_coef: false, ..*settings }.iterative_only())
            .map_or(Ok(()), refusal)
    }

    fn draw(&self, start: &[f64], region: &Region, rng: &mut Rng) -> Vec<f64> {
        let draw = |(&start, (lower, upper)): (&f64, (f64, f64))| match self.spread {
            None if (upper - lower).is_finite() => lower + (upper - lower) * rng.f64(),
            spread if start == 0.0 => spread.unwrap_or(1.0) * normal(rng),
            spread => start * (spread.unwrap_or(1.0) * normal(rng)).exp(),
        };
        start.iter().zip(region.bounds()).map(draw).collect()
    }
}

impl CurveMethod {
    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::LevenbergMarquardt => "levenberg-marquardt",
            Self::GaussNewton => "gauss-newton",
        }
    }
}

impl FromStr for CurveMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        const NAMES: &str = "auto, levenberg-marquardt (lm) or gauss-newton (gn)";
        match name {
            "auto" | "levenberg-marquardt" | "lm" => Ok(Self::LevenbergMarquardt),
            "gauss-newton" | "gn" => Ok(Self::GaussNewton),
            _ => Err(Error::setting("method", format!("{name:?}"), NAMES)),
        }
    }
}

/// In some rows of [J r], the first in which r is not finite or else, with its column, J.
fn first_undefined(columns: &[&[f64]]) -> Option<(usize, Option<usize>)> {
    let first = |column: &&[f64]| column.iter().position(|value| !value.is_finite());
    let (residuals, slopes) = columns.split_last()?;
    let of_slopes = slopes.iter().enumerate().filter_map(|(k, it)| Some((first(it)?, Some(k))));
    first(residuals).map(|row| (row, None)).or_else(|| of_slopes.min())
}
