"""Perpend beside PyTorch on one GPU, with the rows already there: `python -m bench.cuda`."""

import argparse
import time
import warnings
from collections.abc import Callable

import torch

import perpend
import perpend.torch

BATCH, RATE, MOMENTUM = 4096, 1e-4, 0.9


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The best of some runs, after one that compiles and allocates."""
    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def problem(rows: int, columns: int, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """AR(1) columns with scales from 0.1 to 10 and means of their size."""
    torch.manual_seed(0)
    kind = {"device": "cuda", "dtype": dtype}
    lags = torch.arange(columns, **kind)
    mixing = torch.linalg.cholesky(0.7 ** (lags - lags[:, None]).abs()).T
    scales, means = 10 ** (2 * torch.rand(columns, **kind) - 1), torch.randn(columns, **kind)
    X = torch.empty(rows, columns, **kind)
    for block in X.split(1 << 18):
        block.copy_((torch.randn_like(block) @ mixing + means) * scales)
    return X, X @ (torch.randn(columns, **kind) / scales) + torch.randn(rows, **kind)


def torch_epoch(X: torch.Tensor, y: torch.Tensor) -> None:
    coef = X.new_zeros(X.shape[1], requires_grad=True)
    optimiser = torch.optim.SGD([coef], lr=RATE, momentum=MOMENTUM, dampening=MOMENTUM)
    for batch in torch.randperm(len(y), device="cuda").split(BATCH):
        optimiser.zero_grad()
        (0.5 * (X[batch] @ coef - y[batch]).square().mean()).backward()
        optimiser.step()


def perpend_epoch(X: torch.Tensor, y: torch.Tensor) -> None:
    method = perpend.GradientDescent(
        learning_rate=RATE, batch_size=BATCH, momentum=MOMENTUM, scale=False
    )
    with warnings.catch_warnings(action="ignore", category=perpend.ConvergenceWarning):
        perpend.solve(X, y, method=method, max_iter=1)


def report(job: str, ours: float, theirs: float, target: float) -> None:
    verdict = "met" if theirs / ours >= target else "MISSED"
    times = f"{1e3 * ours:9.2f} ms {1e3 * theirs:9.2f} ms"
    print(f"{job:48} {times} {theirs / ours:6.2f}×, target {target}× {verdict}")


def race_lstsq(X: torch.Tensor, y: torch.Tensor) -> None:
    """On as many of the rows as `lstsq` can take."""
    try:
        theirs = seconds(lambda: torch.linalg.lstsq(X, y[:, None]), repeats=2)
    except RuntimeError:
        if len(y) < 2 * X.shape[1]:
            raise
        return race_lstsq(X[: len(y) // 2], y[: len(y) // 2])
    torch.cuda.empty_cache()
    ours = seconds(lambda: perpend.solve(X, y, lower=0))
    return report(f"non-negative fit / lstsq, {len(y):,} rows", ours, theirs, 5)


def race(rows: int, columns: int, dtype: torch.dtype) -> None:
    X, y = problem(rows, columns, dtype)
    coef = X.new_ones(columns, requires_grad=True)
    fixed = coef.detach()
    print(f"{torch.cuda.get_device_name()}, {rows:,} × {columns}, {dtype}: Perpend, then PyTorch")

    ours = seconds(lambda: perpend.torch.least_squares_loss(coef, X, y).backward())
    report("gradient / X.T @ (X @ b - y)", ours, seconds(lambda: X.T @ (X @ fixed - y)), 1.8)
    report("gradient / a bare read, X.sum()", ours, seconds(X.sum), 0.8)

    status = perpend.solve(X, y, lower=0).status
    ours = seconds(lambda: perpend.solve(X, y, lower=0))
    report(f"non-negative fit, {status} / X.T @ X", ours, seconds(lambda: X.T @ X), 1)

    ours, theirs = seconds(lambda: perpend_epoch(X, y)), seconds(lambda: torch_epoch(X, y))
    report("epoch of mini-batches / torch.optim.SGD", ours, theirs, 3)
    race_lstsq(X, y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=256)
    size = parser.parse_args()
    for precision in (torch.float64, torch.float32):
        race(size.rows, size.columns, precision)
        torch.cuda.empty_cache()
