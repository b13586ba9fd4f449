"""Races on rows in time order: a fit for each window, and updates one row at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from timeit import Timer

import numpy as np

import perpend
from bench.array_race import best_time, in_new_process
from bench.problems import Array, Problem, Random, index_tracking, plain
from bench.results import Target, Timing, table_row
from bench.solvers import DAQP_EQUALITY

WINDOW = 250
WINDOWS_CHECKED = 200
COEF_ERROR = 1e-8

# It prepares its input, and returns the call that is timed, which gives the coefficients.
Contestant = Callable[[Problem], Callable[[], Array]]


@dataclass(frozen=True)
class StreamRace:
    """Each contestant has a process of its own, and counts only if `is_accurate` says so."""

    name: str
    title: str
    generate: Callable[..., Problem]
    shape: tuple[int, int]
    contestants: tuple[Contestant, ...]
    is_accurate: Callable[[Problem, Array], bool]
    target: Target

    def run(self, rng: Random, _scratch: Path) -> Iterator[str]:
        """The line of the table. Perpend is the first contestant."""
        problem = self.generate(rng, *self.shape)
        ours, *rivals = (
            in_new_process(self._contest, contestant, problem).announce()
            for contestant in self.contestants
        )
        workload = f"{self.title}, {self.shape[0]:,} × {self.shape[1]:,}"
        yield table_row(workload, ours, rivals, self.target)

    def _contest(self, contestant: Contestant, problem: Problem) -> Timing:
        call = contestant(problem)
        seconds = best_time(Timer(call)) if self.is_accurate(problem, call()) else float("inf")
        return Timing(str(contestant.__doc__), seconds)


def matches_fresh_fits(p: Problem, coef: Array) -> bool:
    """Windows from first to last have the coefficients of a fit of their own."""
    for end in np.linspace(WINDOW, len(p.y), WINDOWS_CHECKED, dtype=int):
        X, y = p.X[end - WINDOW : end], p.y[end - WINDOW : end]
        fresh = perpend.solve(X, y, intercept=p.intercept, lower=p.lower, sum_to=p.sum_to).coef
        if not np.abs(coef[end - 1] - fresh).max() <= COEF_ERROR * np.abs(fresh).max():
            return False
    return True


def has_learned(p: Problem, coef: Array) -> bool:
    """The coefficients explain most of y."""
    return bool(np.var(p.y - p.X @ coef) < 0.1 * np.var(p.y))


def perpend_rolling(p: Problem) -> Callable[[], Array]:
    """Perpend"""
    options = {"intercept": p.intercept, "lower": p.lower, "sum_to": p.sum_to}
    return lambda: perpend.rolling(p.X, p.y, window=WINDOW, **options).coef


def polars_ols_rolling(p: Problem) -> Callable[[], Array]:
    """polars-ols"""
    import polars as pl
    import polars_ols

    frame = pl.DataFrame(p.X).with_columns(y=p.y)
    fits = polars_ols.compute_rolling_least_squares(
        "y",
        *frame.columns[:-1],
        add_intercept=p.intercept,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=WINDOW),
    )
    return lambda: frame.select(fits).unnest("coefficients").to_numpy()[:, : p.X.shape[1]]


def daqp_rolling(p: Problem) -> Callable[[], Array]:
    """Running X'X + a DAQP loop"""
    import daqp

    rows, columns = p.X.shape
    ones, senses = np.ones((1, columns)), np.r_[np.zeros(columns), DAQP_EQUALITY].astype(np.int32)
    upper, lower = np.r_[np.full(columns, 1e30), p.sum_to], np.r_[np.zeros(columns), p.sum_to]

    def windows(terms: Array) -> Array:
        totals = np.cumsum(terms, axis=0)
        return np.concatenate([totals[[WINDOW - 1]], totals[WINDOW:] - totals[:-WINDOW]])

    def call() -> Array:
        grams, slopes = windows(p.X[:, :, None] * p.X[:, None]), windows(-p.X * p.y[:, None])
        coef = np.full((rows, columns), np.nan)
        for row, (gram, slope) in enumerate(zip(grams, slopes, strict=True), WINDOW - 1):
            coef[row] = daqp.solve(gram, slope, ones, upper, lower, senses, primal_tol=1e-10)[0]
        return coef

    return call


def _row_by_row(p: Problem, method: str) -> Callable[[], Array]:
    rows = list(zip(p.X, p.y.tolist(), strict=True))

    def call() -> Array:
        online = perpend.Online(method=method, intercept=True)
        for x, y in rows:
            online.update(x, y)
        return online.coef

    return call


def perpend_steps(p: Problem) -> Callable[[], Array]:
    """Perpend"""
    return _row_by_row(p, "sgd")


def perpend_recursive(p: Problem) -> Callable[[], Array]:
    """Perpend"""
    return _row_by_row(p, "auto")


def river_steps(p: Problem) -> Callable[[], Array]:
    """river, on rows scaled in advance"""
    from river import linear_model, optim

    scales = p.X.std(axis=0)
    rows = [dict(enumerate(x)) for x in ((p.X - p.X.mean(axis=0)) / scales).tolist()]
    targets = p.y.tolist()

    def call() -> Array:
        model = linear_model.LinearRegression(optim.SGD(0.1 / len(scales)))
        for x, y in zip(rows, targets, strict=True):
            model.learn_one(x, y)
        return np.array([model.weights[j] for j in range(len(scales))]) / scales

    return call


def numpy_recursive(p: Problem) -> Callable[[], Array]:
    """The textbook recursion in BLAS"""
    from scipy.linalg import blas

    rows = list(zip(np.c_[p.X, np.ones(len(p.y))], p.y.tolist(), strict=True))

    def call() -> Array:
        size = p.X.shape[1] + 1
        coef, inverse = np.zeros(size), 1e6 * np.eye(size, order="F")
        for x, y in rows:
            gain = blas.dsymv(1.0, inverse, x)
            share = 1 / (1 + blas.ddot(x, gain))
            blas.daxpy(gain, coef, a=share * (y - blas.ddot(x, coef)))
            blas.dsyr(-share, gain, a=inverse, overwrite_a=True)
        return coef[:-1]

    return call


ROLLING, SIMPLEX = (perpend_rolling, polars_ols_rolling), (perpend_rolling, daqp_rolling)
STEPS, RECURSIVE = (perpend_steps, river_steps), (perpend_recursive, numpy_recursive)

STREAM_RACES = (
    StreamRace(
        "rolling-plain",
        "Rolling window of 250",
        plain,
        (1_000_000, 10),
        ROLLING,
        matches_fresh_fits,
        Target(4),
    ),
    StreamRace(
        "rolling-small",
        "Rolling window of 250",
        plain,
        (2_500, 3),
        ROLLING,
        matches_fresh_fits,
        Target(4),
    ),
    StreamRace(
        "rolling-wide",
        "Rolling window of 250",
        plain,
        (20_000, 80),
        ROLLING,
        matches_fresh_fits,
        Target(2),
    ),
    StreamRace(
        "rolling-simplex",
        "Rolling simplex, window of 250",
        index_tracking,
        (100_000, 10),
        SIMPLEX,
        matches_fresh_fits,
        Target(20),
    ),
    StreamRace(
        "online-steps",
        "Gradient steps, a call for each row",
        plain,
        (20_000, 100),
        STEPS,
        has_learned,
        Target(5),
    ),
    StreamRace(
        "online-exact",
        "Recursive fit, a call for each row",
        plain,
        (20_000, 100),
        RECURSIVE,
        has_learned,
        Target(2),
    ),
)
