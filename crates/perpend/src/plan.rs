//! The one place that picks a method, and refuses a pairing that cannot work.

use std::str::FromStr;

use crate::data::Shape;
use crate::error::check_count;
use crate::fit::Answer;
use crate::problem::Task;
use crate::{Dense, Error, Fit, GradientDescent, Result, Settings, components, iterative, solve};

/// With more rows and more columns than this, general constraints go to ADMM first.
const LARGE: usize = 4000;

/// The search for each ball's multiplier takes some fifteen fits under the others.
const MOST_BALLS: usize = 3;

/// How to find the minimum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    /// An exact method wherever there is one that is affordable, and otherwise ADMM.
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
    /// Coordinate descent with working sets, for bounds and penalties.
    Coordinate,
    /// The alternating direction method of multipliers, for any mix of constraints.
    Admm,
    /// Regression on this many principal components.
    Components(usize),
}

impl Method {
    const PLAIN: [Self; 6] = [
        Self::Auto,
        Self::Direct,
        Self::ActiveSet,
        Self::ConjugateGradient,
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
                             rmsprop, adam, svrg, cg, coordinate or admm";
        (Self::PLAIN.into_iter().find(|method| method.name() == name))
            .or_else(|| GradientDescent::named(name).map(Self::Gradient))
            .ok_or_else(|| Error::setting("method", format!("{name:?}"), NAMES))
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
    match task.method {
        Method::Direct | Method::ActiveSet if solve::takes_all_targets(task) => solve::solve(task),
        Method::Direct | Method::ActiveSet => each_target(task, solve::one_target),
        Method::Components(count) => components::solve(task, count),
        _ => each_target(task, |task| iterative::solve(task, settings)),
    }
}

fn each_target(task: &Task<'_>, solve: impl Fn(&Task<'_>) -> Result<Answer>) -> Result<Fit> {
    let mut fit = Fit::blank(task);
    if task.shape.targets == 1 {
        fit.enter(0, solve(task)?);
        return Ok(fit);
    }
    let refusal = || Error::unsupported("with this method, a digest may have only one target");
    let rows = task.data.in_memory().ok_or_else(refusal)?;
    rows.y.check_finite("y")?;
    for target in 0..task.shape.targets {
        let data = Dense { y: rows.y.subcolumns(target..target + 1), ..rows };
        fit.enter(
            target,
            solve(&Task { data: &data, shape: Shape { targets: 1, ..task.shape }, ..*task })?,
        );
    }
    Ok(fit)
}
