//! Non-negative matrix factorisation, by alternating non-negative least squares.

mod alternation;
mod half;
mod input;
mod low_rank;
mod pair;
mod source;
mod start;

use alternation::Alternation;
use faer::{Mat, MatRef};
use fastrand::Rng;
use half::{Half, Halves};
use input::Input;
use pair::Pair;
use source::Side;

use crate::driver::Run;
use crate::error::Rule;
use crate::oversight::Oversight;
use crate::{
    AnyMatrix, Error, Matrix, Method, Progress, Result, Settings, Start, Status, Stop, Threads,
};

const DEFAULT_LIMIT: usize = 5_000;

/// Each row of a factor takes rank³ / 6 multiplications, and each thread rank² · 128 bytes.
const HIGHEST_RANK: usize = 500;

/// Each factor may take 4 GB.
const LARGEST_FACTOR: usize = 500_000_000;

/// For an n × m matrix V, finds W ≥ 0 and H ≥ 0 that minimise
///
/// |V − W H|² / (2 n m) + l1 (|W|₁ / n + |H|₁ / m) + (l2 / 2) (|W|² / n + |H|² / m).
///
/// ```
/// use perpend::{Matrix, Nmf, Settings, Status};
///
/// let v = Matrix::row_major(&[2.0, 0.0, 2.0, 0.0, 3.0, 3.0, 1.0, 1.0, 2.0], 3, 3)?;
/// let found = Nmf::new(2).fit(v, &Settings::default())?;
/// assert_eq!(found.status, Status::Optimal);
/// assert!(found.rss < 1e-15);
/// # Ok::<(), perpend::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Nmf {
    /// The number of components: the columns of W, and the rows of H.
    pub rank: usize,
    /// The strength of the lasso on both factors.
    pub l1: f64,
    /// The strength of the ridge on both factors.
    pub l2: f64,
    /// The runs after the first, each from a seeded random start.
    pub restarts: usize,
}

/// The best of the runs. The fields mean what those of [`Fit`](crate::Fit) do, except that
/// `Optimal` only says that the point is stationary.
#[derive(Clone, Debug)]
pub struct Factorization {
    /// n × rank.
    pub w: Mat<f64>,
    /// rank × m, with the largest component first.
    pub h: Mat<f64>,
    /// The loss plus the penalties.
    pub objective: f64,
    /// |V − W H|²
    pub rss: f64,
    /// 1 − rss / |V|²
    pub r2: f64,
    /// How the best run ended.
    pub status: Status,
    /// Why, and what to do about it, unless it is optimal.
    pub reason: Option<String>,
    /// The share of the objective that the best H for this W would gain. W is the best for this H.
    pub optimality: f64,
    /// Those of the best run.
    pub iterations: usize,
    /// The course of the best run.
    pub history: Vec<Progress>,
    /// The objective at which each run ended.
    pub values: Vec<f64>,
}

struct Job<'a> {
    v: Input<'a>,
    rank: usize,
    halves: Halves<'a>,
    settings: &'a Settings<'a>,
    oversight: Oversight,
}

impl Nmf {
    /// One run, without penalties.
    pub fn new(rank: usize) -> Self {
        Self { rank, l1: 0.0, l2: 0.0, restarts: 0 }
    }

