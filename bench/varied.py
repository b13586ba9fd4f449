"""Other shapes and kinds of input than those of the targets, each beside its fastest rival."""

import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.linalg import lapack, lstsq
from threadpoolctl import threadpool_limits

import perpend
from bench import other_jobs as jobs
from bench import problems, solvers
from bench.array_race import best_time, in_new_process
from bench.problems import Problem, Random
from bench.results import Target, Timing, table_row
from bench.solvers import Answer, Solver

RIVAL_TOLERANCE = 1e-9


def free(rng: Random, rows: int, columns: int, *targets: int) -> Problem:
    return replace(problems.non_negative(rng, rows, columns, *targets), lower=None)


def single(rng: Random, *shape: int) -> Problem:
    p = free(rng, *shape)
    return replace(p, X=p.X.astype(np.float32))


def strided(rng: Random, rows: int, columns: int) -> Problem:
    p = free(rng, rows, 2 * columns)
    return replace(p, X=np.ascontiguousarray(p.X)[:, ::2])


def nearly_dependent(rng: Random, *shape: int, share: float = 1e-7) -> Problem:
    p = free(rng, *shape)
    p.X[:, 1] = p.X[:, 0] + p.X[:, 2] + share * p.X[:, 1]
    return p


def dependent(rng: Random, *shape: int) -> Problem:
    return nearly_dependent(rng, *shape, share=0)


def all_inside(rng: Random, rows: int, columns: int) -> Problem:
    X = problems.design(rng, rows, columns)
    return Problem(X, problems.noisy(rng, X @ rng.uniform(1, 2, columns)), lower=0.0)


def nearly_all_held(rng: Random, rows: int, columns: int) -> Problem:
    X = problems.design(rng, rows, columns)
    return Problem(X, problems.noisy(rng, X[:, :3].sum(axis=1)), lower=0.0)


def normal_equations(p: Problem, _tolerance: float) -> Answer:
    """NumPy normal equations"""
    X = p.X if p.X.flags.forc and p.X.dtype == np.float64 else p.X.astype(np.float64)
    return lapack.dposv(X.T @ X, (p.y.T @ X).T)[1], 0.0


def dense_copy(p: Problem, tolerance: float) -> Answer:
    """`toarray` and normal equations"""
    return normal_equations(replace(p, X=p.X.toarray()), tolerance)  # type: ignore[attr-defined]


def elimination(p: Problem, _tolerance: float) -> Answer:
    """LAPACK `gesv`"""
    return np.linalg.solve(p.X, p.y), 0.0


def row_equations(p: Problem, _tolerance: float) -> Answer:
    """XX' and Cholesky"""
    return lapack.dposv(p.X @ p.X.T, p.y)[1] @ p.X, 0.0


def pivoted_qr(p: Problem, _tolerance: float) -> Answer:
    """LAPACK `gelsy`"""
    return lstsq(p.X, p.y, cond=1e-13, check_finite=False, lapack_driver="gelsy")[0], 0.0


def perpend_on_one_thread(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    return solvers.optimal(perpend.solve(p.X, p.y, lower=p.lower, threads=1)).coef, 0.0


@dataclass(frozen=True)
class Case:
    """A rival counts if its objective is as good as Perpend's certified one."""

    title: str
    generate: Callable[..., Problem]
    shape: tuple[int, ...]
    rivals: tuple[Solver, ...] = (normal_equations,)
    ours: Solver = solvers.perpend_defaults
    threads: int | None = field(default=None, kw_only=True)

    def time(self, solver: Solver, seed: int) -> tuple[Timing, float]:
        p = self.generate(np.random.default_rng(seed), *self.shape)
        with threadpool_limits(self.threads):
            left = p.objective(*solver(p, RIVAL_TOLERANCE)).sum()
            seconds = best_time(timeit.Timer(lambda: solver(p, RIVAL_TOLERANCE)))
        return Timing(str(solver.__doc__), seconds), left + 1e-12 * np.mean(p.y**2)


BOUNDED = (solvers.gram_daqp, solvers.cholesky_nnls)
CASES = (
    Case("Plain", free, (30, 3)),
    Case("Plain", free, (2_000_000, 3)),
    Case("Plain", free, (6_000, 2_000)),
    Case("Plain, 50 targets", free, (20_000, 100, 50)),
    Case("Plain and wide", free, (50, 500), (row_equations,)),
    Case("Plain and wide", free, (500, 5_000), (row_equations,)),
    Case("Plain and square", free, (400, 400), (elimination,)),
    Case("Float32", single, (200_000, 50)),
    Case("Every other column", strided, (200_000, 50)),
    Case("Nearly dependent", nearly_dependent, (50_000, 40), (pivoted_qr,)),
    Case("Rank-deficient", dependent, (5_000, 500), (pivoted_qr,)),
    Case("Non-negative, no bound active", all_inside, (2_000, 200), BOUNDED),
    Case("Non-negative, most bounds active", nearly_all_held, (2_000, 200), BOUNDED),
    Case(
        "Bounds, 10 equalities, 100 inequalities",
        problems.linear_rows,
        (1_000, 50),
        (solvers.gram_daqp,),
        solvers.perpend_with_rows,
    ),
    Case(
        "Non-negative, one thread",
        problems.non_negative,
        (50_000, 120),
        BOUNDED,
        perpend_on_one_thread,
        threads=1,
    ),
    Case("Sparse, 40% filled", jobs.filled, (20_000, 300, 40), (dense_copy, jobs.scipy_lsqr)),
    Case("Sparse, 3% filled", jobs.filled, (10_000, 1_500, 3), (dense_copy, jobs.scipy_lsqr)),
    *(
        Case("Ridge path of 100", jobs.ridges, shape, (jobs.spectral_ridges,), jobs.perpend_ridges)
        for shape in [(3_000, 400), (200, 3_000)]
    ),
    Case("Stack of 5,000", jobs.stacked, (30, 4, 5_000), (jobs.numpy_stack,), jobs.perpend_stack),
    Case(
        "Monotone projection", jobs.rising, (100_000, 1), (jobs.scipy_rising,), jobs.perpend_rising
    ),
    Case(
        "`minimize` under bounds",
        problems.non_negative,
        (300, 30),
        (jobs.scipy_minimize,),
        jobs.perpend_minimize,
    ),
)


class VariedRace:
    name = "varied"

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The lines of the table."""
        seed = int(rng.integers(1 << 31))
        for case in CASES:
            ours, best = in_new_process(case.time, case.ours, seed)
            rivals = []
            for rival in case.rivals:
                timing, left = in_new_process(case.time, rival, seed)
                is_accurate = left <= best * (1 + problems.OBJECTIVE_GAP)
                rivals.append(timing if is_accurate else replace(timing, seconds=float("inf")))
            workload = f"{case.title}, {case.shape[0]:,} × {case.shape[1]:,}"
            yield table_row(workload, ours, [it.announce() for it in rivals], Target(1))
