"""Published data sets, against figures from independent solvers."""

import numpy as np
import pytest

import perpend
from support import assert_solved, command_fit, shared

DONORS = {
    "Utah": 0.393907861821,
    "Montana": 0.231840236437,
    "Nevada": 0.204922694423,
    "Connecticut": 0.109089597410,
    "New Hampshire": 0.045428949632,
    "Colorado": 0.014810660276,
}
STATES = "data/synthetic-control/prop99_pre1989_wide.csv"


def numbers(name):
    return np.loadtxt(shared(name), delimiter=",", skiprows=1)


def test_california_housing():
    path = shared("data/housing/california.csv")
    fit = perpend.fit("median_house_value ~ .", path)
    assert (fit.status, fit.rows, fit.rows_dropped) == ("optimal", 20_433, 207)
    assert fit.r2 == pytest.approx(0.6464638320, abs=1e-10)
    assert "ocean_proximity[INLAND]" in fit.coefficients
    assert command_fit("median_house_value ~ .", path)["coefficients"] == fit.coefficients


def assert_synthetic_california(status, rss, coefficients):
    assert status == "optimal"
    assert rss == pytest.approx(52.12958343287157, rel=1e-11)
    used = {state.strip("`"): share for state, share in coefficients.items() if share != 0}
    assert used == pytest.approx(DONORS, abs=1e-10)


def test_synthetic_control_from_the_command_line():
    simplex = ["-c", "* >= 0", "-c", "sum(*) == 1"]
    fit = command_fit("California ~ . - year + 0", shared(STATES), *simplex)
    assert_synthetic_california(fit["status"], fit["rss"], fit["coefficients"])


def test_synthetic_control_from_arrays():
    states = shared(STATES).read_text().splitlines()[0].split(",")[2:]
    sales = numbers(STATES)
    fit = perpend.solve(sales[:, 2:], sales[:, 1], lower=0, sum_to=1)
    assert_synthetic_california(fit.status, fit.rss, dict(zip(states, fit.coef, strict=True)))


@pytest.mark.parametrize(("sum_to", "rss"), [(None, 27.560494170467), (1, 182.31648776746)])
def test_jasper_ridge(sum_to, rss):
    endmembers = numbers("data/unmixing/jasper_endmembers.csv")
    pixels = numbers("data/unmixing/jasper_pixels_435.csv")
    fit = perpend.solve(endmembers, pixels, lower=0, sum_to=sum_to)
    assert_solved(fit, lower=0, sum_to=sum_to)
    assert fit.rss.sum() == pytest.approx(rss, rel=1e-11)
    assert np.sum((pixels - endmembers @ fit.coef) ** 2) == pytest.approx(rss, rel=1e-11)
