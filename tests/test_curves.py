"""Curves against NIST's certified values, planted answers and SciPy."""

import re

import numpy as np
import pytest
from scipy import optimize

import perpend
from support import assert_close, shared

X = np.linspace(0, 4, 60)
DECAY = "y ~ a*exp(-b*x) + c"
START = {"a": 1.0, "b": 1.0, "c": 0.0}


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def decay_jacobian(x, a, b, c):
    return np.column_stack([np.exp(-b * x), -a * x * np.exp(-b * x), np.ones_like(x)])


def noisy(values, seed=0, noise=0.05):
    return values + np.random.default_rng(seed).normal(0, noise, len(values))


Y = noisy(decay(X, 2.5, 1.3, 0.5))
DATA = {"x": X, "y": Y}


def fit_formula(y=Y, **options):
    return perpend.curve_fit(DECAY, {"x": X, "y": y}, **{"start": START} | options)


def fit_function(y=Y, **options):
    return perpend.curve_fit(decay, X, y, **{"start": START} | options)


def fit_with_jacobian(y=Y, **options):
    return fit_function(y, jacobian=decay_jacobian, **options)


each_form = pytest.mark.parametrize("fit_decay", [fit_formula, fit_function, fit_with_jacobian])


def scipy_fit(y=Y, **options):
    tight = {"method": "trf", "xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "p0": [1, 1, 0]}
    return optimize.curve_fit(decay, X, y, jac=decay_jacobian, **tight | options)


def std_errors(fit):
    return np.array(list(fit.std_errors.values()))


def nist_models():
    lines = shared("data/nist-nonlinear/models.tsv").read_text().splitlines()
    return {name: sides for name, *sides in (line.split("\t") for line in lines[1:])}


def nist(name):
    """The columns, and for each parameter two starts, its value and its standard error."""
    lines = shared(f"data/nist-nonlinear/{name}.dat").read_text().splitlines()
    table = [line.split("=")[1].split() for line in lines if re.match(r"\s*b\d+ =", line)]
    columns = np.loadtxt(lines[60:]).T
    return dict(zip(lines[59].split()[1:], columns, strict=True)), np.array(table, float).T


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("name", nist_models())
@pytest.mark.parametrize("form", ["formula", "function"])
def test_nist(form, name, which):
    (response, model), (data, table) = nist_models()[name], nist(name)
    start = {f"b{j + 1}": value for j, value in enumerate(table[which])}
    if form == "formula":
        fit = perpend.curve_fit(f"{response} ~ {model}", data, start=start)
    else:
        names = {"atan": np.arctan} | vars(np) | data
        function = eval(f"lambda _, {', '.join(start)}: {model.replace('^', '**')}", names)
        with np.errstate(all="ignore"):
            fit = perpend.curve_fit(function, None, eval(response, names), start=start)
    assert fit.status == "optimal"
    np.testing.assert_allclose(fit.coef, table[2], rtol=1e-6)
    if name != "Lanczos1":
        np.testing.assert_allclose(std_errors(fit), table[3], rtol=1e-4)


@each_form
@pytest.mark.parametrize("method", ["levenberg-marquardt", "gauss-newton"])
def test_estimates_and_covariance_match_scipy(fit_decay, method):
    fit, (coef, covariance) = fit_decay(method=method, keep_coef=True), scipy_fit()
    assert (fit.status, fit.method, fit.rank, fit.rows) == ("optimal", method, 3, 60)
    assert list(fit.coefficients) == ["a", "b", "c"]
    assert_close(fit.coef, coef, 1e-7)
    assert_close(fit.covariance, covariance, 1e-6)
    assert_close(std_errors(fit), np.sqrt(np.diag(covariance)), 1e-6)
    rss = np.sum((Y - decay(X, *coef)) ** 2)
    assert_close([fit.rss, fit.objective, fit.r2], [rss, rss / 120, 1 - rss / 60 / Y.var()])
    loss = fit.history["loss"]
    assert len(loss) == len(fit.history["coef"]) == fit.iterations + 1
    assert_close(fit.history["coef"][[0, -1]], [[1, 1, 0], fit.coef], 0)
    assert_close(loss[[0, -1]], [np.mean((Y - decay(X, 1, 1, 0)) ** 2) / 2, fit.objective])


@each_form
def test_exact_data_is_fitted_to_rounding(fit_decay):
    fit = fit_decay(decay(X, 2.5, 1.3, 0.0))
    assert fit.status == "optimal"
    assert_close(fit.coef, [2.5, 1.3, 0.0], 1e-13)


@each_form
def test_standard_errors_hold_where_a_parameter_is_zero(fit_decay):
    y = Y - scipy_fit()[0][2]
    fit = fit_decay(y)
    assert abs(fit.coefficients["c"]) < 1e-7
    assert_close(fit.covariance, scipy_fit()[1], 1e-6)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_change_nothing(unit):
    start = {"a": unit, "b": 1 / unit, "c": 0}
    fit = perpend.curve_fit(DECAY, {"x": X * unit, "y": Y * unit}, start=start)
    assert_close(fit.coef / [unit, 1 / unit, unit], fit_formula().coef, 1e-7)


def test_weights_are_inverse_variances_and_zero_drops_a_row():
    w = np.random.default_rng(1).uniform(0.1, 5, 60) * 1e6
    coef, covariance = scipy_fit(sigma=w**-0.5)
    x, y, w = np.append(X, -1e9), np.append(Y, 7), np.append(w, 0)
    with np.errstate(all="ignore"):
        on_arrays = perpend.curve_fit(decay, x, y, start=START, weights=w)
    on_table = perpend.curve_fit(DECAY, {"x": x, "y": y, "w": w}, start=START, weights="w")
    for fit in on_arrays, on_table:
        assert fit.rows == 60
        assert_close(fit.coef, coef, 1e-7)
        assert_close(fit.covariance, covariance, 1e-6)
        assert_close(std_errors(fit), np.sqrt(np.diag(covariance)), 1e-6)
        assert_close(fit.rss, w[:-1] @ (Y - decay(X, *coef)) ** 2)


@each_form
@pytest.mark.parametrize("method", ["lm", "gn"])
@pytest.mark.parametrize("start", [0.1, 1.0, 5.0], ids=["inside", "on", "outside"])
def test_a_bound_is_met_exactly(fit_decay, method, start):
    fit = fit_decay(start=START | {"b": start}, upper={"b": 1.0}, lower=0, method=method)
    linear = perpend.solve(np.exp(-X)[:, None], Y, intercept=True)
    assert fit.status == "optimal"
    assert fit.coefficients["b"] == 1.0
    assert_close(fit.coef, [linear.coef[0], 1.0, linear.intercept], 1e-7)
    assert_close(fit.std_errors["a"], linear.std_errors["x0"], 1e-6)
    assert np.isnan(fit.std_errors["b"])
    looser = fit_decay(upper={"b": 1 + 1e-6})
    assert_close(fit.multipliers["b <= 1.0"], (fit.objective - looser.objective) / 1e-6, 1e-4)


@each_form
def test_slack_constraints_change_nothing(fit_decay):
    fit, free = fit_decay(lower=0, constraints=["a + c <= 10"]), fit_decay()
    assert_close(fit.coef, free.coef, 1e-7)
    assert_close(fit.covariance, free.covariance, 1e-6)


@each_form
@pytest.mark.parametrize("row", ["a + c == 2.8", "a + c <= 2.8"])
def test_an_active_row_is_a_substitution(fit_decay, row):
    fit = fit_decay(constraints=[row])
    reduced = perpend.curve_fit("y ~ a*exp(-b*x) + 2.8 - a", DATA, start={"a": 1, "b": 1})
    assert (fit.status, list(fit.multipliers)) == ("optimal", [row])
    assert abs(fit.coef[0] + fit.coef[2] - 2.8) < 1e-14
    assert_close(fit.coef[:2], reduced.coef, 1e-7)
    assert_close(std_errors(fit), std_errors(reduced)[[0, 1, 0]], 1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_random_rows_and_bounds_match_slsqp(seed):
    rng = np.random.default_rng(seed)
    inside, A = rng.uniform([1, 0.5, 0], [4, 2, 1]), rng.normal(size=(4, 3))
    b, lower = A @ inside + rng.uniform(0, 0.3, 4), inside - rng.uniform(0, 1, 3)
    fit = fit_formula(A_ub=A, b_ub=b, lower=lower)
    rival = optimize.minimize(
        lambda point: np.mean((Y - decay(X, *point)) ** 2) / 2,
        inside,
        bounds=optimize.Bounds(lower),
        constraints=optimize.LinearConstraint(A, ub=b),
        options={"ftol": 1e-15},
    )
    assert fit.status == "optimal"
    assert np.all(fit.coef >= lower)
    assert np.all(A @ fit.coef <= b + 1e-12)
    assert fit.objective == pytest.approx(rival.fun, rel=1e-6)


def test_a_soft_row_costs_its_price():
    fit = fit_formula(constraints=["b <= 1 price 0.1 squared"])
    residuals = lambda p: np.append(Y - decay(X, *p), 6**0.5 * (p[1] - 1))  # noqa: E731
    rival = optimize.least_squares(residuals, [1, 1, 0], xtol=1e-15, ftol=1e-15, gtol=1e-15)
    assert_close(fit.coef, rival.x, 1e-6)
    assert fit.objective == pytest.approx(rival.cost / 60, rel=1e-10)
    assert fit.std_errors is fit.covariance is None


@each_form
@pytest.mark.parametrize(
    "options", [{"fixed": ["b"]}, {"fixed": {"b": 1}, "start": {"c": 0, "a": 3}}]
)
def test_a_fixed_parameter_is_a_constant(fit_decay, options):
    fit, linear = fit_decay(**options), perpend.solve(np.exp(-X)[:, None], Y, intercept=True)
    assert fit.coefficients["b"] == 1
    assert_close(fit.coefficients["a"], linear.coef[0], 1e-7)
    assert_close(fit.std_errors["c"], linear.std_errors["Intercept"], 1e-6)


def test_a_fixed_parameter_needs_no_derivative():
    data = {"x": X, "y": 3 * (X - 2) ** 2}
    fit = perpend.curve_fit("y ~ a*(x - b)^n", data, start={"a": 1, "b": 1}, fixed={"n": 2})
    assert_close(fit.coef, [3, 2, 2], 1e-13)
    nothing_moves = perpend.curve_fit("y ~ a*x", data, fixed={"a": 0})
    assert nothing_moves.status == "optimal"
    assert_close(nothing_moves.rss, data["y"] @ data["y"])


@pytest.mark.parametrize(("model", "answer"), [("sqrt(b)*x", 9), ("b^2*x", 3**0.5)])
def test_a_start_on_a_bound_where_the_slope_is_useless(model, answer):
    fit = perpend.curve_fit(f"y ~ {model}", {"x": X, "y": 3 * X}, start={"b": 0}, lower=0)
    assert_close(fit.coef, [answer])


def test_a_function_is_never_called_outside_its_bounds():
    def guarded(x, a, b, c):
        assert 0 <= b <= 1
        return decay(x, a, b, c)

    fit = perpend.curve_fit(guarded, X, Y, start=[1, 0, 0], lower={"b": 0}, upper={"b": 1})
    assert (fit.status, fit.coef[1]) == ("optimal", 1)


@pytest.mark.parametrize("method", ["lm", "gn"])
def test_a_step_into_nan_is_shortened(method):
    data = {"x": X, "y": np.log(X + 0.001)}
    fit = perpend.curve_fit("y ~ log(x + b)", data, start={"b": 5}, method=method)
    assert_close(fit.coef, [0.001])


@pytest.mark.parametrize("model", ["a*x^h/(c^h + x^h)", "a/(1 + (c/x)^h)", "a - a/(1 + (x/c)^h)"])
def test_a_dose_of_zero_has_derivatives(model):
    data = {"x": X, "y": 2 * X**0.7 / (1.5**0.7 + X**0.7)}
    fit = perpend.curve_fit(f"y ~ {model}", data, start={"a": 1, "c": 1, "h": 1})
    assert_close(fit.coef, [2, 1.5, 0.7])


def test_the_grammar_reads_as_mathematics_does():
    y = np.sqrt(np.pi * (2 * np.exp(-(X**2)) + np.arctan(X) + 2.0 ** (X**0.5)))
    formula = "y^2/pi ~ a*exp(-`the x`^2) + b*arctan(`the x`) + 2**`the x`^c"
    fit = perpend.curve_fit(formula, {"the x": X, "y": y}, start={"a": 1, "b": 0, "c": 1})
    assert_close(fit.coef, [2, 1, 0.5])


def test_several_starts_find_a_frequency_and_repeat():
    data = {"x": X, "y": noisy(np.sin(7 * X))}
    run = lambda **it: perpend.curve_fit("y ~ sin(w*x)", data, start={"w": 2}, **it)  # noqa: E731
    assert abs(run().coef[0] - 7) > 1
    assert run(starts=40).coef == pytest.approx(7, abs=0.02)
    assert run(starts=40, lower=0, upper=20, seed=1).coef == pytest.approx(7, abs=0.02)
    assert run(starts=5, seed=3, spread=2).coef == run(starts=5, seed=3, spread=2).coef


@pytest.mark.parametrize("form", ["formula", "function"])
def test_parameters_that_the_data_leaves_open_are_named(form):
    function = lambda x, a, k, b, c: decay(x, a * np.exp(k), b, c)  # noqa: E731
    problem = ("y ~ a*exp(k - b*x) + c", DATA) if form == "formula" else (function, X, Y)
    with pytest.warns(UserWarning, match="cannot determine a, k"):
        fit = perpend.curve_fit(*problem, start={"a": 1, "k": 0.3, "b": 1, "c": 0})
    assert (fit.status, fit.dependent, fit.rank) == ("optimal", ["a", "k"], 3)
    assert "cannot determine a, k" in fit.summary()
    assert np.isnan(std_errors(fit)[:2]).all()
    assert_close(std_errors(fit)[2:], std_errors(fit_formula())[1:], 1e-6)


def test_an_amplitude_on_its_bound_leaves_the_rate_open():
    with pytest.warns(UserWarning, match="cannot determine b"):
        fit = fit_formula(-Y, lower={"a": 0, "b": 0})
    assert (fit.status, fit.coef[0]) == ("optimal", 0)
    assert_close(fit.coef[2], -Y.mean(), 1e-7)


def test_an_ill_conditioned_model_keeps_its_digits():
    lines = shared("data/nist-linear/Filip.dat").read_text().splitlines()
    table = np.array([line.split()[1:] for line in lines if re.match(r"\s+B\d+ ", line)], float)
    y, x = np.loadtxt(lines[60:]).T
    formula = "y ~ " + " + ".join(f"b{k}*x^{k}" for k in range(11))
    fit = perpend.curve_fit(formula, {"x": x, "y": y}, start={f"b{k}": 0 for k in range(11)})
    assert (fit.status, fit.rank) == ("optimal", 11)
    np.testing.assert_allclose(np.c_[fit.coef, std_errors(fit)], table, rtol=1e-5)


def test_a_minimum_where_the_jacobian_loses_rank():
    """Jennrich and Sampson's function, whose two rates coincide."""
    x = np.arange(1.0, 11)
    data = {"x": x, "y": 2 + 2 * x}
    fit = perpend.curve_fit("y ~ exp(a*x) + exp(b*x)", data, start={"a": 0.3, "b": 0.4})
    assert fit.status == "optimal"
    assert fit.rss == pytest.approx(124.362182355615, rel=1e-10)


def test_large_residuals():
    """Brown and Dennis's function."""
    data = {"t": np.arange(1, 21) / 5, "y": np.zeros(20)}
    formula = "y ~ (a + t*b - exp(t))^2 + (c + d*sin(t) - cos(t))^2"
    fit = perpend.curve_fit(formula, data, start={"a": 25, "b": 5, "c": -5, "d": -1})
    assert fit.status == "optimal"
    assert fit.rss == pytest.approx(85822.2016263563, rel=1e-10)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("widened", [False, True])
def test_differences_suit_single_precision(noise, widened):
    def single(x, *point):
        values = decay(x.astype(np.float32), *np.float32(point))
        return values.astype(float) if widened else values

    y = noisy(decay(X, 2.5, 1.3, 0.5), noise=noise)
    fit, exact = perpend.curve_fit(single, X, y, start=[1, 1, 0]), fit_formula(y)
    assert fit.status == "optimal"
    assert_close(fit.coef, exact.coef, 1e-4)
    if noise:
        assert_close(std_errors(fit), std_errors(exact), 1e-3)


def test_differences_suit_a_parameter_with_a_large_offset():
    peak = lambda x, a, centre: a * np.exp(-((x - centre) ** 2))  # noqa: E731
    y, offset = noisy(peak(X, 2, 2.2)), 1e7
    far = perpend.curve_fit(peak, X + offset, y, start=[1, offset + 1.5])
    near = perpend.curve_fit("y ~ a*exp(-(x - m)^2)", {"x": X, "y": y}, start={"a": 1, "m": 1.5})
    assert_close(far.coef - [0, offset], near.coef, 1e-6)
    assert_close(std_errors(far), std_errors(near), 1e-4)


def test_many_rows_on_any_number_of_threads():
    x = np.linspace(0, 4, 100_003)
    data = {"x": x, "y": noisy(decay(x, 2.5, 1.3, 0.5))}
    coef, covariance = optimize.curve_fit(decay, x, data["y"], jac=decay_jacobian, xtol=1e-14)
    for threads in 1, 3:
        fit = perpend.curve_fit(DECAY, data, start=START, threads=threads)
        assert_close(fit.coef, coef, 1e-6)
        assert_close(fit.covariance, covariance, 1e-4)


def test_unsolved_runs_say_so():
    with pytest.warns(perpend.ConvergenceWarning, match="raise max_iter"):
        fit = fit_formula(max_iter=1)
    assert (fit.status, fit.iterations) == ("max_iterations", 1)
    with pytest.warns(perpend.ConvergenceWarning, match="Jacobian"):
        fit = fit_function(jacobian=lambda *point: decay_jacobian(*point) * [1, -1, 1])
    assert fit.status == "stalled"
    with pytest.warns(UserWarning, match="not solved.*none of its parameters|cannot determine"):
        fit = perpend.curve_fit("y ~ a*exp(-(x - m)^2)", DATA, start={"a": 1, "m": 100})
    assert fit.status == "stalled"


def test_an_unsolved_curve_has_no_errors_or_intervals():
    with pytest.warns(perpend.ConvergenceWarning):
        fit = fit_formula(max_iter=1)
    assert (fit.std_errors, fit.intervals(), fit.covariance) == (None, None, None)


@pytest.mark.parametrize("form", ["formula", "function"])
@pytest.mark.parametrize("rate", [1, 20])
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_rate_that_ends_on_a_plateau_is_named(form, rate):
    x = np.linspace(1, 10, 30)
    y = 5 + 0.05 * np.cos(9 * (x - 1))
    function = lambda x, a, b: a * (1 - np.exp(-b * x))  # noqa: E731
    problem = ("y ~ a*(1 - exp(-b*x))", {"x": x, "y": y}) if form == "formula" else (function, x, y)
    with pytest.warns(UserWarning, match="cannot determine b"):
        fit = perpend.curve_fit(*problem, start={"a": 1, "b": rate})
    assert (fit.dependent, fit.rank) == (["b"], 1)
    assert fit.std_errors["a"] == pytest.approx(y.std(ddof=1) / np.sqrt(30))


@each_form
def test_a_parameter_that_ends_near_zero_is_not_on_a_plateau(fit_decay):
    fit = fit_decay(Y - fit_formula().coef[2])
    assert (abs(fit.coef[2]) < 1e-7, fit.dependent) == (True, [])
    assert_close(std_errors(fit), std_errors(fit_formula()), 1e-6)
