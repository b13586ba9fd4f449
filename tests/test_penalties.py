"""Lasso, ridge, paths, cross-validation and principal components, against scikit-learn."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge, lars_path
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import perpend
from support import (
    HOUSES,
    assert_close,
    command_fit,
    each_constraint,
    regression,
    shared,
    write_csv,
)

TIGHT = {"tol": 1e-14, "max_iter": 1_000_000}


def gasoline():
    table = np.genfromtxt(shared("data/wide/gasoline.csv"), delimiter=",", names=True)
    columns = [name for name in table.dtype.names if name != "octane"]
    return np.column_stack([table[name] for name in columns]), table["octane"]


@pytest.mark.parametrize("method", ["auto", "coordinate", "nesterov", "admm"])
@pytest.mark.parametrize("shape", [(80, 12), (25, 60), (500, 150)], ids=str)
@pytest.mark.parametrize("ratio", [1, 0.5])
def test_the_elastic_net_is_that_of_scikit_learn(ratio, shape, method):
    X, y = regression(0, *shape)
    theirs = ElasticNet(alpha=0.3, l1_ratio=ratio, **TIGHT).fit(X, y)
    fit = perpend.solve(X, y, intercept=True, l1=0.3 * ratio, l2=0.3 * (1 - ratio), method=method)
    assert fit.status == "optimal"
    assert_close(fit.coef, theirs.coef_, 1e-8 if method in ("auto", "admm") else 1e-3)
    assert np.array_equal(fit.coef == 0, theirs.coef_ == 0)


def test_gasoline():
    X, y = gasoline()
    for alpha in [1e-2, 1e-3]:
        theirs = Lasso(alpha=alpha, **TIGHT).fit(X, y)
        assert_close(perpend.solve(X, y, intercept=True, l1=alpha).coef, theirs.coef_, 1e-7)
    theirs = Ridge(alpha=1e-3, solver="svd").fit(X, y)
    assert_close(perpend.solve(X, y, intercept=True, l2=1e-3 / len(y)).coef, theirs.coef_)


@pytest.mark.parametrize("shape", [(200, 30), (30, 400)], ids=str)
def test_a_path_follows_least_angle_regression_to_its_end(shape):
    X, y = regression(1, *shape)
    knots, _, coefs = lars_path(X, y, method="lasso", max_iter=5000)
    middles = (knots[:-2] + knots[1:-1]) / 2
    order = np.random.default_rng(0).permutation(len(middles))
    path = perpend.path(X, y, l1=middles[order])
    assert path.status == "optimal"
    assert_close(path.coef, (coefs.T[:-2] + coefs.T[1:-1])[order] / 2, 1e-7)


@each_constraint
@pytest.mark.parametrize("shape", [(60, 9), (12, 40)], ids=str)
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_path_is_its_single_fits(penalty, shape, constraint):
    X, y = regression(2, *shape)
    options = {"intercept": True, "standardize": True, **constraint}
    path = perpend.path(X, y, **{penalty: "auto"}, **options)
    assert path.status == "optimal"
    for k in range(0, 100, 11):
        fit = perpend.solve(X, y, l1=path.l1[k], l2=path.l2[k], **options)
        assert path.objective[k] == pytest.approx(fit.objective, rel=1e-9)


def test_the_automatic_grid_starts_where_the_last_coefficient_leaves():
    X, y = regression(3, 50, 6)
    path = perpend.path(X, y, intercept=True, penalty_weights=[0, 1, 2, 1, 1, 1])
    assert np.flatnonzero(path.coef[0]).tolist() == [0]
    assert np.count_nonzero(path.coef[1]) > 1


def test_penalty_weights_rescale_the_columns():
    X, y = regression(4, 50, 4)
    weights = np.array([0.5, 1, 2, 8])
    fit = perpend.solve(X, y, l1=0.2, penalty_weights=weights)
    assert_close(fit.coef * weights, perpend.solve(X / weights, y, l1=0.2).coef)
    named = perpend.fit("price ~ .", HOUSES, l1=1e9, penalty_weights={"a*": 0})
    assert np.flatnonzero(named.coef).tolist() == [0, 2]


def fold_errors(X, y, splits, strengths):
    """With the columns standardised on each fold's training rows alone."""

    def error(train, test, alpha):
        model = make_pipeline(StandardScaler(), Lasso(alpha=alpha, **TIGHT)).fit(X[train], y[train])
        return np.mean((model.predict(X[test]) - y[test]) ** 2)

    return np.array([[error(*split, alpha) for alpha in strengths] for split in splits])


