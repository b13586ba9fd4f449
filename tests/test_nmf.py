"""NMF against planted factors, its optimality conditions, and scikit-learn."""

import json
import os
import pickle
import signal
import threading

import numpy as np
import pytest
from scipy import io, optimize, sparse
from sklearn.decomposition import NMF

import perpend
from support import assert_close, command, shared, write_csv


def planted(seed, rows, columns, rank, noise=0.0):
    """Factors with many small entries, and their product with noise."""
    rng = np.random.default_rng(seed)
    W, H = rng.gamma(0.5, size=(rows, rank)), rng.gamma(0.5, size=(rank, columns))
    return W, H, W @ H + rng.normal(0, noise, (rows, columns))


V = planted(0, 70, 40, 4, noise=0.05)[2]


def objective(V, W, H, l1=0.0, l2=0.0):
    penalty = sum(np.mean(np.sum(l1 * F + l2 / 2 * F**2, axis=1)) for F in (W, H.T))
    return np.mean((V - W @ H) ** 2) / 2 + penalty


def best_rows(V, H, l1=0.0, l2=0.0):
    """Each row of W by SciPy. The lasso is a shift of the target."""
    factor = np.linalg.cholesky(H @ H.T + H.shape[1] * l2 * np.eye(len(H)))
    targets = np.linalg.solve(factor, H @ V.T - H.shape[1] * l1)
    return np.array([optimize.nnls(factor.T, target)[0] for target in targets.T])


def assert_stationary(found, V, **penalties):
    """The figures are those of the factors, and SciPy can improve neither factor alone."""
    W, H = found.factors
    assert found.status == "optimal"
    assert min(W.min(), H.min()) >= 0
    assert found.objective == pytest.approx(objective(V, W, H, **penalties), rel=1e-9)
    assert found.rss == pytest.approx(np.sum((V - W @ H) ** 2), rel=1e-9)
    for better in (best_rows(V, H, **penalties), H), (W, best_rows(V.T, W.T, **penalties).T):
        assert objective(V, *better, **penalties) >= found.objective * (1 - 1.1e-10)
    loss = found.history["loss"]
    assert (len(loss), loss[-1]) == (found.iterations + 1, found.objective)
    assert np.all(np.diff(loss) <= 1e-12 * loss[:-1])


