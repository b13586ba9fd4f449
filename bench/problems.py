"""Seeded problems, and the test of accuracy that every contestant must pass."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Random = np.random.Generator

CORRELATION = 0.7
OBJECTIVE_GAP = 1e-8
VIOLATION = 1e-9


@dataclass(frozen=True)
class Rows:
    """Linear equalities and inequalities, under the names that Perpend takes."""

    A_eq: Array
    b_eq: Array
    A_ub: Array
    b_ub: Array

    def violation(self, coef: Array) -> float:
        return max(np.abs(self.A_eq @ coef - self.b_eq).max(), (self.A_ub @ coef - self.b_ub).max())


@dataclass(frozen=True)
class Problem:
    """Least squares of y, one target or several, on X."""

    X: Array
    y: Array
    intercept: bool = False
    lower: float | None = None
    upper: float | None = None
    sum_to: float | None = None
    rows: Rows | None = None

    def objective(self, coef: Array, intercept: float) -> Array:
        """Half the mean squared residual of each target."""
        residual = self.X @ coef + intercept - self.y
        return np.asarray(np.einsum("i...,i...", residual, residual) / (2 * len(residual)))

    def violation(self, coef: Array) -> float:
        """The largest breach of a constraint by any target."""
        return max(
            0.0 if self.lower is None else self.lower - coef.min(),
            0.0 if self.upper is None else coef.max() - self.upper,
            0.0 if self.sum_to is None else np.abs(coef.sum(axis=0) - self.sum_to).max(),
            0.0 if self.rows is None else self.rows.violation(coef),
        )

    def is_solved_by(self, coef: Array, intercept: float, optimum: Array) -> bool:
        """Whether the point is feasible, and optimal for every target."""
        close = self.objective(coef, intercept) <= optimum * (1 + OBJECTIVE_GAP)
        return bool(close.all() and self.violation(coef) <= VIOLATION)


def design(rng: Random, rows: int, columns: int) -> Array:
    """AR(1) columns with scales from 0.1 to 10, and means of about one scale."""
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] = CORRELATION * X[j - 1] + np.sqrt(1 - CORRELATION**2) * X[j]
    X += rng.standard_normal((columns, 1))
    X *= rng.permutation(np.logspace(-1, 1, columns))[:, None]
    return X.T


def noisy(rng: Random, signal: Array) -> Array:
    """Adds noise of a tenth of the signal's deviation."""
    return signal + 0.1 * signal.std(axis=0) * rng.standard_normal(signal.shape)


def plain(rng: Random, rows: int, columns: int) -> Problem:
    """An intercept and no constraints."""
    X = design(rng, rows, columns)
    return Problem(X, noisy(rng, 3 + X @ rng.standard_normal(columns)), intercept=True)


def non_negative(rng: Random, rows: int, columns: int, *targets: int) -> Problem:
    """Half of the planted coefficients are 0, so the noise decides which bounds are active."""
    X = design(rng, rows, columns)
    coef = rng.standard_normal((columns, *targets))
    coef[0] = np.abs(coef[0])  # No target is all zeros.
    return Problem(X, noisy(rng, X @ coef.clip(min=0)), lower=0.0)


def box(rng: Random, rows: int, columns: int) -> Problem:
    """A third of the planted coefficients lie outside the box."""
    X = design(rng, rows, columns)
    return Problem(X, noisy(rng, X @ rng.standard_normal(columns)), lower=-1.0, upper=1.0)


def linear_rows(rng: Random, rows: int, columns: int) -> Problem:
    """A box, 10 equalities and 100 inequalities, about half of which the planted answer breaks."""
    inside = rng.uniform(-0.5, 0.5, columns)
    A_eq, A_ub = rng.standard_normal((10, columns)), rng.standard_normal((100, columns))
    limits = Rows(A_eq, A_eq @ inside, A_ub, A_ub @ inside + rng.uniform(0, 1, 100))
    return replace(box(rng, rows, columns), rows=limits)


def mixture(rng: Random, rows: int, columns: int, targets: int) -> Problem:
    """Each target is a noisy convex mixture, in which a few columns take most of the weight."""
    X = design(rng, rows, columns)
    shares = rng.dirichlet(np.full(columns, 0.3), targets).T
    return Problem(X, noisy(rng, X @ shares), lower=0.0, sum_to=1.0)


def wide_mixture(rng: Random, rows: int, columns: int) -> Problem:
    """Ten columns mixed, and enough noise to leave the columns' hull, where any fit is exact."""
    X = design(rng, rows, columns)
    mixed = X[:, rng.choice(columns, 10, replace=False)] @ rng.dirichlet(np.ones(10))
    return Problem(X, mixed + rng.normal(0, 2, rows), lower=0.0, sum_to=1.0)


def index_tracking(rng: Random, days: int, assets: int) -> Problem:
    """Daily returns from a market and nine other factors, and an index of the assets to track."""
    loadings = np.vstack([rng.normal(1, 0.3, assets), rng.normal(0, 0.3, (9, assets))])
    own = rng.standard_normal((days, assets)) * rng.uniform(0.01, 0.03, assets)
    X = rng.normal(0.0004, 0.01, (days, 10)) @ loadings + own
    shares = rng.dirichlet(np.full(assets, 0.1))
    return Problem(X, noisy(rng, X @ shares), lower=0.0, sum_to=1.0)
