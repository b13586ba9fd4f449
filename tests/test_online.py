"""Online fits against batch fits, planted answers and the textbook recurrence."""

import os
import pickle

import numpy as np
import pytest
from scipy import sparse

import perpend
from support import CONSTRAINTS, REPOSITORY, assert_close, design, regression
from test_process import output_of

MODES = {
    "exact": {"forgetting": 0.97},
    "constrained": {"forgetting": 0.97, "l2": 0.1, "constraints": ["x0 + x1 <= 1", "* >= -1"]},
    "window": {"window": 30},
    "gradient": {"method": "sgd"},
    "gradient-simplex": {"method": "sgd", "constraints": [perpend.Simplex()]},
    "textbook": {"learning_rate": 1e-3, "decay": 0.01},
}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def faded(forgetting, rows):
    return forgetting ** np.arange(rows)[::-1]


def fed(X, y, weights=None, **options):
    online = perpend.Online(**options)
    online.update(X, y, weights)
    return online


@pytest.mark.parametrize("forgetting", [1.0, 0.99, 0.8])
@pytest.mark.parametrize("intercept", [False, True])
def test_forgetting_is_a_weighted_batch_fit(forgetting, intercept):
    X, y = regression(1, 500, 6)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 40], 500)
    online = fed(X, y, weights, forgetting=forgetting, intercept=intercept)
    root = np.sqrt(weights * faded(forgetting, 500))
    expected = np.linalg.lstsq(np.c_[X, np.full(500, intercept)] * root[:, None], y * root)[0]
    assert_close(np.r_[online.coef, online.intercept], expected, 1e-10)
    assert (online.status, online.rows) == ("solved", 500)


PROBLEMS = CONSTRAINTS | {"lasso": {"l1": 0.2}, "ridge": {"l2": 0.5, "standardize": True}}


@pytest.mark.parametrize("options", PROBLEMS.values(), ids=PROBLEMS)
@pytest.mark.parametrize("intercept", [False, True])
def test_constraints_and_penalties(options, intercept):
    X, y = regression(2, 300, 6)
    online = fed(X, y, forgetting=0.98, intercept=intercept, **options)
    batch = perpend.solve(X, y, weights=faded(0.98, 300), intercept=intercept, **options)
    assert_close(online.coef, batch.coef)
    assert online.solve().status == "optimal"
    assert online.solve().objective == pytest.approx(batch.objective, rel=1e-10)


def test_standard_errors_only_without_forgetting():
    X, y = regression(3, 200, 4)
    expected = perpend.solve(X, y, intercept=True).std_errors
    assert fed(X, y, intercept=True).solve().std_errors == pytest.approx(expected, rel=1e-10)
    assert fed(X, y, forgetting=0.9).solve().std_errors is None


@pytest.mark.parametrize(("method", "tolerance"), [("auto", 0.02), ("sgd", 0.05)])
def test_it_follows_a_jump(method, tolerance):
    rng = np.random.default_rng(4)
    online = perpend.Online(forgetting=0.98, intercept=True, method=method)
    for truth in ([1.0, -2, 3], [-1.0, 4, 0]):
        X = rng.normal(size=(1_000, 3))
        online.update(X, X @ truth + 5 + rng.normal(0, 0.05, 1_000))
        np.testing.assert_allclose(online.coef, truth, atol=tolerance)


@pytest.mark.parametrize("idle", [10_000, 100_000])
@pytest.mark.parametrize(("intercept", "value"), [(False, 0.0), (True, 0.0), (True, 7.3)])
def test_it_recovers_after_a_column_was_idle(idle, intercept, value):
    X, y = regression(5, idle + 150, 3)
    X[100:-50, 1] = value
    forgetting = 0.5 ** (1 / 6)
    online = perpend.Online(forgetting=forgetting, intercept=intercept)
    trace = online.track(X, y)
    assert np.isfinite(trace.coef).all()
    assert trace.status[-51] == "dependent"
    for end in (len(y) - 50, len(y) - 49, len(y) - 40, len(y)):
        part = slice(end - 2_000, end)
        batch = perpend.solve(
            X[part], y[part], weights=faded(forgetting, 2_000), intercept=intercept
        )
        assert_close(trace.coef[end - 1], batch.coef)


