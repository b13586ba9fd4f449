//! Fits along a grid of penalties, or as one limit moves. The rows are read once for all of them.

use crate::data::{Point, Remembered};
use crate::error::Rule;
use crate::fit::Answer;
use crate::plan::FactorCost;
use crate::problem::Task;
use crate::{Binding, Constraint, Error, Fit, Method, Problem, Result, Settings, Start, solve};

const GRID_SIZE: usize = 100;

/// With both penalties on a grid, the ridge gets this few.
const COARSE_GRID_SIZE: usize = 9;

/// The values that one penalty takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Strengths {
    /// The problem's own.
    #[default]
    Fixed,
    /// These, in this order.
    Given(Vec<f64>),
    /// A falling geometric grid, from where the penalty leaves nothing to where it hardly matters.
    Auto,
}

/// Every pair of the two, with the lasso varying fastest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    /// The strengths of the lasso.
    pub l1: Strengths,
    /// The strengths of the ridge.
    pub l2: Strengths,
}

/// One fit for each pair of strengths. They keep no history.
#[derive(Clone, Debug)]
pub struct Path {
    /// The strengths of the lasso.
    pub l1: Vec<f64>,
    /// The strengths of the ridge.
    pub l2: Vec<f64>,
    /// In the same order.
    pub fits: Vec<Fit>,
}

/// The fit at one limit of a sweep, and what the constraints did to it.
#[derive(Clone, Debug)]
pub struct Refit {
    /// The fit under that limit.
    pub fit: Fit,
    /// The constraints that hold it back.
    pub bindings: Vec<Binding>,
}

