"""Measures how often the 95% intervals hold the truth: `python -m bench.coverage`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import perpend

ROWS, COLUMNS, CORRELATION, NOISE = 50, 5, 0.7, 0.1
TRIALS = 10_000

# For each set, true coefficients in its interior, near its edge, and on it. A standard error is
# about 0.02, and near is half of one.
SETS: dict[str, tuple[dict[str, Any], list[list[float]]]] = {
    "Non-negative": (
        {"lower": 0},
        [[0.5, 0.4, 0.3, 0.2, 0.2], [0.5, 0.01, 0.3, 0.01, 0.01], [0.5, 0, 0.3, 0, 0]],
    ),
    "Between 0 and 0.5": (
        {"lower": 0, "upper": 0.5},
        [[0.3, 0.2, 0.3, 0.2, 0.2], [0.49, 0.01, 0.3, 0.01, 0.49], [0.5, 0, 0.3, 0, 0.5]],
    ),
    "Simplex": (
        {"lower": 0, "sum_to": 1},
        [[0.2] * 5, [0.96, 0.01, 0.01, 0.01, 0.01], [1, 0, 0, 0, 0]],
    ),
    "Increasing, from 0": (
        {"constraints": ["increasing(*)", "x0 >= 0"]},
        [[0.2, 0.4, 0.6, 0.8, 1], [0.01, 0.02, 0.03, 0.5, 0.51], [0, 0, 0, 0.5, 0.5]],
    ),
    "1-norm at most 1": (
        {"constraints": [perpend.L1Ball(1)]},
        [[0.1, -0.1, 0.1, 0, 0], [0.99, 0, 0, 0, 0], [1, 0, 0, 0, 0]],
    ),
}


def designs(rng: np.random.Generator, trials: int) -> Iterator[NDArray[np.float64]]:
    """Normal columns, whose correlation falls geometrically with their distance."""
    distance = np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS)))
    root = np.linalg.cholesky(CORRELATION**distance)
    return (rng.normal(size=(ROWS, COLUMNS)) @ root.T for _ in range(trials))


def holds(intervals: dict[str, tuple[float, float]], truth: list[float]) -> NDArray[np.bool_]:
    lower, upper = np.array(list(intervals.values())).T
    return (lower <= truth) & (truth <= upper)


def under_constraints(options: dict[str, Any], truth: list[float], trials: int) -> NDArray[Any]:
    """The coverage of the intercept, which is 1, and of each coefficient."""
    rng, hits = np.random.default_rng(0), []
    for X in designs(rng, trials):
        fit = perpend.solve(
            X, 1 + X @ truth + rng.normal(0, NOISE, ROWS), intercept=True, **options
        )
        hits.append(holds(fit.intervals(), [1, *truth]))
    return np.mean(hits, axis=0)


def under_unequal_variance(errors: str, truth: list[float], trials: int) -> NDArray[Any]:
    """The same for a non-negative fit, whose noise grows with the size of the second column."""
    rng, hits = np.random.default_rng(0), []
    for X in designs(rng, trials):
        y = 1 + X @ truth + rng.normal(0, NOISE * np.abs(X[:, 1]))
        found = perpend.solve(X, y, intercept=True, lower=0).diagnose(X, y, errors=errors)
        hits.append(holds(found.intervals, [1, *truth]))
    return np.mean(hits, axis=0)


def of_predictions(truth: list[float], trials: int) -> NDArray[Any]:
    """The coverage of a new y, for a non-negative fit."""
    rng, hits = np.random.default_rng(0), []
    for X in designs(rng, trials):
        y = 1 + X @ truth + rng.normal(0, NOISE, ROWS)
        [[lower, upper]] = perpend.solve(X[1:], y[1:], intercept=True, lower=0).predict_interval(
            X[:1]
        )
        hits.append([lower <= y[0] <= upper])
    return np.mean(hits, axis=0)


def table(trials: int) -> Iterator[tuple[str, list[NDArray[Any]]]]:
    """For each case, the coverages in the interior, near the edge, and on it."""
    for name, (options, truths) in SETS.items():
        yield name, [under_constraints(options, truth, trials) for truth in truths]
    truths = SETS["Non-negative"][1]
    robust = [under_unequal_variance("robust", truth, trials) for truth in truths]
    yield "Non-negative, unequal variance, robust errors", robust
    yield "Non-negative, a new y", [of_predictions(truth, trials) for truth in truths]


def line(name: str, coverages: list[NDArray[Any]]) -> str:
    cells = (" to ".join(dict.fromkeys([f"{it.min():.1%}", f"{it.max():.1%}"])) for it in coverages)
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Case | Interior | Near the edge | On the edge |\n|---|---|---|---|")
    for name, coverages in table(TRIALS):
        print(line(name, coverages))
    worst = under_unequal_variance("classical", SETS["Non-negative"][1][0], TRIALS).min()
    print(f"\nUnder that unequal variance, classical errors cover as little as {worst:.1%}.")
