"""Sparse ridge regression: the problems, and the contestants."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import ElasticNet

import perpend
from bench.problems import Array, Problem, Random, noisy
from bench.solvers import Answer, optimal

PER_ROW = 20


@dataclass(frozen=True)
class Ridge(Problem):
    """The penalty is scikit-learn's default for `Ridge`."""

    @property
    def l2(self) -> float:
        return 1 / len(self.y)

    def objective(self, coef: Array, intercept: float) -> Array:
        return super().objective(coef, intercept) + self.l2 * coef @ coef / 2


def ridge(rng: Random, rows: int, columns: int) -> Ridge:
    """Normal values, in columns drawn by Zipf's law. Half of the planted coefficients are 0."""
    odds = np.cumsum(1 / np.arange(1, columns + 1))
    indices = np.searchsorted(odds, odds[-1] * rng.random(rows * PER_ROW)).astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * PER_ROW
    X = csr_array((rng.standard_normal(len(indices)), indices, starts), (rows, columns))
    X.sum_duplicates()
    return Ridge(X, noisy(rng, X @ rng.standard_normal(columns).clip(min=0)))


def non_negative(rng: Random, rows: int, columns: int) -> Ridge:
    """The same with a bound."""
    return replace(ridge(rng, rows, columns), lower=0.0)


def perpend_ridge(p: Ridge, _tolerance: float) -> Answer:
    """Perpend"""
    return optimal(perpend.solve(p.X, p.y, l2=p.l2, lower=p.lower)).coef, 0.0


def jacobi_cg(p: Ridge, tolerance: float) -> Answer:
    """Jacobi CG"""
    X, shape = p.X, (p.X.shape[1],) * 2
    squares = type(X)((X.data**2, X.indices, X.indptr), X.shape)
    diagonal = np.ones(len(p.y)) @ squares + 1
    system = LinearOperator(shape, lambda v: X.T @ (X @ v) + v, dtype=float)
    scaling = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    return cg(system, X.T @ p.y, rtol=tolerance, M=scaling)[0], 0.0


def elastic_net(p: Ridge, tolerance: float) -> Answer:
    """ElasticNet, for the fewest epochs that do"""
    options = {"l1_ratio": 0, "positive": True, "fit_intercept": False, "copy_X": False, "tol": 0}
    with warnings.catch_warnings(action="ignore"):
        model = ElasticNet(p.l2, max_iter=round(-math.log10(tolerance)), **options)
        return model.fit(p.X, p.y).coef_, 0.0
