//! The coefficients at one moment, and whether the rows determine them.

use crate::data::Point;
use crate::penalty::Penalty;
use crate::{Digest, Fit, Problem, Result, Settings, Threads};

/// A zero whose slope is within this share of its lasso could leave zero at no cost.
const VERGE: f64 = 1e-6;

/// What the coefficients at one moment are worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// They are those of a fresh fit.
    Solved,
    /// There are fewer rows than unknowns, or than a window needs.
    TooFewRows,
    /// The columns depend on each other in these rows, so that answers tie.
    Dependent,
    /// The solver could not certify its best point.
    Unsolved,
    /// Gradient steps have led here.
    Approximate,
    /// The steps were too long. This is the last finite point.
    Diverged,
}

impl Standing {
    /// Every standing, in the order of their numbers.
    pub const ALL: [Self; 6] = [
        Self::Solved,
        Self::TooFewRows,
        Self::Dependent,
        Self::Unsolved,
        Self::Approximate,
        Self::Diverged,
    ];

    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Solved => "solved",
            Self::TooFewRows => "too_few_rows",
            Self::Dependent => "dependent",
            Self::Unsolved => "unsolved",
            Self::Approximate => "approximate",
            Self::Diverged => "diverged",
        }
    }

    /// What to do about it, if the method has failed.
    pub fn advice(self) -> Option<&'static str> {
        match self {
            Self::Unsolved => Some("drop nearly dependent columns, or add an l2 penalty"),
            Self::Diverged => Some("lower learning_rate, or leave it out"),
            _ => None,
        }
    }

    pub(super) fn is_tie(self) -> bool {
        matches!(self, Self::TooFewRows | Self::Dependent)
    }
}

/// The coefficients at one moment. They are NaN where there is no answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// One for each column.
    pub coef: Vec<f64>,
    /// Zero in a model without one.
    pub intercept: f64,
    /// What they are worth.
    pub standing: Standing,
}

/// What to do about answers that tie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ties {
    /// It is known that none do.
    Absent,
    Blank,
    Solve,
}

impl Estimate {
    pub(super) fn blank(columns: usize, standing: Standing) -> Self {
        Self { coef: vec![f64::NAN; columns], intercept: f64::NAN, standing }
    }

    pub(super) fn of_fit(fit: Fit, standing: Standing) -> Self {
        let standing = if fit.status.is_failure() { Standing::Unsolved } else { standing };
        Self { intercept: fit.intercept(), coef: fit.coef, standing }
    }

    /// By the general solver, on the rows of `digest`. No constraint is taken to settle a tie.
    pub(super) fn of(
        problem: &Problem<'_>,
        digest: &Digest,
        ties: Ties,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (problem, settings) =
            (problem.on(digest), &Settings { threads, ..Settings::default() });
        let (columns, penalty) = (digest.columns(), problem.penalty);
        if digest.rows() == 0 {
            return Ok(Self::blank(columns, Standing::TooFewRows));
        }
        let (standing, fit) = if ties == Ties::Absent || penalty.settles_ties(columns) {
            (Standing::Solved, None)
        } else if penalty.is_none() {
            let (standing, plain) = independence(digest, problem.intercept, settings)?;
            (standing, plain.filter(|_| problem.constraints.is_empty()))
        } else {
            let fit = problem.solve_with(settings)?;
            let loose = digest.select(&loose_columns(&problem, &fit, threads)?)?;
            (independence(&loose, problem.intercept, settings)?.0, Some(fit))
        };
        if standing.is_tie() && ties == Ties::Blank {
            return Ok(Self::blank(columns, standing));
        }
        Ok(Self::of_fit(fit.map_or_else(|| problem.solve_with(settings), Ok)?, standing))
    }
}

impl Penalty<'_> {
    /// Whether it leaves one answer on any rows, as only a ridge on every column does.
    pub(super) fn settles_ties(&self, columns: usize) -> bool {
        (0..columns).all(|j| self.ridge_root(j, 1.0) > 0.0)
    }
}

/// Whether the rows determine a plain fit, and that fit if it took one to tell.
fn independence(
    digest: &Digest,
    intercept: bool,
    settings: &Settings<'_>,
) -> Result<(Standing, Option<Fit>)> {
    let unknowns = digest.columns() + usize::from(intercept);
    if digest.rows() < unknowns {
        return Ok((Standing::TooFewRows, None));
    }
    let solve = || Problem::new(digest).intercept(intercept).solve_with(settings);
    let plain = (digest.columns() > 0).then(solve).transpose()?;
    let is_short = plain.as_ref().and_then(|fit| fit.rank).is_some_and(|rank| rank < unknowns);
    Ok((if is_short { Standing::Dependent } else { Standing::Solved }, plain))
}

/// The columns among which the answers to a penalised problem can differ: those without a ridge,
/// less those that a lasso holds firmly at zero.
fn loose_columns(
    problem: &Problem<'_>,
    fit: &Fit,
    threads: Threads<'_>,
) -> Result<Vec<Option<usize>>> {
    let (Problem { data, penalty, .. }, columns) = (problem, fit.columns());
    let spreads = data.spreads(threads)?;
    let (coef, unit) = (&fit.coef[..], &spreads.units());
    let found =
        data.residuals(Point { target: 0, coef, intercept: fit.intercept(), unit }, threads)?;
    let is_loose = |&j: &usize| {
        let pull = found.correlation[j].0.abs() * unit[j] * unit[columns];
        let is_on_verge = (pull / penalty.lasso(j, spreads.deviation[j]) - 1.0).abs() <= VERGE;
        penalty.ridge_root(j, 1.0) == 0.0
            && (coef[j] != 0.0 || penalty.lasso(j, 1.0) == 0.0 || is_on_verge)
    };
    Ok((0..columns).filter(is_loose).map(Some).collect())
}
