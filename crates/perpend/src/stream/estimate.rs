//! The coefficients at one moment, and whether the rows determine them.

use crate::{Problem, Result, Settings, Threads};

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
    pub coef: Vec<f64>,
    /// Zero in a model without one.
    pub intercept: f64,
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

    /// By the general solver. A penalty is taken to settle any tie, and a constraint none.
    pub(super) fn of(problem: &Problem<'_>, ties: Ties, threads: Threads<'_>) -> Result<Self> {
        let (shape, settings) = (problem.data.shape(), Settings { threads, ..Settings::default() });
        let unknowns = shape.columns + usize::from(problem.intercept);
        let may_tie = ties != Ties::Absent && problem.penalty.is_none();
        let (mut standing, mut fit) = (Standing::Solved, None);
        if shape.rows == 0 || may_tie && shape.rows < unknowns {
            standing = Standing::TooFewRows;
        } else if may_tie {
            let plain = problem.subject_to(&[]).solve_with(&settings)?;
            if plain.rank.is_some_and(|rank| rank < unknowns) {
                standing = Standing::Dependent;
            }
            fit = problem.constraints.is_empty().then_some(plain);
        }
        if shape.rows == 0 || standing.is_tie() && ties == Ties::Blank {
            return Ok(Self::blank(shape.columns, standing));
        }
        let fit = fit.map_or_else(|| problem.solve_with(&settings), Ok)?;
        let standing = if fit.status.is_failure() { Standing::Unsolved } else { standing };
        Ok(Self { intercept: fit.intercept(), coef: fit.coef, standing })
    }
}
