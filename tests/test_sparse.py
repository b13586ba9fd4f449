"""Sparse matrices, against the same numbers as arrays and against planted answers."""

import numpy as np
import pytest
from scipy import sparse

import perpend
from perpend import GradientDescent
from support import CONSTRAINTS, assert_close, assert_solved

each_layout = pytest.mark.parametrize("layout", ["csr", "csc"])

PROBLEMS = CONSTRAINTS | {
    "ridge": {"l2": 0.01, "standardize": True},
    "lasso": {"l1": 0.003},
    "signed-net": {"l1": 0.002, "l2": 0.001, "lower": 0.0},
    "lasso-with-a-sum": {"l1": 0.003, "sum_to": 2.0},
    "intercept-bound": {"constraints": ["Intercept <= 1"], "lower": -1},
    "ball": {"constraints": [perpend.L2Ball(2)]},
    "order": {"constraints": [perpend.Monotone(on=range(20))]},
    "rows": {"constraints": ["x0 + x1 <= 0", "x1 - x2 + x3 == 1", "sum(*) >= 9"], "lower": -1},
    "soft": {"constraints": ["x0 + x1 >= 9 price 0.01"]},
}


def problem(rows, columns, per_row=6, seed=0):
    rng = np.random.default_rng(seed)
    indices = rng.integers(columns, size=rows * per_row)
    values = rng.uniform(0.2, 1, len(indices)) * 10 ** rng.uniform(-0.5, 0.5, columns)[indices]
    X = sparse.csr_array((values, indices, per_row * np.arange(rows + 1)), (rows, columns))
    X.sum_duplicates()
    y = X @ rng.normal(size=columns) + rng.normal(3, 1, rows)
    return X, y, rng.uniform(0.5, 2, rows) * (rng.random(rows) > 0.05)


def assert_same_optimum(fit, dense, tolerance=2e-10):
    assert fit.status == dense.status == "optimal"
    assert fit.objective == pytest.approx(dense.objective, rel=tolerance)


@each_layout
@pytest.mark.parametrize("per_row", [2, 6])
@pytest.mark.parametrize("name", PROBLEMS)
def test_few_columns_are_solved_exactly(name, per_row, layout):
    X, y, weights = problem(300, 40, per_row)
    options = PROBLEMS[name] | {"weights": weights, "intercept": True}
    fit, dense = (perpend.solve(it, y, **options) for it in (X.asformat(layout), X.toarray()))
    assert_same_optimum(fit, dense, 1e-13)
    assert (fit.method, fit.rank) == (dense.method, dense.rank)
    assert_close(fit.coef, dense.coef, 1e-10)
    assert np.array_equal(fit.predict(X.asformat(layout)), fit.predict(X.toarray()))
    assert fit.score(X, y, weights=weights) == pytest.approx(dense.r2)


@each_layout
@pytest.mark.parametrize("is_singular", [False, True])
def test_well_filled_rows_are_summed_in_dense_windows(is_singular, layout):
    """Four windows: one has no weight, and the others weights of different sizes."""
    X, y, weights = problem(15_000, 260, per_row=90)
    if is_singular:
        X = sparse.hstack([X, X[:, [0]], sparse.csr_array((15_000, 1))], format="csr")
    weights[:4096] *= 5
    weights[4096:8192] = 0
    options = {"weights": weights, "intercept": True}
    fit, dense = (perpend.solve(it, y, **options) for it in (X.asformat(layout), X.toarray()))
    assert_same_optimum(fit, dense, 1e-12)
    assert (fit.rank, fit.dependent) == (261, dense.dependent)
    assert_close(fit.coef, dense.coef, 1e-10)
    assert fit.std_errors == pytest.approx(dense.std_errors, rel=1e-8, nan_ok=True)

    X.data[X.indptr[5000]] = np.nan
    with pytest.raises(ValueError, match="5000"):
        perpend.solve(X.asformat(layout), y, **options)


@each_layout
@pytest.mark.parametrize("name", PROBLEMS)
def test_many_columns_reach_the_optimum_of_their_blocks(name, layout):
    """Columns that have no entries cost the solver its factor, and leave the optimum alone."""
    X, y, weights = problem(2000, 250, seed=1)
    options = PROBLEMS[name] | {"weights": weights, "intercept": True}
    dense = perpend.solve(X.toarray(), y, **options)
    padded = sparse.hstack([X, sparse.csr_array((2000, 5000))], format=layout)
    is_real = np.arange(5250) < 250
    limits = {"lower": -np.inf, "upper": np.inf}
    pins = {key: np.where(is_real, options.get(key, free), 0) for key, free in limits.items()}
    fit = perpend.solve(padded, y, **options | pins)
    assert fit.method not in ("direct", "active-set")
    assert_same_optimum(fit, dense)
    assert fit.violation <= 1e-12


