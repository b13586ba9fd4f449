//! How to run a method, when to stop it, and who watches.

use crate::error::{Rule, check_count};
use crate::{Data, Error, Method, Progress, Result, Threads};

const DEFAULT_TOL: f64 = 1e-10;

/// How to run: `Settings { tol: Some(1e-6), ..Settings::default() }`.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// The method.
    pub method: Method,
    /// The largest [`Fit::optimality`](crate::Fit::optimality) that counts as optimal. The default
    /// is 1e-10.
    pub tol: Option<f64>,
    /// The most iterations, which for gradient methods are epochs. The exact methods end by
    /// themselves; for the others, the default follows an estimate of the condition number.
    pub max_iter: Option<usize>,
    /// Where to begin, for every target. It is projected onto the constraints.
    pub start: Start<'a>,
    /// The seed of shuffles and random starts.
    pub seed: u64,
    /// The threads to use, and how to interrupt them.
    pub threads: Threads<'a>,
    /// Other rules that end an iterative run.
    pub stop: Stop,
    /// Rows whose loss goes into the history, and which patience then follows.
    pub validation: Option<&'a dyn Data>,
    /// Called after each iteration. It returns whether to stop, which ends any later runs too.
    pub callback: Option<Callback<'a>>,
    /// Whether to keep the coefficients of every iteration, in [`Fit::trail`](crate::Fit::trail).
    pub keep_coef: bool,
}

/// See [`Settings::callback`].
pub type Callback<'a> = &'a (dyn Fn(&Snapshot<'_>) -> Result<bool> + Sync);

/// Where a run begins.
#[derive(Clone, Copy, Debug, Default)]
pub enum Start<'a> {
    /// At zero.
    #[default]
    Zero,
    /// At these coefficients. Without an intercept, the best one for them is taken.
    At {
        /// One for each column.
        coef: &'a [f64],
        /// The constant term.
        intercept: Option<f64>,
    },
    /// At seeded coefficients, of a size that suits the data.
    Random,
}

/// Rules that end a run as [`Stopped`](crate::Status::Stopped).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stop {
    /// The loss is at most this.
    pub loss: Option<f64>,
    /// The projected gradient, on scaled columns, is at most this long.
    pub gradient: Option<f64>,
    /// An iteration changes the loss by at most this share.
    pub change: Option<f64>,
    /// An iteration moves the scaled coefficients at most this far.
    pub step: Option<f64>,
    /// The solve, with all of its runs, has taken this many seconds.
    pub seconds: Option<f64>,
    /// This many iterations in a row have not beaten the best loss, which is then restored.
    pub patience: Option<usize>,
    /// By how much a loss must beat the best one, for `patience`.
    pub min_gain: f64,
}

/// A run after one of its iterations.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    /// Counted from one.
    pub iteration: usize,
    /// Its entry in the history.
    pub progress: Progress,
    /// One for each column.
    pub coef: &'a [f64],
    /// The constant term.
    pub intercept: f64,
}

impl Settings<'_> {
    /// The checks that need no data, for callers who want them before a long read.
    pub fn check(&self) -> Result<()> {
        Rule::PositiveShare.check("tol", self.tol)?;
        check_count("max_iter", self.max_iter)?;
        if let Start::At { coef, intercept } = self.start {
            Rule::Finite.check_each("start", coef)?;
            Rule::Finite.check("the intercept of start", intercept)?;
        }
        self.method.check()?;
        self.stop.check()
    }

    pub(crate) fn tol(&self) -> f64 {
        self.tol.unwrap_or(DEFAULT_TOL)
    }

    /// Whether the best point is that of the lowest validation loss.
    pub(crate) fn stops_early(&self) -> bool {
        self.validation.is_some() && self.stop.patience.is_some()
    }

    /// The first setting that only an iterative method can honour.
    pub(crate) fn iterative_only(&self) -> Option<&'static str> {
        let given = [
            (self.stop != Stop::default(), "stopping rule"),
            (self.validation.is_some(), "validation rows"),
            (self.callback.is_some(), "callback or progress output"),
            (self.keep_coef, "keep_coef"),
            (matches!(self.start, Start::Random), "random start"),
        ];
        given.into_iter().find_map(|(is_given, name)| is_given.then_some(name))
    }
}

impl Stop {
    fn check(&self) -> Result<()> {
        Rule::Finite.check("stop_loss", self.loss)?;
        Rule::NotNegative.check("stop_gradient", self.gradient)?;
        Rule::NotNegative.check("stop_change", self.change)?;
        Rule::NotNegative.check("stop_step", self.step)?;
        Rule::Positive.check("max_time", self.seconds)?;
        check_count("patience", self.patience)?;
        Rule::NotNegative.check("min_gain", self.min_gain)?;
        if self.min_gain > 0.0 && self.patience.is_none() {
            return Err(Error::setting(
                "min_gain",
                self.min_gain,
                "left out, or given with patience",
            ));
        }
        Ok(())
    }
}
