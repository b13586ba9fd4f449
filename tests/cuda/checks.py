"""A GPU must give the CPU's answers. `scripts/check-cuda` runs these on one, beside PyTorch.

Without a GPU, `tests/test_cuda.py` runs them on a stand-in, with fewer rows.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import perpend
from perpend import GradientDescent
from perpend._native import Autograd
from support import (
    HOUSES,
    assert_close,
    assert_solved,
    command_fit,
    each_constraint,
    hard_cases,
    regression,
    write_csv,
)

# The default `tol`, to which either device answers for its objective.
CERTIFIED = 1e-10
IS_REAL = "PERPEND_STAND_IN" not in os.environ
needs_hardware = pytest.mark.skipif(not IS_REAL, reason="needs a GPU")
if IS_REAL:
    import torch


class Disguised:
    """A NumPy array that says it is on a GPU, which to the stand-in it is."""

    def __init__(self, array):
        self.array, self.ndim = array, array.ndim

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        assert stream == 1
        return self.array.__dlpack__()


def on_gpu(array):
    return torch.from_numpy(array).cuda() if IS_REAL else Disguised(array)


def both_ways(X, y, **options):
    """The fits of rows that are sent to the GPU, and of rows that are there."""
    yield perpend.solve(X, y, device="cuda", **options)
    yield perpend.solve(on_gpu(X), on_gpu(y), **options)


def assert_agrees(X, y, tolerance=1e-9, **options):
    expected = perpend.solve(X, y, **options)
    for fit in both_ways(X, y, **options):
        assert (fit.status, fit.rank) == (expected.status, expected.rank)
        assert_close(fit.objective, expected.objective, CERTIFIED)
        assert_close(fit.coef, expected.coef, tolerance)


def odd_shape(rows, columns, order, dtype):
    X, y = regression(columns, rows, columns)
    return X.astype(dtype, order=order), y.astype(dtype)


each_layout = pytest.mark.parametrize(
    ("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4"), ("F", "f4")]
)


@each_layout
@pytest.mark.parametrize("columns", [1, 31, 257, pytest.param(5000, marks=needs_hardware)])
def test_exact_fits_of_odd_shapes(columns, order, dtype):
    X, y = odd_shape(2 * columns + (10_001 if IS_REAL else 101), columns, order, dtype)
    assert_agrees(X, y, intercept=True)
    assert_agrees(X, y, lower=0)


@each_layout
@pytest.mark.parametrize("columns", [1, 31, 257, 5000])
def test_one_gradient_of_odd_shapes(columns, order, dtype):
    X, y = odd_shape(20_011 if IS_REAL else 53 + 9000 // columns, columns, order, dtype)
    rng = np.random.default_rng(0)
    point, w = rng.normal(size=columns + 1), rng.integers(0, 3, len(y)) / 7
    loss, slopes, _ = Autograd.loss(point, on_gpu(X), on_gpu(y), on_gpu(w), [False] * 3, 1)
    A = np.column_stack([X, np.ones(len(y))])
    r = A @ point - y
    assert_close(loss, w @ r**2 / (2 * w.sum()), 1e-13)
    assert_close(slopes, A.T @ (w * r) / w.sum(), 1e-13)


@pytest.mark.parametrize("seed", range(2))
def test_hard_cases(seed):
    hard = hard_cases()
    for case in hard.CASES:
        problem = case.problem(seed)
        optimum, shortest, _ = hard.reference(problem)
        for fit in both_ways(**problem):
            assert_solved(fit, **problem)
            assert hard.reaches(problem, optimum, fit.coef, fit.intercept), case.name
            assert np.linalg.norm(fit.coef) <= 10 * np.linalg.norm(shortest.astype(float))


@each_constraint
def test_constraints_weights_and_penalties(constraint):
    X, y = regression(1, 700, 6)
    weights = np.random.default_rng(1).integers(0, 4, 700) * 1e20
    X[weights == 0] *= 1e250
    assert_agrees(X, y, weights=weights, intercept=True, l1=0.01, l2=0.1, **constraint)


@pytest.mark.parametrize("order", "CF")
def test_the_guard_of_accuracy(order):
    """Far means, a sample that misleads, a constant column and a dependent one."""
    X, y = regression(2, 3000, 20)
    X[:, 0] += 1e9
    X[::93, 1] += 1e6
    assert_agrees(np.asarray(X, order=order), y, intercept=True)
    X[:, 2], X[:, 3] = 0.1, 2 * X[:, 4]
    assert_agrees(np.asarray(X, order=order), y, intercept=True)


def test_standard_errors_and_many_targets():
    X, Y = regression(3, 500, 7, 3)
    assert_agrees(X, Y, intercept=True, lower=0)
    errors = perpend.solve(X, Y[:, 0], intercept=True).std_errors
    fit = perpend.solve(on_gpu(X), Y[:, 0], intercept=True)
    assert_close(list(fit.std_errors.values()), list(errors.values()))
    assert_close(fit.predict(on_gpu(X)), fit.predict(X), 0)


def test_a_strided_view_is_read_in_place():
    X, y = regression(4, 600, 12)
    view = on_gpu(X)[1::2, 2::3] if IS_REAL else on_gpu(X[1::2, 2::3])
    assert_close(perpend.solve(view, y[1::2]).coef, perpend.solve(X[1::2, 2::3], y[1::2]).coef)


@pytest.mark.filterwarnings("ignore::perpend.ConvergenceWarning")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "method",
    [
        GradientDescent(batch_size=64, momentum=0.9),
        GradientDescent(batch_size=100, variance_reduction=True),
        GradientDescent(batch_size=7, learning_rate=0.01, shuffle=False),
        GradientDescent(batch_size=1000, learning_rate=0.1),
    ],
)
def test_batches_follow_the_same_steps(method, order):
    X, y = odd_shape(333, 31, order, "f8")
    weights = np.random.default_rng(5).integers(0, 3, 333) * 5.0
    assert_agrees(X, y, weights=weights, intercept=True, lower=-0.5, method=method, max_iter=3)


@pytest.mark.parametrize("method", ["nesterov", "coordinate", "admm"])
def test_iterative_methods_reach_the_optimum(method):
    X, y = regression(6, 400, 5)
    assert_agrees(X, y, 1e-4, intercept=True, lower=0, method=method, tol=1e-13)


def test_a_wide_fit_on_the_rows():
    X, y = regression(7, 20, 257)
    options = {"l2": 30.0, "lower": 0, "intercept": True}
    fit = perpend.solve(on_gpu(X), on_gpu(y), method="nesterov", **options)
    assert fit.status == "optimal"
    assert_close(fit.objective, perpend.solve(X, y, **options).objective)


def test_paths_and_cross_validation():
    X, y = regression(8, 300, 6)
    options = {"l1": [1, 0.1, 0.01], "intercept": True}
    assert_close(perpend.path(on_gpu(X), y, **options).coef, perpend.path(X, y, **options).coef)
    found, expected = (perpend.cross_validate(it, y, **options) for it in (on_gpu(X), X))
    assert_close(found.errors, expected.errors)
    found, expected = (perpend.compare(it, y, methods=["direct"]) for it in (on_gpu(X), X))
    assert_close(found.results["direct"].test_r2, expected.results["direct"].test_r2)


@pytest.mark.parametrize("flags", [[], ["--l1", "cv", "--test-size", "0.2"], ["--weights", "area"]])
def test_tables(flags):
    arguments = "price ~ .", HOUSES, "-c", "age <= 0", *flags
    found, expected = command_fit(*arguments, "--device", "cuda"), command_fit(*arguments)
    assert found["coefficients"] == pytest.approx(expected["coefficients"], rel=1e-9)


def test_refusals(tmp_path):
    X, y = regression(9, 200, 4)
    digest = perpend.Digest()
    digest.update(X, y)
    spoilt = X.copy()
    spoilt[150, 2] = np.inf
    table = write_csv(tmp_path / "wide.csv", y=y, name=[f"n{k % 150}" for k in range(200)])
    for message, call in {
        "inf at row 150, column 2": lambda: perpend.solve(on_gpu(spoilt), on_gpu(y)),
        "X has inf at row 150": lambda: perpend.solve(spoilt, y, device="cuda", method="sgd"),
        "200 rows, but y has 199": lambda: perpend.solve(on_gpu(X), on_gpu(y[1:])),
        "weight of row 0": lambda: perpend.solve(on_gpu(X), y, weights=on_gpu(-np.ones(200))),
        "no rows": lambda: perpend.solve(on_gpu(X[:0]), on_gpu(y[:0])),
        "float32 or float64": lambda: perpend.solve(on_gpu(X.astype("f2")), y),
        "two dimensions": lambda: perpend.solve(on_gpu(y), y),
        "sparse": lambda: perpend.solve(scipy.sparse.csr_array(X), y, device="cuda"),
        "is sparse": lambda: perpend.fit("y ~ C(name)", table, device="cuda"),
        "on GPU 99": lambda: perpend.solve(X, y, device="cuda:99"),
        "device": lambda: digest.solve(device="cuda"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_threads_share_the_gpu_and_repeat_exactly():
    X, y = map(on_gpu, regression(10, 500, 6))
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: perpend.solve(X, y, lower=0), range(12)))
    assert len({fit.coef.tobytes() for fit in fits}) == 1


@pytest.mark.skipif(IS_REAL, reason="only the stand-in keeps accounts")
def test_the_digest_of_host_rows_takes_little_memory():
    take_peak = ctypes.CDLL("libcuda.so").take_peak
    take_peak.restype = ctypes.c_size_t
    X, y = regression(11, 3_000_000, 3)
    weights, peaks = np.arange(len(y)) % 3.0, []
    for rows in [1_500_000, 3_000_000]:
        take_peak()
        fit = perpend.solve(X[:rows], y[:rows], weights=weights[:rows], device="cuda")
        peaks.append(take_peak() - 8 * rows)
    assert peaks[1] <= 1.05 * peaks[0] < 100 << 20
    assert_close(fit.coef, perpend.solve(X, y, weights=weights).coef)


def test_running_out_of_memory_leaves_the_process_usable():
    X, y = regression(12, 100, 4)
    # Batches need a copy of these rows on the GPU, which the rest leaves no room for.
    rows = np.broadcast_to(X[:1, :1], (40_000, 4096)), np.broadcast_to(y[:1], 40_000)
    method = GradientDescent(batch_size=100, learning_rate=0.1)
    if IS_REAL:
        torch.cuda.empty_cache()
        rest = torch.empty(
            torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.int8, device="cuda"
        )
    with pytest.raises(MemoryError, match="the GPU has no room"):
        perpend.solve(*rows, method=method, max_iter=1, device="cuda")
    if IS_REAL:
        del rest
        torch.cuda.empty_cache()
    assert_agrees(X, y)


@needs_hardware
def test_pytorch_on_a_side_stream():
    import perpend.torch

    X, y = regression(13, 50_000, 64)
    expected = perpend.solve(X, y, lower=0).coef
    X, y = on_gpu(X), on_gpu(y).requires_grad_()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(X)
        torch.cuda._sleep(1 << 30)
        coef = perpend.torch.solve(late.copy_(X), y, lower=0)
        coef.sum().backward()
    torch.cuda.synchronize()
    assert coef.is_cuda
    assert y.grad.is_cuda
    assert_close(coef.detach().cpu().numpy(), expected)


def test_the_layer_solves_on_the_gpu():
    X, y = regression(14, 200, 5)
    arguments = {"lower": 0.0, "intercept": True}
    found = Autograd.solve({"X": on_gpu(X), "y": on_gpu(y)} | arguments)
    assert_close(found, Autograd.solve({"X": X, "y": y} | arguments))
