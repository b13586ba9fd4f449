"""The worked examples run, and recover the truth that their data was made from."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from support import REPOSITORY


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def script(name, *outputs):
        names = runpy.run_path(str(REPOSITORY / "examples" / f"{name}.py"))
        assert {path.name for path in tmp_path.iterdir()} >= set(outputs)
        return SimpleNamespace(**names)

    return script


def test_house_prices(run):
    it = run("house_prices", "rates.svg", "methods.svg", "early-stopping.svg", "houses.html")
    assert [result.gap < 1e-3 for result in it.results.values()] == [True] * 4
    assert it.early.status == "stopped"
    assert it.early.test.rmse < 1.05 * it.fit.test.rmse
    assert it.diagnosis.findings == []
    for name, truth in {"area": 2.5, "bedrooms": 5, "age": -1, "distance": -3, "green": 10}.items():
        assert abs(it.fit.coefficients[name] - truth) < 3 * it.fit.std_errors[name]


def test_bounded_line(run):
    it = run("bounded_line", "contour.svg")
    expected = lsq_linear(np.c_[np.ones(40), it.x], it.points["y"], (0, [np.inf, 2]), "bvls").x
    assert list(it.fit.coefficients.values()) == pytest.approx(expected, abs=1e-4)
    assert it.fit.coefficients["x"] == 2


def test_portfolio(run):
    it = run("portfolio", "caps.svg", "drift.svg")
    assert it.fit.coefficients == pytest.approx(it.TRUTH, abs=0.03)
    always_held = [name for name, share in it.stability.nonzero.items() if share == 1]
    assert always_held == ["bonds", "value", "growth"]


def test_unmixing(run):
    it = run("unmixing", "components.svg")
    assert np.abs(it.fit.coef - it.shares).mean() < 0.002
    assert it.likeness.min() > 0.999
