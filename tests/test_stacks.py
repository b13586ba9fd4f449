"""`solve` on a stack gives what it gives on each problem."""

import numpy as np
import pytest

import perpend
from support import assert_close, each_constraint, regression


def stack(count=7, rows=30, columns=6):
    X, y = zip(*(regression(seed, rows, columns) for seed in range(count)), strict=True)
    return np.array(X), np.array(y)


@each_constraint
def test_each_problem_is_solved_alone(constraint):
    X, y = stack()
    fits = perpend.solve(X, y, intercept=True, **constraint)
    alone = [perpend.solve(*rows, intercept=True, **constraint) for rows in zip(X, y, strict=True)]
    assert fits.status == "optimal"
    assert fits.optimality <= 1e-10
    assert_close(fits.coef, [fit.coef for fit in alone])
    assert_close(fits.objective, [fit.objective for fit in alone])
    assert_close(fits.predict(X), np.einsum("knp,kp->kn", X, fits.coef) + fits.intercept[:, None])
    assert fits[3].multipliers == pytest.approx(alone[3].multipliers)


def test_options_are_shared_or_one_each():
    X, y = stack(400)
    rng = np.random.default_rng(0)
    each = {"weights": rng.random((400, 30)), "l1": rng.random(400), "upper": rng.random((400, 6))}
    each |= {"A_ub": rng.normal(size=(400, 2, 6)), "b_ub": rng.random((400, 2))}
    shared = {"lower": -np.ones(6), "l2": 0.1, "constraints": ["x0 <= x1"]}
    fits = perpend.solve(X, y, **each, **shared)
    for k in (0, 199, 200, 399):
        own = {name: value[k] for name, value in each.items()}
        assert_close(fits.coef[k], perpend.solve(X[k], y[k], **own, **shared).coef)


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.ndarray.tolist, np.float32, lambda X: X[::-1, :, ::-1]],
)
def test_any_layout(convert):
    X, y = stack()
    X = convert(X)
    expected = [np.linalg.lstsq(a, b)[0] for a, b in zip(np.float64(X), y, strict=True)]
    assert_close(perpend.solve(X, y).coef, expected)


def test_bad_input_names_the_problem():
    X, y = stack()
    with pytest.raises(ValueError, match="y holds 3 problems, but the stack has 7"):
        perpend.solve(X, y[:3])
    with pytest.raises(ValueError, match="X must hold problems"):
        perpend.solve(X[:0], y[:0])
    with pytest.raises(ValueError, match="y is 3-dimensional"):
        perpend.solve(X, y[..., None])
    with pytest.raises(perpend.InfeasibleError, match="in problem 2") as raised:
        perpend.solve(X, y, lower=0, sum_to=[1, 1, -1, 1, 1, 1, 1])
    assert "sum_to" in raised.value.conflict
    X[4, 2, 1] = np.nan
    with pytest.raises(ValueError, match="in problem 4, X has NaN at row 2, column 1"):
        perpend.solve(X, y)


def test_an_unsolved_problem_warns():
    with pytest.warns(perpend.ConvergenceWarning):
        assert perpend.solve(*stack(), method="gd", max_iter=2).status == "max_iterations"
