"""A race from a CSV file to coefficients, timing whole processes and their peak memory."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from bench.problems import Array, Problem, Random, plain
from bench.results import Target, Timing, table_row
from bench.solvers import centred_normal_equations

DECIMALS = 6
RUNS = 3


@dataclass(frozen=True)
class CsvRace:
    """Each contestant prints JSON whose `coefficients` map names to values."""

    name: str
    shape: tuple[int, int]
    target: Target

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The line of the table."""
        exact = plain(rng, *self.shape)
        problem = Problem(exact.X.round(DECIMALS), exact.y.round(DECIMALS), intercept=True)
        optimum = problem.objective(*centred_normal_equations(problem, 0))
        path = scratch / "rows.csv"
        columns = {f"x{j}": column for j, column in enumerate(problem.X.T)}
        pl.DataFrame({**columns, "y": problem.y}).write_csv(path, float_precision=DECIMALS)

        polars = [sys.executable, Path(__file__).with_name("polars_fit.py"), path]
        commands = {
            "Perpend": [Path(sys.executable).with_name("perpend"), "fit", "y ~ .", path, "--json"],
            "Polars + NumPy": [*polars, "whole"],
            "Polars batches + NumPy": [*polars, "batches"],
        }
        ours, *rivals = (
            _contest(name, command, problem, optimum).announce()
            for name, command in commands.items()
        )
        size = f"{self.shape[0]:,} × {self.shape[1]:,}, {path.stat().st_size / 1e9:.1f} GB"
        yield table_row(f"CSV to coefficients, {size}, whole process", ours, rivals, self.target)


def _contest(name: str, command: list[str | Path], problem: Problem, optimum: Array) -> Timing:
    metered = [sys.executable, Path(__file__).with_name("meter.py"), *command]
    runs = [json.loads(subprocess.check_output(metered)) for _ in range(RUNS)]
    found = json.loads(runs[0]["output"])["coefficients"]
    coef = np.array([found[f"x{j}"] for j in range(problem.X.shape[1])])
    if not problem.is_solved_by(coef, found["Intercept"], optimum):
        return Timing(name, float("inf"))
    return Timing(name, min(run["seconds"] for run in runs), max(run["peak_mib"] for run in runs))
