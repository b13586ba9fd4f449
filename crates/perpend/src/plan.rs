//! The one place that picks a method, and refuses a pairing that cannot work.

use std::str::FromStr;

use crate::data::{MOST_COLUMNS, MOST_TO_FACTOR, Remembered, Shape, WIDEST_DIGEST};
use crate::error::check_count;
use crate::fit::Answer;
use crate::iterative::Direction;
use crate::oversight::Oversight;
use crate::problem::Task;
use crate::statistics::Record;
use crate::{Error, Fit, GradientDescent, Result, Settings, components, iterative, solve};

/// With more rows and more columns than this, general constraints go to ADMM first.
const LARGE: usize = 4000;

/// The search for each ball's multiplier takes some fifteen fits under the others.
const MOST_BALLS: usize = 3;

/// A projection with a basis of this many entries costs no more than a few reads of large data.
const SMALL_BASIS: usize = 3_000_000;

/// How to find the minimum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    /// An exact method wherever there is one that is affordable, and otherwise an iterative one.
    #[default]
    Auto,
    /// One factorisation, refined. It gives the rank and standard errors, and takes no constraints.
    Direct,
    /// Exact, for linear constraints, a lasso and up to three balls.
    ActiveSet,
    /// Gradient descent in any of its forms, projected onto the constraints.
    Gradient(GradientDescent),
    /// Conjugate gradient. It takes no constraints.
    ConjugateGradient,
    /// Two-metric projection, for bounds, one equality and penalties on large sparse data.
    TwoMetric,
    /// Coordinate descent with working sets, for bounds and penalties.
    Coordinate,
    /// The alternating direction method of multipliers, for any mix of constraints.
    Admm,
    /// Regression on this many principal components.
    Components(usize),
}

impl Method {
    const PLAIN: [Self; 7] = [
        Self::Auto,
        Self::Direct,
        Self::ActiveSet,
        Self::ConjugateGradient,
        Self::TwoMetric,
        Self::Coordinate,
        Self::Admm,
    ];

    /// The word that users type.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Direct => "direct",
            Self::ActiveSet => "active-set",
            Self::Gradient(descent) => descent.name(),
            Self::ConjugateGradient => "cg",
            Self::TwoMetric => "two-metric",
            Self::Coordinate => "coordinate",
            Self::Admm => "admm",
            Self::Components(_) => "components",
        }
    }

    /// The method with these changes to its gradient settings. `Auto` becomes `gd`.
    pub fn adjusted(self, adjust: impl FnOnce(&mut GradientDescent)) -> Result<Self> {
        let before =
            if let Self::Gradient(descent) = self { descent } else { GradientDescent::default() };
        let mut descent = before;
        adjust(&mut descent);
        match self {
            _ if descent == before => Ok(self),
            Self::Auto | Self::Gradient(_) => descent.check().map(|()| descent.into()),
            _ => Err(Error::unsupported(format!(
                "the method \"{}\" takes no gradient settings",
                self.name()
            ))),
        }
    }

    /// Whether it takes rows one batch at a time, so that a digest of their moments will not do.
    pub fn needs_rows(&self) -> bool {
        matches!(self, Self::Gradient(descent) if descent.batch_size.is_some())
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Gradient(descent) => descent.check(),
            Self::Components(count) => check_count("components", *count),
            _ => Ok(()),
        }
    }

    fn is_iterative(&self) -> bool {
        !matches!(self, Self::Direct | Self::ActiveSet | Self::Components(_))
    }
}

impl From<GradientDescent> for Method {
    fn from(descent: GradientDescent) -> Self {
        Self::Gradient(descent)
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        const NAMES: &str = "auto, direct, active-set, gd, sgd, minibatch, momentum, nesterov, \
                             rmsprop, adam, svrg, cg, two-metric, coordinate or admm";
        (Self::PLAIN.into_iter().find(|method| method.name() == name))
            .or_else(|| GradientDescent::named(name).map(Self::Gradient))
            .ok_or_else(|| Error::setting("method", format!("{name:?}"), NAMES))
    }
}

/// What an exact method would cost, beside reads of the rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FactorCost {
    Cheap,
    /// Worth it only if an iterative method fails.
    Costly,
    OutOfReach,
}

impl FactorCost {
    pub fn of(task: &Task<'_>) -> Self {
        let (data, Shape { rows, columns, .. }) = (task.data, task.shape);
        let is_cheap = match data.stored() {
            _ if data.is_remote() => false,
            Some(_) if columns <= rows.clamp(500, 2000) => true,
            Some(_) if columns <= MOST_TO_FACTOR => return Self::Costly,
            Some(_) => false,
            None if columns <= WIDEST_DIGEST => true,
            None if data.in_memory().is_some() => rows.min(columns) < MOST_COLUMNS,
            None => data.reader().is_none(),
        };
        if is_cheap { Self::Cheap } else { Self::OutOfReach }
    }
}

