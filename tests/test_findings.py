"""Diagnoses against statsmodels, findings on planted faults, and the bootstrap."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import nnls
from statsmodels.stats.outliers_influence import variance_inflation_factor

import perpend
from support import HOUSES, assert_close, command, command_fit, regression, write_csv


def healthy(seed=0, rows=400, columns=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X.sum(axis=1), rng.normal(size=rows)


def kinds(X, y, **options):
    found = perpend.solve(X, y, intercept=True).diagnose(X, y, **options)
    assert all(it.message in repr(found) and it.remedy in repr(found) for it in found.findings)
    return [it.kind for it in found.findings]


@pytest.mark.parametrize("rows", [60, 30_000])
def test_diagnostics_agree_with_statsmodels(rows):
    X, y = regression(0, rows, 6)
    columns = sm.add_constant(X)
    found, expected = perpend.solve(X, y, intercept=True).diagnose(X, y), sm.OLS(y, columns).fit()
    inflation = [variance_inflation_factor(columns, j) for j in range(1, 7)]
    assert list(found.variance_inflation.values()) == pytest.approx(inflation, rel=1e-8)
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    assert found.condition_number == pytest.approx(np.linalg.cond(standardised), rel=1e-8)
    pagan = sm.stats.het_breuschpagan(expected.resid, columns)
    assert found.breusch_pagan == pytest.approx(pagan[:2], rel=1e-8)
    shape = (*found.jarque_bera, found.skewness, found.excess_kurtosis + 3)
    assert shape == pytest.approx(sm.stats.jarque_bera(expected.resid), rel=1e-8)

    influence = expected.get_influence()
    distances = influence.cooks_distance[0]
    largest = {row: distances[row] for row in np.argsort(-distances)[:10]}
    assert found.influential == pytest.approx(largest, rel=1e-8)
    assert found.leave_one_out_rmse**2 == pytest.approx(influence.ess_press / rows, rel=1e-8)
    assert_close(list(found.means.values()), np.c_[X, y].mean(axis=0))
    assert_close(list(found.deviations.values()), np.c_[X, y].std(axis=0))


def test_healthy_data_seldom_has_findings():
    alarms = [kinds(X, mean + noise) for X, mean, noise in map(healthy, range(100))]
    assert sum(map(bool, alarms)) <= 3


def test_each_fault_gets_its_own_finding():
    X, mean, noise = healthy()
    assert kinds(np.c_[X, X[:, 0] + 0.01 * noise[::-1]], mean + noise) == ["collinear"]
    assert kinds(np.c_[X, X[:, 0]], mean + noise) == ["collinear"]
    assert kinds(X, mean + noise * np.where(X[:, 0] > 0, 1.3, 0.8)) == ["unequal_variance"]
    assert kinds(X, mean + np.exp(0.5 * noise)) == ["non_normal"]
    assert kinds(X, mean) == []
    X[7] = 12
    assert "influential" in kinds(X, mean + noise)
    assert "row 7 " in perpend.solve(X, mean + noise).summary(X, mean + noise)


def test_overfitting_shows_with_or_without_test_rows():
    X, mean, noise = healthy(rows=400, columns=30)
    y = mean + noise
    assert "overfitting" in kinds(X[:60], y[:60])
    assert "overfitting" in kinds(X[:60], y[:60], test=(X[60:], y[60:]))
    assert "overfitting" in kinds(X[:20], y[:20])
    assert "overfitting" in kinds(X[:31], y[:31])


def test_a_summary_says_what_it_could_not_check():
    X, mean, noise = healthy()
    summary = perpend.solve(X, mean + noise, l1=0.01).summary(X, mean + noise)
    assert "Not checked for this fit: overfitting, influential rows" in summary


@pytest.mark.parametrize("flags", [[], ["--l1", "cv"], ["--method", "minibatch"]], ids=str)
def test_held_out_rows_are_dealt_again_as_they_were(flags, tmp_path):
    X, mean, noise = healthy(rows=60_000, columns=2)
    weights, y = np.arange(len(X)) % 3, np.where(np.arange(len(X)) % 50, mean + noise, np.nan)
    path = write_csv(tmp_path / "t.csv", y=y, a=X[:, 0], b=X[:, 1], w=weights)
    fit = command_fit("y ~ .", path, "--test-size", "0.3", "--weights", "w", "--seed", "4", *flags)
    for read, digested in [("training", fit), ("test", fit["test"])]:
        for name in ("rows", "r2", "rmse"):
            assert fit["diagnosis"][read][name] == pytest.approx(digested[name], rel=1e-9)
        assert digested["mae"] == pytest.approx(np.sqrt(2 / np.pi), rel=0.03)


def test_the_fits_of_a_comparison_know_their_test_rows():
    X, y = regression(1, 200, 3)
    weights = np.arange(200) % 3
    exact = perpend.compare(X, y, weights=weights, methods=["direct"], seed=3)["direct"]
    assert exact.fit.diagnose(X, y, weights=weights).test.r2 == pytest.approx(exact.test_r2)


def test_the_command_prints_the_summary_of_the_rows():
    fit = perpend.fit("price ~ .", HOUSES, constraints=["-0.5 <= age <= 0"])
    flags = ["fit", "price ~ .", HOUSES, "-c", "-0.5 <= age <= 0"]
    assert command(*flags).stdout == fit.summary()
    assert command(*flags, "--diagnose").stdout == fit.summary(pd.read_csv(HOUSES))
    assert command(*flags, "--bootstrap", "50").stdout == fit.summary(HOUSES, bootstrap=50)


def test_a_weighted_refit_undoes_unequal_variance(tmp_path):
    X, mean, noise = healthy(rows=4000, columns=2)
    deviation = np.exp(0.6 * X[:, 0])
    y = mean + deviation * noise
    plain = perpend.solve(X, y, intercept=True)
    fit, ideal = plain.reweighted(X, y), sm.WLS(y, sm.add_constant(X), deviation**-2).fit()
    assert "unequal_variance" in [it.kind for it in plain.diagnose(X, y).findings]
    assert fit.diagnose(X, y).findings == []
    assert list(fit.std_errors.values()) == pytest.approx(ideal.bse, rel=0.05)
    lower, upper = fit.predict_interval(X).T
    for rows in (X[:, 0] < -1, X[:, 0] > 1):
        assert np.mean(((lower < y) & (y < upper))[rows]) == pytest.approx(0.95, abs=0.03)

    path = write_csv(tmp_path / "t.csv", y=y, x0=X[:, 0], x1=X[:, 1])
    assert command_fit("y ~ .", path, "--reweight")["coefficients"] == pytest.approx(
        fit.coefficients, rel=1e-9
    )


def test_the_bootstrap_agrees_with_a_loop_over_nnls():
    X, _, noise = healthy(rows=200)
    y = X @ [1, 0.1, 0, -1] + noise
    found = perpend.solve(X, y, lower=0).bootstrap(X, y, resamples=4000)
    draws = np.random.default_rng(0).integers(200, size=(4000, 200))
    expected = np.array([nnls(X[rows], y[rows])[0] for rows in draws])
    # Four standard errors of the difference between two such simulations.
    assert list(found.nonzero.values()) == pytest.approx((expected != 0).mean(axis=0), abs=0.045)
    assert list(found.mean.values()) == pytest.approx(expected.mean(axis=0), abs=0.01)
    assert list(found.deviation.values()) == pytest.approx(expected.std(axis=0), abs=0.007)
    assert_close(list(found.low.values()), np.quantile(found.coef, 0.025, axis=0))
    assert_close(list(found.deviation.values()), found.coef.std(axis=0, ddof=1))
    assert found.unsolved == 0
    assert "Stability" in repr(found)
    assert "not confidence intervals" in repr(found)


def test_the_bootstrap_follows_its_seed_and_not_its_threads():
    X, y = regression(2, 300, 6)
    fit = perpend.solve(X, y, intercept=True, l1=0.1, lower=0, sum_to=1)
    one, two, other = (
        fit.bootstrap(X, y, resamples=41, seed=seed, threads=threads).coef
        for seed, threads in [(5, 1), (5, 2), (6, 2)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)
    assert one.min() == 0
    assert_close(one.sum(axis=1), np.ones(41), 1e-12)


def test_a_bootstrap_keeps_the_penalty_of_a_path():
    X, y = regression(3, 100, 4)
    on_path = perpend.path(X, y, l1=[1, 0.3]).fits[1]
    expected = perpend.solve(X, y, l1=0.3).bootstrap(X, y, resamples=9).coef
    assert_close(on_path.bootstrap(X, y, resamples=9).coef, expected)


def test_rows_that_cannot_be_read_again_are_refused(tmp_path):
    digest = tmp_path / "houses.digest"
    assert command("digest", "price ~ .", HOUSES, "-o", digest).returncode == 0
    for flags in (["--diagnose"], ["--errors", "HC1"], ["--bootstrap", "9"], ["--reweight"]):
        done = command("fit", "price ~ .", digest, *flags)
        assert (done.returncode, done.stdout) == (2, "")
        assert "rows" in done.stderr
    done = command("fit", "price ~ .", digest, "--json", "--report", tmp_path / "fit.html")
    assert json.loads(done.stdout)["mae"] is None
    assert "without the rows" in (tmp_path / "fit.html").read_text("utf-8")
