"""Changes to a problem, or to how it is run, that change its answer in a known way."""

import numpy as np
import pytest

import perpend
from support import assert_close, assert_solved, each_constraint, regression

each_shape = pytest.mark.parametrize("shape", [(60, 8), (1500, 70)], ids=str)


@pytest.mark.parametrize("bound", [np.inf, 0.4])
@each_shape
def test_rescaling_columns_rescales_their_coefficients(shape, bound):
    X, y = regression(0, *shape)
    units = 10 ** np.random.default_rng(1).uniform(-30, 30, shape[1])
    fit = perpend.solve(X, y, intercept=True, lower=-bound, upper=bound)
    scaled = perpend.solve(X * units, y, intercept=True, lower=-bound / units, upper=bound / units)
    assert_close(scaled.coef * units, fit.coef)


def test_units_do_not_change_a_standardised_ridge_or_a_tie():
    X, y = regression(0, 6, 10)
    new_rows, _ = regression(1, 4, 10)
    units = np.logspace(-9, 9, 10)
    for options in [{}, {"l2": 0.2, "standardize": True}]:
        fit = perpend.solve(X, y, intercept=True, **options)
        scaled = perpend.solve(X * units, y, intercept=True, **options)
        assert_close(scaled.predict(new_rows * units), fit.predict(new_rows))


@pytest.mark.parametrize("unit", [1e-100, 1e-7, 1e12, 1e100])
@each_constraint
def test_rescaling_y_rescales_the_answer(constraint, unit):
    X, y = regression(0, 60, 8)
    scaled = {name: limit * unit for name, limit in constraint.items()}
    fit = perpend.solve(X, y * unit, **scaled)
    assert_close(fit.coef / unit, perpend.solve(X, y, **constraint).coef)


@each_shape
@each_constraint
def test_shifting_columns_moves_only_the_intercept(constraint, shape):
    X, y = regression(0, *shape)
    X = np.round(X * 1024) / 1024  # The shifts are then exact.
    shift = 2.0 ** np.random.default_rng(1).integers(0, 28, shape[1])
    fit = perpend.solve(X, y, intercept=True, **constraint)
    shifted = perpend.solve(X + shift, y, intercept=True, **constraint)
    assert_close(shifted.coef, fit.coef)
    assert_close(shifted.intercept, fit.intercept - shift @ fit.coef)


@each_constraint
def test_whole_weights_repeat_and_drop_rows(constraint):
    X, y = regression(0, 60, 8)
    counts = np.arange(60) % 4
    options = {"intercept": True, "l2": 0.1, "standardize": True, **constraint}
    weighted = perpend.solve(X, y, weights=counts, **options)
    repeated = perpend.solve(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert_close(weighted.coef, repeated.coef)
    assert_close(weighted.objective, repeated.objective)


@pytest.mark.parametrize("shape", [(30_000, 40), (1500, 300), (400, 12, 3000)], ids=str)
@each_constraint
def test_thread_counts_agree_and_each_repeats_exactly(constraint, shape):
    X, y = regression(0, *shape)
    alone, first, second = (
        perpend.solve(X, y, intercept=True, threads=count, **constraint) for count in (1, 3, 3)
    )
    assert_close(first.coef, alone.coef)
    assert np.array_equal(first.coef, second.coef)


@each_constraint
def test_the_start_does_not_change_the_answer(constraint):
    X, y = regression(0, 60, 8)
    fit = perpend.solve(X, y, method="active-set", start=np.linspace(-9, 9, 8), **constraint)
    assert fit.method == "active-set"
    assert_close(fit.coef, perpend.solve(X, y, **constraint).coef)


@pytest.mark.parametrize("options", [{}, {"intercept": True, "l2": 0.01}], ids=str)
@pytest.mark.parametrize("shape", [(40, 6, 1), (200, 12, 70), (150, 45, 9), (9, 30, 5)], ids=str)
@each_constraint
def test_many_targets_match_one_at_a_time(constraint, shape, options):
    X, Y = regression(0, *shape)
    Y *= np.logspace(-2, 2, shape[2])
    options = options | constraint | {"weights": 1 + np.arange(shape[0]) % 3}
    together = perpend.solve(X, Y, **options)
    assert_solved(together, **constraint)
    for target, y in enumerate(Y.T):
        alone = perpend.solve(X, y, **options)
        assert_close(together.predict(X)[:, target], alone.predict(X))
        exact_fit = 1e-20 * np.mean(y**2)
        assert together.objective[target] == pytest.approx(alone.objective, rel=1e-9, abs=exact_fit)


@pytest.mark.parametrize(
    ("texts", "keywords"),
    [
        ("* >= 0", {"lower": 0}),
        (["* >= 0", "sum(*) == 1"], {"lower": 0, "sum_to": 1}),
        (("x1 == 2",), {"lower": [-np.inf, 2, -np.inf], "upper": [np.inf, 2, np.inf]}),
    ],
)
def test_constraints_as_text_match_the_keywords(texts, keywords):
    X, y = regression(0, 60, 3)
    expected = perpend.solve(X, y, intercept=True, **keywords).coef
    assert_close(perpend.solve(X, y, intercept=True, constraints=texts).coef, expected)
