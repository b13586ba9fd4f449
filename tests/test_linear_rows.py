"""General rows, soft rows, conflicts and multipliers, against exact decimals and SciPy."""

import numpy as np
import pytest
from scipy.optimize import linprog

import perpend
from support import HOUSES, assert_close, assert_solved, design, hard_cases, regression


def mixed_problem(seed):
    """Constraints and penalties of every kind around a feasible point. Its rows are often met with
    equality, more of them than there are columns, and some are repeated, rescaled or implied."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([3, 8, 30]), rng.integers(2, 9)
    scales = 2.0 ** rng.integers(-27, 28, columns)  # 1e-8 to 1e8
    X = design(rng, rows, columns)
    if rng.random() < 0.2:
        X[:, 0] = X[:, -1]
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    # The constraints are written in the columns' own units, or regardless of them.
    units = 1 / scales if seed % 4 else np.ones(columns)
    point = rng.integers(-2, 3, columns) * units

    def some_rows(count):
        A = rng.integers(-2, 3, (count, columns)).astype(float)
        A = np.vstack([A, A[:1], A.sum(axis=0, keepdims=True)][: rng.integers(1, 4)])
        return A / units * 2.0 ** rng.integers(-20, 20, (len(A), 1))

    problem = {"X": X * scales, "y": y, "intercept": bool(rng.integers(2))}
    if rng.random() < 0.6:
        A = some_rows(rng.integers(1, 1 + (columns + 1) // 2))
        problem |= {"A_eq": A, "b_eq": A @ point}
    if rng.random() < 0.8:
        A = some_rows(rng.integers(1, 2 * columns))
        slack = rng.integers(0, 2, len(A)) * np.abs(A * units).max(axis=1)
        problem |= {"A_ub": A, "b_ub": A @ point + slack}
    if rng.random() < 0.6:
        problem["lower"] = point - rng.choice([0, 1, np.inf], columns) * units
        problem["upper"] = point + rng.choice([0, 1, 1, np.inf], columns) * units
    problem["l1"], problem["l2"] = rng.choice([0, 0, 0.01, 1], 2)
    if rng.random() < 0.3:
        problem["weights"] = rng.uniform(0.1, 3, rows)
    return problem


def assert_feasible(problem, coef):
    lower, upper, A_eq, b_eq, A_ub, b_ub = hard_cases().constraints(problem)
    assert np.all((lower <= coef) & (coef <= upper))
    assert np.all(np.abs(A_eq @ coef - b_eq) <= 1e-12 * (np.abs(A_eq * coef).sum(1) + np.abs(b_eq)))
    assert np.all(A_ub @ coef - b_ub <= 1e-12 * (np.abs(A_ub * coef).sum(1) + np.abs(b_ub)))


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_a_thousand_mixed_problems(first):
    hard = hard_cases()
    for seed in range(first, first + 100):
        problem = mixed_problem(seed)
        fit = perpend.solve(**problem)
        assert fit.status == "optimal", seed
        assert_feasible(problem, fit.coef)
        optimum, coef, intercept = hard.reference(problem)
        # Now and then no float64 point comes that near, not even the exact answer once rounded.
        if hard.reaches(problem, optimum, coef.astype(float), intercept):
            assert hard.reaches(problem, optimum, fit.coef, fit.intercept), seed


def planted_rows(seed, rows, columns, l1=0.0, free=0.5):
    """Bends the columns until a chosen point, on 5 equalities and 10 of 30 inequalities, wins."""
    rng = np.random.default_rng(seed)
    coef = rng.uniform(0.1, 1, columns) * (rng.random(columns) < free)
    A_eq, A_ub = rng.normal(size=(5, columns)), rng.normal(size=(30, columns))
    is_active = np.arange(30) < 10
    forces = rng.normal(0, 0.01, 5) @ A_eq + (rng.uniform(0.001, 0.01, 30) * is_active) @ A_ub
    pull = forces + l1 - (coef == 0) * rng.uniform(0.05, 0.5, columns)
    X, residual = design(rng, rows, columns), rng.normal(size=rows)
    X += np.outer(residual, rows * pull - residual @ X) / (residual @ residual)
    problem = {"X": X, "y": X @ coef + residual, "lower": 0.0, "l1": l1}
    limits = {"A_eq": A_eq, "b_eq": A_eq @ coef, "A_ub": A_ub, "b_ub": A_ub @ coef + ~is_active}
    return problem | limits, coef


@pytest.mark.parametrize("method", ["auto", "admm"])
@pytest.mark.parametrize("l1", [0.0, 0.1])
@pytest.mark.parametrize(
    ("rows", "columns", "free"), [(300, 60, 0.5), (1500, 450, 0.2), (120, 1500, 0.025)]
)
def test_larger_problems_reach_their_planted_answer(rows, columns, free, l1, method):
    problem, coef = planted_rows(rows, rows, columns, l1, free)
    fit = perpend.solve(**problem, method=method)
    assert_solved(fit, **problem)
    assert_close(fit.coef, coef, 1e-8)
    assert np.array_equal(fit.coef == 0, coef == 0)


def test_a_row_may_hold_the_intercept():
    X, y = regression(0, 40, 3)
    fit = perpend.solve(
        X, y, intercept=True, constraints=["Intercept + x0 == 1", "x1 <= Intercept"]
    )
    ones = np.column_stack([X, np.ones(40)])
    same = perpend.solve(ones, y, A_eq=[1, 0, 0, 1], b_eq=1, A_ub=[0, 1, 0, -1], b_ub=0)
    assert_close(np.r_[fit.coef, fit.intercept], same.coef)


def test_several_targets_share_the_rows():
    X, Y = regression(1, 40, 4, 10)
    options = {"constraints": ["x0 <= x1", "x2 + x3 >= 1"], "l1": 0.1}
    alone = [perpend.solve(X, y, **options).coef for y in Y.T]
    assert_close(perpend.solve(X, Y, **options).coef, np.transpose(alone))


def contradiction(seed):
    """Some rows of which a positive combination reads 0 <= -1, among others that a point meets."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(2, 8)
    A = rng.integers(-3, 4, (rng.integers(3, 14), columns)).astype(float)
    b = A @ rng.integers(-2, 3, columns) + rng.integers(0, 3, len(A))
    shares = rng.integers(1, 4, len(A)) * (rng.random(len(A)) < 0.4)
    shares[0] = 1
    return np.vstack([A, -shares @ A]), np.r_[b, -shares @ b - 1], rng