/// The best method that needs only products with the rows.
pub(crate) fn without_factor(task: &Task<'_>) -> Method {
    let Task { feasible, penalty, .. } = *task;
    // Sweeps are quicker on columns, but without a ridge they would miss the shortest answer.
    let may_sweep = penalty.has_ridge() && task.has_sparse_columns();
    if feasible.is_whole_space() && !penalty.has_lasso() && !may_sweep {
        Method::ConjugateGradient
    } else if feasible.is_region() {
        Method::TwoMetric
    } else if task.prox().is_ok_and(|prox| prox.basis <= SMALL_BASIS) {
        GradientDescent { direction: Some(Direction::Nesterov), ..GradientDescent::default() }
            .into()
    } else {
        Method::Admm
    }
}

/// The exact method that solves a task, if there is one.
pub(crate) fn exact(task: &Task<'_>) -> Option<Method> {
    match &task.feasible.members[..] {
        [] if task.feasible.is_whole_space()
            && !task.penalty.has_lasso()
            && task.start.is_none() =>
        {
            Some(Method::Direct)
        }
        [] => Some(Method::ActiveSet),
        balls if balls.len() <= MOST_BALLS && balls.iter().all(|it| it.set.ball().is_some()) => {
            Some(Method::ActiveSet)
        }
        _ => None,
    }
}

pub(crate) fn choose(task: &Task<'_>, settings: &Settings<'_>) -> Result<Method> {
    let Task { feasible, penalty, shape, .. } = *task;
    let is_large = feasible.rows.len() > 1 && shape.rows.min(shape.columns) > LARGE;
    let method = match task.method {
        Method::Auto if FactorCost::of(task) != FactorCost::Cheap => without_factor(task),
        Method::Auto => exact(task).filter(|_| !is_large).unwrap_or(Method::Admm),
        named => named,
    };
    let unconstrained =
        matches!(method, Method::Direct | Method::ConjugateGradient | Method::Components(_));
    let refused = match method {
        _ if unconstrained && !feasible.is_whole_space() => Some("constraints"),
        _ if unconstrained && penalty.has_lasso() => Some("l1 penalty"),
        Method::Direct | Method::Components(_) if task.start.is_some() => Some("start"),
        Method::Components(_) if penalty.has_ridge() => Some("l2 penalty"),
        Method::ActiveSet if exact(task).is_none() => Some("curved sets but up to three balls"),
        Method::TwoMetric if !feasible.is_region() => {
            Some("constraints but bounds and one equality")
        }
        Method::Coordinate if !feasible.is_box() => {
            Some("constraints but bounds on the coefficients")
        }
        _ => None,
    };
    let name = method.name();
    if let Some(what) = refused {
        return Err(Error::unsupported(format!(
            "the method \"{name}\" takes no {what}; use \"auto\""
        )));
    }
    match settings.iterative_only() {
        Some(what) if !method.is_iterative() => Err(Error::unsupported(format!(
            "the exact method \"{name}\" takes no {what}; use an iterative one, such as \"nesterov\""
        ))),
        _ if shape.targets > 1 && (settings.validation.is_some() || settings.keep_coef) => {
            Err(Error::unsupported("validation rows and keep_coef need a single target"))
        }
        _ => Ok(method),
    }
}

pub(crate) fn run(task: &Task<'_>, settings: &Settings<'_>) -> Result<Fit> {
    let is_unbounded = task.max_iter.is_none() && settings.iterative_only().is_none();
    if settings.method == Method::Auto
        && is_unbounded
        && task.method.is_iterative()
        && FactorCost::of(task) == FactorCost::Costly
        && let Some(method) = exact(task)
    {
        // The iterative method gets about as long as the factor would take.
        let columns = task.shape.columns;
        let read = task.data.stored().unwrap_or(0) + 50 * columns;
        let max_iter = Some((columns * columns * (20 + columns / 100) / read).max(200));
        let fit = run(&Task { max_iter, ..*task }, settings)?;
        return if fit.status.is_failure() {
            run(&Task { method, ..*task }, settings)
        } else {
            Ok(fit)
        };
    }
    match task.method {
        Method::Direct | Method::ActiveSet if solve::takes_all_targets(task) => solve::solve(task),
        Method::Direct | Method::ActiveSet => each_target(task, solve::one_target),
        Method::Components(count) => components::solve(task, count),
        _ => {
            let oversight = &Oversight::begin();
            each_target(task, |task| iterative::solve(task, settings, oversight))
        }
    }
}

fn each_target(task: &Task<'_>, solve: impl Fn(&Task<'_>) -> Result<Answer>) -> Result<Fit> {
    let mut fit = Fit::blank(task);
    if task.shape.targets == 1 {
        let data = Remembered::new(task.data);
        fit.enter(0, solve(&Task { data: &data, ..*task })?);
        fit.record = Record::of_moments(data.into_moments());
        return Ok(fit);
    }
    task.data.arrays().map_or(Ok(()), |rows| rows.dense.y.check_finite("y"))?;
    for target in 0..task.shape.targets {
        let data = task.data.one_target(target)?;
        fit.enter(
            target,
            solve(&Task { data: &*data, shape: Shape { targets: 1, ..task.shape }, ..*task })?,
        );
    }
    Ok(fit)
}
