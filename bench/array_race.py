"""A race on arrays in memory, in both orders, with each contestant in a process of its own."""

import multiprocessing
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy import sparse

from bench.problems import Array, Problem, Random
from bench.results import Target, Timing, table_row
from bench.solvers import Solver, perpend_defaults

T = TypeVar("T")

TOLERANCES = tuple(10.0**-digits for digits in range(4, 14))
SECONDS_PER_SAMPLE = 0.01
SECONDS_PER_CONTESTANT = 1.0
FEWEST_SAMPLES = 3


@dataclass(frozen=True)
class ArrayRace:
    """The first rival must be exact at its tightest tolerance: it supplies the optimum."""

    name: str
    title: str
    generate: Callable[..., Problem]
    shape: tuple[int, ...]
    rivals: tuple[Solver, ...]
    target: Target
    ours: Solver = perpend_defaults

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The lines of the table."""
        problem = self.generate(rng, *self.shape)
        optimum = problem.objective(*self.rivals[0](problem, TOLERANCES[-1]))
        # The arrays travel in files, which keep their order and load faster than a pipe.
        options = replace(problem, X=np.empty(0), y=np.empty(0))
        workload = f"{self.title}, {self.shape[0]:,} × {self.shape[1]:,}"
        for order, (X, y) in _layouts(problem):
            _save(scratch / "X.npz", X)
            np.save(scratch / "y.npy", y)
            ours, *rivals = (
                in_new_process(_contest, solver, options, scratch, optimum).announce()
                for solver in (self.ours, *self.rivals)
            )
            yield table_row(workload + order, ours, rivals, self.target)


def _layouts(p: Problem) -> Iterator[tuple[str, tuple[Array, Array]]]:
    if sparse.issparse(p.X):
        yield ", CSR", (p.X.tocsr(), p.y)
        yield ", CSC", (p.X.tocsc(), p.y)
    elif p.X.size and p.X.ndim == 2:
        yield ", row-major", (np.ascontiguousarray(p.X), np.ascontiguousarray(p.y))
        yield ", column-major", (np.asfortranarray(p.X), np.asfortranarray(p.y))
    else:
        yield "", (p.X, p.y)


def _save(path: Path, array: Array) -> None:
    if sparse.issparse(array):
        sparse.save_npz(path, array, compressed=False)
    else:
        with path.open("wb") as file:
            np.save(file, array)


def _load(path: Path) -> Array:
    loaded = np.load(path)
    return loaded if isinstance(loaded, np.ndarray) else sparse.load_npz(path)


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _contest(solver: Solver, options: Problem, scratch: Path, optimum: Array) -> Timing:
    """Times the solver at the loosest tolerance that gives an accurate answer."""
    name = str(solver.__doc__)
    problem = replace(options, X=_load(scratch / "X.npz"), y=np.load(scratch / "y.npy"))
    for tolerance in TOLERANCES:
        if problem.is_solved_by(*solver(problem, tolerance), optimum):
            break
    else:
        return Timing(name, float("inf"))
    return Timing(name, best_time(timeit.Timer(lambda: solver(problem, tolerance))))


def best_time(timer: timeit.Timer) -> float:
    """Seconds a call in the fastest sample. A sample of short calls holds many."""
    samples = [timer.timeit(1)]
    calls = max(1, int(SECONDS_PER_SAMPLE / samples[0]))
    while len(samples) < FEWEST_SAMPLES or sum(samples) * calls < SECONDS_PER_CONTESTANT:
        samples.append(timer.timeit(calls) / calls)
    return min(samples)
