"""Each projection against a naive one, and each method on each set."""

import numpy as np
import pytest
from scipy.optimize import brentq, isotonic_regression

import perpend
from perpend import Affine, Box, GradientDescent, HalfSpace, L1Ball, L2Ball, Monotone, Psd, Simplex
from support import HOUSES, assert_close, design

A = np.array([[1.0, 1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 1, -1, 2, 0, 0, 1, 3]])
NORMAL = np.arange(9.0) - 3


def by_multiplier(at, measure, level, either_sign=False):
    """The point at(λ) whose measure is the level, or at(0) if that is below it."""
    if not either_sign and measure(at(0)) <= level:
        return at(0)
    low = -1e6 if either_sign else 0
    return at(brentq(lambda it: measure(at(it)) - level, low, 1e6, xtol=1e-15, rtol=1e-15))


def nearest_psd(v, _w=None):
    matrix = v.reshape(3, 3)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return (vectors * values.clip(0) @ vectors.T).ravel()


def onto_cone(v, _w=None):
    """|v[1:]| <= v[0]"""
    radius = np.linalg.norm(v[1:])
    if radius <= abs(v[0]):
        return v * (v[0] > 0)
    return (v[0] + radius) / 2 * np.r_[1, v[1:] / radius]


def onto_simplex(v, w, total=2, cap=np.inf):
    return by_multiplier(lambda it: np.clip(v - it / w, 0, cap), np.sum, total, either_sign=True)


def onto_l1_ball(v, w):
    def shrunk(multiplier):
        return np.sign(v) * np.clip(np.abs(v) - multiplier / w, 0, None)

    return by_multiplier(shrunk, lambda x: np.abs(x).sum(), 1.5)


def onto_l2_ball(v, w):
    return by_multiplier(lambda it: v / (1 + it / w), np.linalg.norm, 0.8)


# Each set, with its naive projection in the metric w.
SETS = {
    "box": (Box(-0.5, 0.4), lambda v, w: v.clip(-0.5, 0.4)),
    "simplex": (Simplex(2), onto_simplex),
    "capped-simplex": (Simplex(2, cap=0.4), lambda v, w: onto_simplex(v, w, cap=0.4)),
    "l1-ball": (L1Ball(1.5), onto_l1_ball),
    "l2-ball": (L2Ball(0.8), onto_l2_ball),
    "affine": (
        Affine(np.vstack([A, A.sum(axis=0)]), [1, 2, 3]),
        lambda v, w: v - np.linalg.solve(A / w @ A.T, A @ v - [1, 2]) @ A / w,
    ),
    "half-space": (
        HalfSpace(NORMAL, -4),
        lambda v, w: v - max(NORMAL @ v + 4, 0) / (NORMAL / w @ NORMAL) * NORMAL / w,
    ),
    "increasing": (Monotone(), lambda v, w: isotonic_regression(v, weights=w).x),
    "decreasing": (Monotone(False), lambda v, w: -isotonic_regression(-v, weights=w).x),
    "psd": (Psd(), nearest_psd),
    "own": (perpend.Projection(onto_cone), onto_cone),
}
PLAIN_ONLY = {"psd", "own"}


@pytest.mark.parametrize("name", SETS)
def test_a_projection_agrees_with_a_naive_one(name):
    (chosen, naive), rng = SETS[name], np.random.default_rng(0)
    for _ in range(100):
        v = rng.normal(size=9) * 10 ** rng.uniform(-2, 2)
        np.testing.assert_allclose(chosen.project(v), naive(v, np.ones(9)), atol=1e-10)
        if name not in PLAIN_ONLY:
            w = 10 ** rng.uniform(-2, 2, 9)
            np.testing.assert_allclose(chosen.project(v, w), naive(v, w), atol=1e-9)
    assert perpend.check_projection(chosen, 9)


@pytest.mark.parametrize("scale", [1e-7, 1e-3, 1, 1e9])
@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential"])
def test_a_long_projection_onto_the_simplex_agrees_with_sorting(draw, scale):
    v = scale * getattr(np.random.default_rng(1), draw)(size=50_001)
    falling = np.sort(v - v.max())[::-1]
    shift = ((falling.cumsum() - 1) / np.arange(1, len(v) + 1)).max()
    found = Simplex().project(v)
    assert_close(found, (v - v.max() - shift).clip(0))
    assert found.sum() == pytest.approx(1, abs=1e-12)


