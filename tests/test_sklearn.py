"""The estimators, against scikit-learn's own checks and its own solvers."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, LassoCV, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import perpend
from perpend.sklearn import NMF, LeastSquares, LeastSquaresCV
from support import PATIENCE, assert_close, each_constraint, regression


@pytest.mark.parametrize(
    "estimator",
    [LeastSquares(), LeastSquares(l1=0.01, lower=-1e3), LeastSquaresCV(), NMF()],
    ids=repr,
)
def test_every_check_of_scikit_learn(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    assert {result["status"] for result in check_estimator(estimator)} == {"passed"}


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
def test_as_linear_regression(kind, targets):
    (X, y), weights = regression(0, 80, 5, *targets), np.linspace(0, 2, 80)
    ours = LeastSquares(lower=0).fit(kind(X), y, weights)
    theirs = LinearRegression(positive=True).fit(X, y, weights)
    assert_close(ours.coef_, theirs.coef_)
    assert_close(ours.intercept_, theirs.intercept_)
    assert_close(ours.predict(kind(X)), theirs.predict(X))


@pytest.mark.parametrize("method", ["auto", "coordinate", "nesterov", "admm"])
def test_as_elastic_net(method):
    X, y = regression(1, 80, 5)
    theirs = ElasticNet(alpha=0.4, l1_ratio=0.75, tol=1e-14).fit(X, y)
    assert_close(LeastSquares(l1=0.3, l2=0.1, method=method).fit(X, y).coef_, theirs.coef_, 1e-4)


def test_score_is_centred_without_an_intercept():
    X, y = regression(2, 80, 5)
    theirs = LinearRegression(fit_intercept=False).fit(X, y).score(X, y)
    assert LeastSquares(fit_intercept=False).fit(X, y).score(X, y) == pytest.approx(theirs)


def test_constraints_by_column_name():
    X, y = regression(3, 80, 4)
    frame = pd.DataFrame(X, columns=["media_tv", "media_radio", "list price", "x0"])
    named = ["sum(media_*) == 1", "`list price` == 2", "x0 == 3", "Intercept >= 9"]
    numbered = ["x0 + x1 == 1", "x2 == 2", "x3 == 3", "Intercept >= 9"]
    expected = perpend.solve(X, y, intercept=True, constraints=numbered).coef
    assert_close(LeastSquares(constraints=named).fit(frame, y).coef_, expected)
    assert_close(LeastSquares(constraints=named).partial_fit(frame, y).coef_, expected)
    chosen = LeastSquaresCV(constraints=named, penalty_weights={"media_*": 0}).fit(frame, y)
    assert_close(chosen.coef_, expected)
    with pytest.raises(ValueError, match="media_tv"):
        LeastSquares(constraints="media_tb >= 0").fit(frame, y)
    with pytest.raises(ValueError, match="two coefficients would be named `Intercept`"):
        LeastSquares(constraints="x0 >= 0").fit(frame.rename(columns={"media_tv": "Intercept"}), y)
    with pytest.raises(ValueError, match="empty at a refit"):
        LeastSquares(constraints=iter(named)).fit(frame, y)


@each_constraint
def test_partial_fit_is_exact(constraint):
    (X, y), weights = regression(4, 90, 5, 2), np.linspace(0.1, 2, 90)
    model = LeastSquares(l1=0.05, **constraint).fit(X[:2], y[:2], weights[:2])
    for rows in np.split(np.arange(2, 90), [1, 40]):
        model = pickle.loads(pickle.dumps(model)).partial_fit(X[rows], y[rows], weights[rows])
        with pytest.raises(ValueError, match="NaN"):
            model.partial_fit(X[rows] * np.nan, y[rows])
    assert_close(model.coef_, LeastSquares(l1=0.05, **constraint).fit(X, y, weights).coef_)


@pytest.mark.parametrize("options", [{"constraints": perpend.L2Ball(0.5)}, {"method": "cg"}])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_partial_fit_takes_targets_in_turn(options, kind):
    X, y = regression(9, 40, 5, 3)
    model = LeastSquares(l2=0.1, **options)
    for start, end in [(0, 4), (4, 40)]:
        model.partial_fit(kind(X[start:end]), y[start:end])
        assert_close(model.coef_, LeastSquares(l2=0.1, **options).fit(X[:end], y[:end]).coef_, 1e-6)


def test_partial_fit_never_forgets_a_fit():
    X, y = regression(5, 20_000, 5)
    with pytest.raises(ValueError, match="keep_digest=True"):
        LeastSquares().fit(X, y).partial_fit(X, y)
    model = LeastSquares(keep_digest=True).fit(X[:-5], y[:-5]).partial_fit(X[-5:], y[-5:])
    assert_close(model.coef_, LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_as_lasso_cv(cv):
    (X, y), strengths = regression(6, 60, 12), np.geomspace(3, 0.003, 12)
    theirs = LassoCV(alphas=strengths, cv=cv, tol=1e-13, max_iter=100_000).fit(X, y)
    ours = LeastSquaresCV(l1=strengths, cv=cv).fit(X, y)
    assert ours.l1_ == theirs.alpha_
    assert_close(ours.cv_results_["mean_squared_error"], theirs.mse_path_.mean(axis=1), 1e-7)
    assert_close(ours.coef_, theirs.coef_, 1e-7)


def test_groups_and_several_targets():
    (X, y), groups = regression(7, 60, 5, 2), np.arange(60) // 20
    native = LeastSquaresCV(cv=3).fit(X, y, groups=groups)
    split = LeastSquaresCV(cv=GroupKFold(3)).fit(X, y[:, 1], groups=groups)
    assert native.l1_[1] == pytest.approx(split.l1_)
    assert_close(native.predict(X)[:, 1], split.predict(X))


def test_nmf_recovers_a_planted_product():
    rng = np.random.default_rng(0)
    W, H = np.vstack([np.eye(3), rng.random((60, 3))]), rng.random((3, 12))
    model = NMF(3).set_output(transform="pandas").fit((W @ H)[:40])
    weights = pickle.loads(pickle.dumps(model)).transform((W @ H)[40:])
    assert list(weights) == ["nmf0", "nmf1", "nmf2"]
    assert_close(model.inverse_transform(weights), (W @ H)[40:], 1e-7)


def test_in_a_parallel_search():
    X, y = regression(8, 100, 5)
    grid = {"leastsquares__l2": [1e3, 0.0], "leastsquares__constraints": [perpend.L2Ball(99), None]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LeastSquares()), grid, n_jobs=2).fit(X, y)
    assert search.best_params_["leastsquares__l2"] == 0
    found = pickle.loads(pickle.dumps(search)).predict(X)
    assert_close(found, LinearRegression().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("extra", "module"), [("sklearn", "sklearn"), ("torch", "torch"), ("spark", "pyspark")]
)
def test_a_missing_extra_says_what_to_install(extra, module):
    script = f"import sys; sys.modules['{module}'] = None; import perpend; perpend.{extra}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE)
    assert f'pip install "perpend[{extra}]"' in done.stderr.decode()


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_bounds_take_the_names_of_columns(kind):
    X, y = regression(0, 50, 3)
    model = LeastSquares(upper=kind({"b": -9.0})).fit(pd.DataFrame(X, columns=list("abc")), y)
    assert_close(model.coef_, LeastSquares(upper=[np.inf, -9, np.inf]).fit(X, y).coef_)


def test_the_fit_has_the_names_of_a_frame():
    X, y = regression(3, 80, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    for learn in [LeastSquares().fit, LeastSquares().partial_fit, LeastSquaresCV().fit]:
        assert list(learn(frame, y).fit_.coefficients) == ["Intercept", "a", "b"]
    clashing = LeastSquares().fit(frame.rename(columns={"a": "Intercept"}), y)
    assert list(clashing.fit_.coefficients) == ["Intercept", "x0", "x1"]