def assert_same_parts(found, W, H, tolerance):
    """Up to order and scale."""
    scales = [np.linalg.norm(it, axis=1) for it in (found.H, H)]
    ours, theirs = found.H / scales[0][:, None], H / scales[1][:, None]
    order = optimize.linear_sum_assignment(-theirs @ ours.T)[1]
    assert_close(ours[order], theirs, tolerance)
    assert_close((found.W * scales[0])[:, order], W * scales[1], tolerance)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("pure", ["rows", "columns"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_separable_factors_are_recovered(seed, pure, kind):
    rng = np.random.default_rng(seed)
    rank = rng.integers(2, 13)
    W = rng.permutation(np.vstack([np.eye(rank), rng.random((rng.integers(300), rank))]))
    W, H = W * 10 ** rng.uniform(-1, 1, (len(W), 1)), rng.random((rank, rng.integers(20, 300)))
    W, H = (W, H) if pure == "rows" else (H.T, W.T)
    found = perpend.nmf(kind(W @ H), rank=rank)
    assert found.status == "optimal"
    assert_same_parts(found, W, H, 1e-7)


def test_noisy_spectra_with_negative_entries_are_recovered():
    rng = np.random.default_rng(0)
    H = np.maximum(0, 1 - ((np.arange(200) - np.c_[[40, 80, 110, 160]]) / 35) ** 2)
    W = np.vstack([np.eye(4), rng.dirichlet([0.3] * 4, 300), np.zeros((20, 4))])
    V = W @ H + rng.normal(0, 1e-3, (324, 200))
    assert V.min() < 0
    found = perpend.nmf(V, rank=4)
    assert_stationary(found, V)
    assert_same_parts(found, W, H, 0.01)


@pytest.mark.parametrize("start", ["anchors", "random"])
@pytest.mark.parametrize("penalties", [{}, {"l1": 1e-3}, {"l2": 1e-3}, {"l1": 1e-2, "l2": 1e-6}])
@pytest.mark.parametrize("shape", [(60, 30, 1), (30, 60, 5), (600, 300, 6)])
def test_the_answer_is_stationary(shape, penalties, start):
    V = planted(1, *shape, noise=0.1)[2]
    assert_stationary(perpend.nmf(V, shape[2], start=start, **penalties), V, **penalties)


@pytest.mark.parametrize("rank", [3, 12, 20, 35])
def test_sparse_noise_without_structure(rank):
    V = sparse.random_array((300, 120), density=0.1, rng=rank)
    assert_stationary(perpend.nmf(V, rank), V.toarray())


def test_dense_noise_without_structure():
    V = np.random.default_rng(0).random((400, 300))
    assert_stationary(perpend.nmf(V, 4), V)


def test_real_spectra_fit_at_least_as_well_as_in_scikit_learn():
    V = np.loadtxt(shared("data/unmixing/jasper_pixels_435.csv"), delimiter=",", skiprows=1)
    found, rival = perpend.nmf(V, 4), NMF(4, max_iter=5000)
    assert_stationary(found, V)
    assert found.objective <= objective(V, rival.fit_transform(V), rival.components_)


def test_penalties_are_those_of_scikit_learn():
    found = perpend.nmf(abs(V), 4, l1=0.003, l2=0.001)
    rival = NMF(4, init="custom", alpha_W=0.004, l1_ratio=0.75, max_iter=50, tol=1)
    assert_close(rival.fit_transform(abs(V), W=found.W.copy(), H=found.H.copy()), found.W, 1e-5)


def test_every_layout_gives_one_answer():
    single = V.astype(np.float32)
    expected = perpend.nmf(single.astype(float), 4)
    gapped = np.kron(single.astype(float), np.ones((2, 2)))[::2, ::2]
    for given in single, np.asfortranarray(gapped), gapped, single.tolist():
        assert_same_parts(perpend.nmf(given, 4), *expected.factors, 1e-5)
    # A sparse matrix takes another path, and these factors are not unique.
    found = perpend.nmf(sparse.csc_array(single), 4)
    assert_close(found.W @ found.H, expected.W @ expected.H, 1e-5)


def test_threads_change_no_bit_and_units_nothing():
    V = planted(2, 900, 600, 5, noise=0.1)[2]
    found = perpend.nmf(V, 5, threads=1)
    np.testing.assert_array_equal(perpend.nmf(V, 5, threads=3).W, found.W)
    for unit in 1e-40, 1e40:
        assert_close(perpend.nmf(V * unit, 5).W, found.W * unit**0.5, 1e-4)
    assert np.all(np.diff(np.linalg.norm(found.W, axis=0)) <= 0)


def test_seeds_repeat_and_restarts_keep_the_best():
    V = np.random.default_rng(0).random((30, 20))
    first, again, other = (perpend.nmf(V, 6, start="random", seed=seed).H for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    found = perpend.nmf(V, 6, restarts=9)
    assert found.values[0] == perpend.nmf(V, 6).objective
    assert found.objective == found.values.min() < found.values.max()
    assert perpend.nmf(V, 6, start=found.H).iterations <= 1


@pytest.mark.parametrize("penalties", [{}, {"l1": 1e-2, "l2": 1e-2}])
def test_transform_solves_for_new_rows(penalties):
    found = pickle.loads(pickle.dumps(perpend.nmf(V[:50], 4, **penalties)))
    assert_close(found.transform(V[:50]), found.W, 1e-7)
    for rows in V[50:], sparse.csr_array(V[50:]):
        assert_close(found.transform(rows), best_rows(V[50:], found.H, **penalties), 1e-12)
    assert found.transform(V[:0]).shape == (0, 4)
    with pytest.raises(ValueError, match="V has 39 columns"):
        found.transform(V[:, 1:])


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("V", "rank"),
    [
        (np.zeros((5, 4)), 2),
        (np.ones((1, 1)), 1),
        (np.ones((6, 5)), 3),
        (np.eye(7), 7),
        (np.diag([1.0, 0, 2, 0]), 3),
        (np.outer(np.arange(40), np.arange(300)), 5),
    ],
)
def test_degenerate_matrices_are_fitted_exactly(V, rank, kind):
    found = perpend.nmf(kind(V), rank)
    assert found.status == "optimal"
    assert_close(found.W @ found.H, V, 1e-6)


def test_a_strong_lasso_leaves_nothing():
    found = perpend.nmf(V, 4, l1=100)
    assert (found.status, found.W.max(), found.H.max()) == ("optimal", 0, 0)


def test_limits_and_stopping_rules():
    with pytest.warns(perpend.ConvergenceWarning, match="raise max_iter"):
        short = perpend.nmf(V, 4, max_iter=3)
    assert (short.status, short.iterations) == ("max_iterations", 3)
    rules = {"stop_loss": short.objective * 1.0001}, {"callback": lambda it: it.iteration == 3}
    for rule in rules:
        found = perpend.nmf(V, 4, **rule)
        assert (found.status, found.objective) == ("stopped", short.objective)
    for rule in {"stop_change": 1e-3}, {"max_time": 1e-9}:
        assert perpend.nmf(V, 4, **rule).status == "stopped"


def test_ctrl_c_ends_a_long_run():
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        perpend.nmf(V, 4, restarts=10**12)


def with_entry(value):
    changed = V.copy()
    changed[3, 5] = value
    return changed


@pytest.mark.parametrize(
    ("V", "options", "words"),
    [
        (V, {"rank": 0}, "rank is 0"),
        (V, {"rank": -1}, "rank is -1"),
        (V, {"rank": 41}, "rank is 41.* 70 × 40"),
        (V, {"rank": 2.5}, "rank"),
        (with_entry(np.nan), {}, "V has NaN at row 3, column 5"),
        (sparse.csr_array(with_entry(np.inf)), {}, "V has inf at row 3, column 5"),
        (with_entry(1e200), {}, "change its unit"),
        (V * 1e-200, {}, "change its unit"),
        (-V, {}, "mostly negative"),
        (V[0], {}, "dimensions must be two"),
        (V[:0], {}, "empty matrix"),
        (sparse.csc_array((2 * 10**9, 10)), {}, "500,000,000 entries"),
        (V, {"l1": -1}, "l1 is -1"),
        (V, {"start": "svd"}, "anchors"),
        (V, {"start": np.ones((40, 4))}, r"H has \[4, 40\]"),
        (V, {"start": -np.ones((4, 40))}, "an entry of start is -1"),
        (V, {"lower": 1}, "no constraints"),
        (V, {"method": "gd"}, "no method"),
        (V, {"patience": 3}, "no stopping rule but"),
        (V, {"weights": np.ones(70)}, "no weights"),
    ],
)
def test_bad_input_is_named(V, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        perpend.nmf(V, **{"rank": 4} | options)


@pytest.fixture
def table(tmp_path):
    names = ["=first", *(f"nm{j}" for j in range(1, 40))]
    return write_csv(tmp_path / "v.csv", **dict(zip(names, V.T, strict=True)))


def test_the_command_saves_factors_and_transforms(table, tmp_path):
    w, h = tmp_path / "w.csv", tmp_path / "h.csv"
    done = command("nmf", table, "--rank", "4", "--save-w", w, "--save-h", h, "--json")
    printed, found = json.loads(done.stdout), perpend.nmf(V, 4)
    assert (done.returncode, printed["status"]) == (0, "optimal")
    assert (printed["W"], printed["H"]) == (found.W.tolist(), found.H.tolist())
    assert printed["history"]["loss"] == found.history["loss"].tolist()
    assert np.array_equal(np.loadtxt(w, delimiter=",", skiprows=1), found.W)
    assert h.read_text().splitlines()[1].startswith("'=first,")
    lines = command("nmf", table, "--transform", h).stdout.splitlines()
    assert_close(np.loadtxt(lines[1:], delimiter=","), found.W, 1e-7)
    assert "Status: optimal (0 iterations" in command("nmf", table, "--rank=4", "--start", h).stdout


def test_the_command_reads_a_sparse_file(tmp_path):
    V = sparse.random_array((50, 30), density=0.3, rng=0)
    io.mmwrite(tmp_path / "v.mtx", V)
    done = command("nmf", tmp_path / "v.mtx", "--rank=3", "--l1=1e-4", "--restarts=2", "--seed=5")
    assert done.stdout == perpend.nmf(V, 3, l1=1e-4, restarts=2, seed=5).summary()


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ([], 2, "--rank"),
        (["--rank", "41"], 2, "rank is 41"),
        (["--rank", "4", "--max-iter", "1"], 3, "max_iterations"),
        (["--rank", "4", "--save-w", "{table}"], 2, "it is the data file"),
        (["--transform", "{table}", "--restarts", "1"], 2, "cannot be used with"),
        (["--transform", "{table}"], 2, "V has 40 columns"),
    ],
)
def test_exit_codes(table, flags, code, words):
    done = command("nmf", table, *(flag.format(table=table) for flag in flags))
    assert done.returncode == code
    assert words in done.stderr


def test_a_missing_cell_is_named(tmp_path):
    done = command("nmf", write_csv(tmp_path / "v.csv", a=[1, 2], b=[3, "NA"]), "--rank", "1")
    assert done.returncode == 2
    assert "line 3, column `b`: the value is missing" in done.stderr


def test_a_callback_or_the_time_ends_the_restarts_too():
    seen = []
    found = perpend.nmf(V, rank=4, restarts=3, callback=lambda it: not seen.append(it))
    assert (found.status, len(found.values), len(seen)) == ("stopped", 1, 1)
    assert len(perpend.nmf(V, rank=4, restarts=3, max_time=1e-9).values) == 1


@pytest.mark.parametrize("alive", [0, 3])
def test_a_component_that_starts_at_zero_comes_to_life(alive):
    best = perpend.nmf(V, rank=4)
    found = perpend.nmf(V, rank=4, start=best.H * (np.arange(4) < alive)[:, None])
    assert_stationary(found, V)
    assert found.objective == pytest.approx(best.objective, rel=1e-3)