def planted(name, seed=0):
    """With v - P(v) as the pull of the loss at P(v), that point is the optimum. The problem has
    raw columns, weights, an intercept and a ridge."""
    rng = np.random.default_rng(seed)
    v = rng.normal(size=9)
    if name == "apart":
        constraints = [Simplex(2, on=[4, 0, 2]), L2Ball(0.8, on=[1, 3]), "increasing(x5, x6, x7)"]
        coef = v.copy()
        coef[[4, 0, 2]], coef[[1, 3]] = onto_simplex(v[[4, 0, 2]], 1), onto_l2_ball(v[[1, 3]], 1)
        coef[5:8] = isotonic_regression(v[5:8]).x
    else:
        constraints, coef = SETS[name][0], SETS[name][1](v, np.ones(9))
    weights, residual = rng.uniform(0.5, 2, 200), rng.normal(size=200)
    share = weights / weights.sum()
    residual -= share @ residual
    X = design(rng, 200, 9) if name not in PLAIN_ONLY else rng.normal(3, 1, (200, 9))
    pull = 0.05 * coef + 0.1 * (v - coef)
    X += np.outer(residual, pull - (share * residual) @ X) / (share @ residual**2)
    problem = {"X": X, "y": X @ coef + 7 + residual, "weights": weights, "intercept": True}
    optimum = (share @ residual**2 + 0.05 * coef @ coef) / 2
    return problem | {"l2": 0.05, "constraints": constraints}, coef, optimum


EXACT = ["auto", "admm", "gd", "momentum", "nesterov", "rmsprop", "adam", "svrg"]
EXACT += [GradientDescent(step="backtracking"), GradientDescent(step="barzilai-borwein")]
EXACT += [GradientDescent(clip=0.5), GradientDescent(momentum=0.5, step="backtracking")]
NOISY = ["sgd", "minibatch", GradientDescent(batch_size=8, momentum=0.9)]
NOISY += [GradientDescent(batch_size=16, direction=it) for it in ("nesterov", "adam")]


@pytest.mark.parametrize("name", [*SETS, "apart"])
@pytest.mark.parametrize("method", EXACT + NOISY, ids=range(len(EXACT + NOISY)))
def test_every_method_on_every_set(method, name):
    problem, coef, optimum = planted(name)
    fit = perpend.solve(**problem, method=method)
    is_noisy = method in NOISY
    assert fit.status == ("stopped" if is_noisy else "optimal")
    assert fit.violation <= 1e-12
    assert -1e-12 < fit.objective / optimum - 1 < (1e-3 if is_noisy else 1.1e-10)
    assert_close(fit.coef, coef, 0.2 if is_noisy else 1e-3)


@pytest.mark.parametrize("method", ["gd", "momentum", "adam", "svrg", "admm", "sgd"])
@pytest.mark.parametrize("name", sorted(set(SETS) - PLAIN_ONLY))
def test_the_lasso_and_a_set_make_one_step(name, method):
    problem = planted(name, seed=1)[0] | {"l1": 0.3, "upper": 0.6}
    exact, fit = perpend.solve(**problem), perpend.solve(**problem, method=method)
    assert fit.status == ("stopped" if method == "sgd" else "optimal")
    assert fit.objective == pytest.approx(exact.objective, rel=1e-3 if method == "sgd" else 2e-10)
    if method != "sgd":
        assert np.array_equal(fit.coef == 0, exact.coef == 0)


def dykstra(v, projections):
    corrections = np.zeros((len(projections), len(v)))
    for _ in range(3000):
        for k, project in enumerate(projections):
            moved = v + corrections[k]
            v = project(moved, np.ones(len(v)))
            corrections[k] = moved - v
    return v


@pytest.mark.parametrize(
    "names",
    [("psd", "box"), ("l1-ball", "l2-ball"), ("psd", "simplex"), ("own", "half-space")],
    ids=str,
)
def test_an_intersection_is_refused_by_gradient_methods_and_solved_by_default(names):
    v, sets = np.random.default_rng(2).normal(0.5, 1, 9), [SETS[name][0] for name in names]
    with pytest.raises(ValueError, match=r'no joint projection.*"admm"'):
        perpend.solve(np.eye(9), v, constraints=sets, method="gd")
    for method in ["auto", "admm"]:
        fit = perpend.solve(np.eye(9), v, constraints=sets, method=method)
        assert fit.status == "optimal"
        assert_close(fit.coef, dykstra(v, [SETS[name][1] for name in names]), 1e-5)


