"""Tables with many levels or more rows than are kept in memory, against the same arrays."""

import subprocess

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import perpend
from perpend import GradientDescent
from support import COMMAND, HOUSES, assert_close


def panel(rows, levels, is_sorted=False):
    """A table, and the design of `y ~ x + year + C(id)`."""
    rng = np.random.default_rng(0)
    ids = (np.sort if is_sorted else rng.permutation)(np.arange(rows) % levels)
    x, year, w = rng.normal(size=rows), rng.integers(2000, 2020, rows), rng.uniform(1, 2, rows)
    y = 2 * x + 0.1 * year + rng.normal(size=levels)[ids] + rng.normal(size=rows)
    indicators = sparse.csr_array((np.ones(rows), ids, np.arange(rows + 1)))[:, 1:]
    design = sparse.hstack([np.c_[x, year], indicators], format="csr")
    return pl.DataFrame({"x": x, "year": year, "id": ids, "w": w, "y": y}), design


FORMULA = "y ~ x + year + C(id)"


def test_a_hundred_thousand_levels_match_the_within_estimator(tmp_path):
    table, design = panel(300_000, 100_000)
    table.write_csv(tmp_path / "panel.csv")
    fit = perpend.fit(FORMULA, tmp_path / "panel.csv")
    within = table.select(pl.col(it) - pl.col(it).mean().over("id") for it in ("x", "year", "y"))
    slopes, (rss,), *_ = np.linalg.lstsq(within[:, :2].to_numpy(), within["y"].to_numpy())
    assert (fit.status, len(fit.coef)) == ("optimal", 100_001)
    assert fit.rss == pytest.approx(rss, rel=1e-10)
    assert_close(fit.coef[:2], slopes, 1e-8)
    fit.save(tmp_path / "model.json")
    assert np.array_equal(perpend.load(tmp_path / "model.json").predict(table), fit.predict(design))


@pytest.mark.parametrize("rows", [3000, 200_000])
def test_some_hundreds_of_levels_are_solved_exactly(rows):
    table, design = panel(rows, 300, is_sorted=True)
    fit = perpend.fit(FORMULA, table, weights="w")
    same = perpend.solve(design, table["y"], weights=table["w"], intercept=True)
    assert (fit.status, fit.method, fit.rank) == ("optimal", "direct", 302)
    assert_close(fit.coef, same.coef, 1e-12)


@pytest.mark.parametrize("levels", [200, 2500])
def test_held_out_rows_and_folds_of_a_wide_model(levels):
    table, design = panel(10_000, levels)
    options = {"l2": [1, 0.1, 0.001], "standardize": True, "lower": -0.5}
    found = perpend.cross_validate(FORMULA, table, **options)
    same = perpend.cross_validate(design, table["y"], intercept=True, **options)
    assert_close(found.errors, same.errors, 1e-5)
    fit = perpend.fit(FORMULA, table, test_size=0.25, l2=0.1)
    residuals = fit.predict(table) - table["y"].to_numpy()
    assert (fit.rows, fit.test.rows) == (7500, 2500)
    assert fit.rss + fit.test.rss == pytest.approx(residuals @ residuals)


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    """Its rows take several windows."""
    rng, path = np.random.default_rng(1), tmp_path_factory.mktemp("tall") / "tall.parquet"
    X = rng.normal(3, 1, (230_000, 20)) * np.logspace(-1, 1, 20)
    y = X @ rng.normal(size=20) + rng.normal(size=len(X))
    pl.DataFrame(X).with_columns(y=y).write_parquet(path, compression="uncompressed")
    return path, X, y


@pytest.mark.filterwarnings("ignore")
def test_batches_in_file_order_cross_the_windows(tall):
    path, X, y = tall
    method = GradientDescent(0.01, batch_size=777, shuffle=False, momentum=0.5)
    fit = perpend.fit("y ~ .", path, method=method, max_iter=2)
    same = perpend.solve(X, y, intercept=True, method=method, max_iter=2)
    assert_close(fit.history["loss"], same.history["loss"], 1e-12)
    assert_close(fit.coef, same.coef, 1e-11)


@pytest.mark.parametrize("method", ["sgd", "minibatch", "svrg"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_stochastic_methods_stream_a_table(is_sorted, method, tall):
    path, X, y = tall
    table = pl.read_parquet(path).sort("y") if is_sorted else path
    fit = perpend.fit("I(y + 0) ~ . - y", table, method=method, lower=-1)
    assert fit.status == ("optimal" if method == "svrg" else "stopped")
    exact = perpend.solve(X, y, intercept=True, lower=-1)
    assert fit.objective == pytest.approx(exact.objective, rel=1e-3)


def test_a_file_that_changes_between_passes_is_an_error(tall, tmp_path):
    path = tmp_path / "copy.parquet"
    path.write_bytes(tall[0].read_bytes())
    with pytest.raises(ValueError, match=r"copy\.parquet: the file changed"):
        perpend.fit("y ~ .", path, method="svrg", callback=lambda _: path.write_text("") is None)


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_pipe_is_refused_where_it_would_be_read_again(is_wide):
    text = panel(12_000, 6000)[0].write_csv() if is_wide else HOUSES.read_text()
    job = [FORMULA, "-"] if is_wide else ["price ~ .", "-", "--method", "sgd"]
    done = subprocess.run([COMMAND, "fit", *job], input=text, capture_output=True, text=True)
    assert done.returncode == 2
    assert "a pipe or a stream" in done.stderr
    assert "a file" in done.stderr


@pytest.mark.parametrize(
    "options",
    [{}, {"lower": 0, "l1": 0.1}, {"method": "nesterov"}, {"method": "sgd"}, {"weights": "w"}],
    ids=str,
)
@pytest.mark.parametrize("shape", [(40_000, 90), (30, 50)], ids=str)
def test_a_frame_of_numbers_is_the_same_as_its_array(shape, options):
    rng = np.random.default_rng(2)
    X, w = rng.normal(1, 1, shape), rng.integers(0, 3, shape[0])
    y = X[:, 0] + rng.normal(size=len(X))
    frame = pl.DataFrame(X).with_columns(y=y, w=w)
    options = options | {"l2": 0.1, "standardize": True}
    fit = perpend.fit("y ~ . - w", frame, **options)
    same = perpend.solve(
        X, y, intercept=True, **options | {"weights": options.get("weights") and w}
    )
    assert (fit.status, fit.rows) == (same.status, same.rows)
    assert_close(fit.coef, same.coef, 1e-4 if "method" in options else 1e-10)
