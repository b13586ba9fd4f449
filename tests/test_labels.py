"""A data frame that is given as an array keeps its names, and later ones are matched by them."""

import io
import json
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


FRAME, ROW = pd.DataFrame(COLUMNS), {"c": 1.0, "a": 0.0, "b": 2.0}
SERIES, IN_ORDER = pd.Series(ROW), [0.0, 2.0, 1.0]


@pytest.mark.parametrize(
    "stated",
    [
        lambda row, rows: {"A_eq": rows, "b_eq": [7]},
        lambda row, rows: {"A_ub": row, "b_ub": [-70]},
        lambda row, rows: {"constraints": perpend.Affine(rows, [7])},
        lambda row, rows: {"constraints": perpend.HalfSpace(row, -70)},
        lambda row, rows: {"constraints": perpend.Box(lower=row)},
        lambda row, rows: {"constraints": perpend.Box(-1, row)},
        lambda row, rows: {"constraints": perpend.Soft(perpend.Box(row, row), 1e3)},
    ],
)
def test_labelled_constraints_go_by_name(stated):
    labelled = stated(SERIES, pd.DataFrame([ROW]))
    expected = perpend.solve(X, y, **stated(IN_ORDER, [IN_ORDER])).coef
    assert_close(perpend.solve(FRAME, y, **labelled).coef, expected)
    assert_close(perpend.fit("y ~ . + 0", COLUMNS | {"y": y}, **labelled).coef, expected)
    by_position = stated(SERIES.to_numpy(), [SERIES.to_numpy()])
    assert_close(perpend.solve(X, y, **labelled).coef, perpend.solve(X, y, **by_position).coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"A_eq": pd.DataFrame({"p": [1], "q": [1], "r": [1]}), "b_eq": [1]}, "no coefficient `p`"),
        ({"A_eq": pd.Series([1, 2, 3], list("aab")), "b_eq": [1]}, "repeated"),
        ({"constraints": perpend.Box(IN_ORDER, SERIES)}, "same labels"),
        ({"constraints": perpend.Box(SERIES, on=["a", "b", "c"])}, "leave out on"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        perpend.solve(FRAME, y, **options)


@pytest.mark.parametrize("name", ["b c", "b*", "b`c", "2 + 2"])
def test_a_name_in_an_option_is_taken_as_it_is(name):
    frame = pd.DataFrame(X, columns=["a", name, "b2"])
    for by_name, by_position in [
        ({"l2": 9, "penalty_weights": {name: 0}}, {"l2": 9, "penalty_weights": [1, 0, 1]}),
        ({"lower": {name: 50}}, {"lower": [-np.inf, 50, -np.inf]}),
        ({"constraints": perpend.Box(50, on=name)}, {"constraints": perpend.Box(50, on=[1])}),
    ]:
        expected = perpend.solve(X, y, **by_position).coef
        assert_close(perpend.solve(frame, y, **by_name).coef, expected)


def test_a_name_that_is_no_coefficient_is_a_pattern():
    fit = perpend.solve(pd.DataFrame(X, columns=["a", "b1", "b2"]), y, lower={"b*": 50})
    assert_close(fit.coef, perpend.solve(X, y, lower=[-np.inf, 50, 50]).coef)


def test_the_checkpoint_of_a_table_matches_columns_by_name(tmp_path):
    table = write_csv(tmp_path / "rows.csv", **COLUMNS, y=y)
    command("online", "y ~ . + 0", table, "--checkpoint", tmp_path / "state")
    online = perpend.Online.load(tmp_path / "state")
    assert_close(online.predict(pd.DataFrame(TURNED)), PLAIN.predict(X))
    online.update(pd.DataFrame(TURNED), y)
    assert_close(online.coef, PLAIN.coef)


def test_a_fit_of_a_formula_matches_a_frame_beside_y_by_name():
    fit = perpend.fit("y ~ .", COLUMNS | {"y": y})
    assert fit.diagnose(pd.DataFrame(TURNED), y).training.r2 == pytest.approx(fit.r2)
    found = fit.diagnose(X, y, test=(pd.DataFrame(TURNED), y))
    assert found.test.r2 == pytest.approx(fit.r2)


def test_summaries_name_columns_and_targets(tmp_path):
    V = pd.DataFrame(np.abs(X), columns=["red", "green", "blue"])
    assert "green" in perpend.nmf(V, 1).summary()
    targets = {"north": y, "south": -y}
    assert "south" in perpend.solve(X, pd.DataFrame(targets)).summary()
    files = write_csv(tmp_path / "x.csv", **COLUMNS), write_csv(tmp_path / "y.csv", **targets)
    assert "south" in command("solve", *files, "-o", tmp_path / "m.json").stdout
    assert "south" in perpend.load(tmp_path / "m.json").summary()
    assert json.loads(command("solve", *files, "--json").stdout)["targets"] == list(targets)
    predicted = command("predict", tmp_path / "m.json", files[0])
    assert predicted.stdout.startswith("prediction_north,prediction_south\n")


def test_limits_are_matched_to_the_labels_of_their_rows():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    rows = pd.DataFrame([[1, 0], [0, 1]], columns=["c", "a"], index=["r", "s"])
    totals = pd.Series({"s": 5, "r": 7})
    box = perpend.Box(pd.Series({"a": 5, "c": 7}), pd.Series({"c": 7, "a": 5}))
    each = [{"A_eq": rows, "b_eq": totals}, {"constraints": perpend.Affine(rows, totals)}]
    for options in [*each, {"constraints": box}]:
        assert perpend.solve(frame, y, **options).coef[[0, 2]].tolist() == [5, 7]
    with pytest.raises(ValueError, match="`r`"):
        perpend.solve(frame, y, A_eq=rows, b_eq=pd.Series({"s": 5, "t": 7}))
    for on in ["c", [2]]:
        held = perpend.Box(pd.Series({"c": 50}), on=on)
        assert perpend.solve(frame, y, constraints=held).coef[2] == 50