@pytest.mark.parametrize("ones", [False, True], ids=["intercept", "column-of-ones"])
def test_timestamps_and_spikes(ones):
    X, y = regression(6, 20_000, 2)
    X = np.c_[X, 1.7e12 + np.arange(20_000.0), np.ones((20_000, int(ones)))]
    X[5_000], y[9_000] = X[5_000] * 1e9, 1e9
    online = fed(X, y, forgetting=0.99, intercept=not ones)
    batch = perpend.solve(X, y, weights=faded(0.99, 20_000), intercept=not ones)
    np.testing.assert_allclose(online.coef, batch.coef, rtol=1e-8)


@pytest.mark.parametrize("rows", [1, 3, 200, 300_000])
def test_ties_get_the_answer_of_a_batch_fit(rows):
    X, y = regression(7, rows, 3)
    X = np.c_[X, X[:, 0] - 3 * X[:, 1], X[:, 2] > 0, X[:, 2] <= 0]
    online = fed(X, y, intercept=True)
    assert online.status == ("dependent" if rows > 6 else "too_few_rows")
    np.testing.assert_allclose(online.coef, perpend.solve(X, y, intercept=True).coef, atol=1e-8)


def test_a_window_is_a_rolling_fit():
    X, y = regression(8, 400, 4)
    expected = perpend.rolling(X, y, window=50, intercept=True, lower=0)
    online = perpend.Online(window=50, intercept=True, lower=0)
    traces = [online.track(X[part], y[part]) for part in np.split(np.arange(400), [7, 60, 61, 300])]
    for figure in ("coef", "intercept", "prediction"):
        found = np.concatenate([getattr(trace, figure) for trace in traces])
        np.testing.assert_allclose(found, getattr(expected, figure), atol=1e-9)
    assert_close(online.coef, expected.coef[-1])


@each_mode
def test_single_rows_batches_and_tracking_agree(mode):
    X, y = regression(9, 120, 4)
    single, predictions = perpend.Online(intercept=True, **mode), []
    for x, target in zip(X, y, strict=True):
        predictions.append(single.predict(x))
        single.update(x, target)
    assert np.array_equal(single.coef, fed(X, y, intercept=True, **mode).coef)
    trace = perpend.Online(intercept=True, **mode).track(X, y)
    np.testing.assert_allclose(trace.prediction, predictions, rtol=1e-8)
    assert_close(trace.coef[-1], single.coef)
    assert_close(single.predict(X), X @ single.coef + single.intercept)


@each_mode
def test_it_resumes_exactly(mode, tmp_path):
    X, y = regression(10, 200, 4)
    online = pickle.loads(pickle.dumps(perpend.Online(intercept=True, **mode)))
    online.update(X[:90], y[:90])
    online.save(tmp_path / "state")
    assert (tmp_path / "state").read_bytes().startswith(b"perpend-checkpoint 1 rows=90\n")
    copies = [perpend.Online.load(tmp_path / "state"), pickle.loads(pickle.dumps(online))]
    for each in (online, *copies):
        each.update(X[90:], y[90:])
        assert np.array_equal(each.coef, online.coef)
        assert (each.intercept, each.rows) == (online.intercept, 200)


@pytest.mark.parametrize("mode", MODES)
def test_checkpoints_of_version_1_still_open(mode):
    X = np.sin(np.arange(240.0) ** 2).reshape(80, 3)
    y = X @ [1, -2, 0.5] + np.cos(np.arange(80.0))
    online = perpend.Online.load(REPOSITORY / "tests" / "saved" / f"{mode}-v1.checkpoint")
    online.update(X[40:], y[40:])
    assert_close(online.coef, fed(X, y, intercept=True, **MODES[mode]).coef)


