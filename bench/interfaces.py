"""Each feature through Rust, Python and the command, on the same rows. The answers must agree."""

import csv
import json
import subprocess
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import perpend
from bench.array_race import best_time
from bench.problems import Array, Random, plain
from bench.results import Timing

SHAPES = ((200, 5), (100_000, 20))
AGREEMENT = 1e-4
CARGO_INSTALL = ("cargo", "install", "--quiet", "--locked", "--path", "crates/perpend-cli")
CARGO_RUN = ("cargo", "bench", "--quiet", "--bench", "features", "--")
HEADER = """
| Feature | Rows × columns | Rust | Python | Command, from CSV |
|---|---|---|---|---|"""


def regression(rng: Random, rows: int, columns: int) -> Array:
    problem = plain(rng, rows, columns)
    return np.column_stack([problem.X, problem.y])


def decay(rng: Random, rows: int, _columns: int) -> Array:
    x = rng.uniform(0, 5, rows)
    return np.column_stack([x, 3 * np.exp(-0.7 * x) + rng.normal(0, 0.1, rows)])


def mixtures(rng: Random, rows: int, columns: int) -> Array:
    parts = rng.random((rows, 2)) @ rng.random((2, columns + 1))
    return parts + 0.1 * rng.random(parts.shape)


def first_coefficient(output: str) -> float:
    named = json.loads(output)["coefficients"]
    return float(next(value for name, value in named.items() if name != "Intercept"))


def last_row(output: str) -> float:
    lines = output.splitlines()
    return float(next(csv.DictReader([lines[0], lines[-1]]))["x0"])


@dataclass(frozen=True)
class Feature:
    """`name` is what the Rust program calls it. `python` takes [X y], and returns its figure."""

    name: str
    title: str
    python: Callable[[Array], float]
    command: tuple[str, ...]
    read: Callable[[str], float] = first_coefficient
    generate: Callable[[Random, int, int], Array] = regression


def fit(name: str, title: str, flags: tuple[str, ...], **options: object) -> Feature:
    solve: Callable[..., perpend.Fit] = partial(perpend.solve, intercept=True, standardize=True)

    def python(table: Array) -> float:
        return float(solve(table[:, :-1], table[:, -1], **options).coef[0])

    return Feature(name, title, python, ("fit", "y ~ .", "--json", *flags))


def rolling(table: Array) -> float:
    return float(
        perpend.rolling(table[:, :-1], table[:, -1], window=50, intercept=True).coef[-1, 0]
    )


def online(table: Array) -> float:
    state = perpend.Online(forgetting=0.99, intercept=True)
    state.update(table[:, :-1], table[:, -1])
    return float(state.coef[0])


def curve(table: Array) -> float:
    columns = {"x0": table[:, 0], "y": table[:, 1]}
    return float(perpend.curve_fit("y ~ a*exp(-b*x0)", columns, start={"a": 1, "b": 1}).coef[0])


FEATURES = (
    fit("plain", "Plain", ()),
    fit("simplex", "Simplex", ("--lower", "0", "--sum-to", "1"), lower=0, sum_to=1),
    fit("order", "Increasing", ("-c", "increasing(*)"), constraints=[perpend.Monotone()]),
    fit("ball", "Ball", ("-c", "norm2(*) <= 1"), constraints=[perpend.L2Ball(1)]),
    fit("lasso", "Five-fold lasso", ("--l1", "cv"), l1="cv"),
    fit("ridge", "Five-fold ridge", ("--l2", "cv"), l2="cv"),
    fit("nesterov", "Nesterov", ("--method", "nesterov"), method="nesterov"),
    fit("svrg", "SVRG", ("--method", "svrg"), method="svrg"),
    Feature("rolling", "Window of 50", rolling, ("online", "y ~ .", "--window", "50"), last_row),
    Feature("online", "Forgetting", online, ("online", "y ~ .", "--forgetting", "0.99", "--json")),
    Feature(
        "curve",
        "Curve",
        curve,
        ("curve", "y ~ a*exp(-b*x0)", "--start", "a=1,b=1", "--json"),
        generate=decay,
    ),
    Feature(
        "nmf",
        "NMF of rank 2",
        lambda table: perpend.nmf(table, rank=2).objective,
        ("nmf", "--rank", "2", "--json"),
        lambda output: json.loads(output)["objective"],
        mixtures,
    ),
)


class InterfaceRace:
    name = "interfaces"

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """A table of its own."""
        subprocess.check_call([*CARGO_INSTALL, "--root", scratch])
        yield HEADER
        for feature in FEATURES:
            for shape in SHAPES:
                table = np.asfortranarray(feature.generate(rng, *shape))
                cells = [str(Timing("", it)) for it in _seconds(feature, table, scratch)]
                size = f"{len(table):,} × {table.shape[1] - 1}"
                yield f"| {' | '.join([feature.title, size, *cells])} |"


def _seconds(feature: Feature, table: Array, scratch: Path) -> list[float]:
    raw, text = scratch / "rows.bin", scratch / "rows.csv"
    table.T.tofile(raw)
    pl.DataFrame(table, [*(f"x{j}" for j in range(table.shape[1] - 1)), "y"]).write_csv(text)
    printed = subprocess.check_output([*CARGO_RUN, feature.name, raw, str(len(table))], text=True)
    rust_seconds, expected = map(float, printed.split())

    line: list[str | Path] = [scratch / "bin" / "perpend", *feature.command, text]
    command = partial(subprocess.check_output, line, stderr=subprocess.DEVNULL)
    found = [feature.python(table), feature.read(command().decode())]
    np.testing.assert_allclose(found, expected, rtol=AGREEMENT, err_msg=feature.title)
    timers = timeit.Timer(lambda: feature.python(table)), timeit.Timer(command)
    return [rust_seconds, *map(best_time, timers)]
