"""Problems that break other solvers, and random ones, judged by a solver in 250-digit decimals."""

import numpy as np
import pytest

import perpend
from support import assert_solved, design, each_constraint, hard_cases

hard = hard_cases()


def assert_reaches_the_optimum(problem):
    """Returns the fit, and the shortest exact answer."""
    fit = perpend.solve(**problem)
    optimum, shortest, _ = hard.reference(problem)
    assert_solved(fit, **problem)
    assert hard.reaches(problem, optimum, fit.coef, fit.intercept)
    return fit, shortest.astype(float)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", hard.CASES, ids=lambda case: case.name)
def test_hard_case(case, seed):
    fit, shortest = assert_reaches_the_optimum(case.problem(seed))
    assert np.linalg.norm(fit.coef) <= 10 * np.linalg.norm(shortest)


@pytest.mark.parametrize("seed", range(12))
@each_constraint
def test_random_problem(constraint, seed):
    rng = np.random.default_rng([seed, len(constraint)])
    rows, columns = rng.choice([2, 3, 8, 40]), rng.integers(5, 12)
    X = design(rng, rows, columns)
    if rng.random() < 0.5:
        X[:, 0] = rng.choice([0, 1, -2]) * X[:, -1]
    problem = {
        "X": X,
        "y": X @ rng.normal(size=columns) + rng.normal(size=rows),
        "weights": np.r_[1, 2, rng.integers(0, 4, rows - 2)],
        "intercept": bool(rng.integers(2)),
        "l2": rng.choice([0, 0, 1e-8, 0.5]),
    }
    assert_reaches_the_optimum(problem | constraint)


@pytest.mark.parametrize("digits", [3, 5, 7, 9])
@each_constraint
def test_nearly_dependent_columns(constraint, digits):
    rng = np.random.default_rng(digits)
    X = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 7))
    X += 10.0**-digits * rng.normal(size=X.shape)
    y = X @ rng.dirichlet(np.ones(7)) + 10.0**-digits * rng.normal(size=50)
    assert_reaches_the_optimum({"X": X, "y": y, "intercept": True} | constraint)