@each_mode
def test_a_bad_batch_changes_nothing(mode):
    X, y = regression(11, 60, 3)
    online = fed(X, y, **mode)
    before, last = pickle.dumps(online), np.arange(60) == 59
    for batch, message in [
        ((np.where(last[:, None], np.nan, X), y), "X has NaN at row 59"),
        ((X, np.where(last, np.inf, y)), "y has inf at row 59"),
        ((X, np.where(last, 1e200, y)), "sizes up to 1e150"),
        ((X, y, np.where(last, -1, 1)), "weight of row 59"),
        ((X[:, :2], y), "X has 2 columns"),
        ((X[0], y[:3]), "one row"),
        ((X, np.c_[y, y]), "single target"),
    ]:
        for method in (online.update, online.track):
            with pytest.raises(ValueError, match=message):
                method(*batch)
    assert pickle.dumps(online) == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("call", ["online.update(X, y)", "online.track(X, y)", "roll(X, y, 900)"])
def test_an_interruption_changes_nothing(call):
    # Overlapping rows take little memory, and far longer to fit than the test will wait.
    script = f"""
        import pickle, signal, numpy as np, perpend
        from perpend import rolling as roll
        y = np.random.default_rng(0).normal(size=50_000)
        X, y = np.lib.stride_tricks.sliding_window_view(y, 800)[:-1], y[800:]
        online = perpend.Online()
        online.update(X[:3], y[:3])
        before = pickle.dumps(online)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            {call}
        except KeyboardInterrupt:
            print(pickle.dumps(online) == before)
    """
    assert output_of(script) == "True"


def test_a_failing_projection_changes_nothing(tmp_path):
    def project(point):
        if np.abs(point).max() > 100:
            raise ZeroDivisionError
        return np.maximum(point, 0)

    online = fed(np.eye(2), [1.0, 2.0], learning_rate=0.5, constraints=[project])
    with pytest.raises(ZeroDivisionError):
        online.update(np.eye(2), [3.0, 1e4])
    assert (list(online.coef), online.rows) == ([0.5, 1.0], 2)
    with pytest.raises(ValueError, match="projection function"):
        online.save(tmp_path / "state")


@pytest.mark.parametrize("extra", [{}, {"decay": 0.05}, {"lower": 0.0}, {"l2": 0.3}])
def test_a_rate_gives_the_textbook_recurrence(extra):
    X, y = regression(12, 300, 4)
    coef, intercept = np.zeros(4), 0.0
    for t, (x, target) in enumerate(zip(X, y, strict=True)):
        rate, error = 1e-3 / (1 + extra.get("decay", 0) * t), target - x @ coef - intercept
        coef = coef + rate * (error * x - extra.get("l2", 0) * coef)
        coef, intercept = np.maximum(coef, extra.get("lower", -np.inf)), intercept + rate * error
    online = fed(X, y, learning_rate=1e-3, intercept=True, **extra)
    assert_close(np.r_[online.coef, online.intercept], np.r_[coef, intercept], 1e-12)


def test_too_high_a_rate_is_reported():
    online = fed(*regression(13, 2_000, 4), method=perpend.GradientDescent(10.0))
    assert online.status == "diverged"
    with pytest.warns(perpend.ConvergenceWarning, match="lower learning_rate"):
        assert np.isfinite(online.coef).all()


@pytest.mark.parametrize("name", ["none", "non-negative", "simplex", "ridge", "lasso"])
@pytest.mark.parametrize("intercept", [False, True])
def test_gradient_steps_near_the_optimum(name, intercept):
    X, y = regression(14, 50_000, 10)
    options = (CONSTRAINTS | {"ridge": {"l2": 0.5}, "lasso": {"l1": 0.2}})[name]
    online = fed(X, y, method="sgd", intercept=intercept, **options)
    penalty = options.get("l1", 0) * np.abs(online.coef).sum()
    penalty += options.get("l2", 0) * online.coef @ online.coef / 2
    objective = np.mean((y - online.predict(X)) ** 2) / 2 + penalty
    assert objective <= 1.02 * perpend.solve(X, y, intercept=intercept, **options).objective
    assert online.solve().violation <= 1e-12
    assert online.solve().status == "stopped"