METHODS = ["gd", "momentum", "nesterov", "rmsprop", "adam", "svrg", "admm", "two-metric"]


@pytest.mark.parametrize("method", [*METHODS, "coordinate", "cg", "sgd", "minibatch"])
@pytest.mark.parametrize("name", ["ridge", "signed-net", "simplex"])
def test_every_method_reaches_the_dense_objective(name, method):
    if (method == "cg" and name != "ridge") or (method, name) == ("coordinate", "simplex"):
        with pytest.raises(ValueError, match="takes no constraints"):
            perpend.solve(*problem(20, 5)[:2], method=method, **PROBLEMS[name])
        return
    X, y, weights = problem(1500, 220, seed=2)
    options = PROBLEMS[name] | {"weights": weights, "intercept": True}
    fit = perpend.solve(X, y, method=method, **options)
    is_noisy = method in ("sgd", "minibatch")
    assert fit.status in (("stopped", "optimal") if is_noisy else ("optimal",))
    optimum = perpend.solve(X.toarray(), y, **options).objective
    assert fit.objective == pytest.approx(optimum, rel=1e-3 if is_noisy else 2e-10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("extra", [{}, {"average": True}, {"variance_reduction": True}], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"l2": 0.3}, {"l1": 0.02}, {"l1": 0.01, "l2": 0.1, "lower": -0.05, "upper": 0.1}],
)
def test_lazy_steps_are_the_dense_ones(options, extra, batch_size):
    X, y, weights = problem(200, 60, per_row=3)
    method = GradientDescent(0.02, batch_size=batch_size, scale=False, **extra)
    run = {"weights": weights, "intercept": True, "max_iter": 3, "keep_coef": True}
    lazy, dense = (perpend.solve(it, y, method=method, **run, **options) for it in (X, X.toarray()))
    assert_close(lazy.history["coef"], dense.history["coef"], 1e-10)
    assert_close(lazy.history["intercept"], dense.history["intercept"], 1e-10)


@each_layout
@pytest.mark.parametrize("options", [{}, {"lower": 0}, {"l2": 1e-7}], ids=str)
def test_a_million_columns(options, layout):
    rng, columns = np.random.default_rng(3), 1_000_000
    X, y, _ = problem(3000, 100)
    places = np.sort(rng.choice(columns, 100, replace=False))
    spread = sparse.csr_array((X.data, places[X.indices], X.indptr), (3000, columns))
    fit = perpend.solve(spread.asformat(layout), y, intercept=True, **options)
    assert_same_optimum(fit, perpend.solve(X.toarray(), y, intercept=True, **options))
    assert np.count_nonzero(fit.coef) <= 100


@each_layout
@pytest.mark.parametrize("columns", [30, 6000])
@pytest.mark.parametrize("options", [{}, {"lower": -0.5}], ids=str)
def test_timestamps_and_a_constant_among_sparse_columns(options, columns, layout):
    X, y, _ = problem(20_000, columns)
    seconds = np.random.default_rng(4).integers(1000, size=len(y)).astype(float)
    y += 0.01 * seconds
    near, far = (
        perpend.solve(sparse.hstack([X, extra], format=layout), y, intercept=True, **options)
        for extra in (seconds[:, None] - 500, np.c_[seconds + 1.7e9, np.full(len(y), 0.1)])
    )
    assert_same_optimum(far, near)


def test_an_ill_conditioned_matrix_falls_back_on_a_factor():
    size = 2100
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(size, size))
    coef = np.sin(np.arange(size) / 50.0)
    fit = perpend.solve(bends, bends @ coef + 1e-3)
    assert (fit.status, fit.method) == ("optimal", "direct")
    assert_close(bends @ fit.coef, bends @ coef + 1e-3, 1e-9)


@each_layout
def test_wide_rows_meet_a_planted_lasso(layout):
    X, y, _ = problem(1500, 8000, per_row=30)
    fit = perpend.solve(X.asformat(layout), y, l1=0.002, intercept=True)
    slopes = X.T @ (fit.predict(X) - y) / len(y)
    assert fit.status == "optimal"
    assert 50 < np.count_nonzero(fit.coef) < 1500
    assert np.abs(slopes).max() <= 0.002 * (1 + 1e-7)
    assert_close(slopes[fit.coef != 0], -0.002 * np.sign(fit.coef[fit.coef != 0]), 1e-7)


