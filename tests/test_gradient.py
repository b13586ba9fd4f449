"""Gradient methods: the textbook with explicit settings, and right without any."""

import numpy as np
import pytest

import perpend
from perpend import GradientDescent
from support import HOUSES, assert_close, hard_cases, regression, shared

unsolved_on_purpose = pytest.mark.filterwarnings("ignore::perpend.ConvergenceWarning")
FULL_BATCH = ["gd", "momentum", "nesterov", "rmsprop", "adam", "cg", "coordinate", "svrg"]


def small():
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, 1, (22, 3))
    return X, X @ [1, -2, 0.5] + 1 + rng.normal(0, 0.1, 22)


def textbook(X, y, it, epochs, lower=-np.inf):
    """The iterates after each epoch, with the intercept last."""
    X, size = np.column_stack([X, np.ones(len(y))]), it.batch_size or len(y)
    b, before, v, s = np.zeros((4, X.shape[1]))
    beta, steps, trail = it.momentum or 0.9, 0, []
    for epoch in range(epochs):
        for first in range(0, len(y), size):
            rows, target, steps = X[first : first + size], y[first : first + size], steps + 1
            if it.direction == "nesterov":
                b, before = b + beta * (b - before), b
            g = rows.T @ (rows @ b - target) / len(target)
            g *= min(1, (it.clip or np.inf) / np.linalg.norm(g))
            beta2 = 0.999 if it.direction == "adam" else 0.9
            v, s = beta * v + (1 - beta) * g, beta2 * s + (1 - beta2) * g**2
            heading = {
                "momentum": v,
                "rmsprop": g / (np.sqrt(s) + 1e-8),
                "adam": v / (1 - beta**steps) / (np.sqrt(s / (1 - beta2**steps)) + 1e-8),
            }.get(it.direction or (it.momentum and "momentum"), g)
            b = b - it.learning_rate / (1 + it.decay * epoch) * heading
            b[:-1] = b[:-1].clip(lower)
        trail.append(b)
    return np.array(trail)


def trail(X, y, method, epochs, **options):
    fit = perpend.solve(
        X, y, intercept=True, method=method, max_iter=epochs, keep_coef=True, **options
    )
    return np.column_stack([fit.history["coef"], fit.history["intercept"]])[1:]


@unsolved_on_purpose
@pytest.mark.parametrize("lower", [-np.inf, -0.01])
@pytest.mark.parametrize("batch_size", [None, 1, 5, 22])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"decay": 0.5},
        {"clip": 0.7},
        {"momentum": 0.8},
        {"direction": "nesterov", "momentum": 0.5},
        {"direction": "rmsprop"},
        {"direction": "adam"},
    ],
    ids=str,
)
def test_explicit_settings_are_the_textbook(settings, batch_size, lower):
    method = GradientDescent(0.02, batch_size=batch_size, scale=False, shuffle=False, **settings)
    assert_close(
        trail(*small(), method, 4, lower=lower), textbook(*small(), method, 4, lower), 1e-12
    )


@unsolved_on_purpose
def test_a_given_rate_applies_to_standardised_columns():
    X, y = regression(0, 30, 4)
    expected = textbook((X - X.mean(0)) / X.std(0), y, GradientDescent(0.1), 5)[:, :-1] / X.std(0)
    assert_close(trail(X, y, GradientDescent(0.1), 5)[:, :-1], expected, 1e-12)


@unsolved_on_purpose
def test_searches_take_their_textbook_steps():
    X, y = small()
    H, c = X.T @ X / 22, X.T @ y / 22
    rates = {
        step: perpend.solve(
            X, y, max_iter=2, method=GradientDescent(8, step=step, scale=False)
        ).history["rate"]
        for step in ("backtracking", "barzilai-borwein")
    }
    exact = c @ c / (c @ H @ c)
    assert rates["backtracking"][1] == 2 ** np.floor(np.log2(exact))
    assert rates["barzilai-borwein"][2] == pytest.approx(exact)


@unsolved_on_purpose
@pytest.mark.parametrize("layout", ["C", "F", "float32", "strided"])
@pytest.mark.parametrize("batch_size", [7, 5000])
def test_the_rows_give_one_answer_in_any_layout(batch_size, layout):
    X, y = regression(1, 3000, 37)
    X, weights = X.astype(np.float32).astype(float), np.arange(3000) % 3
    other = {"F": np.asfortranarray(X), "float32": X.astype(np.float32), "C": X}
    other["strided"] = np.repeat(X, 2, axis=1)[:, ::2]
    method = GradientDescent(0.002, batch_size=batch_size)
    expected = trail(X[weights > 0], y[weights > 0], method, 3, weights=weights[weights > 0])
    assert_close(trail(other[layout], y, method, 3, weights=weights), expected, 1e-11)