def sparse_rows(rng, rows, columns, entries):
    """Zipf columns, in units from 1e-3 to 1e3, with a planted answer and noise of 0.1."""
    odds, units = 1 / np.arange(1, columns + 1), 10 ** rng.uniform(-3, 3, columns)
    picks = rng.choice(columns, rows * entries, p=odds / odds.sum())
    values = rng.normal(size=len(picks)) * units[picks]
    X = sparse.csr_array((values, picks, entries * np.arange(rows + 1)), (rows, columns))
    return X, X @ (rng.normal(size=columns) / units) + 3 + rng.normal(0, 0.1, rows)


def test_gradient_steps_learn_a_wide_sparse_stream():
    X, y = sparse_rows(np.random.default_rng(16), 210_000, 2_000, 10)
    online = fed(X[:200_000], y[:200_000], method="sgd", intercept=True)
    assert np.mean((y[200_000:] - online.predict(X[200_000:])) ** 2) < 0.005 * np.var(y)
    assert online.intercept == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("name", [name for name in MODES if name != "gradient"])
def test_sparse_rows_give_what_dense_ones_do(name):
    X, y = regression(17, 200, 5)
    X[np.random.default_rng(17).random(X.shape) < 0.5] = 0
    for options in (MODES[name], {"learning_rate": 1e-3, "upper": [0.1, 0, 1, 1, 0.05]}):
        expected = perpend.Online(intercept=True, **options).track(X, y)
        found = perpend.Online(intercept=True, **options).track(sparse.csc_array(X), y)
        np.testing.assert_allclose(found.coef, expected.coef, atol=1e-12)
        np.testing.assert_allclose(found.prediction, expected.prediction, atol=1e-10)


def test_a_sparse_row_touches_only_its_columns():
    X, y = sparse_rows(np.random.default_rng(18), 300, 1_000_000, 5)
    online = perpend.Online(method="sgd", intercept=True)
    for row in range(300):
        online.update(X[[row]], y[row])
    assert np.array_equal(online.coef, fed(X, y, method="sgd", intercept=True).coef)
    assert set(np.flatnonzero(online.coef)) <= set(X.indices)
    X.data[-1] = np.nan
    with pytest.raises(ValueError, match="X has NaN at row 299"):
        online.update(X, y)


def test_gradient_steps_need_no_tuning_to_the_units():
    rng = np.random.default_rng(15)
    X, units = design(rng, 5_000, 8), 10.0 ** rng.integers(-9, 10, 8)
    y = X @ rng.normal(size=8) + rng.normal(size=5_000)
    expected = fed(X, y, method="sgd", intercept=True).coef
    moved = fed((X + 1e4) * units, y + 1e6, method="sgd", intercept=True)
    assert_close(moved.coef * units, expected, 1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forgetting": 0}, "forgetting is 0"),
        ({"forgetting": 1.5}, "at most 1"),
        ({"forgetting": 0.9, "window": 5}, "neither forgetting"),
        ({"forgetting": 0.9, "learning_rate": 0.1}, "left out with a learning_rate"),
        ({"min_rows": 3}, "need a window"),
        ({"method": "adam"}, '"auto" or "sgd"'),
        ({"method": "sgd", "decay": 0.1}, "with a learning_rate"),
        ({"method": "sgd", "intercept": True, "constraints": "Intercept >= 0"}, "the intercept"),
        ({"method": "sgd", "l2": 1, "standardize": True}, "without standardize"),
        ({"lower": 1, "upper": 0}, "cannot hold together"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fed(np.eye(2), [1, 2], **options)


def test_limits_and_unknown_options():
    with pytest.raises(ValueError, match="limit of this online fit is 10000"):
        fed(np.zeros(10_001), 1.0)
    with pytest.raises(TypeError, match="tol"):
        perpend.Online(tol=1e-3)
    with pytest.raises(ValueError, match="no rows yet"):
        _ = perpend.Online().coef
