"""Forward and backward through 1,000 non-negative problems, against qpth and cvxpylayers."""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

import perpend.torch
from bench.array_race import TOLERANCES, in_new_process
from bench.problems import Problem, non_negative
from bench.results import Target, Timing, table_row

COUNT, ROWS, COLUMNS = 1_000, 100, 20
SECONDS_PER_CONTESTANT = 2.0

Layer = Callable[[Tensor, Tensor, float], Tensor]


def perpend_layer() -> Layer:
    """Perpend"""
    return lambda X, y, _: perpend.torch.solve(X, y, lower=0)


def qpth_layer() -> Layer:
    """X'X + qpth"""
    from qpth.qp import QPFunction

    G, h = -torch.eye(COLUMNS, dtype=torch.float64), torch.zeros(COLUMNS, dtype=torch.float64)

    def layer(X: Tensor, y: Tensor, tolerance: float) -> Tensor:
        solver = QPFunction(eps=tolerance, verbose=-1, maxIter=40, check_Q_spd=False)
        return solver(X.mT @ X / ROWS, -(X.mT @ y[..., None])[..., 0] / ROWS, G, h, h[:0], h[:0])

    return layer


def cvxpy_layer() -> Layer:
    """QR + cvxpylayers"""
    import cvxpy as cp
    from cvxpylayers.torch import CvxpyLayer

    R, z = cp.Parameter((COLUMNS, COLUMNS)), cp.Parameter(COLUMNS)
    b = cp.Variable(COLUMNS)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(R @ b - z)), [b >= 0])
    # Its default solver stops short of the accuracy.
    solver = CvxpyLayer(problem, [R, z], [b], solver="DIFFCP")

    def layer(X: Tensor, y: Tensor, tolerance: float) -> Tensor:
        Q, triangle = torch.linalg.qr(X / ROWS**0.5)
        target = (Q.mT @ y[..., None])[..., 0] / ROWS**0.5
        return solver(triangle, target, solver_args={"eps": tolerance})[0]

    return layer


def contest(make: Callable[[], Layer], problems: list[Problem]) -> Timing:
    """At the loosest tolerance that is accurate, once the answer is clipped at its bounds."""
    name, layer = str(make.__doc__), make()
    optima = [problem.objective(nnls(problem.X, problem.y)[0], 0) for problem in problems]
    X = torch.tensor(np.array([problem.X for problem in problems]), requires_grad=True)
    y = torch.tensor(np.array([problem.y for problem in problems]), requires_grad=True)

    def run(tolerance: float) -> tuple[float, bool]:
        began = time.perf_counter()
        coef = layer(X, y, tolerance)
        torch.autograd.grad(coef.square().sum(), [X, y])
        seconds = time.perf_counter() - began
        answers = zip(problems, coef.detach().clamp(min=0).numpy(), optima, strict=True)
        return seconds, all(problem.is_solved_by(b, 0, best) for problem, b, best in answers)

    for tolerance in TOLERANCES:
        seconds, is_accurate = run(tolerance)
        if is_accurate:
            repeats = int(SECONDS_PER_CONTESTANT / (seconds + 0.05))
            return Timing(name, min([seconds, *(run(tolerance)[0] for _ in range(repeats))]))
    return Timing(name, float("inf"))


def main() -> None:
    rng = np.random.default_rng(int(sys.argv[1]))
    problems = [non_negative(rng, ROWS, COLUMNS) for _ in range(COUNT)]
    layers = (perpend_layer, qpth_layer, cvxpy_layer)
    ours, *rivals = (in_new_process(contest, make, problems).announce() for make in layers)
    workload = f"PyTorch layer, forward and backward, {COUNT:,} × {ROWS} × {COLUMNS}"
    print(table_row(workload, ours, rivals, Target(10)))


if __name__ == "__main__":
    main()
