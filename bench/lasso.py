"""Lasso paths and cross-validation: the problems, and the contestants."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn.linear_model import LassoCV, lasso_path

import perpend
from bench.problems import Array, Problem, Random, design, noisy
from bench.solvers import Answer, optimal

GAP = 1e-6
FOLDS = 5


@dataclass(frozen=True)
class Path(Problem):
    """A fit at each strength. Coefficients have one column for each."""

    strengths: Array = field(kw_only=True)

    def objective(self, coef: Array, intercept: float) -> Array:
        loss = np.mean((self.X @ coef - self.y[:, None]) ** 2, axis=0) / 2
        return loss + self.strengths * np.abs(coef).sum(axis=0)

    def is_solved_by(self, coef: Array, intercept: float, optimum: Array) -> bool:
        is_whole = coef.shape[1] == len(self.strengths)
        return is_whole and bool(np.all(self.objective(coef, intercept) <= optimum * (1 + GAP)))


@dataclass(frozen=True)
class Tuning(Problem):
    """One fit, at the strength that five folds of consecutive rows choose."""

    strengths: Array = field(kw_only=True)

    def is_solved_by(self, coef: Array, intercept: float, optimum: Array) -> bool:
        return bool(abs(self.objective(coef, intercept) / optimum - 1) <= GAP)


def path(rng: Random, rows: int, columns: int) -> Path:
    """Fifty planted coefficients, and the grid of 100 strengths that glmnet would take."""
    X, coef = design(rng, rows, columns), np.zeros(columns)
    coef[rng.choice(columns, 50, replace=False)] = rng.standard_normal(50)
    y = noisy(rng, X @ coef)
    top = np.abs(y @ X).max() / rows
    return Path(X, y, strengths=np.geomspace(top, top * (1e-4 if rows > columns else 1e-2), 100))


def tuning(rng: Random, rows: int, columns: int) -> Tuning:
    """The same with an intercept."""
    plain = path(rng, rows, columns)
    return Tuning(plain.X, plain.y, intercept=True, strengths=plain.strengths)


def perpend_path(p: Path, _tolerance: float) -> Answer:
    """Perpend"""
    return optimal(perpend.path(p.X, p.y, l1=p.strengths)).coef.T, 0.0


def sklearn_path(p: Path, tolerance: float) -> Answer:
    """`lasso_path`"""
    return lasso_path(p.X, p.y, alphas=p.strengths, tol=tolerance, max_iter=100_000)[1], 0.0


def adelie_path(p: Path, tolerance: float) -> Answer:
    """adelie"""
    import adelie

    options = {"intercept": False, "early_exit": False, "progress_bar": False, "n_threads": 2}
    with warnings.catch_warnings(action="ignore"):
        X, target = np.asfortranarray(p.X), adelie.glm.gaussian(p.y)
        found = adelie.grpnet(X, target, lmda_path=p.strengths, tol=tolerance, **options)
    return found.betas.toarray().T, 0.0


def perpend_tuning(p: Tuning, _tolerance: float) -> Answer:
    """Perpend"""
    groups = np.arange(len(p.y)) * FOLDS // len(p.y)
    found = perpend.cross_validate(p.X, p.y, intercept=True, l1=p.strengths, groups=groups)
    return optimal(found.fit).coef, found.fit.intercept


def sklearn_tuning(p: Tuning, tolerance: float) -> Answer:
    """LassoCV"""
    found = LassoCV(alphas=p.strengths, cv=FOLDS, tol=tolerance, max_iter=100_000).fit(p.X, p.y)
    return found.coef_, found.intercept_
