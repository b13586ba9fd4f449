"""The adapters, against what their users would otherwise call.

The races of PyTorch and Spark run in the environment that `scripts/install-adapters` makes.
"""

import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sklearn.linear_model import LinearRegression

import perpend
from bench.problems import Random, plain
from bench.results import Target, Timing, table_row
from perpend.sklearn import LeastSquares

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class EstimatorRace:
    """The two sides take turns, so that a noisy host slows both."""

    name: str
    shape: tuple[int, int]
    rival: tuple[str, Callable[..., object]]
    target: Target
    turns: int

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The line of the table."""
        problem = plain(rng, *self.shape)
        calls = {
            "LeastSquares": lambda X, y: LeastSquares().fit(X, y),
            self.rival[0]: self.rival[1],
        }
        best = dict.fromkeys(calls, float("inf"))
        for name, call in [*calls.items()] * self.turns:
            seconds = timeit.timeit(lambda call=call: call(problem.X, problem.y), number=1)
            best[name] = min(best[name], seconds)
        ours, rival = (Timing(*entry).announce() for entry in best.items())
        workload = f"scikit-learn estimator, {self.shape[0]:,} × {self.shape[1]:,}"
        yield table_row(workload, ours, [rival], self.target)


@dataclass(frozen=True)
class RaceApart:
    """A module of its own, which prints its lines of the table."""

    name: str
    module: str
    needs: str

    def run(self, rng: Random, scratch: Path) -> Iterator[str]:
        """The lines of the table."""
        python = Path(sys.executable)
        if not find_spec(self.needs):
            python = ROOT / ".venv-adapters/bin/python"
            subprocess.run([ROOT / "scripts/install-adapters"], check=True, stdout=sys.stderr)
            # qpth asks for an older NumPy than it needs.
            for rival in (["cvxpylayers", "daqp", "piqp"], ["--no-deps", "qpth"]):
                pip = [python, "-m", "pip", "install", "--quiet", *rival]
                subprocess.run(pip, check=True, stdout=sys.stderr)
        command = [python, "-m", self.module, str(rng.integers(1 << 31)), scratch]
        yield from subprocess.check_output(command, text=True, cwd=ROOT).splitlines()


SOLVE = ("perpend.solve", lambda X, y: perpend.solve(X, y, intercept=True))
LINEAR_REGRESSION = ("LinearRegression", lambda X, y: LinearRegression().fit(X, y))

RACES = (
    EstimatorRace("sklearn-large", (1_000_000, 100), SOLVE, Target(0.91), 15),
    EstimatorRace("sklearn-small", (1_000, 10), LINEAR_REGRESSION, Target(1), 500),
    RaceApart("torch-layer", "bench.torch_layer", "torch"),
    RaceApart("spark", "bench.spark_fit", "pyspark"),
)