def is_feasible(A, b):
    return linprog(np.zeros(A.shape[1]), A, b, bounds=(None, None)).status == 0


@pytest.mark.parametrize("seed", range(60))
def test_a_conflict_is_infeasible_and_minimal(seed):
    A, b, rng = contradiction(seed)
    scales, sizes = 10.0 ** rng.integers(-8, 9, A.shape[1]), 2.0 ** rng.integers(-9, 9, len(A))
    with pytest.raises(perpend.InfeasibleError) as caught:
        perpend.solve(np.eye(A.shape[1]), scales, A_ub=A * scales * sizes[:, None], b_ub=b * sizes)
    rows = [int(label.removeprefix("A_ub[")[:-1]) for label in caught.value.conflict]
    assert not is_feasible(A[rows], b[rows])
    for row in rows:
        rest = [other for other in rows if other != row]
        assert not rest or is_feasible(A[rest], b[rest])


@pytest.mark.parametrize("seed", range(30))
def test_the_relaxation_is_the_least_that_works(seed):
    A, b, _ = contradiction(seed)
    A, b = A[A.any(axis=1)], b[A.any(axis=1)]
    (rows, columns), ones = A.shape, np.ones(len(A))
    bounds = [(None, None)] * columns + [(0, None)] * rows
    least = linprog(np.r_[np.zeros(columns), ones], np.c_[A, -np.eye(rows)], b, bounds=bounds).fun
    moves = {}
    try:
        perpend.solve(np.eye(columns), np.ones(columns), A_ub=A, b_ub=b)
    except perpend.InfeasibleError as error:
        moves = error.relaxation
    assert sum(moves.values()) == pytest.approx(least, abs=1e-9)
    loosened = b + [moves.get(f"A_ub[{row}]", 0) for row in range(rows)]
    assert_solved(perpend.solve(np.eye(columns), np.ones(columns), A_ub=A, b_ub=loosened))


def test_a_conflict_is_in_the_users_words():
    conflict = ["area + age <= 1", "* >= 1"]
    with pytest.raises(perpend.InfeasibleError, match=r"Loosen .* by 1\.0") as caught:
        perpend.fit("price ~ .", HOUSES, constraints=["green <= area", *conflict, "area <= 9"])
    assert caught.value.conflict == conflict


