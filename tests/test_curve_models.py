"""Curves on tables and on the command line: reading, saving, predicting, and refusals."""

import json
import os
import pickle
import signal
import threading

import numpy as np
import polars as pl
import pytest

import perpend
from support import REPOSITORY, assert_close, command, write_csv
from test_curves import DATA, DECAY, START, X, Y, decay, fit_formula, fit_function

START_FLAG = "--start=a=1,b=1,c=0"


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "decay.csv", note=["text"] * 60, x=X, y=Y)


def test_every_kind_of_table_gives_one_answer(table):
    for data in table, pl.DataFrame(DATA), pl.DataFrame(DATA).to_pandas():
        assert list(perpend.curve_fit(DECAY, data, start=START).coef) == list(fit_formula().coef)


def test_incomplete_rows_are_dropped_and_counted(tmp_path):
    path = write_csv(tmp_path / "gaps.csv", X=[*X, "", -200, 1], Y=[*Y, 1, 1, "NA"])
    fit = perpend.curve_fit(DECAY, path, start=START, missing=-200)
    assert (fit.rows, fit.rows_dropped) == (60, 3)
    assert list(fit.coef) == list(fit_formula().coef)
    assert list(np.isnan(fit.predict(path)[-3:])) == [True, True, False]


def test_predictions_and_scores():
    for fit, rows in (fit_formula(), {"x": X}), (fit_formula(), X), (fit_function(), X):
        assert_close(fit.predict(rows), decay(X, *fit.coef), 1e-15)
        assert_close(fit.score(X, Y), fit.r2, 1e-13)
    assert_close(fit_formula().score(DATA), fit_formula().r2, 1e-13)


def test_a_saved_curve_is_the_same_curve(tmp_path):
    data = {"the x": X, "z": X**2, "y": Y}
    formula = "log(y/pi) ~ log(a*exp(-b*`the x`) + c) + d*sin(pi*z)"
    fit = perpend.curve_fit(formula, data, start=START, fixed={"d": 0.01}, upper={"b": 1})
    fit.save(tmp_path / "curve.json")
    for copy in perpend.load(tmp_path / "curve.json"), pickle.loads(pickle.dumps(fit)):
        assert copy.summary() == fit.summary()
        assert copy.score(data) == fit.score(data) == pytest.approx(fit.r2)
        np.testing.assert_array_equal(copy.covariance, fit.covariance)
        np.testing.assert_array_equal(copy.predict(data), fit.predict(np.c_[X, X**2]))


def test_a_function_pickles_but_is_not_saved(tmp_path):
    fit = fit_function()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(X), fit.predict(X))
    with pytest.raises(ValueError, match="only a formula can be saved"):
        fit.save(tmp_path / "curve.json")


# Written by version 0.1.0. It must open unchanged in every release.
VERSION_1 = REPOSITORY / "tests" / "curve-v1.json"


def test_a_version_1_file_still_predicts():
    fit = perpend.load(VERSION_1)
    assert_close(
        fit.predict({"dose": [1, 3, None]})[:2], fit.coef[0] / (1 + fit.coef[1] / np.r_[1, 3])
    )
    assert fit.coefficients == pytest.approx({"top": 4, "half": 1}, rel=0.1)
    assert_close(np.diag(fit.covariance) ** 0.5, list(fit.std_errors.values()))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("version", 2, "from a newer Perpend"),
        ("parameters", ["top"], "do not match"),
        ("parameters", ["top", "top"], "do not match"),
        ("covariance", [1.0], "do not match"),
        ("expression", "top*other", "does not match"),
        ("expression", None, "does not match"),
        ("expression", "top*(", "damaged"),
        ("model", {}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, key, value, words):
    path = tmp_path / "curve.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | {key: value}))
    with pytest.raises(ValueError, match=words):
        perpend.load(path)


def test_the_command_fits_saves_and_predicts(table, tmp_path):
    flags = ["--start", "a=1,b=1", "--fixed", "c=0.5", "--upper", "b=1.2", "--lower", "-1"]
    done = command("curve", DECAY, table, *flags, "-o", tmp_path / "m.json", "--json", "--history")
    found, fit = json.loads(done.stdout), fit_formula(fixed={"c": 0.5}, upper={"b": 1.2}, lower=-1)
    assert (done.returncode, found["status"], found["rows"]) == (0, "optimal", 60)
    assert found["coefficients"] == fit.coefficients
    assert found["std_errors"] == {"a": fit.std_errors["a"], "b": None, "c": None}
    assert found["covariance"] == fit.covariance.tolist()
    assert found["history"]["loss"][-1] == fit.objective
    assert command("curve", DECAY, table, *flags).stdout == fit.summary()
    heading, *predictions = command("predict", tmp_path / "m.json", table).stdout.split()
    assert (heading, list(map(float, predictions))) == ("prediction", list(fit.predict(X)))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--start", "a=1,b=1"], 2, "no start for `c`"),
        (["--start", "a=1,b"], 2, "a name and a number"),
        ([START_FLAG, "--method", "adam"], 2, "levenberg-marquardt"),
        ([START_FLAG, "--max-iter", "1"], 3, "max_iterations"),
        ([START_FLAG, "-c", "a >= 2", "-c", "a + c <= 1", "--fixed", "c"], 4, "c is fixed"),
    ],
)
def test_exit_codes(table, flags, code, words):
    done = command("curve", DECAY, table, *flags)
    assert done.returncode == code
    assert words in done.stderr


