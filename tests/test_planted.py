"""Problems built around a chosen answer, by bending the columns until it is optimal."""

from dataclasses import dataclass

import numpy as np
import pytest

import perpend
from support import assert_close, assert_solved, design, each_constraint

SETS = ["free", "non-negative", "box", "sum", "simplex", "capped-simplex"]
each_set = pytest.mark.parametrize("kind", SETS)
each_seed = pytest.mark.parametrize("seed", range(4))


@dataclass
class Planted:
    problem: dict
    coef: np.ndarray
    intercept: float
    on_bound: np.ndarray

    def objective(self, coef, intercept):
        p = self.problem
        loss = np.average((p["y"] - p["X"] @ coef - intercept) ** 2, weights=p["weights"])
        return (loss + p["l2"] * coef @ coef) / 2

    def solve(self):
        """Solves the problem, and checks all that holds even where answers tie."""
        fit = perpend.solve(**self.problem)
        assert_solved(fit, **self.problem)
        optimum = self.objective(self.coef, self.intercept)
        assert self.objective(fit.coef, fit.intercept) == pytest.approx(optimum, rel=1e-9)
        assert fit.objective == pytest.approx(optimum, rel=1e-9)
        return fit


def plant(seed, rows, columns, kind, *, free=0.5, degenerate=0.0, ridge=False):
    """About the share `free` of coefficients are off their bounds, and the share `degenerate` of
    the active bounds have a multiplier of 0. Odd seeds have an intercept, and 2 and 3 weights."""
    rng = np.random.default_rng([seed, rows, columns, SETS.index(kind)])
    has_lower, has_upper = kind not in ("free", "sum"), kind in ("box", "capped-simplex")
    has_sum, has_intercept = kind in ("sum", "simplex", "capped-simplex"), seed % 2 == 1

    # -1 on the lower bound of 0, and 1 on the upper bound of 1.
    side = rng.choice([-1, 1] if has_upper else [-1], columns) * has_lower
    side *= rng.random(columns) > free
    side[0] = 0
    coef = np.where(side == 0, rng.uniform(0.1, 0.9, columns), side > 0)
    intercept = rng.normal(0, 5) * has_intercept
    multipliers = side * rng.uniform(0.01, 0.1, columns) * (rng.random(columns) >= degenerate)

    weights = rng.uniform(0.2, 3, rows) if seed >= 2 else np.ones(rows)
    share, l2 = weights / weights.sum(), 0.1 * ridge
    residual = rng.normal(size=rows)
    residual -= has_intercept * (share @ residual)

    # The answer is optimal when X' W r / sum(w) = l2 b + the multipliers of bounds and sum.
    pull = l2 * coef + multipliers + has_sum * rng.normal(0, 0.1)
    X = design(rng, rows, columns)
    X += np.outer(residual, pull - (share * residual) @ X) / (share @ residual**2)

    problem = {"X": X, "y": X @ coef + intercept + residual, "intercept": has_intercept, "l2": l2}
    problem |= {"weights": weights if seed >= 2 else None}
    problem |= {"lower": 0.0} if has_lower else {}
    problem |= {"upper": 1.0} if has_upper else {}
    problem |= {"sum_to": coef.sum()} if has_sum else {}
    return Planted(problem, coef, intercept, multipliers != 0)


def assert_recovers(planted):
    fit = planted.solve()
    assert_close(np.r_[fit.coef, fit.intercept], np.r_[planted.coef, planted.intercept], 1e-7)
    assert np.array_equal(fit.coef[planted.on_bound], planted.coef[planted.on_bound])


@pytest.mark.parametrize("shape", [(5, 1), (12, 9), (100, 10), (3000, 37), (700, 300)], ids=str)
@each_set
@each_seed
def test_tall(seed, kind, shape):
    assert_recovers(plant(seed, *shape, kind))


@pytest.mark.parametrize("shape", [(4, 30), (60, 400), (200, 20)], ids=str)
@each_set
@each_seed
def test_ridge(seed, kind, shape):
    assert_recovers(plant(seed, *shape, kind, ridge=True))


@pytest.mark.parametrize("shape", [(20, 50), (80, 2000)], ids=str)
@pytest.mark.parametrize("kind", ["non-negative", "box", "simplex", "capped-simplex"])
@each_seed
def test_wide(seed, kind, shape):
    assert_recovers(plant(seed, *shape, kind, free=shape[0] / shape[1] / 4))


@pytest.mark.parametrize("degenerate", [0.5, 1.0])
@pytest.mark.parametrize("shape", [(30, 12), (500, 120)], ids=str)
@each_set
@each_seed
def test_bounds_with_zero_multipliers(seed, kind, shape, degenerate):
    assert_recovers(plant(seed, *shape, kind, degenerate=degenerate))


@pytest.mark.parametrize("shape", [(30, 8), (400, 90)], ids=str)
@each_set
@each_seed
def test_repeated_columns(seed, kind, shape):
    planted = plant(seed, *shape, kind)
    repeats = np.r_[np.arange(shape[1]), np.arange(0, shape[1], 2)]
    planted.problem["X"], planted.coef = planted.problem["X"][:, repeats], planted.coef[repeats]
    planted.problem["y"] += planted.problem["X"][:, shape[1] :] @ planted.coef[shape[1] :]
    if "sum_to" in planted.problem:
        planted.problem["sum_to"] = planted.coef.sum()
    assert np.abs(planted.solve().coef).max() <= 10


@pytest.mark.parametrize("options", [{}, {"lower": 0}, {"lower": 0, "sum_to": 1}], ids=str)
def test_a_very_wide_problem_needs_no_square_matrix(options):
    # A float64 matrix of 300,000 x 300,000 would take 720 GB.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 300_000))
    y = X[:, :3] @ [0.5, 0.3, 0.2]
    fit = perpend.solve(X, y, **options)
    assert_solved(fit, **options)
    assert_close(fit.predict(X), y)


@each_constraint
def test_an_intercept_fits_a_single_row_exactly(constraint):
    X = np.arange(6.0)[None]
    fit = perpend.solve(X, [7.0], intercept=True, **constraint)
    assert_solved(fit, **constraint)
    assert_close(fit.predict(X), [7.0])


@pytest.mark.parametrize("upper", [None, 0.25])
def test_nearly_exact_mixtures_are_certified(upper):
    """To meet the sum from a rounded point raises their objective by more than its noise."""
    rng = np.random.default_rng(0)
    X = np.exp(-8 * (np.arange(60)[:, None] / 60 - np.arange(8) / 8) ** 2)
    for _ in range(1000):
        parts = rng.choice(8, 4 if upper else 1, replace=False)
        y = X[:, parts].mean(axis=1) + rng.uniform(-1e-8, 1e-8, 60)
        assert perpend.solve(X, y, lower=0, upper=upper, sum_to=1).status == "optimal"
