"""The projected methods on functions with known minima."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.special import softmax

import perpend
from support import assert_close

each_method = pytest.mark.parametrize(
    "method", ["auto", "gd", "momentum", "nesterov", "rmsprop", "adam"]
)


def rosenbrock(x):
    return rosen(x), rosen_der(x)


def rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x)), 2 * x + 20 * np.pi * np.sin(
        2 * np.pi * x
    )


@each_method
def test_rosenbrock_in_a_ball(method):
    found = perpend.minimize(rosenbrock, [-1.2, 1], constraints=[perpend.L2Ball(1)], method=method)
    assert found.status == "optimal"
    assert_close(found.x, [0.7864151542, 0.6176983125], 1e-8)


@pytest.mark.parametrize("size", [2, 20])
@pytest.mark.parametrize("factor", [1e-12, 1, 1e12])
def test_the_scale_of_the_function_does_not_matter(factor, size):
    found = perpend.minimize(lambda x: (factor * rosen(x), factor * rosen_der(x)), np.zeros(size))
    assert found.status == "optimal"
    # The tolerance, times a condition number of 4,000 and the length of x.
    assert_close(found.x, np.ones(size), 2e-6)


@each_method
def test_a_function_that_is_undefined_outside_the_set(method):
    cost = np.array([0.0, 1, 2, 3])

    def free_energy(x):
        with np.errstate(all="ignore"):
            return cost @ x + x @ np.log(x), cost + np.log(x) + 1

    found = perpend.minimize(free_energy, np.ones(4), lower=0, sum_to=1, method=method)
    assert found.status == "optimal"
    assert_close(found.x, softmax(-cost), 1e-8)


def test_a_matrix_keeps_its_shape():
    target = np.array([[1.0, 2], [2, 1]])
    found = perpend.minimize(
        lambda M: (np.sum((M - target) ** 2), 2 * (M - target)),
        np.eye(2),
        constraints=perpend.Psd(),
    )
    assert_close(found.x, np.full((2, 2), 1.5))


@pytest.mark.parametrize("search", [{"starts": 300}, {"restarts": 150}], ids=str)
def test_many_starts_leave_a_local_minimum(search):
    options = {"lower": -5, "upper": 5, "method": "gd", "seed": 1}
    assert perpend.minimize(rastrigin, [4.1, 3.9], **options).objective > 1
    found = perpend.minimize(rastrigin, [4.1, 3.9], **options, **search)
    assert found.objective == found.values.min() < 1e-9
    assert np.array_equal(
        found.values, perpend.minimize(rastrigin, [4.1, 3.9], **options, **search).values
    )


@pytest.mark.parametrize(
    "function",
    [lambda x: (x[0], np.array([1.0, 0])), lambda x: (rosen(x), -rosen_der(x))],
    ids=["no minimum", "wrong gradient"],
)
def test_what_has_no_answer_is_not_called_optimal(function):
    with pytest.warns(perpend.ConvergenceWarning):
        assert perpend.minimize(function, [0.3, 2.0], max_iter=2000).status != "optimal"


def test_check_gradient_names_the_wrong_entry():
    x = np.array([0.0, 1e-9, 3, -200])
    assert perpend.check_gradient(rosenbrock, x)
    found = perpend.check_gradient(lambda x: (rosen(x), rosen_der(x) * [1, 1, 1.001, 1]), x)
    assert (found.ok, found.worst) == (False, 2)
    assert found.error == pytest.approx(1e-3, rel=0.05)


@pytest.mark.parametrize(
    ("function", "options", "error", "words"),
    [
        (lambda x: 1 / 0, {}, ZeroDivisionError, "division"),
        (lambda x: 1.0, {}, ValueError, "its value and its gradient"),
        (lambda x: (1.0, [1.0]), {}, ValueError, "gradient has 1 values, but needs 2"),
        (lambda x: (np.nan, x), {}, ValueError, "at the start is NaN"),
        (rosenbrock, {"method": "sgd"}, ValueError, "takes no method but"),
        (rosenbrock, {"l2": 1}, TypeError, "takes no l2"),
    ],
)
def test_bad_functions_are_named(function, options, error, words):
    with pytest.raises(error, match=words):
        perpend.minimize(function, [1.0, 2.0], **options)


@each_method
@pytest.mark.parametrize(
    ("function", "start", "minimum"),
    [
        (lambda x: (1e14 + np.sum((x - 3) ** 2), 2 * (x - 3)), 2.0, 3.0),
        (lambda x: (np.sum(np.cosh(x - 1)), np.sinh(x - 1)), 40.0, 1.0),
        (lambda x: (np.sum(np.exp(x) - 2 * x), np.exp(x) - 2), 50.0, np.log(2)),
    ],
    ids=["offset", "cosh", "exp"],
)
@pytest.mark.filterwarnings("ignore")
def test_a_large_value_or_a_steep_start_does_not_pass_for_a_minimum(
    method, function, start, minimum
):
    found = perpend.minimize(function, [start], method=method)
    assert found.status != "optimal" or found.x[0] == pytest.approx(minimum, rel=1e-8)
    assert found.status == "optimal" or method != "auto"


def test_sets_with_no_joint_projection_are_refused():
    with pytest.raises(ValueError, match="minimize needs a joint projection"):
        perpend.minimize(rosenbrock, [0, 0], constraints=[perpend.L1Ball(1), perpend.L2Ball(1)])


def uneven_least_squares(scales, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(200, len(scales))) + rng.normal(size=(200, 1))) * scales
    y = X @ rng.uniform(1, 3, len(scales)) + rng.normal(size=200)
    return (lambda b: (np.mean((X @ b - y) ** 2) / 2, X.T @ (X @ b - y) / 200)), X, y


@each_method
@pytest.mark.parametrize("scales", [[1e6, 1], [1, 1e7, 1e3, 1], [1e6] + [1] * 30], ids=str)
@pytest.mark.parametrize("bounds", [{}, {"lower": 0, "upper": 2.9}], ids=["free", "box"])
@pytest.mark.filterwarnings("ignore::perpend.ConvergenceWarning")
def test_a_stiff_unknown_does_not_hide_the_others(method, scales, bounds):
    function, X, y = uneven_least_squares(scales)
    found = perpend.minimize(function, np.zeros(len(scales)), method=method, **bounds)
    best = perpend.solve(X, y, **bounds).objective
    assert found.status != "optimal" or found.objective == pytest.approx(best, rel=1e-4)
    assert found.status == "optimal" or method != "auto" or len(scales) > 2
    assert len(found.history["loss"]) == found.iterations + 1


def test_a_steep_wall_does_not_hide_the_rest():
    def function(v):
        return 1e12 * v[0] + (v[1] - 3) ** 2, np.array([1e12, 2 * (v[1] - 3)])

    assert_close(perpend.minimize(function, [0.0, 0.0], lower=0).x, [0, 3], 1e-4)


def test_a_given_rate_is_not_rescaled_and_not_called_optimal():
    def function(v):
        return 1e12 * (v[0] - 1) ** 2 + (v[1] - 3) ** 2, 2 * np.array([1e12, 1]) * (v - [1, 3])

    method = perpend.GradientDescent(learning_rate=5e-13)
    with pytest.warns(perpend.ConvergenceWarning, match="rescale"):
        assert perpend.minimize(function, [0.0, 0.0], method=method).status == "stalled"


@pytest.mark.parametrize("entry", [1e-7, 1e-12, -1e-12, 0.1 + 0.2 - 0.3, 1e-300])
def test_check_gradient_sees_near_zero(entry):
    def check(slope):
        return perpend.check_gradient(lambda x: (np.sum((x - 1) ** 2), slope(x)), [entry, 0.5])

    assert check(lambda x: 2 * (x - 1))
    assert not check(lambda x: 2 * (x - 1) * [25, 1])
    assert not check(lambda x: 2 * (x - 1) * [1.001, 1])


@pytest.mark.parametrize("entry", [1e-7, 1e-12, 1e-30])
def test_check_gradient_passes_what_bends_or_ends_at_zero(entry):
    assert perpend.check_gradient(lambda x: (1 + abs(x[0]), np.sign(x)), [entry])
    assert perpend.check_gradient(lambda x: (1 + x @ np.log(x), 1 + np.log(x)), [entry])
    assert perpend.check_gradient(lambda x: (1 + np.sqrt(x[0]), 0.5 / np.sqrt(x)), [entry])


def test_a_callback_or_the_time_ends_the_whole_search():
    seen, search = [], {"starts": 5, "restarts": 3}
    found = perpend.minimize(rosenbrock, [0, 0], callback=lambda it: not seen.append(it), **search)
    assert (found.status, len(found.values), len(seen)) == ("stopped", 1, 1)
    assert len(perpend.minimize(rosenbrock, [0, 0], max_time=1e-9, **search).values) == 1


@pytest.mark.parametrize("method", ["auto", "nesterov"])
@pytest.mark.parametrize("offset", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("is_near", [True, False])
def test_a_huge_entry_does_not_loosen_the_others(method, offset, is_near):
    def function(x):
        way = x - [offset, 1, 2]
        return way @ (way * [1, 3, 0.1]) / 2, way * [1, 3, 0.1]

    found = perpend.minimize(function, [offset * is_near, 0, 0], method=method)
    assert found.status == "optimal"
    np.testing.assert_allclose(found.x, [offset, 1, 2], rtol=1e-8)


def test_the_rounding_of_a_huge_entry_does_not_prevent_an_optimum():
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = X @ [1e9, 1, 2]
    found = perpend.minimize(lambda b: (np.sum((X @ b - y) ** 2) / 2, X.T @ (X @ b - y)), [0, 0, 0])
    assert found.status == "optimal"
    np.testing.assert_allclose(found.x, [1e9, 1, 2], rtol=1e-5)


@pytest.mark.parametrize("limits", [{}, {"lower": -0.5, "upper": 0.5}, {"lower": 0, "sum_to": 4}])
@pytest.mark.parametrize("decades", [1, 3])
def test_quasi_newton_steps_reach_the_exact_fit_by_feasible_points(limits, decades):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (200, 25)) * np.logspace(-decades, decades, 25)
    y = X @ rng.normal(size=25) + rng.normal(size=200)

    def function(b):
        assert limits.get("lower", -np.inf) <= b.min() <= b.max() <= limits.get("upper", np.inf)
        assert b.sum() == pytest.approx(limits.get("sum_to", b.sum()), abs=1e-11)
        return np.mean((X @ b - y) ** 2) / 2, (X @ b - y) @ X / len(y)

    found = perpend.minimize(function, np.zeros(25), max_iter=1000, **limits)
    assert (found.status, found.method) == ("optimal", "two-metric")
    np.testing.assert_allclose(found.x, perpend.solve(X, y, **limits).coef, atol=1e-5)
    with pytest.raises(ValueError, match="bounds and one equality"):
        perpend.minimize(function, found.x, constraints=[perpend.L2Ball(1)], method="two-metric")


@each_method
def test_a_start_at_the_optimum_is_certified(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 5)), rng.normal(size=50)

    def function(b):
        return np.sum((X @ b - y) ** 2) / 2, (X @ b - y) @ X

    assert perpend.minimize(function, perpend.solve(X, y).coef, method=method).status == "optimal"


def stretched(x, units=(1, 1e100)):
    value, gradient = rosenbrock(x / units)
    return value, gradient / np.array(units)


def beside_a_pole(x):
    value, gradient = rosenbrock(x[1:])
    return x[0] - 1e-14 * np.log(x[0]) + value, np.append(1 - 1e-14 / x[0], gradient)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "start", "limits", "minimum"),
    [
        (stretched, [-1.2, 1e100], {}, [1, 1e100]),
        (beside_a_pole, [1, -1.2, 1], {}, [1e-14, 1, 1]),
        (lambda x: (np.cosh(x).sum(), np.sinh(x)), [50, 2], {}, [0, 0]),
        (
            lambda x: (x @ (np.log(x) + np.array([0, 1, 50])), np.log(x) + np.array([1, 2, 51])),
            np.ones(3) / 3,
            {"lower": 1e-300, "sum_to": 1},
            np.exp([0, -1, -50]) / (1 + np.exp(-1)),
        ),
    ],
)
def test_an_extreme_entry_hides_no_other(function, start, limits, minimum):
    found = perpend.minimize(function, start, **limits)
    assert found.status == "optimal"
    np.testing.assert_allclose(found.x, minimum, rtol=1e-6, atol=1e-9)