impl Problem<'_> {
    /// Solves at every point of the grid, from the strongest lasso down, each from the last answer.
    pub fn path(&self, grid: &Grid, settings: &Settings<'_>) -> Result<Path> {
        let data = &Remembered::new(self.data);
        let (l1, l2) = self.on(data).strengths(grid, settings)?;
        self.on(data).follow(&l1, &l2, settings)
    }

    /// Refits with the constraints that `at` makes of each limit added. A limit that cannot be met
    /// gives `None`.
    pub fn sweep<E: From<Error>>(
        &self,
        limits: &[f64],
        at: impl Fn(f64) -> Result<Vec<Constraint>, E>,
        settings: &Settings<'_>,
    ) -> Result<Vec<Option<Refit>>, E> {
        Rule::Finite.check_each("limits", limits)?;
        let data = &Remembered::new(self.data);
        let refit = |&limit: &f64| {
            let constraints = [self.constraints, &at(limit)?].concat();
            match self.on(data).subject_to(&constraints).solve_with(settings) {
                Err(Error::Infeasible { .. }) => Ok(None),
                fit => fit
                    .map(|fit| Some(Refit { bindings: fit.bindings(&constraints), fit }))
                    .map_err(E::from),
            }
        };
        limits.iter().map(refit).collect()
    }

    pub(super) fn follow(&self, l1: &[f64], l2: &[f64], settings: &Settings<'_>) -> Result<Path> {
        let mut path = Path { l1: l1.repeat(l2.len()), l2: Vec::new(), fits: Vec::new() };
        let mut order = Vec::from_iter(0..l1.len());
        order.sort_by(|&a, &b| l1[b].total_cmp(&l1[a]));
        let falling = Vec::from_iter(order.iter().map(|&k| l1[k]));
        let mut ridges = if l1 == [0.0] { self.ridges(l2, settings)? } else { Vec::new() };
        for (k, &l2) in l2.iter().enumerate() {
            let fits = match ridges.get_mut(k).and_then(Option::take) {
                Some(fit) => vec![fit],
                None => self.l2(l2).descend(&falling, settings)?,
            };
            let mut fits = Vec::from_iter(order.iter().zip(fits));
            fits.sort_by_key(|it| it.0);
            path.fits.extend(fits.into_iter().map(|it| it.1));
            path.l2.resize(path.fits.len(), l2);
        }
        Ok(path)
    }

    /// Those fits of a plain ridge that come quicker together than one by one.
    fn ridges(&self, strengths: &[f64], settings: &Settings<'_>) -> Result<Vec<Option<Fit>>> {
        let positive = Vec::from_iter(strengths.iter().copied().filter(|&l2| l2 > 0.0));
        self.l1(0.0).l2(strengths[0]).with_task(settings, |task| {
            if !task.is_direct() || task.max_iter == Some(0) {
                return Ok(Vec::new());
            }
            let mut answers = solve::ridge_path(task, &positive)?.into_iter();
            let fit = |&l2: &f64| {
                let answer = if l2 > 0.0 { answers.next().flatten()? } else { return None };
                Some(self.l1(0.0).l2(l2).fit_of(answer, task, settings))
            };
            Ok(strengths.iter().map(fit).collect())
        })
    }

    fn fit_of(&self, answer: Answer, task: &Task<'_>, settings: &Settings<'_>) -> Fit {
        let mut fit = Fit::blank(task);
        fit.enter(0, answer);
        self.describe(fit, settings)
    }

    fn descend(&self, falling: &[f64], settings: &Settings<'_>) -> Result<Vec<Fit>> {
        let positive = &falling[..falling.partition_point(|&l1| l1 > 0.0)];
        let mut fits = self.l1(falling[0]).with_task(settings, |task| {
            if task.method != Method::ActiveSet
                || !task.feasible.members.is_empty()
                || positive.len() < 2
            {
                return Ok(Vec::new());
            }
            let into_fit = |(answer, &l1)| self.l1(l1).fit_of(answer, task, settings);
            Ok(solve::lasso_path(task, positive)?.into_iter().zip(positive).map(into_fit).collect())
        })?;
        for &l1 in &falling[fits.len()..] {
            let start = match fits.last().filter(|_| l1 > 0.0) {
                Some(last) => Start::At { coef: &last.coef, intercept: Some(last.intercept()) },
                None => settings.start,
            };
            let fit = self.l1(l1).solve_with(&Settings { start, ..*settings })?;
            fits.push(Fit { history: Vec::new(), record: fit.record.without_moments(), ..fit });
        }
        Ok(fits)
    }

    pub(super) fn strengths(
        &self,
        grid: &Grid,
        settings: &Settings<'_>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        if self.data.shape().targets != 1 {
            return Err(Error::unsupported("paths and cross-validation need a single target"));
        }
        let both = grid.l1 != Strengths::Fixed && grid.l2 != Strengths::Fixed;
        let list = |name,
                    strengths: &Strengths,
                    own,
                    auto: &dyn Fn(&Task<'_>) -> Result<Vec<f64>>| match strengths
        {
            Strengths::Fixed => Ok(vec![own]),
            Strengths::Given(given) if given.is_empty() => {
                Err(Error::Shape(format!("{name} has no strengths")))
            }
            Strengths::Given(given) => {
                Rule::NotNegative.check_each(name, given).map(|()| given.clone())
            }
            Strengths::Auto => {
                self.with_task(&Settings { threads: settings.threads, ..Settings::default() }, auto)
            }
        };
        let count = if both { COARSE_GRID_SIZE } else { GRID_SIZE };
        let l1 = list("l1", &grid.l1, self.penalty.l1, &|task| self.lasso_grid(task))?;
        Ok((l1, list("l2", &grid.l2, self.penalty.l2, &|task| ridge_grid(task, count))?))
    }

    /// It starts at the largest slope of the fit whose penalised coefficients are as near zero as
    /// they can be.
    fn lasso_grid(&self, task: &Task<'_>) -> Result<Vec<f64>> {
        let Task { data, shape, threads, .. } = *task;
        if shape.columns <= shape.rows && FactorCost::of(task) == FactorCost::Cheap {
            data.moments(crate::data::Precision::Double, threads)?;
        }
        let (spreads, columns) = (data.spreads(threads)?, shape.columns);
        let (unit, per_strength) = (&spreads.units(), self.l1(1.0).penalty);
        let steepest = |coef: &[f64], intercept: f64| -> Result<f64> {
            let found = data.residuals(Point { target: 0, coef, intercept, unit }, threads)?;
            let level = |j: usize| {
                if task.intercept { spreads.mean[j] / unit[j] * found.mean.0 } else { 0.0 }
            };
            let ratio = |j: usize| {
                (found.correlation[j].0 - level(j)).abs() * unit[j] * unit[columns]
                    / per_strength.lasso(j, spreads.deviation[j])
            };
            Ok((0..columns).map(ratio).filter(|ratio| ratio.is_finite()).fold(0.0, f64::max))
        };
        let mut top = steepest(
            &vec![0.0; columns],
            if task.intercept { spreads.mean[columns] } else { 0.0 },
        )?;
        if top > 0.0 && (!task.feasible.is_whole_space() || task.penalty.weights.is_some()) {
            let empty =
                self.l1(1e3 * top).solve_with(&Settings { threads, ..Settings::default() })?;
            top = Some(steepest(&empty.coef, empty.intercept())?)
                .filter(|&it| it > 0.0)
                .unwrap_or(top);
        }
        let top = if top > 0.0 { top * (1.0 + 1e-9) } else { 1.0 };
        Ok(geometric(top, top * if shape.rows > columns { 1e-4 } else { 1e-2 }, GRID_SIZE))
    }
}

/// From far above the variance of every column to far below, as the penalty sees them.
fn ridge_grid(task: &Task<'_>, count: usize) -> Result<Vec<f64>> {
    let spreads = task.data.spreads(task.threads)?;
    let per_strength = crate::penalty::Penalty { l2: 1.0, ..task.penalty };
    let variance = |j: usize| {
        (spreads.deviation[j] / per_strength.ridge_root(j, spreads.deviation[j])).powi(2)
    };
    let variances = (0..task.shape.columns).map(variance).filter(|variance| variance.is_normal());
    let (least, most) = variances
        .fold(None, |range, v| {
            Some(range.map_or((v, v), |(a, b): (f64, f64)| (a.min(v), b.max(v))))
        })
        .unwrap_or((1.0, 1.0));
    Ok(geometric(1e3 * most, 1e-5 * least, count))
}

fn geometric(first: f64, last: f64, count: usize) -> Vec<f64> {
    (0..count).map(|k| first * (last / first).powf(k as f64 / (count - 1) as f64)).collect()
}
