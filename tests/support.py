"""What several test files need: reference data, the command, and seeded problems."""

import json
import os
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
HOUSES = REPOSITORY / "examples" / "houses.csv"
COMMAND = Path(sys.executable).with_name("perpend")

# Seconds after which a child process counts as hung.
PATIENCE = 120


def shared(name):
    """A file in the folder of reference data beside the repository, which CI must have."""
    path = REPOSITORY.parent / "shared" / name
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"{path} is missing")
        pytest.skip(f"{path} is missing", allow_module_level=True)
    return path


@cache
def hard_cases():
    return SimpleNamespace(**runpy.run_path(str(shared("hard_cases.py"))))


def command(*arguments):
    """Runs `perpend`."""
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=PATIENCE)


def command_fit(*arguments):
    """The object that `perpend fit --json` prints."""
    done = command("fit", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write_csv(path, **columns):
    """Writes numbers with every digit, and anything else as it is."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def design(rng, rows, columns):
    """Correlated columns with scales from 0.1 to 10, and means of about one scale."""
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) + rng.normal(size=columns)
    return X * 10 ** rng.uniform(-1, 1, columns)


def regression(seed, rows, columns, *targets):
    rng = np.random.default_rng(seed)
    X = design(rng, rows, columns)
    return X, X @ rng.normal(size=(columns, *targets)) + rng.normal(2, 1, (rows, *targets))


# Every kind of feasible set, for any problem of five columns or more.
CONSTRAINTS = {
    "none": {},
    "non-negative": {"lower": 0.0},
    "box": {"lower": -0.5, "upper": 0.5},
    "sum": {"sum_to": 1.0},
    "simplex": {"lower": 0.0, "sum_to": 1.0},
    "capped-simplex": {"lower": 0.0, "upper": 0.3, "sum_to": 1.0},
}
each_constraint = pytest.mark.parametrize("constraint", CONSTRAINTS.values(), ids=CONSTRAINTS)


def assert_solved(fit, lower=-np.inf, upper=np.inf, sum_to=None, **_):
    """The certificate is met, bounds hold exactly, and a sum holds to 1e-12 of its terms."""
    assert fit.status == "optimal"
    assert fit.optimality <= 1e-10
    assert fit.violation <= 1e-12
    assert np.all(lower <= fit.coef.T)
    assert np.all(upper >= fit.coef.T)
    if sum_to is not None:
        terms = np.abs(fit.coef).sum(axis=0) + abs(sum_to)
        assert np.all(np.abs(fit.coef.sum(axis=0) - sum_to) <= 1e-12 * terms)


def assert_close(found, expected, tolerance=1e-9):
    """Equal shapes, and differences that are small beside the largest expected entry."""
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