@pytest.mark.parametrize("method", ["auto", "admm", "nesterov"])
@pytest.mark.parametrize(
    ("soft", "expected", "slack", "objective"),
    [
        # The loss is ((a - 3)² + (b - 1)²) / 4, and the row is broken by v = a + b - 2.
        ("x0 + x1 <= 2 price 0.25", [2.5, 0.5], 1.0, 0.375),
        ("x0 + x1 <= 2 price 7", [2.0, 0.0], 0.0, 0.5),
        ("x0 + x1 == 2 price 0.25 squared", [2.5, 0.5], 1.0, 0.25),
        ("x0 >= 5 price 0.5", [4.0, 1.0], 1.0, 0.75),
        (perpend.Soft(perpend.HalfSpace([1, 1], 2), 0.25, squared=True), [2.5, 0.5], 1.0, 0.25),
    ],
)
def test_a_soft_row_has_its_stated_objective(soft, expected, slack, objective, method):
    fit = perpend.solve(np.eye(2), [3, 1], constraints=soft, method=method)
    assert fit.status == "optimal"
    np.testing.assert_allclose([*fit.coef, *fit.slacks.values()], [*expected, slack], atol=1e-4)
    assert fit.objective == pytest.approx(objective, rel=1e-9)


@pytest.mark.parametrize("others", [[], ["x1 + x2 <= 9", "x1 - x3 >= -9"]], ids=["alone", "rows"])
@pytest.mark.parametrize(
    ("vary", "limit", "sign"),
    [
        ("3*x0 <= ?", -9, 1),
        ("x0 >= ?", 3, -1),
        ("x0 == ?", 3, 1),
        ("Intercept >= ?", 9, -1),
        ("x0 + 2*x1 == ?", 5, 1),
        ("x0 - x1 >= ?", 4, -1),
        ("norm2(*) <= ?", 0.3, 1),
        ("norm1(x0, x1, x2) <= ?", 0.3, 1),
    ],
)
def test_a_multiplier_is_the_slope_of_the_objective(vary, limit, sign, others):
    X, y = regression(3, 60, 4)
    limits = limit + np.array([-1e-5, 0, 1e-5])
    sweep = perpend.sweep(X, y, vary, limits, intercept=True, l1=0.01, constraints=others)
    fall = (sweep.objective[0] - sweep.objective[2]) / 2e-5
    assert abs(fall) > 1e-3
    assert sweep.multiplier[1] == pytest.approx(sign * fall, rel=1e-5)


def test_a_sweep_marks_the_limits_that_cannot_be_met():
    sweep = perpend.sweep("price ~ .", HOUSES, "area <= ?", [-1, 1, 9], lower=0)
    assert sweep.statuses == ["infeasible", "optimal", "optimal"]
    assert np.isnan(sweep.coef[0]).all()
    assert (sweep.coef[1, 0], sweep.multiplier[2]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"A_eq": np.ones((1, 2)), "b_eq": [1]}, "A_eq has 2 columns, but there are 3"),
        ({"A_ub": np.ones((2, 3)), "b_ub": [1]}, "A_ub has 2 rows, but b_ub has 1"),
        ({"A_ub": np.ones((1, 3))}, "A_ub and b_ub must be given together"),
        ({"A_eq": [[1, np.nan, 0]], "b_eq": [1]}, r"a factor of `A_eq\[0\]` is NaN"),
        ({"constraints": "x0 <= 1 price 0"}, "price of a soft constraint is 0"),
        ({"constraints": "norm2(*) <= 1 price 2"}, "only linear constraints can be soft"),
    ],
)
def test_bad_rows_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        perpend.solve(*regression(0, 9, 3), **options)


def test_a_quotient_that_rounds_does_not_contradict():
    fit = perpend.solve(*regression(0, 30, 3), constraints=["3*x0 == 0.3", "x0 >= 0.1"])
    assert (fit.status, fit.coef[0]) == ("optimal", pytest.approx(0.1, rel=1e-15))


def test_a_conflict_with_a_ball_names_only_the_bounds_that_it_needs():
    with pytest.raises(perpend.InfeasibleError) as caught:
        perpend.solve(*regression(0, 30, 3), constraints=["x0 >= 0.1", "x1 >= 2", "norm2(*) <= 1"])
    assert caught.value.conflict == ["x1 >= 2", "norm2(*) <= 1"]


def test_admm_does_not_take_the_free_optimum_for_that_of_a_soft_row():
    X, y = regression(1, 50, 4)
    free = perpend.solve(X, y)
    rules = [perpend.Soft(f"x0 + x1 <= {free.coef[:2].sum() - 1}", price=0.01), perpend.L2Ball(99)]
    fit = perpend.solve(X, y, constraints=rules, method="admm", start=free)
    assert fit.objective == pytest.approx(perpend.solve(X, y, constraints=rules).objective, 1e-10)