def test_two_balls_and_a_sum_on_raw_columns():
    rules = ["sum(*) == 1", "norm1(*) <= 2", "norm2(*) <= 1"]
    fit = perpend.fit("price ~ .", HOUSES, constraints=rules)
    table = np.loadtxt(HOUSES, delimiter=",", skiprows=1)
    centred = table - table.mean(axis=0)
    step, b = 1 / np.linalg.norm(centred[:, :5], 2) ** 2, fit.coef
    moved = b - step * centred[:, :5].T @ (centred[:, :5] @ b - centred[:, 5])
    sets = [perpend.Affine(np.ones((1, 5)), [1]), perpend.L1Ball(2), perpend.L2Ball(1)]
    assert fit.status == "optimal"
    assert_close(dykstra(moved, [it.project for it in sets]), b, 1e-6)


@pytest.mark.parametrize("size", [0, 1, 1e6, 1e9])
@pytest.mark.parametrize("ball", [perpend.L1Ball(1.2), perpend.L2Ball(0.6)], ids=["l1", "l2"])
def test_a_ball_is_met_whatever_the_size_of_the_target(ball, size):
    rng = np.random.default_rng(3)
    X, y = design(rng, 60, 5), size * rng.normal(size=60)
    fit = perpend.solve(X, y, sum_to=1, constraints=[ball])
    assert fit.status == "optimal"
    assert_close(ball.project(fit.coef), fit.coef, 1e-11)


def test_the_grammar_names_the_sets():
    def coef(constraint):
        return perpend.fit("price ~ .", HOUSES, constraints=constraint).coef

    assert_close(coef("norm1(*) <= 5"), coef(L1Ball(5)))
    assert_close(coef("norm2(a*, green) <= 2"), coef(L2Ball(2, on=[0, 2, 4])))
    assert_close(coef("decreasing(age, b*, area)"), coef(Monotone(on=["area", "bedrooms", "age"])))
    assert np.linalg.norm(coef("norm2(*) <= 2")) == pytest.approx(2, rel=1e-12)


@pytest.mark.parametrize(
    ("constraints", "conflict"),
    [
        (["x0 >= 2", "norm2(*) <= 1", "x1 <= 5"], ["x0 >= 2", "norm2(*) <= 1"]),
        (["sum(*) == 3", "norm1(*) <= 1"], ["sum(*) == 3", "norm1(*) <= 1"]),
        ([Simplex(1, cap=0.1)], ["Simplex"]),
        ([Affine([[1, 1, 0], [2, 2, 0]], [1, 3])], ["Affine"]),
    ],
)
def test_an_empty_set_is_infeasible(constraints, conflict):
    with pytest.raises(perpend.InfeasibleError) as caught:
        perpend.solve(np.eye(3), [1, 2, 3], constraints=constraints)
    assert caught.value.conflict == conflict


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: L2Ball(-1), "radius is -1; it must be finite and at least 0"),
        (lambda: Simplex(np.nan), "total is NaN"),
        (lambda: Box(1, 0).project([0]), "no number is at least 1.0 and at most 0.0"),
        (lambda: Simplex().project([1, np.inf]), r"point\[1\] is inf"),
        (lambda: Simplex().project([]), "never true"),
        (lambda: Psd().project([1, 2]), "square matrix"),
        (lambda: Psd().project(np.eye(2), [1, 2, 3, 4]), "equal weights"),
        (lambda: HalfSpace([1, 2], 0).project([1]), "normal has 2 values"),
        (lambda: perpend.Projection(lambda v: v[1:]).project([1, 2]), "has 1 values, but needs 2"),
    ],
)
def test_bad_sets_are_named(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


def test_check_projection_catches_what_only_looks_like_one():
    clip_and_rescale = perpend.check_projection(
        lambda v: (v.clip(0) + 1e-99) / (v.clip(0) + 1e-99).sum(), 4
    )
    assert clip_and_rescale.idempotence < 1e-12 < 1e-3 < clip_and_rescale.nearness
    assert not clip_and_rescale
    assert perpend.check_projection(lambda v: v / 2, 4).idempotence > 0.1


def test_a_box_clips_and_names_what_it_cannot():
    point = np.random.default_rng(0).normal(size=37)
    for lower, upper in [(-1, 0.5), (-np.inf, point[::-1]), (-abs(point) / 2, 0)]:
        assert np.array_equal(perpend.Box(lower, upper).project(point), point.clip(lower, upper))
    with pytest.raises(ValueError, match=r"point\[1\]"):
        perpend.Box(0, 1).project([0, np.inf])
    with pytest.raises(ValueError, match="3 values"):
        perpend.Box([0, 0, 0]).project([1, 2])
    with pytest.raises(perpend.InfeasibleError):
        perpend.Box([0, 2], 1).project([1, 2])
