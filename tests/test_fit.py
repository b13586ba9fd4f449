"""What a `Fit` offers, from arrays and from tables."""

import gc
import pickle
from functools import partial

import numpy as np
import pytest

import perpend
from support import HOUSES, assert_close, command, command_fit, regression, write_csv

X, y = regression(0, 40, 3)
ATTRIBUTES = [name for name, member in vars(perpend.Fit).items() if hasattr(member, "__set__")]
FITS = {
    "plain": partial(perpend.solve, X, y, intercept=True),
    "simplex": partial(perpend.solve, X, y, lower=0, sum_to=1),
    "dependent": partial(perpend.solve, X[:, [0, 1, 1]], np.ones(40), intercept=True),
    "targets": partial(perpend.solve, *regression(0, 40, 3, 4), intercept=True),
    "table": partial(perpend.fit, "price ~ area + age + green", HOUSES, constraints="age >= 0"),
}


def assert_same(copy, fit):
    assert "coef" in ATTRIBUTES
    for name in ATTRIBUTES:
        np.testing.assert_equal(getattr(copy, name), getattr(fit, name), err_msg=name)
    assert copy.summary() == fit.summary()
    assert np.array_equal(copy.predict(X), fit.predict(X))


@pytest.mark.parametrize("make", FITS.values(), ids=FITS)
def test_saving_and_pickling_lose_nothing(make, tmp_path):
    fit = make()
    fit.save(tmp_path / "model.json")
    assert_same(perpend.load(tmp_path / "model.json"), fit)
    assert_same(pickle.loads(pickle.dumps(fit)), fit)


@pytest.mark.parametrize("axis", [(), (1,), (4,)], ids=str)
def test_results_have_the_target_axis_of_y(axis):
    X, y = regression(0, 40, 3, *axis)
    fit = pickle.loads(pickle.dumps(perpend.solve(X, y, intercept=True)))
    assert fit.coef.shape == (3, *axis)
    assert_close(fit.predict(X), X @ fit.coef + fit.intercept)
    figures = [fit.intercept, fit.objective, fit.rss, fit.r2, fit.residual_deviation]
    figures += [fit.score(X, y), fit.coefficients["x2"], fit.p_values["Intercept"]]
    assert {np.shape(figure) for figure in figures} == {axis}


def test_coefficients_are_read_only_and_outlive_their_fit():
    coef = perpend.solve(np.eye(2), [3, 4]).coef
    gc.collect()
    assert_close(coef, [3, 4])
    with pytest.raises(ValueError, match="read-only"):
        coef[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        coef.flags.writeable = True


@pytest.mark.parametrize("intercept", [False, True])
def test_the_score_is_centred_only_with_an_intercept(intercept):
    fit = perpend.solve(X[:20], y[:20], intercept=intercept)
    weights = np.arange(40.0)
    centre = intercept * np.average(y, weights=weights)
    expected = 1 - weights @ (y - fit.predict(X)) ** 2 / (weights @ (y - centre) ** 2)
    assert fit.score(X, y, weights=weights) == pytest.approx(expected, rel=1e-12)
    assert fit.score(X[:20], y[:20]) == pytest.approx(fit.r2, rel=1e-12)


def test_dependent_columns_are_named():
    fit = perpend.solve(X[:, [0, 1, 2, 1]], y, intercept=True)
    assert (fit.method, fit.rank, fit.dependent) == ("direct", 4, ["x1", "x3"])
    assert [name for name, error in fit.std_errors.items() if np.isnan(error)] == ["x1", "x3"]


def test_a_penalty_leaves_no_standard_errors():
    fit = perpend.solve(X, y, l2=1)
    assert [fit.std_errors, fit.t_values, fit.p_values, fit.residual_deviation] == [None] * 4


def test_history_runs_from_the_start_to_the_answer():
    fit = perpend.solve(*regression(0, 200, 30), lower=0)
    assert set(fit.history) == {
        "loss",
        "gradient_norm",
        "violation",
        "rate",
        "validation_loss",
        "time",
    }
    assert {len(series) for series in fit.history.values()} == {fit.iterations + 1}
    assert fit.history["loss"][0] > fit.history["loss"][-1] == pytest.approx(fit.objective)


def test_an_unsolved_problem_warns_and_returns_a_feasible_point():
    X, y = regression(0, 200, 150)
    with pytest.warns(perpend.ConvergenceWarning, match="raise max_iter") as caught:
        fit = perpend.solve(X, y, lower=0, max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]
    assert (fit.status, fit.iterations) == ("max_iterations", 1)
    assert fit.optimality > 1e-10
    assert fit.coef.min() >= 0


def test_repr_and_summary():
    fit = perpend.solve([[1.0, 0], [0, 1]], [2, -2], lower=0)
    assert repr(fit) == "<Fit: optimal, active-set, 2 × 2, objective 1.000000e0>"
    rows = {line.split()[0]: line for line in fit.summary().splitlines() if line.strip()}
    assert "lower" in rows["x1"]
    assert "lower" not in rows["x0"]


@pytest.mark.parametrize(
    "options", [{}, {"l2": 0.5}, {"lower": [0, 0, -1], "upper": 2, "sum_to": 1}], ids=str
)
def test_a_table_gives_the_answer_of_its_arrays(options, tmp_path):
    weights = 1 + np.arange(40) % 3
    columns = {"a": X[:, 0], "w": weights, "b": X[:, 1], "c": X[:, 2], "y": y}
    path = write_csv(
        tmp_path / "rows.csv", **{k: [*v, ""] for k, v in columns.items()} | {"w": [*weights, 1]}
    )
    fit = perpend.fit("y ~ .", str(path), weights="w", **options)
    expected = perpend.solve(X, y, weights=weights, intercept=True, standardize=True, **options)

    assert list(fit.coefficients) == ["Intercept", "a", "b", "c"]
    assert_close(list(fit.coefficients.values()), list(expected.coefficients.values()))
    assert (fit.rows, fit.rows_dropped) == (40, 1)
    np.testing.assert_array_equal(fit.predict(path), [*fit.predict(X), np.nan])
    assert fit.score(path) == pytest.approx(expected.r2, rel=1e-9)


def test_python_and_the_command_share_models(tmp_path):
    model = tmp_path / "model.json"
    printed = command_fit("price ~ .", HOUSES, "-c", "age >= -0.5", "-o", model)
    fit = perpend.load(model)
    assert fit.coefficients == printed["coefficients"]
    assert fit.coefficients["age"] == -0.5

    fit.save(model)
    header, *predictions = command("predict", model, HOUSES).stdout.split()
    assert header == "prediction"
    assert list(map(float, predictions)) == fit.predict(HOUSES).tolist()
