"""Races from a file to coefficients, timing whole processes and their peak memory."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from bench.problems import Array, Problem, Random, plain
from bench.results import Target, Timing, table_row
from bench.solvers import centred_normal_equations

DECIMALS = 6
RUNS = 3
ZONES = ("Centre", "East, coast", "East, inland", "North", "South", 'The "Hills"', "West")
PERPEND = Path(sys.executable).with_name("perpend")

Command = list[str | Path]


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    frame.write_csv(path, float_precision=DECIMALS)


def write_quoted_csv(frame: pl.DataFrame, path: Path) -> None:
    frame.write_csv(path, float_precision=DECIMALS, quote_style="always")


def write_parquet(frame: pl.DataFrame, path: Path) -> None:
    frame.write_parquet(path)


def write_snappy_parquet(frame: pl.DataFrame, path: Path) -> None:
    """With the compression and the row groups that pandas and Spark choose."""
    frame.write_parquet(path, compression="snappy", row_group_size=2**20)


@dataclass(frozen=True)
class Sample:
    """A table, and the same problem as arrays whose columns have these names."""

    frame: pl.DataFrame
    problem: Problem
    names: list[str]
    optimum: Array

    @staticmethod
    def draw(rng: Random, shape: tuple[int, int], zones: tuple[str, ...] = ()) -> "Sample":
        """Numbers and, if there are `zones` (in sorted order), a category."""
        exact = plain(rng, *shape)
        X, y = exact.X.round(DECIMALS), exact.y
        columns = {f"x{j}": pl.Series(column) for j, column in enumerate(X.T)}
        names = list(columns)
        if zones:
            codes = rng.integers(len(zones), size=len(y))
            columns["zone"] = pl.Series(zones).gather(codes)
            names += [f"zone[{zone}]" for zone in zones[1:]]
            X, y = np.column_stack([X, np.eye(len(zones))[codes, 1:]]), y + codes
        problem = Problem(X, y.round(DECIMALS), intercept=True)
        optimum = problem.objective(*centred_normal_equations(problem, 0))
        return Sample(pl.DataFrame({**columns, "y": problem.y}), problem, names, optimum)

    def contest(self, name: str, command: Command) -> Timing:
        """Times a command that prints JSON whose `coefficients` map names to values."""
        metered = [sys.executable, Path(__file__).with_name("meter.py"), *command]
        runs = [json.loads(subprocess.check_output(metered)) for _ in range(RUNS)]
        found = json.loads(runs[0]["output"])["coefficients"]
        coef = np.array([found[column] for column in self.names])
        if not self.problem.is_solved_by(coef, found["Intercept"], self.optimum):
            return Timing(name, float("inf")).announce()
        seconds, peaks = ([run[key] for run in runs] for key in ("seconds", "peak_mib"))
        return Timing(name, min(seconds), max(peaks)).announce()


@dataclass(frozen=True)
class FileRace:
    """Against Polars and NumPy, on the whole file and in batches."""

    name: str
    title: str
    write: Callable[[pl.DataFrame, Path], None]
    suffix: str
    shape: tuple[int, int]
    target: Target
    zones: tuple[str, ...] = ()

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The line of the table."""
        sample, path = Sample.draw(rng, self.shape, self.zones), scratch / f"rows{self.suffix}"
        self.write(sample.frame, path)
        polars = [sys.executable, Path(__file__).with_name("polars_fit.py"), path]
        ours = sample.contest("Perpend", [PERPEND, "fit", "y ~ .", path, "--json"])
        rivals = [
            sample.contest("Polars + NumPy", [*polars, "whole", *self.zones]),
            sample.contest("Polars batches + NumPy", [*polars, "batches", *self.zones]),
        ]
        size = f"{self.shape[0]:,} × {self.shape[1]:,}, {path.stat().st_size / 1e9:.1f} GB"
        yield table_row(f"{self.title}, {size}, whole process", ours, rivals, self.target)


@dataclass(frozen=True)
class GrowthRace:
    """A CSV pipe against one of a tenth the rows. Repeating the rows leaves the answer as it is."""

    name: str
    shape: tuple[int, int]
    target: Target

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The line of the table."""
        sample, header, rows = Sample.draw(rng, self.shape), scratch / "header", scratch / "rows"
        sample.frame.clear().write_csv(header)
        sample.frame.write_csv(rows, float_precision=DECIMALS, include_header=False)
        pipe = ["sh", "-c", 'cat "$@" | "$0" fit "y ~ ." - --json', PERPEND, header]
        short = sample.contest("Perpend, once", [*pipe, rows])
        long = sample.contest("Perpend, ten times", [*pipe, *[rows] * 10])
        linear = replace(short, name="Ten times a tenth of the rows", seconds=10 * short.seconds)
        workload = f"CSV through a pipe, {10 * self.shape[0]:,} × {self.shape[1]:,}"
        yield table_row(workload, long, [linear], self.target)