def raw_problem(name):
    if name == "houses":
        return lambda **options: perpend.fit("price ~ .", HOUSES, **options)
    if name == "california":
        path = shared("data/housing/california.csv")
        return lambda **options: perpend.fit("median_house_value ~ .", path, **options)
    rng = np.random.default_rng(3)
    if name == "correlated":
        case = next(case for case in hard_cases().CASES if case.name.startswith("sgd_"))
        X, y = case.problem()["X"], case.problem()["y"]
    elif name == "condition-1e4":
        basis = np.linalg.qr(rng.normal(size=(12, 12)))[0]
        X = (rng.normal(size=(600, 12)) * np.logspace(0, -2, 12) @ basis + 5) * np.logspace(
            -4, 4, 12
        )
        y = X @ (rng.normal(size=12) / X.std(0)) + rng.normal(0, 0.05, 600)
    else:
        X = np.column_stack([np.eye(4)[rng.integers(0, 4, 300)], rng.lognormal(9, 1, 300)])
        y = X @ [1, 2, 3, 4, 1e-4] + rng.normal(size=300)
    return lambda **options: perpend.solve(X, y, intercept=True, **options)


@pytest.mark.parametrize("constraints", [[], ["* >= 0"], ["* >= 0", "sum(*) == 1"]], ids=len)
@pytest.mark.parametrize("name", ["houses", "california", "correlated", "condition-1e4", "dummies"])
def test_a_name_is_enough_on_raw_columns(name, constraints):
    solve = raw_problem(name)
    optimum = solve(constraints=constraints).objective
    methods = set(FULL_BATCH) - {
        "cg" if constraints else "",
        "coordinate" if constraints[1:] else "",
    }
    for method in [*sorted(methods), "sgd", "minibatch"]:
        fit = solve(constraints=constraints, method=method)
        assert fit.method == method
        assert (
            fit.status == "optimal" if method in methods else fit.status in ("stopped", "optimal")
        )
        assert -1e-11 < fit.objective / optimum - 1 < (1.1e-10 if method in methods else 1e-3)


@pytest.mark.parametrize("method", FULL_BATCH)
@pytest.mark.parametrize("shape", [(50, 4), (10, 300)], ids=str)
def test_an_exact_fit_is_optimal(shape, method):
    X = np.random.default_rng(0).normal(3, 2, shape)
    y = X[:, :4] @ [1, 2, 3, 4] + 5
    fit = perpend.solve(X, y, intercept=True, method=method)
    assert fit.status == "optimal"
    assert_close(fit.predict(X), y, 1e-11)


@pytest.mark.parametrize("method", ["gd", "nesterov", "adam", "sgd"])
def test_a_small_gradient_is_not_called_optimal(method):
    t = np.linspace(-9, -3, 80)
    X, y = t[:, None] ** np.arange(1, 11), np.sin(2 * t)
    with pytest.warns(perpend.ConvergenceWarning, match='condition number.*"auto"'):
        fit = perpend.solve(X, y, intercept=True, method=method, max_iter=3000)
    optimum = perpend.solve(X, y, intercept=True).objective
    assert fit.optimality == pytest.approx(1 - optimum / fit.objective, rel=1e-3)


@pytest.mark.parametrize("method", ["gd", "adam", "svrg", "admm"])
def test_a_bound_on_the_intercept_is_not_one_on_the_level(method):
    X, y = small()
    options = {"intercept": True, "constraints": ["Intercept >= 3", "x0 >= 0"]}
    fit = perpend.solve(X, y, method=method, **options)
    assert (fit.status, fit.intercept) == ("optimal", 3)
    assert_close(fit.coef, perpend.solve(X, y, **options).coef, 1e-4)


@pytest.mark.parametrize("momentum", [None, 0.9])
@pytest.mark.parametrize("excess", [1.05, 3, 1e300])
def test_divergence_is_caught_and_gives_the_stable_rate(excess, momentum):
    X, y = small()
    stable = (38 if momentum else 2) / np.linalg.eigvalsh(X.T @ X / 22)[-1]
    method = GradientDescent(excess * stable, momentum=momentum, scale=False)
    with pytest.warns(perpend.ConvergenceWarning, match="largest stable rate"):
        fit = perpend.solve(X, y, method=method)
    assert fit.status == "diverged"
    assert fit.iterations < 20
    assert float(fit.reason.split("stable rate is ")[1].split()[0][:-1]) == pytest.approx(
        stable, 1e-4
    )
    assert fit.objective == np.nanmin(fit.history["loss"])


