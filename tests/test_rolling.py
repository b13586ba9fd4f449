"""Rolling fits against a fresh fit of each window."""

import numpy as np
import pytest
from scipy.optimize import nnls

import perpend
from support import CONSTRAINTS, assert_close, regression

PROBLEMS = CONSTRAINTS | {
    "ridge": {"l2": 0.3},
    "standardised-ridge": {"l2": 0.3, "standardize": True, "penalty_weights": [0, 1, 2, 1, 1]},
    "ridge-simplex": {"l2": 0.3, "lower": 0.0, "sum_to": 1.0},
    "lasso": {"l1": 0.1},
    "rows": {"constraints": ["x0 + x1 <= 0.2", "x2 >= x3"]},
    "ball": {"constraints": [perpend.L2Ball(radius=0.5)]},
}


def assert_fresh(trace, X, y, window, rows=None, weights=None, **options):
    """Each window, or those that end at these rows, has the coefficients that `solve` gives."""
    for row in range(window - 1, len(y)) if rows is None else rows:
        part = slice(max(0, row + 1 - window), row + 1)
        part_weights = None if weights is None else weights[part]
        fit = perpend.solve(X[part], y[part], weights=part_weights, **options)
        assert trace.status[row] == "solved"
        assert_close(trace.coef[row], fit.coef, 1e-8)
        assert trace.intercept[row] == pytest.approx(fit.intercept, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("options", PROBLEMS.values(), ids=PROBLEMS)
def test_every_window_is_a_fresh_fit(options, intercept):
    X, y = regression(1, 260, 5)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 3], len(y))
    trace = perpend.rolling(X, y, 70, weights=weights, intercept=intercept, **options)
    assert_fresh(trace, X, y, 70, weights=weights, intercept=intercept, **options)
    assert np.all(trace.coef[69:] >= options.get("lower", -np.inf))
    assert np.isnan(trace.coef[:69]).all()
    assert set(trace.status[:69]) == {"too_few_rows"}


@pytest.mark.parametrize("seed", range(24))
def test_any_shape_and_layout_agrees_with_numpy(seed):
    rng = np.random.default_rng(seed)
    columns = int(rng.integers(1, 20))
    window = columns + int(rng.choice([2, 7, 50, 64, 128, 300]))
    X, y = regression(seed, window + int(rng.integers(0, 400)), columns)
    given = [X, np.asfortranarray(X), X.astype(np.float32), np.repeat(X, 2, axis=1)[:, ::2]]
    given = given[seed % 4]
    trace, X = perpend.rolling(given, y, window=window, threads=1 + seed % 3), given.astype(float)
    for end in range(window, len(y) + 1):
        expected = np.linalg.lstsq(X[end - window : end], y[end - window : end])[0]
        assert_close(trace.coef[end - 1], expected, 1e-8)


def test_non_negative_windows_agree_with_scipy():
    X, y = regression(2, 600, 12)
    coef = perpend.rolling(X, y, window=40, lower=0).coef
    for end in range(40, 601):
        expected = nnls(X[end - 40 : end], y[end - 40 : end])[0]
        assert_close(coef[end - 1], expected, 1e-8)
        assert np.array_equal(coef[end - 1] == 0, expected == 0)


@pytest.mark.parametrize("constraint", ["none", "simplex"])
@pytest.mark.parametrize("where", ["x", "y", "both", "every-column"])
@pytest.mark.parametrize("intercept", [False, True])
def test_spikes_leave_no_trace(where, intercept, constraint):
    X, y = regression(3, 700, 5)
    for row in (49, 200, 241, 450):
        X[row, : {"y": 0, "every-column": 5}.get(where, 1)] *= 1e9
        y[row] *= 1 if where == "x" else 1e9
    options = {"intercept": intercept, **CONSTRAINTS[constraint]}
    assert_fresh(perpend.rolling(X, y, window=50, **options), X, y, 50, **options)


