"""Jobs beside a single fit, for the varied race: each problem, and its contestants."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.sparse import random_array
from scipy.sparse.linalg import lsqr

import perpend
from bench.problems import Array, Problem, Random, design, noisy
from bench.solvers import Answer, optimal

RIDGES = np.logspace(-4, 2, 100)


@dataclass(frozen=True)
class RidgePath(Problem):
    """The coefficients have a column for each strength."""

    def objective(self, coef: Array, intercept: float) -> Array:
        losses = np.mean((self.X @ coef - self.y[:, None]) ** 2, axis=0)
        return np.asarray((losses + RIDGES * np.sum(coef**2, axis=0)) / 2)


@dataclass(frozen=True)
class Stacked(Problem):
    def objective(self, coef: Array, intercept: float) -> Array:
        return np.asarray(np.mean((np.einsum("kij,kj->ki", self.X, coef) - self.y) ** 2) / 2)


@dataclass(frozen=True)
class Rising(Problem):
    """The rising sequence that is nearest y."""

    def objective(self, coef: Array, intercept: float) -> Array:
        return np.asarray(np.mean((coef - self.y) ** 2) / 2)


def ridges(rng: Random, rows: int, columns: int) -> RidgePath:
    X = design(rng, rows, columns)
    return RidgePath(X, noisy(rng, X @ rng.standard_normal(columns)))


def stacked(rng: Random, rows: int, columns: int, count: int) -> Stacked:
    return Stacked(rng.standard_normal((count, rows, columns)), rng.standard_normal((count, rows)))


def rising(rng: Random, size: int, _columns: int) -> Rising:
    return Rising(np.empty(0), np.linspace(0, 1, size) + rng.standard_normal(size))


def filled(rng: Random, rows: int, columns: int, percent: int) -> Problem:
    """Its columns are nearly orthogonal, which is the best case for an iterative rival."""
    X = random_array((rows, columns), density=percent / 100, format="csr", rng=rng)
    return Problem(X, noisy(rng, X @ rng.standard_normal(columns)))


def perpend_ridges(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    return optimal(perpend.path(p.X, p.y, l2=RIDGES)).coef.T, 0.0


def spectral_ridges(p: Problem, _tolerance: float) -> Answer:
    """One `eigh` in NumPy"""
    rows, columns = p.X.shape
    gram, right = (p.X.T @ p.X, p.y @ p.X) if rows >= columns else (p.X @ p.X.T, p.y)
    values, vectors = np.linalg.eigh(gram)
    solved = vectors @ ((right @ vectors)[:, None] / (values[:, None] + rows * RIDGES))
    return solved if rows >= columns else p.X.T @ solved, 0.0


def perpend_stack(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    return perpend.solve(p.X, p.y).coef, 0.0


def numpy_stack(p: Problem, _tolerance: float) -> Answer:
    """NumPy normal equations"""
    return np.linalg.solve(p.X.mT @ p.X, p.X.mT @ p.y[..., None])[..., 0], 0.0


def perpend_rising(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    return perpend.Monotone().project(p.y), 0.0


def scipy_rising(p: Problem, _tolerance: float) -> Answer:
    """`isotonic_regression`"""
    return optimize.isotonic_regression(p.y).x, 0.0


def scipy_lsqr(p: Problem, tolerance: float) -> Answer:
    """`lsqr`"""
    return lsqr(p.X, p.y, atol=tolerance, btol=tolerance)[0], 0.0


def _loss_and_gradient(coef: Array, p: Problem) -> tuple[float, Array]:
    residuals = p.X @ coef - p.y
    return float(residuals @ residuals) / 2, residuals @ p.X


def perpend_minimize(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    start = np.zeros(p.X.shape[1])
    return perpend.minimize(lambda b: _loss_and_gradient(b, p), start, lower=p.lower).x, 0.0


def scipy_minimize(p: Problem, tolerance: float) -> Answer:
    """L-BFGS-B"""
    # Its tolerance is on the gain of one step, which is far less than what is left to gain.
    start, options = np.zeros(p.X.shape[1]), {"ftol": 1e-4 * tolerance, "gtol": 0}
    bounds = optimize.Bounds(p.lower, np.inf)
    found = optimize.minimize(
        _loss_and_gradient, start, p, jac=True, bounds=bounds, options=options
    )
    return found.x, 0.0