@pytest.mark.parametrize(
    ("rule", "series"),
    [
        ({"stop_loss": 0.1}, lambda h: h["loss"] <= 0.1),
        ({"stop_gradient": 0.05}, lambda h: h["gradient_norm"] <= 0.05),
        ({"stop_change": 0.01}, lambda h: -np.diff(h["loss"]) <= 0.01 * h["loss"][:-1]),
        ({"stop_step": 0.01}, lambda h: np.linalg.norm(np.diff(h["coef"], axis=0), axis=1) <= 0.01),
        (
            {"callback": lambda state: state.iteration == 3},
            lambda h: np.arange(len(h["loss"])) == 3,
        ),
    ],
    ids=["loss", "gradient", "change", "step", "callback"],
)
def test_a_rule_stops_the_run_when_it_is_first_met(rule, series):
    X, y = small()
    fit = perpend.solve(X, y - 1, method=GradientDescent(0.1, scale=False), keep_coef=True, **rule)
    is_met = series(fit.history)
    assert (fit.status, is_met[-1], is_met[:-1].any()) == ("stopped", True, False)


def test_a_time_limit_stops_the_run():
    fit = perpend.solve(*small(), method="gd", max_time=1e-9)
    assert (fit.status, fit.iterations) == ("stopped", 0)


def test_early_stopping_restores_the_best_point():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(140, 35))
    y = X[:, 0] + rng.normal(size=140)
    fit = perpend.solve(X[:40], y[:40], method="gd", validation=(X[40:], y[40:]), patience=7)
    losses = fit.history["validation_loss"]
    assert (fit.status, fit.iterations) == ("stopped", losses.argmin() + 7)
    assert np.mean((fit.predict(X[40:]) - y[40:]) ** 2) / 2 == pytest.approx(losses.min())
    impatient = perpend.solve(X[:40], y[:40], method="gd", patience=2, min_gain=10)
    assert (impatient.status, impatient.iterations) == ("stopped", 2)


def test_a_table_can_hold_out_rows():
    fit = perpend.fit("price ~ .", HOUSES, method="gd", test_size=0.2, validation_size=0.1, seed=1)
    assert (fit.rows, fit.test.rows) == (360, 100)
    everything = (1 - fit.score(HOUSES)) * np.genfromtxt(HOUSES, delimiter=",")[1:, -1].var() * 500
    assert fit.rss + fit.test.rss + 80 * fit.history["validation_loss"][-1] == pytest.approx(
        everything
    )


def test_starts_and_seeds():
    X, y = small()
    exact = perpend.solve(X, y, intercept=True)
    assert perpend.solve(X, y, intercept=True, method="adam", start=exact).iterations == 0
    assert perpend.solve(X, y, intercept=True, method="adam", start=exact.coef).iterations == 0
    for options in ({"method": "gd", "start": "random"}, {"method": "sgd"}):
        a, b, c = (
            perpend.solve(X, y, seed=seed, **options).history["loss"][1] for seed in (1, 1, 2)
        )
        assert a == b != c


@pytest.mark.parametrize("where", ["callback", "constraints"])
def test_an_exception_of_the_users_comes_back_unchanged(where):
    error = KeyError("mine")

    def fail(_):
        raise error

    with pytest.raises(KeyError) as caught:
        perpend.solve(*small(), method="sgd", **{where: fail})
    assert caught.value is error


def test_progress_goes_to_standard_error(capsys):
    perpend.solve(*small(), method="gd", progress=True)
    assert capsys.readouterr().err.startswith("iteration 1: loss ")


@pytest.mark.parametrize("method", ["gd", "momentum", "minibatch", "sgd"])
def test_the_rate_finder_keeps_away_from_the_edge(method):
    X, y = regression(2, 400, 6)
    sweep = perpend.find_learning_rate(X, y, intercept=True, method=method)
    assert sweep.losses[-1] > 10 * sweep.losses[0] > 10 * sweep.losses.min()
    assert sweep.stable_rate / 50 < sweep.learning_rate <= sweep.stable_rate / 2
    if method == "gd":
        assert sweep.stable_rate == pytest.approx(2 / np.linalg.eigvalsh(np.corrcoef(X.T))[-1])
        assert (
            perpend.solve(X, y, intercept=True, method=GradientDescent(sweep.learning_rate)).status
            == "optimal"
        )


