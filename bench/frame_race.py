"""A data frame against the same numbers as an array, both fitted by Perpend."""

import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import perpend
from bench.problems import Array, Problem, Random, plain
from bench.results import Target, Timing, table_row
from bench.solvers import centred_normal_equations

RUNS = 7


@dataclass(frozen=True)
class FrameRace:
    """Each column of a frame is an allocation of its own, as when it has been read from a file."""

    name: str
    shape: tuple[int, int]
    target: Target

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The lines of the table."""
        problem = plain(rng, *self.shape)
        problem = Problem(problem.X, problem.y, intercept=True)
        optimum = problem.objective(*centred_normal_equations(problem, 0))
        columns = {f"x{j}": x.copy() for j, x in enumerate(problem.X.T)} | {"y": problem.y}
        solve = partial(perpend.solve, problem.X, problem.y, intercept=True)
        array = _contest("The same array", solve, problem, optimum)
        frames = {"pandas": pd.DataFrame(columns, copy=False), "Polars": pl.DataFrame(columns)}
        for library, frame in frames.items():
            ours = _contest(library, partial(perpend.fit, "y ~ .", frame), problem, optimum)
            workload = f"{library} frame, {self.shape[0]:,} × {self.shape[1]:,}"
            yield table_row(workload, ours, [array], self.target)


def _contest(
    name: str, call: Callable[[], perpend.Fit], problem: Problem, optimum: Array
) -> Timing:
    fit = call()
    if not problem.is_solved_by(fit.coef, fit.intercept, optimum):
        return Timing(name, float("inf")).announce()
    return Timing(name, min(timeit.repeat(call, number=1, repeat=RUNS))).announce()