    /// By default it starts from the purest rows or columns of V. [`Start::At`] gives H, row after
    /// row. Of the stopping rules it takes the loss and its change for each run, and the time.
    pub fn fit<'a>(
        &self,
        v: impl Into<AnyMatrix<'a>>,
        settings: &Settings<'_>,
    ) -> Result<Factorization> {
        let (oversight, v, threads) = (Oversight::begin(), v.into(), settings.threads);
        let (rows, columns) = v.shape();
        self.check(v.shape(), settings)?;
        if self.rank > rows.min(columns) {
            let problem =
                format!("rank is {}; it must be at most the rows and the columns of V", self.rank);
            return Err(Error::Shape(format!("{problem}, which is {rows} × {columns}")));
        }
        let (v, halves) = (Input::new(v, threads)?, self.halves(threads));
        if v.negative > 0.5 * v.energy {
            return Err(Error::unsupported(
                "V is mostly negative, and non-negative factors can fit only its positive entries",
            ));
        }
        let (job, rng) = (
            Job { v, rank: self.rank, halves, settings, oversight },
            &mut Rng::with_seed(settings.seed),
        );
        let start = match settings.start {
            Start::Zero => job.anchored_start()?,
            Start::Random => job.random_start(rng),
            Start::At { coef, .. } => job.given_start(
                transposed("start", Matrix::row_major(coef, self.rank, columns)?)?,
                rng,
            ),
        };
        let mut best = job.run(start)?;
        let mut values = vec![best.objective];
        for _ in (0..self.restarts).take_while(|_| job.oversight.halt(&settings.stop).is_none()) {
            let found = job.run(job.random_start(rng))?;
            values.push(found.objective);
            let margin = job.v.rounding() / job.v.entries();
            best = if found.objective < best.objective - margin { found } else { best };
        }
        Ok(Factorization { values, ..best })
    }

    /// The best W for new rows and a given H, under the same penalties.
    pub fn transform<'a>(
        &self,
        v: impl Into<AnyMatrix<'a>>,
        h: Matrix<'_>,
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let v = v.into();
        let (rows, columns) = v.shape();
        self.check((rows.max(1), columns), &Settings::default())?;
        if (h.rows(), h.columns()) != (self.rank, columns) {
            let (rank, found) = (self.rank, format!("{} × {}", h.rows(), h.columns()));
            let problem =
                format!("H is {found}, but the rank is {rank} and V has {columns} columns");
            return Err(Error::Shape(problem));
        }
        let (v, h, halves) = (Input::new(v, threads)?, transposed("H", h)?, self.halves(threads));
        // The second solve undoes the first one's slight pull toward zero.
        let solve = |w, _| halves.solve(v.source(), Side::Rows, &w, &h).map(|half| half.best);
        (0..2).try_fold(Mat::zeros(rows, self.rank), solve)
    }

    fn halves<'a>(&self, threads: Threads<'a>) -> Halves<'a> {
        Halves { l1: self.l1, l2: self.l2, threads }
    }

    fn check(&self, (rows, columns): (usize, usize), settings: &Settings<'_>) -> Result<()> {
        settings.check()?;
        Rule::NotNegative.check("l1", self.l1)?;
        Rule::NotNegative.check("l2", self.l2)?;
        if !(1..=HIGHEST_RANK).contains(&self.rank) {
            return Err(Error::setting("rank", self.rank, "from 1 to 500"));
        }
        let refused = [
            (rows == 0 || columns == 0, "empty matrix"),
            (
                rows.max(columns).saturating_mul(self.rank) > LARGEST_FACTOR,
                "factor of over 500,000,000 entries",
            ),
            (self.l1.max(self.l2) > 1e150, "penalty above 1e150"),
            (settings.method != Method::Auto, "method"),
            (settings.validation.is_some(), "validation rows"),
            (settings.keep_coef, "keep_coef"),
            (
                Stop { loss: None, change: None, seconds: None, ..settings.stop }
                    != Stop::default(),
                "stopping rule but stop_loss, stop_change and max_time",
            ),
        ];
        let refused = refused.into_iter().find(|(is_given, _)| *is_given);
        match refused {
            Some((_, what)) => Err(Error::unsupported(format!("nmf takes no {what}"))),
            None => crate::memory::check_room([8, rows + columns, self.rank]),
        }
    }
}

impl Job<'_> {
    fn run(&self, start: Mat<f64>) -> Result<Factorization> {
        let (threads, entries) = (self.settings.threads, self.v.entries());
        let mut run =
            Run::new(self.settings.max_iter.unwrap_or(DEFAULT_LIMIT), Some(self.oversight.began));
        let mut method = Alternation::new(self, start)?;
        run.drive(&mut method, threads)?;
        let (optimality, mut pair) = (method.optimality(), method.pair);
        let (status, reason) = match method.rule {
            _ if optimality <= self.settings.tol() => (Status::Optimal, None),
            None => {
                (Status::MaxIterations, Some("raise max_iter or tol, or lower the rank".into()))
            }
            rule => (Status::Stopped, rule),
        };

        let penalty = self.halves.penalty(&pair.w, &pair.h);
        if self.halves.l1 == 0.0 && self.halves.l2 == 0.0 {
            pair.balance(&Halves { l2: 1.0, ..self.halves });
        }
        let Pair { w, h, loss, .. } = pair;
        let rss = self.v.residual(&w, &h, threads)?.unwrap_or(2.0 * (loss - penalty).max(0.0));
        let objective = (0.5 * rss + penalty) / entries;
        // The history is a running sum of changes, and shares one rounding error from its start.
        let drift = loss.max(0.0) / entries;
        run.history.iter_mut().for_each(|entry| entry.loss = entry.loss - drift + objective);

        let mut order =
            Vec::from_iter((0..self.rank).map(|j| (w.col(j).norm_l2() * h.col(j).norm_l2(), j)));
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(Factorization {
            w: Mat::from_fn(w.nrows(), self.rank, |i, k| w[(i, order[k].1)]),
            h: Mat::from_fn(self.rank, h.nrows(), |k, j| h[(j, order[k].1)]),
            objective,
            rss,
            r2: 1.0 - 0.5 * rss / self.v.energy,
            status,
            reason,
            optimality,
            iterations: run.iterations,
            history: run.history,
            values: Vec::new(),
        })
    }

    /// The share of the loss that the `next` H gains, beyond rounding. No loss is below zero.
    fn optimality(&self, next: &Half, pair: &Pair) -> f64 {
        let rounding = self.v.rounding();
        let gain = (next.gain - 1e-8 * rounding).min(pair.loss - rounding);
        if gain <= 0.0 { 0.0 } else { gain / pair.loss }
    }
}

/// H', from an H of the caller's.
fn transposed(name: &'static str, h: Matrix<'_>) -> Result<Mat<f64>> {
    let mut copy = Mat::zeros(h.columns(), h.rows());
    h.transpose().copy_to(copy.as_mut());
    let mut entries = by_column(&copy).into_iter();
    let refusal = |it| Err(Error::setting(format!("an entry of {name}"), it, "from 0 to 1e100"));
    entries.find(|entry| !(0.0..=1e100).contains(entry)).map_or(Ok(copy), refusal)
}

fn by_column(factor: &Mat<f64>) -> Vec<f64> {
    MatRef::col_iter(factor.as_ref()).flat_map(|column| column.iter().copied()).collect()
}
