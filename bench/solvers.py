"""The contestants on arrays: Perpend, and the best that can be assembled from other tools.

A solver takes a problem and a tolerance, which exact methods ignore, and returns the coefficients
and the intercept. All that it does is timed, the forming of X'X included.
"""

from collections.abc import Callable
from typing import TypeVar

import daqp
import numpy as np
import piqp
from scipy.linalg import lapack
from scipy.optimize import nnls

import perpend
from bench.problems import Array, Problem

Answer = tuple[Array, float]
Solver = Callable[[Problem, float], Answer]

Result = TypeVar("Result", perpend.Fit, perpend.Path)

DAQP_EQUALITY = 5


def perpend_defaults(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    fit = perpend.solve(
        p.X, p.y, intercept=p.intercept, lower=p.lower, upper=p.upper, sum_to=p.sum_to
    )
    return optimal(fit).coef, fit.intercept if p.intercept else 0.0


def perpend_with_rows(p: Problem, _tolerance: float) -> Answer:
    """Perpend"""
    return optimal(perpend.solve(p.X, p.y, lower=p.lower, upper=p.upper, **vars(p.rows))).coef, 0.0


def optimal(result: Result) -> Result:
    """Refuses an answer without its certificate."""
    if result.status != "optimal":
        raise RuntimeError(f"Perpend ended with the status {result.status}")
    return result


def centred_normal_equations(p: Problem, _tolerance: float) -> Answer:
    """NumPy normal equations on a centred copy"""
    means = p.X.mean(axis=0)
    centred = p.X - means
    coef = np.linalg.solve(centred.T @ centred, centred.T @ p.y)
    return coef, p.y.mean() - means @ coef


def normal_equations(p: Problem, _tolerance: float) -> Answer:
    """NumPy normal equations"""
    rows = len(p.y)
    sums, y_mean = np.ones(rows) @ p.X, p.y.sum() / rows
    means = sums / rows
    _, coef, _ = lapack.dposv(p.X.T @ p.X - sums[:, None] * means, p.y @ p.X - y_mean * sums)
    return coef, y_mean - means @ coef


def scipy_nnls(p: Problem, _tolerance: float) -> Answer:
    """`scipy.optimize.nnls`"""
    return nnls(p.X, p.y)[0], 0.0


def cholesky_nnls(p: Problem, _tolerance: float) -> Answer:
    """X'X + Cholesky + `nnls`"""
    factor, _ = lapack.dpotrf(p.X.T @ p.X)
    targets, _ = lapack.dtrtrs(factor, p.X.T @ p.y.reshape(len(p.y), -1), trans=1)
    factor = np.ascontiguousarray(factor)
    return np.array([nnls(factor, target)[0] for target in targets.T]).T.squeeze(), 0.0


def simplex_as_nnls(p: Problem, _tolerance: float) -> Answer:
    """rewritten for `nnls`"""
    # On the simplex y - X b = (y 1' - X) b, which is homogeneous in b: any multiple will do.
    rows, columns = p.X.shape
    stacked, unit = np.ones((rows + 1, columns)), np.zeros(rows + 1)
    np.subtract(p.X, p.y[:, None], out=stacked[:rows])
    unit[rows] = 1
    multiple = nnls(stacked, unit, maxiter=30 * columns)[0]
    return multiple / multiple.sum(), 0.0


def _bounds(p: Problem) -> tuple[Array, Array]:
    columns = p.X.shape[1]
    lower = np.full(columns, -np.inf if p.lower is None else p.lower)
    return lower, np.full(columns, np.inf if p.upper is None else p.upper)


def _daqp_constraints(p: Problem) -> tuple[Array, Array, Array, Array]:
    lower, upper = _bounds(p)
    if p.rows is not None:
        A_eq, b_eq, A_ub, b_ub = vars(p.rows).values()
        sense = np.repeat([0, DAQP_EQUALITY, 0], [len(lower), len(b_eq), len(b_ub)]).astype(np.intc)
        floor = np.concatenate([lower, b_eq, np.full(len(b_ub), -np.inf)])
        return np.vstack([A_eq, A_ub]), np.concatenate([upper, b_eq, b_ub]), floor, sense
    totals = [] if p.sum_to is None else [p.sum_to]
    sense = np.array([0] * len(lower) + [DAQP_EQUALITY] * len(totals), dtype=np.intc)
    rows = np.ones((len(totals), len(lower)))
    return rows, np.append(upper, totals), np.append(lower, totals), sense


def gram_daqp(p: Problem, tolerance: float) -> Answer:
    """X'X + DAQP"""
    gram, linear = p.X.T @ p.X, -(p.y @ p.X)
    return daqp.solve(gram, linear, *_daqp_constraints(p), primal_tol=tolerance)[0], 0.0


def daqp_loop(p: Problem, tolerance: float) -> Answer:
    """DAQP `Model` loop"""
    linear = -(p.y.T @ p.X)
    model = daqp.Model()
    model.setup(p.X.T @ p.X, linear[0], *_daqp_constraints(p))
    model.settings = {"primal_tol": tolerance}
    coef = np.empty_like(linear)
    for target, term in enumerate(linear):
        model.update(f=term)
        coef[target] = model.solve()[0]
    return coef.T, 0.0


def gram_piqp(p: Problem, tolerance: float) -> Answer:
    """X'X + PIQP"""
    solver = piqp.DenseSolver()
    settings = solver.settings
    settings.eps_abs = settings.eps_duality_gap_abs = tolerance
    settings.eps_rel = settings.eps_duality_gap_rel = tolerance
    lower, upper = _bounds(p)
    total = {} if p.sum_to is None else {"A": np.ones((1, len(lower))), "b": np.array([p.sum_to])}
    if p.rows is not None:
        total = {"A": p.rows.A_eq, "b": p.rows.b_eq, "G": p.rows.A_ub, "h_u": p.rows.b_ub}
    solver.setup((p.X.T @ p.X).T, -(p.y @ p.X), x_l=lower, x_u=upper, **total)
    solver.solve()
    return np.clip(solver.result.x, lower, upper), 0.0
