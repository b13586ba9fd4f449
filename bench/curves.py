"""A curve of 8 parameters: two Gaussian peaks on an exponential baseline."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import curve_fit, leastsq

import perpend
from bench.problems import Array, Problem, Random
from bench.solvers import Answer

FORMULA = "y ~ b1*exp(-b2*x) + b3*exp(-(x - b4)^2/b5^2) + b6*exp(-(x - b7)^2/b8^2)"
TRUTH = np.array([99, 0.0105, 100, 67, 23, 72, 179, 18])
START = np.array([97, 0.009, 100, 65, 20, 70, 178, 16.5])
NAMED_START = {f"b{j + 1}": float(value) for j, value in enumerate(START)}


@dataclass(frozen=True)
class Peaks(Problem):
    """X is the one column x."""

    def objective(self, coef: Array, intercept: float) -> Array:
        return np.asarray(np.mean((self.y - model(self.X, *coef)) ** 2) / 2)


def peaks(rng: Random, rows: int, _parameters: int) -> Peaks:
    """Evenly spaced points, with normal noise."""
    x = np.linspace(1, 250, rows)
    return Peaks(x, model(x, *TRUTH) + rng.normal(0, 2.5, rows))


def model(x: Array, *b: float) -> Array:
    first, second = (x - b[3]) / b[4], (x - b[6]) / b[7]
    return (
        b[0] * np.exp(-b[1] * x) + b[2] * np.exp(-first * first) + b[5] * np.exp(-second * second)
    )


def jacobian(x: Array, *b: float) -> Array:
    """A row for each parameter, with each shared term worked out once."""
    rows = np.empty((8, len(x)))
    np.exp(-b[1] * x, out=rows[0])
    np.multiply(-b[0] * x, rows[0], out=rows[1])
    for j in (2, 5):
        z = (x - b[j + 1]) / b[j + 2]
        np.exp(-z * z, out=rows[j])
        np.multiply(2 * b[j] / b[j + 2] * z, rows[j], out=rows[j + 1])
        np.multiply(z, rows[j + 1], out=rows[j + 2])
    return rows


def perpend_formula(p: Peaks, _tolerance: float) -> Answer:
    """Perpend"""
    return perpend.curve_fit(FORMULA, {"x": p.X, "y": p.y}, start=NAMED_START).coef, 0.0


def perpend_function(p: Peaks, _tolerance: float) -> Answer:
    """Perpend"""
    return perpend.curve_fit(model, p.X, p.y, start=START).coef, 0.0


def scipy_leastsq(p: Peaks, tolerance: float) -> Answer:
    """leastsq with a Jacobian"""
    options = {"Dfun": lambda b: jacobian(p.X, *b), "col_deriv": True, "ftol": tolerance}
    return leastsq(lambda b: model(p.X, *b) - p.y, START, **options)[0], 0.0


def scipy_curve_fit(p: Peaks, tolerance: float) -> Answer:
    """curve_fit with a Jacobian"""
    options = {"jac": jacobian, "col_deriv": True, "ftol": tolerance, "check_finite": False}
    return curve_fit(model, p.X, p.y, START, **options)[0], 0.0


def scipy_differences(p: Peaks, tolerance: float) -> Answer:
    """curve_fit"""
    return curve_fit(model, p.X, p.y, START, ftol=tolerance)[0], 0.0