@pytest.mark.parametrize("shape", [(103, 6), (28, 40)], ids=str)
@pytest.mark.parametrize("kind", ["grouped", "ordered"])
def test_cross_validation_is_a_loop_over_the_folds(kind, shape, tmp_path):
    X, y = regression(5, *shape)
    strengths, groups = [3, 1, 0.3, 0.1, 0.03], np.arange(len(y)) ** 2 % 7
    if kind == "grouped":
        splits = [(groups != group, groups == group) for group in np.unique(groups)]
    else:
        splits = list(TimeSeriesSplit(4).split(X))
    expected = fold_errors(X, y, splits, strengths)
    mean, std_error = expected.mean(axis=0), expected.std(axis=0, ddof=1) / 2
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    table = write_csv(tmp_path / "rows.csv", y=y, g=groups, **columns)

    common = {"l1": strengths, "folds": 4, "standardize": True, "ordered": kind == "ordered"}
    by_array, by_name = ({"groups": groups}, {"groups": "g"}) if kind == "grouped" else ({}, {})
    for found in (
        perpend.cross_validate(X, y, intercept=True, **common, **by_array),
        perpend.cross_validate("y ~ . - g", table, **common, **by_name),
    ):
        assert_close(found.errors, mean, 1e-7)
        assert_close(found.std_errors, std_error, 1e-7)
        assert found.l1 == strengths[mean.argmin()]
        refit = perpend.solve(X, y, intercept=True, standardize=True, l1=found.l1)
        assert_close(found.fit.coef, refit.coef)
    simplest = perpend.cross_validate(X, y, intercept=True, rule="1se", **common, **by_array)
    assert simplest.l1 == strengths[np.argmax(mean <= mean.min() + std_error[mean.argmin()])]


def test_shuffled_folds_are_the_same_through_every_interface():
    table = np.genfromtxt(HOUSES, delimiter=",", skip_header=1)
    arrays = table[:, :-1], table[:, -1]
    found = perpend.cross_validate(*arrays, intercept=True, standardize=True, seed=3, l2="auto")
    assert_close(
        perpend.cross_validate("price ~ .", HOUSES, seed=3, l2="auto").errors, found.errors
    )
    assert perpend.fit("price ~ .", HOUSES, l2="cv", seed=3).l2 == pytest.approx(found.l2)
    assert command_fit("price ~ .", HOUSES, "--l2", "cv", "--seed", "3")["l2"] == pytest.approx(
        found.l2
    )
    other = perpend.cross_validate(*arrays, intercept=True, standardize=True, seed=4, l2="auto")
    assert not np.allclose(other.errors, found.errors, rtol=1e-6)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_level_that_a_training_fold_lacks_gets_no_coefficient(penalty, tmp_path):
    # Each group is predicted by the mean of the other, whose own level is constant.
    y, zone = [1.0, 3.0, 6.0, 8.0], ["a", "a", "b", "b"]
    table = write_csv(tmp_path / "rows.csv", y=y, zone=zone, g=zone)
    found = perpend.cross_validate("y ~ zone", table, folds=2, groups="g", **{penalty: [1, 0.1]})
    assert_close(found.errors, [26.0, 26.0])


