"""Agreement with NumPy, SciPy and statsmodels, on problems that they solve well."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import lsq_linear, nnls

import perpend
from support import assert_close, assert_solved, regression

each_seed = pytest.mark.parametrize("seed", range(3))


@pytest.mark.parametrize("shape", [(3, 3), (100, 10), (2000, 150)], ids=str)
@each_seed
def test_non_negative(seed, shape):
    X, y = regression(seed, *shape)
    fit, expected = perpend.solve(X, y, lower=0), nnls(X, y)[0]
    assert_solved(fit, lower=0)
    assert_close(fit.coef, expected)
    assert np.array_equal(fit.coef == 0, expected == 0)


@each_seed
def test_a_bound_for_each_coefficient(seed):
    X, y = regression(seed, 80, 6)
    lower, upper = [-np.inf, 0, -0.1, 1, -np.inf, -3], [np.inf, np.inf, 0.1, 2, -0.5, 3]
    expected = lsq_linear(X, y, (lower, upper), method="bvls", tol=1e-14).x
    assert_close(perpend.solve(X, y, lower=lower, upper=upper).coef, expected)


@pytest.mark.parametrize(("low", "high"), [(-9, -8), (-50, 50), (7, 9)])
@pytest.mark.parametrize("lower", [-np.inf, 0])
@each_seed
def test_bounds_on_the_intercept(seed, lower, low, high):
    X, y = regression(seed, 80, 6)
    bounds = [low, *[lower] * 6], [high, *[np.inf] * 6]
    expected = lsq_linear(sm.add_constant(X), y, bounds, method="bvls", tol=1e-14).x
    texts = [f"{low} <= Intercept <= {high}"]
    fit = perpend.solve(X, y, intercept=True, lower=lower, constraints=texts)
    assert_solved(fit, lower=lower)
    assert_close(np.r_[fit.intercept, fit.coef], expected)
    assert low <= fit.intercept <= high
    assert (fit.intercept in (low, high)) == (expected[0] in (low, high))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(60, 7), (7, 60)], ids=str)
def test_weighted_ridge(shape, intercept, standardize):
    X, y = regression(0, *shape)
    weights = np.random.default_rng(1).uniform(0.1, 2, len(y))
    share = weights / weights.sum()
    penalty = 0.3 * (share @ (X - share @ X) ** 2 if standardize else np.ones(shape[1]))
    centred = X - intercept * (share @ X)
    coef = np.linalg.solve(centred.T * share @ centred + np.diag(penalty), centred.T * share @ y)
    offset = intercept * share @ (y - X @ coef)

    fit = perpend.solve(X, y, weights=weights, intercept=intercept, l2=0.3, standardize=standardize)
    assert_close(np.r_[fit.coef, fit.intercept], np.r_[coef, offset])
    objective = (share @ (y - X @ coef - offset) ** 2 + penalty @ coef**2) / 2
    assert fit.objective == pytest.approx(objective, rel=1e-9)


@pytest.mark.parametrize("shape", [(8, 20), (50, 6)], ids=str)
def test_ties_go_to_the_shortest_answer_on_standardised_columns(shape):
    X, y = regression(0, *shape)
    X[:, 1] = -4 * X[:, 3]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = np.linalg.lstsq(scaled, y - y.mean(), rcond=1e-10)[0] / X.std(axis=0)
    assert_close(perpend.solve(X, y, intercept=True).coef, expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("rows", [9, 5000])
def test_inference(rows, intercept, weighted):
    X, y = regression(0, rows, 5)
    y += np.random.default_rng(1).normal(0, 50, rows)
    weights = np.arange(rows) % 4 if weighted else np.ones(rows)
    weights[0] = 1
    used = weights > 0
    columns = sm.add_constant(X) if intercept else X
    expected = sm.WLS(y[used], columns[used], weights[used]).fit()

    fit = perpend.solve(X, y, intercept=intercept, weights=weights if weighted else None)
    for found, reference in [
        (fit.coefficients, expected.params),
        (fit.std_errors, expected.bse),
        (fit.t_values, expected.tvalues),
        (fit.p_values, expected.pvalues),
    ]:
        np.testing.assert_allclose(list(found.values()), reference, rtol=1e-8, atol=1e-300)
    figures = (expected.ssr, expected.rsquared, np.sqrt(expected.scale))
    assert (fit.rss, fit.r2, fit.residual_deviation) == pytest.approx(figures, rel=1e-10)
    assert (fit.rows, fit.rank) == (used.sum(), 5 + intercept)