def test_nan_at_the_start_names_the_row(tmp_path):
    path = write_csv(tmp_path / "t.csv", x=[5, "", 4, 1, 0], y=[1, 2, 3, 4, 5])
    with pytest.raises(ValueError, match=r"t.csv, line 5: .* the model is NaN .* where x is 1"):
        perpend.curve_fit("y ~ log(x - b)", path, start={"b": 2})
    with pytest.raises(ValueError, match=r"line 6: .* the derivative by `b` is NaN"):
        perpend.curve_fit("y ~ a*sqrt(x - b)", path, start={"a": 1, "b": 0})
    with pytest.raises(ValueError, match="at row 2"), np.errstate(all="ignore"):
        perpend.curve_fit(lambda x, b: np.log(x - b), [5, 4, 1], [1, 2, 3], start=[2])
    with pytest.raises(ValueError, match="line 5: the curve is not a finite number"):
        perpend.curve_fit("y ~ log(x - b)", {"x": [3, 4], "y": [0, 1]}, start={"b": 2}).predict(
            path
        )


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (DECAY, {"start": None}, "no start for `a`, `b`, `c`"),
        (DECAY, {"start": {"a": 1, "bb": 1, "c": 0}}, "no start for `b`.*nearest is `bb`"),
        (DECAY, {"start": START | {"d": 1}}, "there is no `d`"),
        (DECAY, {"start": START | {"b": np.nan}}, "`b` starts at NaN"),
        (DECAY, {"start": [1, 1, 0]}, "start must map names"),
        (DECAY, {"start": {"a": 1, "b": 1}, "fixed": ["c"]}, "`c` is fixed at no value"),
        (DECAY, {"start": START | {"b": -100}}, "too large to square"),
        (DECAY, {"lower": {"d": 0}}, "no coefficient `d`"),
        (DECAY, {"lower": {"a": np.nan}}, "must be finite"),
        (DECAY, {"lower": [0, 0]}, "lower has 2 values"),
        (DECAY, {"constraints": "norm2(*) <= 1"}, "only bounds and linear"),
        (DECAY, {"method": "gd"}, "levenberg-marquardt"),
        (DECAY, {"starts": 0}, "starts is 0"),
        (DECAY, {"spread": 1}, "spread without starts"),
        (DECAY, {"patience": 3}, "takes no stopping rule"),
        (DECAY, {"l2": 1}, "takes no l2"),
        (DECAY, {"jacobian": decay}, "takes no jacobian"),
        (DECAY, {"weights": X}, "must name a column"),
        ("y/a ~ b*x + c", {}, "`a` is left of `~`"),
        ("z ~ a + b*x + c", {}, "no column is named `z`"),
        ("log(y - 1) ~ a + b*x + c", {}, "row .* is not a finite number"),
        ("y*1e-200 ~ a + b*x + c", {}, "change its unit"),
        ("a*x + b + c", {}, "expected `~`"),
        ("y ~ gamma(a*x) + b + c", {}, "no such function"),
        ("y ~ x", {"start": {}}, "number of parameters is 0"),
    ],
)
def test_bad_input_is_named(formula, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        perpend.curve_fit(formula, DATA, **{"start": START} | options)


@pytest.mark.parametrize(
    ("function", "y", "options", "words"),
    [
        (decay, Y, {"start": [1, 1]}, "no start for the function's parameter `c`"),
        (decay, Y[1:], {}, "has 60 values, but needs 59"),
        (decay, Y * np.nan, {}, "y has NaN at row 0"),
        (decay, Y, {"weights": -X}, "weight of row 1"),
        (decay, Y, {"jacobian": lambda *_: np.ones((3, 60))}, r"needs \[60, 3\]"),
        (decay, None, {}, "takes x and y"),
        (lambda x, a, b, c: x * 1j, Y, {}, "real numbers"),
    ],
)
def test_a_bad_function_is_named(function, y, options, words):
    with pytest.raises(ValueError, match=words):
        perpend.curve_fit(function, X, y, **{"start": START} | options)


def test_an_exception_in_the_function_arrives_unchanged():
    problem = KeyError("mine")

    def failing(x, a):
        if a != 1:
            raise problem
        return x

    with pytest.raises(KeyError) as raised:
        perpend.curve_fit(failing, X, Y, start=[1])
    assert raised.value is problem


def test_ctrl_c_ends_a_long_fit():
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit_formula(starts=10**12)