@pytest.mark.parametrize("shape", [(60, 8), (15, 50)], ids=str)
@pytest.mark.parametrize("standardize", [False, True])
def test_principal_component_regression(standardize, shape):
    X, y = regression(6, *shape)
    steps = StandardScaler(with_std=standardize), PCA(3, svd_solver="full"), LinearRegression()
    method = perpend.PrincipalComponents(3)
    fit = perpend.solve(X, y, intercept=True, standardize=standardize, method=method)
    assert fit.status == "optimal"
    assert_close(fit.predict(X + 1), make_pipeline(*steps).fit(X, y).predict(X + 1))


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (perpend.solve, {"l1": -1}, "l1 is -1; it must be finite and at least 0"),
        (perpend.solve, {"l1": [1, 2]}, "single numbers"),
        (perpend.solve, {"l1": 1, "method": "cg"}, "takes no l1 penalty"),
        (perpend.solve, {"penalty_weights": [1, -1, 1]}, r"penalty_weights\[1\] is -1"),
        (perpend.solve, {"method": perpend.PrincipalComponents(4)}, "have only 3"),
        (perpend.path, {"l2": [1, -2]}, r"l2\[1\] is -2"),
        (perpend.path, {"l1": []}, "no strengths"),
        (perpend.cross_validate, {"folds": 10}, "folds is 10, but there are only 9 rows"),
        (perpend.cross_validate, {"folds": 1}, "at least 2"),
        (perpend.cross_validate, {"groups": [0, 1]}, "one group for each row"),
        (perpend.cross_validate, {"groups": [0] * 9}, "only 1 groups"),
    ],
)
def test_bad_penalties_are_named(function, options, words):
    with pytest.raises(ValueError, match=words):
        function(*regression(0, 9, 3), **options)


def test_solve_takes_the_choice_of_cross_validation():
    X, y = regression(0, 100, 6)
    fit, search = perpend.solve(X, y, l1="cv", lower=0), perpend.cross_validate(X, y, lower=0)
    assert fit.l1 == search.l1 > 0
    assert np.array_equal(fit.coef, search.fit.coef)
    assert [it.l1 for it in perpend.path(X, y, l1=[1, 0.5]).fits] == [1, 0.5]


@pytest.mark.parametrize("shape", [(200, 30), (30, 200), (40, 40), (50, 1)], ids=str)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("design", ["plain", "scaled", "singular", "exact"])
@pytest.mark.parametrize("option", ["none", "standardize", "weights", "penalty_weights"])
def test_a_path_of_ridges_is_its_single_fits(shape, intercept, design, option):
    rng = np.random.default_rng(1)
    X = rng.normal(2, 1, shape) * np.logspace(0, 9 if design == "scaled" else 1, shape[1])
    if design == "singular":
        X[:, 0], X[:, -1], X[1] = 3, X[:, shape[1] // 2], X[0]
    y = X @ (rng.normal(size=shape[1]) / X.max(axis=0))
    y += 0 if design == "exact" else rng.normal(5, 1, shape[0])
    options = {"intercept": intercept} | {
        "none": {},
        "standardize": {"standardize": True},
        "weights": {"weights": rng.integers(0, 3, shape[0])},
        "penalty_weights": {"penalty_weights": rng.integers(intercept, 4, shape[1])},
    }[option]
    strengths = rng.permutation([0, *np.logspace(-9, 5, 29)])
    for l2, fit in zip(strengths, perpend.path(X, y, l2=strengths, **options).fits, strict=True):
        single = perpend.solve(X, y, l2=l2, **options)
        assert (fit.status, fit.method, fit.l2) == (single.status, single.method, l2)
        assert fit.objective == pytest.approx(single.objective, rel=1e-9, abs=1e-22)
        assert fit.r2 == pytest.approx(single.r2, abs=1e-9, nan_ok=True)
        scales = np.append(X.max(axis=0), 1)
        found, expected = (np.append(it.coef, it.intercept) * scales for it in (fit, single))
        np.testing.assert_allclose(found, expected, atol=1e-9 * max(1, np.abs(expected).max()))
