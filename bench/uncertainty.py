"""The bootstrap against a loop over SciPy, and the report against the fit that it describes."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from timeit import Timer

import numpy as np
import polars as pl
from scipy.optimize import nnls

import perpend
from bench.array_race import best_time
from bench.problems import Array, Problem, Random, non_negative, plain
from bench.results import Target, Timing, table_row
from bench.stream_race import StreamRace

RESAMPLES = 1000
MOST_PAGE_BYTES = 2_000_000


def perpend_bootstrap(p: Problem) -> Callable[[], Array]:
    """Perpend"""
    return lambda: perpend.solve(p.X, p.y, lower=0).bootstrap(p.X, p.y, resamples=RESAMPLES).coef


def nnls_loop(p: Problem) -> Callable[[], Array]:
    """`scipy.optimize.nnls` loop"""
    draws = np.random.default_rng(0).integers(len(p.y), size=(RESAMPLES, len(p.y)))
    return lambda: np.array([nnls(p.X[rows], p.y[rows])[0] for rows in draws])


def has_expected_spread(p: Problem, coef: Array) -> bool:
    """Coefficients far from zero vary as White's standard errors say, to within a fifth."""
    fitted = nnls(p.X, p.y)[0]
    free = p.X[:, fitted > 0]
    errors = np.linalg.norm(np.linalg.pinv(free) * (p.y - p.X @ fitted), axis=1)
    ratios = (coef.std(axis=0)[fitted > 0] / errors)[fitted[fitted > 0] > 5 * errors]
    return len(coef) == RESAMPLES and coef.min() >= 0 and np.abs(ratios - 1).max() < 0.2


@dataclass(frozen=True)
class ReportRace:
    """The rival is the fit, so a report that takes three times as long has a ratio of a third."""

    name: str
    shape: tuple[int, int]
    target: Target

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """A line for arrays, and one for the command on a CSV file."""
        p, page, table = plain(rng, *self.shape), scratch / "fit.html", scratch / "rows.csv"
        solve = partial(perpend.solve, p.X, p.y, intercept=True)
        yield self._line("arrays", partial(solve().report, page, p.X, p.y), solve, page)

        pl.DataFrame(p.X).with_columns(y=p.y).write_csv(table, float_precision=6)
        command = [Path(sys.executable).with_name("perpend"), "fit", "y ~ .", table]
        run = partial(subprocess.run, check=True, capture_output=True)
        both = partial(run, [*command, "--report", page])
        yield self._line("CSV, with its fit", both, partial(run, command), page)

    def _line(
        self, kind: str, report: Callable[[], object], fit: Callable[[], object], page: Path
    ) -> str:
        seconds, size = best_time(Timer(report)), page.stat().st_size
        ours = Timing("Report", seconds if size < MOST_PAGE_BYTES else float("inf")).announce()
        rival = Timing("the fit alone", best_time(Timer(fit))).announce()
        workload = f"Report of {size / 1000:.0f} kB, {self.shape[0]:,} × {self.shape[1]:,}, {kind}"
        return table_row(workload, ours, [rival], self.target)


UNCERTAINTY_RACES = (
    StreamRace(
        "bootstrap",
        f"{RESAMPLES:,} non-negative resamples",
        non_negative,
        (10_000, 50),
        (perpend_bootstrap, nnls_loop),
        has_expected_spread,
        Target(10),
    ),
    ReportRace("report", (10_000_000, 10), Target(0.34)),
)