def test_compare():
    usual = perpend.compare("price ~ .", HOUSES, seed=1)
    assert len(usual) == 5
    assert (
        usual["direct"].test_r2 == perpend.fit("price ~ .", HOUSES, test_size=0.2, seed=1).test.r2
    )
    assert all(it.gap < 1e-3 and it.distance < 0.01 and it.test_r2 > 0.99 for it in usual.values())
    mine = perpend.compare(*small(), methods={"plain": "gd", "mine": GradientDescent(50)})
    assert [it.fit.status for it in mine.values()] == ["optimal", "diverged"]
    assert "largest stable rate" in str(mine)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"learning_rate": -1}, "learning_rate is -1; it must be finite and above 0"),
        ({"momentum": 1}, "momentum is 1; it must be at least 0 and below 1"),
        ({"batch_size": 0}, "batch_size is 0; it must be at least 1"),
        ({"batch_size": -3}, "batch_size is -3"),
        ({"direction": "up"}, 'direction is "up"'),
        ({"batch_size": 8, "step": "backtracking"}, "takes no batch_size"),
        ({"direction": "rmsprop", "momentum": 0.5}, "momentum needs"),
        ({"epsilon": 1e-6}, "need the direction rmsprop or adam"),
    ],
)
def test_bad_settings_name_the_value_and_the_rule(settings, words):
    with pytest.raises(ValueError, match=words):
        GradientDescent(**settings)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "cg", "lower": 0}, '"cg" takes no constraints'),
        ({"method": "coordinate", "sum_to": 1}, "no constraints but bounds"),
        (
            {"method": "coordinate", "intercept": True, "constraints": "Intercept >= 0"},
            "but bounds",
        ),
        ({"patience": 3}, "takes no stopping rule"),
        ({"method": "gd", "min_gain": 1}, "given with patience"),
        ({"method": "gd", "validation": (np.eye(2), [1, 2])}, "validation rows have 2 columns"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        perpend.solve(*small(), **options)


def test_keywords_adjust_a_method_as_its_object_does():
    X, y = regression(0, 100, 3)
    knobs = {"learning_rate": 0.01, "batch_size": 8, "momentum": 0.5, "decay": 0.1}
    found = perpend.solve(X, y, stop_loss=5, **knobs)
    expected = perpend.solve(X, y, stop_loss=5, method=perpend.GradientDescent(**knobs))
    assert np.array_equal(found.coef, expected.coef)
    with pytest.raises(ValueError, match="takes no gradient settings"):
        perpend.solve(X, y, method="direct", learning_rate=0.1)
    with pytest.raises((TypeError, ValueError), match=r"learning_rate|method"):
        perpend.curve_fit("y ~ a*x", {"x": y, "y": y}, start={"a": 0}, learning_rate=0.1)


@pytest.mark.parametrize("options", [{"lower": -5}, {"sum_to": 3, "l1": 0.01}], ids=str)
@pytest.mark.parametrize("limit", [None, 10])
def test_the_exact_finish_of_admm_does_not_undo_early_stopping(options, limit):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(240, 30))
    y = X[:, 0] + 2 * rng.normal(size=240)
    early = {"validation": (X[40:], y[40:]), "patience": 1000, "max_iter": limit}
    fit = perpend.solve(X[:40], y[:40], method="admm", **early, **options)
    losses = fit.history["validation_loss"]
    assert (fit.status, len(losses)) == ("stopped", fit.iterations + 1)
    assert np.mean((fit.predict(X[40:]) - y[40:]) ** 2) / 2 == pytest.approx(losses.min())
    same = perpend.solve(X, y, method="admm", validation=(X, y), patience=1000, lower=0)
    assert same.status == "optimal"


@pytest.mark.parametrize("tol", [1e-9, 1e-10, 1e-12])
def test_any_tol_that_a_noisy_run_misses_is_reported(tol):
    with pytest.warns(perpend.ConvergenceWarning):
        fit = perpend.solve(*regression(0, 200, 3), method="sgd", tol=tol, max_iter=40)
    assert (fit.status, fit.optimality < 5e-4) == ("max_iterations", True)


def test_a_callback_stops_every_target():
    X, y = small()
    seen = []
    fit = perpend.solve(X, np.c_[y, -y, y], method="gd", callback=lambda it: not seen.append(it))
    assert (fit.status, len(seen)) == ("stopped", 1)


@unsolved_on_purpose
@pytest.mark.parametrize("size", [22, 2**40])
def test_a_batch_of_all_rows_is_averaged_on_request(size):
    X, y = small()
    method = GradientDescent(0.1, batch_size=size, scale=False, average=True)
    mean = 0
    for epoch, iterate in enumerate(textbook(X, y, method, 5), 1):
        mean += 4 / (epoch + 3) * (iterate - mean)
    fit = perpend.solve(X, y, intercept=True, method=method, max_iter=5)
    assert_close(np.r_[fit.coef, fit.intercept], mean)
