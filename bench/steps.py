"""Gradient steps and a projection. These do a fixed amount of work, whatever the tolerance."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import SGDRegressor

import perpend
from bench.problems import Array, Problem, Random, plain
from bench.solvers import Answer

STEPS = 100
SMALL_RATE = 1e-4


@dataclass(frozen=True)
class Epoch(Problem):
    """An epoch counts if it leaves at most twice the loss that the first rival's does."""

    def is_solved_by(self, coef: Array, intercept: float, optimum: Array) -> bool:
        return bool(self.objective(coef, intercept) <= 2 * optimum)


@dataclass(frozen=True)
class Nearest(Problem):
    """The point of the simplex that is nearest y."""

    def objective(self, coef: Array, intercept: float) -> Array:
        return np.asarray(np.sum(coef * (coef - 2 * self.y)) + np.max(self.y) ** 2)


def epoch(rng: Random, rows: int, columns: int) -> Epoch:
    """The plain problem."""
    problem = plain(rng, rows, columns)
    return Epoch(problem.X, problem.y, intercept=True)


def descent(rng: Random, rows: int, columns: int) -> Problem:
    """The plain problem without an intercept, on which every contestant takes the same steps."""
    problem = plain(rng, rows, columns)
    return Problem(problem.X, problem.y)


def nearest(rng: Random, size: int, _columns: int) -> Nearest:
    """Normal values."""
    return Nearest(np.empty((0, 0)), rng.standard_normal(size), lower=0.0, sum_to=1.0)


def perpend_epoch(p: Epoch, _tolerance: float) -> Answer:
    """Perpend"""
    with warnings.catch_warnings(action="ignore"):
        fit = perpend.solve(p.X, p.y, intercept=True, method="sgd", max_iter=1)
    return fit.coef, fit.intercept


def sklearn_epoch(p: Epoch, _tolerance: float) -> Answer:
    """SGDRegressor, with a rate tuned to the raw columns"""
    options = {"penalty": None, "max_iter": 1, "tol": None, "random_state": 0}
    found = SGDRegressor(eta0=SMALL_RATE, **options).fit(p.X, p.y)
    return found.coef_, found.intercept_[0]


def perpend_descent(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    # A batch of every row keeps the steps on the rows. By default they would use X'X.
    method = perpend.GradientDescent(SMALL_RATE, batch_size=len(p.y), scale=False)
    with warnings.catch_warnings(action="ignore"):
        return perpend.solve(p.X, p.y, method=method, max_iter=STEPS).coef, 0.0


def numpy_descent(p: Problem, _tolerance: float) -> Answer:
    """NumPy"""
    coef = np.zeros(p.X.shape[1])
    for _ in range(STEPS):
        coef -= SMALL_RATE / len(p.y) * (p.X.T @ (p.X @ coef - p.y))
    return coef, 0.0


def perpend_nearest(p: Nearest, _tolerance: float) -> Answer:
    """Perpend"""
    return perpend.Simplex().project(p.y), 0.0


def numpy_nearest(p: Nearest, _tolerance: float) -> Answer:
    """NumPy, by sorting"""
    shifts = (np.sort(p.y)[::-1].cumsum() - 1) / np.arange(1, len(p.y) + 1)
    return np.maximum(p.y - shifts.max(), 0), 0.0
