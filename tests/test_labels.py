"""A data frame that is given as an array keeps its names, and later ones are matched by them."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import perpend
from support import assert_close, command, regression, write_csv

X, y = regression(0, 80, 3)
COLUMNS = dict(zip("abc", X.T, strict=True))
TURNED = {name: COLUMNS[name] for name in "cab"}
PLAIN = perpend.solve(X, y)
each_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@each_frame
def test_a_fit_matches_columns_by_name(frame, tmp_path):
    perpend.solve(frame(COLUMNS), y).save(tmp_path / "model.json")
    fit = perpend.load(tmp_path / "model.json")
    assert list(fit.coefficients) == ["a", "b", "c"]
    for rows in [frame(TURNED), X]:
        assert_close(fit.predict(rows), PLAIN.predict(X))
        assert fit.score(rows, y) == pytest.approx(PLAIN.r2)
    with pytest.raises(ValueError, match="no column `b`"):
        fit.predict(frame({"a": y, "c": y, "d": y}))


@each_frame
@pytest.mark.parametrize("kind", [perpend.Digest, perpend.Online])
def test_a_stream_matches_columns_by_name(kind, frame):
    stream = kind()
    stream.update(frame(COLUMNS), y)
    stream = pickle.loads(pickle.dumps(stream))
    stream.update(frame(TURNED), y)
    assert stream.solve().coefficients == pytest.approx(dict(zip("abc", PLAIN.coef, strict=True)))


def test_a_single_row_and_a_merge_are_matched_too():
    ours, theirs = perpend.Digest(), perpend.Digest()
    ours.update(pd.DataFrame(COLUMNS)[:40], y[:40])
    ours.update(pd.DataFrame(TURNED).iloc[40], y[40])
    theirs.update(pd.DataFrame(TURNED)[41:], y[41:])
    assert_close((ours + theirs).solve().coef, PLAIN.coef)


def test_constraints_and_bounds_take_the_names():
    frame, expected = pd.DataFrame(COLUMNS), perpend.solve(X, y, upper=[np.inf, -9, 50])
    for upper in [{"c": 50, "b": -9}, pd.Series({"c": 50, "b": -9, "a": np.inf})]:
        assert_close(perpend.solve(frame, y, upper=upper).coef, expected.coef)
        assert_close(perpend.fit("y ~ . + 0", COLUMNS | {"y": y}, upper=upper).coef, expected.coef)
    trace = perpend.rolling(frame, y, window=80, constraints=["b <= -9"])
    assert_close(trace.coef[-1], expected.coef)
    with pytest.raises(ValueError, match="`d`"):
        perpend.solve(frame, y, lower={"d": 0})


def test_names_that_cannot_name_coefficients_are_left_alone():
    for columns in [[0, 1, 2], ["a", "a", "b"], ["a", "b", "Intercept"]]:
        fit = perpend.solve(pd.DataFrame(X, columns=columns), y)
        assert list(fit.coefficients) == ["x0", "x1", "x2"]


def test_components_match_columns_by_name(tmp_path):
    V = dict(zip(["a", "=b", "c"], np.abs(X.T), strict=True))
    turned = dict(reversed(V.items()))
    found = perpend.nmf(pd.DataFrame(V), 2)
    assert_close(found.transform(pd.DataFrame(turned)), found.transform(np.abs(X)))

    saved = tmp_path / "h.csv"
    command("nmf", write_csv(tmp_path / "v.csv", **V), "--rank", "2", "--save-h", saved)
    done = command("nmf", write_csv(tmp_path / "new.csv", **turned), "--transform", saved)
    assert_close(pd.read_csv(io.StringIO(done.stdout)).to_numpy(), found.W, 1e-6)


def test_the_command_takes_names_from_a_header(tmp_path):
    files = write_csv(tmp_path / "x.csv", **COLUMNS), write_csv(tmp_path / "y.csv", y=y)
    assert command("solve", *files, "-c", "a <= 99", "-o", tmp_path / "m.json").returncode == 0
    done = command("predict", tmp_path / "m.json", write_csv(tmp_path / "new.csv", **TURNED))
    assert_close(pd.read_csv(io.StringIO(done.stdout))["prediction"].to_numpy(), PLAIN.predict(X))


def test_a_column_of_labels_in_a_matrix_gets_advice_that_works(tmp_path):
    V, samples = {name: np.abs(x) for name, x in COLUMNS.items()}, [f"s{k}" for k in range(80)]
    refused = command("nmf", write_csv(tmp_path / "v.csv", sample=samples, **V), "--rank", "2")
    assert "leave its name empty" in refused.stderr
    unnamed = write_csv(tmp_path / "v.csv", **{"": samples}, **V)
    assert command("nmf", unnamed, "--rank", "2").returncode == 0
