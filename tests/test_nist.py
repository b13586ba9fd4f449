"""NIST's eleven linear reference problems, from arrays and through the command line."""

import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

import perpend
from support import command_fit, shared, write_csv

NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NAMES += [f"Wampler{number}" for number in range(1, 6)]


@dataclass
class Certified:
    name: str
    predictors: np.ndarray
    y: np.ndarray
    intercept: bool
    estimates: np.ndarray
    std_errors: np.ndarray
    r2: float

    @property
    def degree(self):
        """Of the polynomial in a single predictor; 1 where there are several."""
        return (len(self.estimates) - self.intercept) // self.predictors.shape[1]

    @property
    def tolerance(self):
        # Rounding Filip's powers to float64 leaves only 7.6 digits of the certified answer.
        return 1e-7 if self.name == "Filip" else 1e-13

    def check(self, status, coefficients, std_errors):
        tolerance = self.tolerance
        assert status == "optimal"
        np.testing.assert_allclose(list(coefficients.values()), self.estimates, rtol=tolerance)
        # Where the certified value is 0, correct digits are those of the absolute error.
        scale = np.where(self.std_errors > 0, self.std_errors, 1)
        assert np.max(np.abs(list(std_errors.values()) - self.std_errors) / scale) <= tolerance


@pytest.fixture(params=NAMES)
def nist(request):
    text = shared(f"data/nist-linear/{request.param}.dat").read_text()
    parameters = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", text, re.M), dtype=float)
    data = np.loadtxt(text.splitlines()[60:])
    r2 = float(re.search(r"R-Squared +(\S+)", text)[1])
    index, estimates, std_errors = parameters.T
    intercept = bool(index[0] == 0)
    return Certified(request.param, data[:, 1:], data[:, 0], intercept, estimates, std_errors, r2)


@pytest.mark.parametrize("ones", [False, True], ids=["intercept", "column-of-ones"])
def test_arrays(nist, ones):
    first = 0 if ones and nist.intercept else 1
    # Rounded once, which not every `pow` is.
    exact = np.vectorize(Fraction)(nist.predictors)
    powers = [(exact**power).astype(float) for power in range(1, nist.degree + 1)]
    X = np.hstack([np.ones((len(nist.y), 1)), *powers][first:])
    fit = perpend.solve(X, nist.y, intercept=nist.intercept and not ones)
    nist.check(fit.status, fit.coefficients, fit.std_errors)


def test_command_line(nist, tmp_path):
    columns = {f"x{j}": column for j, column in enumerate(nist.predictors.T)}
    path = write_csv(tmp_path / "nist.csv", y=nist.y, **columns)
    terms = f"powers(x0, {nist.degree})" if nist.degree > 1 else "."
    fit = command_fit(f"y ~ {terms}" + ("" if nist.intercept else " + 0"), path)
    nist.check(fit["status"], fit["coefficients"], fit["std_errors"])
    assert fit["r2"] == pytest.approx(nist.r2, abs=nist.tolerance)
