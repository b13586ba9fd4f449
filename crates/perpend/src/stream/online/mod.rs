//! A fit that rows update as they arrive.

mod batch;
mod gradient;
mod recursive;
mod settings;
mod triangle;
mod window;

use std::sync::OnceLock;

use batch::{Batch, check_design};
use gradient::Gradient;
use recursive::Recursive;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use settings::Memory;
use window::Window;

use super::estimate::Ties;
use super::{Estimate, Standing, Trace};
use crate::predict::predict_row;
use crate::{AnyMatrix, Arrays, Digest, Error, Fit, Result, Settings, Specification, Threads};

/// Up to about this many multiplications, an update is over before anyone could interrupt it.
const BRIEF: usize = 1 << 22;

/// Least squares on a stream. A bad batch, or an interruption, leaves it as it was.
///
/// Its state is serialisable, and resumes bit for bit.
///
/// ```
/// use perpend::{Dense, Matrix, Memory, Online, Specification, Threads};
///
/// let (halving, threads) = (Memory::Recursive { forgetting: 0.5 }, Threads::default());
/// let mut online = Online::new(1, Specification::default(), halving)?;
/// online.update(Dense::new(Matrix::column(&[1.0, 1.0]), Matrix::column(&[0.0, 3.0]))?, threads)?;
/// assert!((online.estimate(threads)?.coef[0] - 2.0).abs() < 1e-14);
/// # Ok::<(), perpend::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Online {
    columns: usize,
    specification: Specification,
    rows: usize,
    state: State,
    /// Whether the coefficients can be found first, and the intercept from them.
    #[serde(skip)]
    is_separable: bool,
    #[serde(skip)]
    estimate: OnceLock<Estimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum State {
    Recursive(Recursive),
    Window(Window),
    Gradient(Box<Gradient>),
}

impl Online {
    /// A fit of no rows yet.
    pub fn new(columns: usize, specification: Specification, memory: Memory) -> Result<Self> {
        let feasible = specification.check(columns, &memory)?;
        // The state, and the copy that an update falls back on.
        let is_square = matches!(memory, Memory::Recursive { .. });
        crate::memory::check_room([columns, if is_square { columns + 16 } else { 16 }])?;
        let is_separable = specification.is_separable(&feasible);
        let state = match memory {
            Memory::Recursive { forgetting } => {
                State::Recursive(Recursive::new(columns, forgetting))
            }
            Memory::Window(rolling) => State::Window(Window::new(rolling)),
            Memory::Gradient { forgetting, learning_rate, decay } => {
                let rate = learning_rate.map(|rate| (rate, decay));
                State::Gradient(Gradient::new(&specification, feasible, forgetting, rate)?.into())
            }
        };
        Ok(Self { columns, specification, rows: 0, state, is_separable, estimate: OnceLock::new() })
    }

    /// The number of columns of X.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of rows that it has taken in, whatever their weights.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// What it minimises.
    pub fn specification(&self) -> &Specification {
        &self.specification
    }

    /// What it keeps of its rows.
    pub fn memory(&self) -> Memory {
        match &self.state {
            State::Recursive(recursive) => recursive.memory(),
            State::Window(window) => Memory::Window(window.rolling),
            State::Gradient(gradient) => gradient.memory(),
        }
    }

    /// About how many multiplications an update with these rows takes.
    pub fn cost(&self, x: AnyMatrix<'_>) -> usize {
        let (rows, columns) = x.shape();
        match (&self.state, x) {
            (State::Gradient(gradient), AnyMatrix::Sparse(x)) if gradient.is_local() => {
                64 * (rows + x.entries())
            }
            (State::Recursive(_), _) => rows.saturating_mul((columns + 16).pow(2)),
            _ => rows.saturating_mul(16 * (columns + 1)),
        }
    }

    /// At most about how many the estimate takes.
    pub fn cost_of_estimate(&self) -> usize {
        let rows = match &self.state {
            _ if self.estimate.get().is_some() => 0,
            State::Gradient(_) => return self.columns,
            State::Recursive(_) => self.columns,
            State::Window(window) => window.rolling.rows(self.rows).len(),
        };
        rows.saturating_mul((self.columns + 16).pow(2))
    }