@pytest.mark.parametrize("start", [1.7e9, 1.7e12])
@pytest.mark.parametrize("ones", [False, True], ids=["intercept", "column-of-ones"])
def test_timestamps(start, ones):
    X, y = regression(4, 800, 3)
    elapsed = np.arange(800.0)
    X, y = np.c_[X, start + elapsed, np.ones((800, int(ones)))], y + 0.01 * elapsed
    trace = perpend.rolling(X, y, window=100, intercept=not ones)
    assert_fresh(trace, X, y, 100, intercept=not ones)
    for end in range(100, 801):
        shifted = np.c_[X[end - 100 : end, :3], elapsed[:100], np.ones(100)]
        expected = np.linalg.lstsq(shifted, y[end - 100 : end])[0][:4]
        np.testing.assert_allclose(trace.coef[end - 1, :4], expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("constants", [[], [2.5], [1, 0], [1, 2]], ids=str)
@pytest.mark.parametrize("l2", [0, 1e-3])
def test_price_levels_without_an_intercept(constants, l2):
    rng = np.random.default_rng(16)
    X = 1e4 + rng.normal(size=(400, 4)).cumsum(axis=0)
    X, y = np.c_[np.tile(constants, (400, 1)), X], X @ rng.normal(size=4) + rng.normal(size=400)
    trace = perpend.rolling(X, y, window=60, l2=l2)
    if len(constants) < 2 or l2:
        assert_fresh(trace, X, y, 60, l2=l2)
    else:
        assert set(trace.status[59:]) == {"dependent"}


@pytest.mark.parametrize("ones", [False, True], ids=["intercept", "column-of-ones"])
def test_a_small_intercept_beside_large_means(ones):
    rng = np.random.default_rng(17)
    X = 1e6 + rng.normal(size=(300, 1)) + rng.normal(0, 0.03, (300, 3))
    X, y = np.c_[X, np.ones((300, int(ones)))], X @ [1, -2, 0.5] + 1
    assert_fresh(perpend.rolling(X, y, 40, intercept=not ones), X, y, 40, intercept=not ones)


def test_nothing_drifts_in_ten_million_rows():
    rng = np.random.default_rng(5)
    X = np.c_[rng.random(10_000_000), 1.7e9 + np.arange(10_000_000.0)]
    y = 2 * X[:, 0] + rng.random(len(X))
    X[1_000_000::2_000_000, 0] = 1e9
    rows = [*range(249, len(y), 49_999), 3_000_249, 3_000_250, len(y) - 1]
    trace = perpend.rolling(X, y, window=250, intercept=True)
    assert_fresh(trace, X, y, 250, rows, intercept=True)


@pytest.mark.parametrize("options", [{}, {"lower": 0.0}, {"l1": 0.1}])
def test_expanding_windows(options):
    X, y = regression(6, 9_000, 4)
    trace = perpend.rolling(X, y, intercept=True, **options)
    rows = [*range(6, 200), *range(200, 9_000, 97)]
    assert_fresh(trace, X, y, len(y), rows, intercept=True, **options)


def test_min_rows_fits_windows_that_are_not_full():
    X, y = regression(7, 200, 3)
    trace = perpend.rolling(X, y, window=90, min_rows=10)
    assert np.isnan(trace.coef[:9]).all()
    assert_fresh(trace, X, y, 90, range(9, 200))


def test_predictions_come_from_the_window_before():
    X, y = regression(8, 300, 4)
    trace = perpend.rolling(X, y, window=30, intercept=True)
    assert np.isnan(trace.prediction[:30]).all()
    for row in range(30, 300):
        fit = perpend.solve(X[row - 30 : row], y[row - 30 : row], intercept=True)
        assert trace.prediction[row] == pytest.approx(fit.predict(X[[row]])[0], rel=1e-8)


@pytest.mark.parametrize("options", [{}, {"lower": 0.0}])
def test_bad_windows_are_marked_and_later_ones_recover(options):
    X, y = regression(9, 400, 3)
    weights = np.ones(400)
    X[50:100, 0], X[150:200, 1], weights[250:300] = 0, 3 * X[150:200, 2], 0
    trace = perpend.rolling(X, y, window=20, weights=weights, **options)
    expected = np.full(400, "solved", dtype=object)
    expected[69:100] = expected[169:200] = "dependent"
    expected[:19] = expected[267:302] = "too_few_rows"
    assert list(trace.status) == list(expected)
    assert np.array_equal(np.isnan(trace.coef).all(axis=1), expected != "solved")
    assert_fresh(trace, X, y, 20, np.flatnonzero(expected == "solved"), weights, **options)


def test_ties_can_be_solved():
    X, y = regression(10, 60, 3)
    X[:, 1] = X[:, 0]
    trace = perpend.rolling(X, y, window=20, solve_dependent=True)
    assert trace.status[-1] == "dependent"
    assert_close(trace.coef[-1], np.linalg.lstsq(X[-20:], y[-20:])[0])
    assert_fresh(perpend.rolling(X, y, window=2, l2=0.1), X, y, 2, l2=0.1)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_units_change_nothing(unit):
    X, y = regression(11, 100, 3)
    expected = perpend.rolling(X, y, window=20).coef[19:]
    assert_close(perpend.rolling(X * unit, y * unit, window=20).coef[19:], expected)


def test_small_cases():
    X, y = regression(12, 10, 2)
    assert np.isnan(perpend.rolling(X, y, window=11).coef).all()
    assert perpend.rolling(X[:0], y[:0], window=3).coef.shape == (0, 2)
    assert_close(perpend.rolling(X[:, :1], y, window=1).coef[:, 0], y / X[:, 0])
    means = perpend.rolling(X[:, :0], y, window=2, intercept=True).intercept
    assert_close(means[1:], (y[1:] + y[:-1]) / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window is 0"),
        ({"window": -3}, "window is -3"),
        ({"window": 5, "min_rows": 6}, "at most the window"),
        ({"l2": -1}, "l2 is -1"),
        ({"lower": 1, "sum_to": 0}, "cannot hold together"),
        ({"weights": [1.0]}, "1 weights"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        perpend.rolling(*regression(13, 30, 2), **options)


@pytest.mark.parametrize("window", [5, 500])
@pytest.mark.parametrize("row", [0, 77, 199])
def test_bad_values_are_named(window, row):
    X, y = regression(14, 200, 2)
    X[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"X has NaN at row {row}, column 1"):
        perpend.rolling(X, y, window)


def test_what_it_cannot_honour_is_refused():
    X, y = regression(15, 30, 2, 2)
    with pytest.raises(ValueError, match="single target"):
        perpend.rolling(X, y, 5)
    with pytest.raises(TypeError, match="max_iter"):
        perpend.rolling(X, y[:, 0], 5, max_iter=3)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("penalty", "status"),
    [
        ({"l2": 1}, "solved"),
        ({"l2": 1, "penalty_weights": [0, 1, 0]}, "solved"),
        ({"l2": 1, "penalty_weights": [0, 0, 1]}, "dependent"),
        ({"l1": 0.01}, "dependent"),
        ({"l1": 0.01, "penalty_weights": [1, 2, 1]}, "solved"),
        ({"l1": 100}, "solved"),
    ],
    ids=str,
)
def test_a_penalty_settles_only_the_ties_that_it_breaks(penalty, status, intercept):
    X = np.random.default_rng(0).normal(size=(60, 2))[:, [0, 0, 1]]
    y, options = X @ [1, 1, 3] + np.cos(np.arange(60)), {"intercept": intercept, **penalty}
    assert set(perpend.rolling(X, y, 50, **options).status[49:]) == {status}
    for memory in {"window": 50}, {"forgetting": 0.99}:
        online = perpend.Online(**memory, **options)
        online.update(X, y)
        assert online.status == status


def test_a_lasso_needs_fewer_rows_than_columns_and_free_columns_do_not():
    X, y = regression(2, 40, 12)
    assert_fresh(perpend.rolling(X, y, 6, l1=0.1, intercept=True), X, y, 6, l1=0.1, intercept=True)
    options = {"l2": 1, "penalty_weights": [1] + [0] * 11}
    assert set(perpend.rolling(X, y, 6, **options).status) == {"too_few_rows"}
    online = perpend.Online(**options)
    online.update(X[:6], y[:6])
    assert online.status == "too_few_rows"
