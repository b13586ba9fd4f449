"""Errors, intervals and figures of merit, against statsmodels and published tables."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, optimize, sparse, stats

import perpend
from support import HOUSES, command, command_fit, regression, shared, write_csv

X, y = regression(0, 120, 5)
NEW = regression(1, 7, 5)[0]


def agree(found, expected, tolerance=1e-8):
    values = list(found.values()) if isinstance(found, dict) else found
    np.testing.assert_allclose(np.array(values, float), expected, rtol=tolerance, atol=1e-300)


@pytest.fixture(params=["plain", "no-intercept", "weighted", "weighted-no-intercept"])
def both(request):
    """A fit, the keywords that go with its rows, and the same model in statsmodels."""
    intercept = "no-intercept" not in request.param
    weights = np.arange(len(y)) % 4 / 1.5 if "weighted" in request.param else None
    w = np.ones(len(y)) if weights is None else weights
    columns = sm.add_constant(X) if intercept else X
    model = sm.WLS(y[w > 0], columns[w > 0], w[w > 0])
    return perpend.solve(X, y, intercept=intercept, weights=weights), {"weights": weights}, model


def test_figures_of_merit(both):
    fit, rows, model = both
    expected, found = model.fit(), fit.diagnose(X, y, **rows)
    agree([fit.r2, fit.adjusted_r2], [expected.rsquared, expected.rsquared_adj])
    agree([fit.f_value, fit.f_p_value], [expected.fvalue, expected.f_pvalue])
    agree([found.aic, found.bic], [expected.aic, expected.bic])
    if rows["weights"] is None:
        agree([fit.aic, fit.bic], [expected.aic, expected.bic])
    rmse = np.sqrt(np.average(expected.resid**2, weights=model.weights))
    mae = np.average(np.abs(expected.resid), weights=model.weights)
    agree([fit.rmse, found.training.rmse, found.training.mae], [rmse, rmse, mae])
    agree([found.training.r2, found.training.adjusted_r2], [fit.r2, fit.adjusted_r2])


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_intervals(both, level):
    fit, _, model = both
    expected = model.fit()
    agree(fit.intervals(level), expected.conf_int(1 - level))
    columns = sm.add_constant(NEW) if "Intercept" in fit.coefficients else NEW
    band = expected.get_prediction(columns, weights=np.ones(len(NEW)))
    agree(fit.predict_interval(NEW, level=level), band.conf_int(obs=True, alpha=1 - level))
    agree(fit.predict_interval(NEW, "confidence", level=level), band.conf_int(alpha=1 - level))


@pytest.mark.parametrize("errors", ["HC0", "HC1", "HC2", "HC3", "robust"])
def test_robust_errors(both, errors):
    fit, rows, model = both
    expected = model.fit(cov_type=errors.replace("robust", "HC3"), use_t=True)
    found = fit.diagnose(X, y, errors=errors, **rows)
    agree(found.std_errors, expected.bse)
    agree(found.p_values, expected.pvalues)
    agree(found.intervals, expected.conf_int())


def test_the_command_agrees_with_statsmodels(tmp_path):
    houses, model = pd.read_csv(HOUSES), tmp_path / "model.json"
    columns = sm.add_constant(houses.drop(columns="price"))
    expected = sm.OLS(houses["price"], columns).fit()
    found = command_fit("price ~ .", HOUSES, "--level", "0.9", "-o", model)
    figures = [found[name] for name in ("adjusted_r2", "f_value", "aic", "bic", "mae")]
    mae = expected.resid.abs().mean()
    agree(figures, [expected.rsquared_adj, expected.fvalue, expected.aic, expected.bic, mae])
    agree(found["lower"], expected.conf_int(0.1)[0])
    agree(found["upper"], expected.conf_int(0.1)[1])
    agree(command_fit("price ~ .", HOUSES, "--errors", "robust")["std_errors"], expected.HC3_se)

    printed = command("predict", model, HOUSES, "--interval", "prediction", "--level", "0.8")
    ends = pd.read_csv(io.StringIO(printed.stdout))[["lower", "upper"]]
    agree(ends, expected.get_prediction(columns).conf_int(obs=True, alpha=0.2))
    agree(perpend.load(model).predict_interval(houses, level=0.8), ends, 1e-12)


def test_intervals_of_a_matrix_file(tmp_path):
    files = [tmp_path / name for name in ("X.csv", "y.csv", "model.json")]
    np.savetxt(files[0], X, delimiter=",")
    np.savetxt(files[1], y, delimiter=",")
    assert command("solve", *files[:2], "-o", files[2]).returncode == 0
    printed = command("predict", files[2], files[0], "--interval", "confidence").stdout
    ends = pd.read_csv(io.StringIO(printed))[["lower", "upper"]]
    agree(ends, sm.OLS(y, X).fit().get_prediction(X).conf_int())


def test_the_published_prostate_table():
    rows = pd.read_csv(shared("data/wide/prostate.csv"))
    published = pd.read_csv(shared("data/wide/prostate_published.csv"), index_col="term")
    columns = list(published.index[1:])
    rows[columns] = (rows[columns] - rows[columns].mean()) / rows[columns].std()
    training, test = rows[rows["train"] == "T"], rows[rows["train"] == "F"]
    fit = perpend.fit("lpsa ~ " + " + ".join(columns), training)
    for found, column, digits in [
        (fit.coefficients, "ls_table3_3", 3),
        (fit.std_errors, "se_table3_2", 2),
        (fit.t_values, "z_table3_2", 2),
    ]:
        assert {name: round(it, digits) for name, it in found.items()} == dict(published[column])
    assert round(fit.diagnose(training, test=test).test.rmse ** 2, 3) == 0.521


def reduced(X, y, A, b):
    """Least squares in the null space of A θ = b: the fit, and its map back to θ."""
    columns, basis = sm.add_constant(X), linalg.null_space(A)
    return sm.OLS(y - columns @ np.linalg.pinv(A) @ b, columns @ basis), basis


@pytest.mark.parametrize("columns", [5, 90])
def test_errors_under_equalities_are_exact(columns):
    X, y = regression(2, 300, columns)
    A = np.zeros((2, columns + 1))
    A[0, 1:], A[1, :3] = 1, [1, 2, -3]
    texts = ["sum(*) == 1", "Intercept + 2*x0 - 3*x1 == 4"]
    fit = perpend.solve(X, y, intercept=True, constraints=texts)
    model, basis = reduced(X, y, A, np.array([1.0, 4.0]))
    for found, kind in [(fit, "nonrobust"), (fit.diagnose(X, y, errors="HC3"), "HC3")]:
        covariance = basis @ model.fit(cov_type=kind).cov_params() @ basis.T
        agree(found.std_errors, np.sqrt(np.diag(covariance)))
    half = stats.t.ppf(0.975, model.df_resid) * np.array(list(fit.std_errors.values()))
    agree(fit.intervals(), np.c_[-half, half] + np.c_[[*fit.coefficients.values()]], 1e-7)
    assert np.isnan(fit.f_value)


def test_an_equality_identifies_dependent_columns():
    groups = np.eye(3)[np.arange(len(y)) % 3]
    fit = perpend.solve(groups, y, intercept=True, sum_to=0)
    model, basis = reduced(groups, y, np.array([[0.0, 1, 1, 1]]), np.zeros(1))
    agree(fit.std_errors, np.sqrt(np.diag(basis @ model.fit().cov_params() @ basis.T)))


def test_a_coefficient_that_equalities_fix_has_no_test():
    fit = perpend.solve(X, y, constraints=["x0 + x1 == 1", "x0 - 3*x1 == 0.2"])
    assert np.isnan([fit.std_errors["x0"], fit.p_values["x1"]]).all()
    agree(fit.intervals()["x0"], [0.8, 0.8])
    agree(list(fit.std_errors.values())[2:], sm.OLS(y - X[:, :2] @ [0.8, 0.2], X[:, 2:]).fit().bse)


@pytest.mark.parametrize("method", ["auto", "admm", "nesterov"])
def test_bounds_cut_the_intervals_of_the_free_fit(method):
    free = sm.OLS(y, sm.add_constant(X)).fit()
    lower = free.params[1:] + free.bse[1:] * [0.5, -1, -9, -9, -9]
    fit = perpend.solve(X, y, intercept=True, lower=lower, method=method)
    agree(fit.intervals(), np.maximum(free.conf_int(), np.c_[[-np.inf, *lower]]))
    is_held = np.r_[False, fit.coef == lower]
    assert is_held[1]
    agree(fit.std_errors, np.where(is_held, np.nan, free.bse))
    agree(fit.p_values, np.where(is_held, np.nan, free.pvalues), 1e-7)


def test_rows_cut_the_intervals_to_the_feasible_range():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(30, 3))
    y = X @ [0.5, 0.4, 0.3] + rng.normal(0, 2, 30)
    rows = {"A_ub": [[1, 1, 1], [2, -1, 0]], "b_ub": [0.7, 0.2]}
    fit = perpend.solve(X, y, lower=0, **rows)
    ranges = [[s * optimize.linprog(s * e, **rows).fun for s in (1, -1)] for e in np.eye(3)]
    expected = np.clip(sm.OLS(y, X).fit().conf_int(), *np.array(ranges).T[:, :, None])
    assert np.any(expected[:, 1] == np.array(ranges)[:, 1])
    np.testing.assert_allclose(list(fit.intervals().values()), expected, atol=1e-8)


@pytest.mark.parametrize(
    "options", [{"constraints": [perpend.L2Ball(0.5)]}, {"A_ub": [[1] * 5], "b_ub": [-9]}], ids=str
)
def test_coefficients_on_the_edge_of_a_set_have_no_tests(options):
    fit = perpend.solve(X, y, intercept=True, **options)
    assert np.isnan(list(fit.p_values.values())).tolist() == [False] + [True] * 5


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        (X, {"l1": 0.1}, "penalty"),
        (X, {"l2": 0.1}, "penalty"),
        (X, {"method": perpend.PrincipalComponents(2)}, "penalty"),
        (X[:, [0, 1, 1]], {"lower": 0}, "does not identify"),
        (np.tile(X, 30), {"lower": 0, "sum_to": 1}, "does not identify"),
    ],
)
def test_intervals_are_withheld_with_a_reason(columns, options, reason):
    fit = perpend.solve(columns, y, **options)
    assert fit.intervals() is fit.std_errors is fit.diagnose(columns, y).intervals is None
    assert reason in fit.summary().split("No confidence intervals")[1]
    with pytest.raises(ValueError, match=reason):
        fit.predict_interval(columns)
    with pytest.raises(ValueError, match=reason):
        fit.diagnose(columns, y, errors="robust")


def test_many_bounded_columns_get_their_intervals_from_the_rows():
    X, y = regression(4, 400, 100)
    found = perpend.solve(X, y, lower=0).diagnose(X, y)
    expected = np.maximum(sm.OLS(y, X).fit().conf_int(), 0)
    np.testing.assert_allclose(list(found.intervals.values()), expected, atol=1e-9)


def test_every_source_gives_the_same_statistics(tmp_path):
    options = {"intercept": True, "lower": 0, "sum_to": 2}
    fit, digest = perpend.solve(X, y, **options), perpend.Digest()
    digest.update(X, y)
    fit.save(tmp_path / "model.json")
    path = write_csv(tmp_path / "t.csv", y=y, **{f"x{j}": X[:, j] for j in range(5)})
    table = perpend.fit("y ~ .", path, constraints=["* >= 0", "sum(*) == 2"])
    expected = list(fit.intervals().values())
    for other in [
        digest.solve(**options),
        perpend.solve(sparse.csr_array(X), y, **options),
        perpend.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(fit)),
        table,
    ]:
        np.testing.assert_allclose(list(other.intervals().values()), expected, atol=1e-9)
    robust = list(fit.diagnose(X, y, errors="robust").std_errors.values())
    for other, rows in [(table, [path]), (fit, [sparse.csc_array(X), y]), (fit, [X.T.copy().T, y])]:
        agree(other.diagnose(*rows, errors="robust").std_errors, robust)


def test_a_curve_has_intervals_only_away_from_its_limits():
    rows = {"x": np.abs(X[:, 0]), "y": 3 * np.abs(X[:, 0]) + np.sin(np.arange(len(y)))}
    free = sm.OLS(rows["y"], sm.add_constant(rows["x"])).fit()

    def curve(lower):
        return perpend.curve_fit("y ~ a + b*x", rows, start={"a": 1, "b": 1}, lower={"a": lower})

    lower = free.params[0] - free.bse[0]
    near = pickle.loads(pickle.dumps(curve(lower)))
    agree(near.intervals(), np.maximum(free.conf_int(), [[lower], [-np.inf]]), 1e-6)
    held = curve(free.params[0] + 0.1)
    assert np.isnan(list(held.intervals().values())).all()
    assert "a limit is reached" in held.summary()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.intervals(95), "level"),
        (lambda fit: fit.predict_interval(X, "tolerance"), "confidence or prediction"),
        (lambda fit: fit.predict_interval(X[:, :3]), "3 columns"),
        (lambda fit: fit.diagnose(X, y, errors="HC9"), "HC9"),
        (lambda fit: fit.diagnose(X[:, :3], y), "3 columns"),
        (lambda fit: fit.diagnose(X[1:], y[1:]), "not the rows"),
        (lambda fit: fit.diagnose(X, y[::-1]), "not the rows"),
        (lambda fit: fit.diagnose(X, y, test=(NEW, np.full(7, np.nan))), "NaN|finite"),
        (lambda fit: fit.diagnose(X), "X and y"),
        (lambda fit: fit.bootstrap(X, y[::-1]), "not the rows"),
        (lambda fit: fit.bootstrap(X, y, resamples=1), "resamples"),
        (lambda fit: fit.summary(errors="robust"), "rows"),
        (lambda fit: fit.summary(X, y, seed=1), "bootstrap"),
    ],
)
def test_bad_requests_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(perpend.solve(X, y))


def test_weights_whose_product_is_one_are_still_weights():
    def test(weights):
        fit = perpend.solve(X, y, intercept=True, weights=weights)
        return fit.diagnose(X, y, weights=weights).breusch_pagan

    weights = np.tile([2, 0.5], 60)
    agree(test(weights), test(4 * weights))