    /// Takes in rows, dense or sparse, in their order. How they are cut into batches changes nothing.
    pub fn update<'a>(&mut self, rows: impl Into<Arrays<'a>>, threads: Threads<'_>) -> Result<()> {
        let rows = rows.into();
        let (batch, pieces) = (Batch::new(rows, self.columns)?, self.cost(rows.x()) / BRIEF);
        if pieces == 0 && !self.may_fail() {
            return self.absorb(&batch);
        }
        self.atomically(|online| {
            let mut pieces = batch.pieces(1 + batch.rows.len() / (pieces + 1));
            pieces.try_for_each(|piece| threads.check().and_then(|()| online.absorb(&piece)))
        })
    }

    /// As [`update`](Self::update), with the coefficients after each row and its prediction.
    pub fn track<'a>(
        &mut self,
        rows: impl Into<Arrays<'a>>,
        threads: Threads<'_>,
    ) -> Result<Trace> {
        let rows = rows.into();
        let batch = Batch::new(rows, self.columns)?;
        let before = self.estimate(threads)?.clone();
        let mut trace = self.atomically(|online| {
            if let State::Window(window) = &mut online.state {
                online.rows += batch.rows.len();
                online.estimate.take();
                return window.track(&batch, &online.specification, threads);
            }
            let mut trace = Trace::new(batch.rows.len(), online.columns)?;
            let mut part = trace.part(0);
            for row in batch.pieces(1) {
                threads.check()?;
                online.absorb(&row)?;
                part.enter(row.rows.start, online.estimate(threads)?);
            }
            Ok(trace)
        })?;
        trace.predict(rows.x(), &before, threads);
        Ok(trace)
    }

    /// The coefficients now. They are worked out once between updates.
    pub fn estimate(&self, threads: Threads<'_>) -> Result<&Estimate> {
        if let Some(estimate) = self.estimate.get() {
            return Ok(estimate);
        }
        let general = |ties| {
            let digest = self.digest(threads)?;
            Estimate::of(&self.specification.problem(&digest), &digest, ties, threads)
        };
        let estimate = match &self.state {
            State::Recursive(recursive) => {
                let found = recursive.estimate(&self.specification, self.is_separable, threads)?;
                found.map_or_else(|| general(Ties::Solve), Ok)?
            }
            State::Window(window) if self.rows > window.rolling.first_fit() => {
                general(window.rolling.ties())?
            }
            State::Window(_) => Estimate::blank(self.columns, Standing::TooFewRows),
            State::Gradient(gradient) => gradient.estimate(),
        };
        Ok(self.estimate.get_or_init(|| estimate))
    }

    /// X b + b0 with the coefficients now.
    pub fn predict<'a>(
        &self,
        x: impl Into<AnyMatrix<'a>>,
        threads: Threads<'_>,
    ) -> Result<Vec<f64>> {
        let x = x.into();
        check_design(x, self.columns)?;
        let (coef, intercept) = match &self.state {
            State::Gradient(gradient) => gradient.answer(),
            _ => self.estimate(threads).map(|it| (&it.coef[..], it.intercept))?,
        };
        Ok((0..x.shape().0).map(|row| predict_row(x, row, coef) + intercept).collect())
    }

    /// The fit now, with its certificate. Gradient steps have none, and come back as `Stopped`.
    pub fn fit(&self, threads: Threads<'_>) -> Result<Fit> {
        if let State::Gradient(gradient) = &self.state {
            return gradient.fit();
        }
        let (digest, settings) =
            (self.digest(threads)?, Settings { threads, ..Settings::default() });
        let mut fit = self.specification.problem(&digest).solve_with(&settings)?;
        // A forgotten row is no noisier than a new one, which standard errors would assume.
        if matches!(self.memory(), Memory::Recursive { forgetting } if forgetting < 1.0) {
            (fit.inference, fit.record) = Default::default();
        }
        Ok(fit)
    }

    fn digest(&self, threads: Threads<'_>) -> Result<Digest> {
        match &self.state {
            State::Recursive(recursive) => recursive.digest(threads),
            State::Window(window) => window.digest(self.columns, threads),
            State::Gradient(_) => Err(Error::unsupported("gradient steps keep no moments")),
        }
    }

    fn absorb(&mut self, rows: &Batch<'_>) -> Result<()> {
        self.estimate.take();
        self.rows += rows.rows.len();
        match &mut self.state {
            State::Recursive(recursive) => recursive.absorb(rows),
            State::Window(window) => window.absorb(rows),
            State::Gradient(gradient) => gradient.absorb(rows)?,
        }
        Ok(())
    }

    /// Whether a checked row can still be refused, by a projection.
    fn may_fail(&self) -> bool {
        matches!(&self.state, State::Gradient(gradient) if !gradient.is_local())
    }

    fn atomically<R>(&mut self, change: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let mut draft = self.clone();
        change(&mut draft).inspect(|_| *self = draft)
    }

    /// Checks a state that was stored, and restores what is not.
    fn revive(mut self) -> Result<Self> {
        let is_whole = match &self.state {
            State::Recursive(recursive) => recursive.has_columns(self.columns),
            State::Window(window) => window.has_columns(self.columns),
            State::Gradient(gradient) => gradient.has_columns(self.columns),
        };
        if !is_whole {
            return Err(Error::Shape("its lists differ in length".into()));
        }
        let feasible = self.specification.check(self.columns, &self.memory())?;
        self.is_separable = self.specification.is_separable(&feasible);
        if let State::Gradient(gradient) = &mut self.state {
            gradient.restore(&self.specification, feasible)?;
        }
        Ok(self)
    }
}

impl Serialize for Online {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Online {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)?.revive().map_err(D::Error::custom)
    }
}
