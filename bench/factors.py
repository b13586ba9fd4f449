"""Non-negative factors. An answer counts if its loss is at most that of scikit-learn's defaults."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF

import perpend
from bench.problems import Array, Problem, Random
from bench.solvers import Answer


@dataclass(frozen=True)
class Parts(Problem):
    """X is the matrix, and an answer is W with H' below it."""

    rank: int = 1
    goal: float = 0.0

    def objective(self, coef: Array, intercept: float) -> Array:
        W, H = np.split(coef, [self.X.shape[0]])
        squares = (self.X * self.X).sum() - 2 * np.vdot(self.X @ H, W) + np.vdot(W.T @ W, H.T @ H)
        return np.asarray(squares / (2 * len(W) * len(H)))


def mixtures(rng: Random, rows: int, columns: int, rank: int) -> Parts:
    """Uniform factors, and uniform noise."""
    V = rng.random((rows, rank)) @ rng.random((rank, columns)) + 0.1 * rng.random((rows, columns))
    return _with_goal(Parts(V, np.empty(0), rank=rank))


def counts(rng: Random, rows: int, columns: int, rank: int) -> Parts:
    """Documents of 100 words, each from two topics, whose words follow Zipf's law."""
    ranks = np.cumsum(1 / np.arange(10, columns + 10))
    words = np.searchsorted(ranks, rng.uniform(0, ranks[-1], (rows, 100)))
    topics = np.repeat(rng.integers(rank, size=(rows, 2)), [70, 30], axis=1)
    vocabularies = np.array([rng.permutation(columns) for _ in range(rank)])
    places = np.repeat(np.arange(rows), 100), vocabularies[topics, words].ravel()
    V = sparse.csr_array((np.ones(100 * rows), places), shape=(rows, columns))
    return _with_goal(Parts(V, np.empty(0), rank=rank))


def _with_goal(p: Parts) -> Parts:
    return replace(p, goal=float(p.objective(*sklearn_defaults(p, 0))))


def sklearn_defaults(p: Parts, _tolerance: float) -> Answer:
    """scikit-learn"""
    model = NMF(p.rank, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return np.vstack([model.fit_transform(p.X), model.components_.T]), 0.0


def perpend_defaults(p: Parts, _tolerance: float) -> Answer:
    """Perpend"""
    W, H = perpend.nmf(p.X, p.rank).factors
    return np.vstack([W, H.T]), 0.0


def perpend_to_goal(p: Parts, _tolerance: float) -> Answer:
    """Perpend"""
    W, H = perpend.nmf(p.X, p.rank, stop_loss=p.goal).factors
    return np.vstack([W, H.T]), 0.0