def test_a_few_rows_over_many_bounded_coefficients():
    X, y, _ = problem(30_000, 12_000)
    sectors = np.random.default_rng(5).random((3, 12_000)) < 0.4
    fit = perpend.solve(X, y, lower=0, A_eq=sectors, b_eq=[900, 500, 700], l2=1e-4)
    assert_solved(fit, lower=0)
    slopes, free = X.T @ (X @ fit.coef - y) / len(y) + 1e-4 * fit.coef, fit.coef > 0
    slopes -= np.linalg.lstsq(sectors.T[free], slopes[free])[0] @ sectors
    assert np.abs(slopes[free]).max() < 1e-7
    assert slopes.min() > -1e-7


@pytest.mark.parametrize("columns", [40, 5500])
def test_paths_folds_and_several_targets(columns):
    X, y, _ = problem(400, 40)
    padded = sparse.hstack([X, sparse.csr_array((400, columns - 40))], format="csr")
    found, dense = (perpend.cross_validate(it, y, intercept=True) for it in (padded, X.toarray()))
    assert found.fit.status == "optimal"
    strengths = dense.l1_grid[::20]
    found, dense = (perpend.cross_validate(it, y, l1=strengths) for it in (padded, X.toarray()))
    assert_close(found.errors, dense.errors, 1e-7)
    targets = np.c_[y, y**2, np.tile(y[::-1, None], 18)]
    fit = perpend.solve(padded, targets, lower=0)
    assert_close(fit.coef[:40], perpend.solve(X.toarray(), targets, lower=0).coef, 1e-7)


@pytest.mark.parametrize("kind", ["coo", "lil", "dok", "bsr", "int64", "float32", "bool", "matrix"])
def test_other_formats_and_types(kind):
    X, y, _ = problem(50, 8)
    if kind in ("float32", "bool"):
        X = X.astype(kind)
    elif kind == "int64":
        X.indices, X.indptr = X.indices.astype(kind), X.indptr.astype(kind)
    else:
        X = sparse.csc_matrix(X) if kind == "matrix" else X.asformat(kind)
    assert_close(perpend.solve(X, y).coef, perpend.solve(X.toarray(), y).coef, 1e-12)


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("seed", range(5))
def test_unsorted_and_repeated_indices_are_accepted_and_left_alone(make, seed):
    rng = np.random.default_rng(seed)
    starts = np.r_[0, np.cumsum(rng.integers(0, 3, 1500))]
    indices = np.concatenate([rng.choice(1500, k, replace=False) for k in np.diff(starts)])
    X = make((rng.normal(size=len(indices)), indices, starts), (1500, 1500))
    X.sort_indices()
    line = rng.choice(np.flatnonzero(np.diff(starts) == 2))
    X.indices[starts[line]] = X.indices[starts[line] + 1] + seed % 2
    y, before = rng.normal(size=1500), X.indices.copy()
    fit, dense = (perpend.solve(it, y, l2=0.1, standardize=True) for it in (X, X.toarray()))
    assert_same_optimum(fit, dense)
    assert np.array_equal(X.indices, before)


@pytest.mark.parametrize("columns", [8, 6000])
@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("indices", 7000, "column index of 7000"),
        ("indices", -1, "column index of -1"),
        ("indptr", 10**6, "starts that rise"),
        ("data", np.nan, "X has NaN at row 0"),
        ("data", np.inf, "X has inf at row 0"),
    ],
)
def test_a_broken_matrix_is_refused(part, value, message, columns):
    X, y, _ = problem(50, columns)
    getattr(X, part)[1] = value
    with pytest.raises(ValueError, match=message):
        perpend.solve(X, y)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(ValueError, match="past the limits"):
        perpend.solve(sparse.csr_array((2, 10**9)), [1, 2])
    with pytest.raises(ValueError, match=r"limit is 5000.*iterative fit"):
        perpend.solve(*problem(50, 6000)[:2], method="direct")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_a_nearly_flat_direction_does_not_pass_for_optimal(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[1e6 + rng.random(1500), np.ones(1500), rng.normal(size=(1500, 3))]
    y = X @ rng.normal(size=5) + 0.1 * rng.normal(size=1500)
    fit = perpend.solve(sparse.hstack([X, sparse.csc_array((1500, 5100))]), y, l1=0.001)
    optimum = perpend.solve(X, y, l1=0.001).objective
    assert fit.status != "optimal" or fit.objective == pytest.approx(optimum, rel=1e-7)
