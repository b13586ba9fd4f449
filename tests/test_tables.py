"""Data frames, workbooks, pipes, and public files as their authors saved them."""

import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import perpend
from support import COMMAND, HOUSES, PATIENCE, assert_close, command, command_fit, shared

BENZENE = "`C6H6(GT)` ~ T + RH + AH"


@pytest.mark.parametrize(
    ("name", "formula", "options", "rows", "r2"),
    [
        ("winequality-red.csv", "quality ~ .", {}, 1_599, 0.3605517030),
        ("AirQualityUCI.csv", BENZENE, {}, 9_357, 0.9701958162),
        ("AirQualityUCI.csv", BENZENE, {"missing": -200}, 8_991, 0.0442486161),
        ("Auto.csv", "mpg ~ horsepower", {}, 392, 0.6059482579),
        ("Advertising.csv", "Sales ~ .", {}, 200, 0.8972106382),
        (
            "real-estate-valuation.xlsx",
            "`Y house price of unit area` ~ . - No",
            {},
            414,
            0.5823850448,
        ),
        ("china-income-gbk.csv", "Y ~ X", {"header_row": 5}, 31, 0.9763897980),
    ],
)
def test_public_files(name, formula, options, rows, r2):
    path = shared(f"data/messy/{name}")
    fit = perpend.fit(formula, path, **options)
    assert (fit.rows, fit.r2) == (rows, pytest.approx(r2, abs=1e-10))
    assert fit.score(path, **options) == pytest.approx(r2, abs=1e-10)
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    assert command_fit(formula, path, *flags)["coefficients"] == fit.coefficients


@pytest.fixture(scope="module")
def houses():
    """The example, with a category, a flag, and gaps."""
    frame = pd.read_csv(HOUSES)
    frame["zone"] = np.resize(["Inland", "Côte", "Near bay"], len(frame))
    frame["pool"] = frame.index % 4 == 0
    frame.loc[3, "area"] = frame.loc[5, "zone"] = None
    return frame


@pytest.fixture(scope="module")
def clean(houses, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "houses.csv"
    houses.to_csv(path, index=False)
    return perpend.fit("price ~ .", path)


def assert_same(fit, clean):
    assert (list(fit.coefficients), fit.rows, fit.rows_dropped) == (
        list(clean.coefficients),
        498,
        2,
    )
    assert_close(fit.coef, clean.coef, 1e-12)


FRAMES = {
    "pandas": lambda frame: frame,
    "pandas, with an index": lambda frame: frame.set_index(frame.index.rename("n") ** 2),
    "pandas, nullable": lambda frame: frame.convert_dtypes(),
    "pandas, on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda frame: frame.astype(object),
    "pandas, categorical": lambda frame: frame.astype({"zone": "category", "age": "uint8"}),
    "pandas, strided": lambda frame: frame.loc[frame.index.repeat(2)].iloc[::2],
    "dict": lambda frame: frame.to_dict("list"),
    "Polars": pl.from_pandas,
    "Polars, categorical": lambda frame: pl.from_pandas(frame).cast({"zone": pl.Categorical}),
    "Polars, lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow": pa.table,
    "Arrow stream": lambda frame: pa.table(frame).to_reader(max_chunksize=7),
}


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_a_frame_is_read_like_its_file(houses, clean, convert):
    assert_same(perpend.fit("price ~ .", convert(houses)), clean)
    shuffled = houses[houses.columns[::-1]]
    predictions = clean.predict(convert(shuffled))
    assert np.flatnonzero(np.isnan(predictions)).tolist() == [3, 5]
    assert np.nansum((houses.price - predictions) ** 2) == pytest.approx(clean.rss, rel=1e-10)
    assert clean.score(convert(shuffled)) == pytest.approx(clean.r2, rel=1e-12)


WRITERS = {
    "index.csv": lambda frame, path: frame.to_csv(path),
    "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "unicode.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "quoted.csv.gz": lambda frame, path: frame.to_csv(path, quoting=csv.QUOTE_ALL),
    "index.parquet": lambda frame, path: frame.set_axis(frame.index**2).to_parquet(path),
    "lz4.parquet": lambda frame, path: frame.to_parquet(path, compression="lz4"),
    "gzip.parquet": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "offset.xlsx": lambda frame, path: frame.to_excel(path, startrow=3, startcol=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_other_tools_write(houses, clean, name, tmp_path):
    WRITERS[name](houses, tmp_path / name)
    assert_same(perpend.fit("price ~ .", tmp_path / name), clean)
    piped = subprocess.run(
        [COMMAND, "fit", "price ~ .", "-", "--json"],
        input=(tmp_path / name).read_bytes(),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert json.loads(piped.stdout)["coefficients"] == pytest.approx(clean.coefficients, rel=1e-10)


def test_several_files_are_one_table(houses, clean, tmp_path):
    parts = [tmp_path / name for name in ("part-2.xlsx", "part-10.parquet")]
    houses[:200].to_excel(parts[0], index=False)
    houses[200:][houses.columns[::-1]].to_parquet(parts[1])
    assert_same(perpend.fit("price ~ .", parts), clean)
    assert command_fit("price ~ .", *parts)["rows"] == 498
    np.testing.assert_allclose(clean.predict(tmp_path), clean.predict(houses), rtol=1e-12)
    refused = command("fit", "price ~ .", tmp_path, "-o", parts[1])
    assert "it is the data file" in refused.stderr


def test_folders_such_as_spark_writes_are_columns(houses, clean, tmp_path):
    houses.to_parquet(tmp_path, partition_cols=["zone", "bedrooms"])
    fit = perpend.fit("price ~ .", tmp_path)
    assert fit.coefficients == pytest.approx(clean.coefficients, rel=1e-10)
    assert (fit.rows, fit.rows_dropped) == (498, 2)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def line(slope):
    return [["x", "y"], [0, 0], [1.125, 1.125 * slope]]


def test_a_sheet_is_found_or_asked_for(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["Version", 2]], Data=line(2))
    assert_close(perpend.fit("y ~ x", path).coef, [2])
    assert_close(perpend.fit("y ~ x", path, decimal=",").coef, [2])
    workbook(path, May=line(2), June=line(3))
    with pytest.raises(ValueError, match=r'set sheet \(--sheet\) to "May" or "June"'):
        perpend.fit("y ~ x", path)
    for sheet in ("june", 2):
        assert_close(perpend.fit("y ~ x", path, sheet=sheet).coef, [3])
    with pytest.raises(ValueError, match='no sheet "July"'):
        perpend.fit("y ~ x", path, sheet="July")
    with pytest.raises(ValueError, match="does not apply to a workbook"):
        perpend.fit("y ~ x", path, separator=";")


def test_a_bad_cell_is_named_by_its_row_in_the_sheet(tmp_path):
    rows = [
        ["Title"],
        [],
        ["x", "note\n(free)", "y"],
        [0, 'a\n"b"', 0],
        [1, None, 2],
        [2, None, "oops"],
    ]
    with pytest.raises(ValueError, match=r"a\.xlsx, row 6, column `y`"):
        perpend.fit("y ~ x", workbook(tmp_path / "a.xlsx", Data=rows))


def test_damage_that_only_a_checksum_shows_is_refused(tmp_path):
    path, stored = workbook(tmp_path / "a.xlsx", Data=line(2)), io.BytesIO()
    with zipfile.ZipFile(path) as packed, zipfile.ZipFile(stored, "w") as plain:
        for name in packed.namelist():
            plain.writestr(name, packed.read(name))
    text = gzip.compress(b"x,y\n0,0\n1,2.25\n", compresslevel=0)
    columns = pa.BufferOutputStream()
    frame = pd.DataFrame({"x": [0, 1], "y": ["0", "2.25"]})
    frame.to_parquet(columns, compression=None, write_page_checksum=True)
    for intact in (stored.getvalue(), text, columns.getvalue().to_pybytes()):
        path.write_bytes(intact.replace(b"2.25", b"2.26"))
        with pytest.raises(ValueError, match=r"a\.xlsx: the file is damaged"):
            perpend.fit("y ~ x", path)


def test_a_stream_that_fails_is_never_fitted(houses):
    def batches():
        yield from pa.table(houses).to_batches(100)
        raise OSError("the connection was lost")

    stream = pa.RecordBatchReader.from_batches(pa.table(houses).schema, batches())
    with pytest.raises(ValueError, match="the connection was lost"):
        perpend.fit("price ~ .", stream)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_dates_get_advice(houses, convert):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(houses.index % 3, "D")
    frame = convert(houses.assign(sold=days))
    with pytest.raises(ValueError, match='leave it out with "- sold"'):
        perpend.fit("price ~ .", frame)
    assert "sold[2024-01-03]" in perpend.fit("price ~ C(sold)", frame).coefficients


def test_masked_and_declared_values_are_missing():
    x = np.ma.array([0, 1, 2, 3], mask=[0, 0, 1, 0])
    fit = perpend.fit("y ~ x", {"x": x, "y": np.float32([1, 3, 0, -99.9])}, missing=[-99.9, "-"])
    assert (fit.rows, fit.rows_dropped) == (2, 2)
    assert_close(fit.coef, [2])


def test_pandas_needs_no_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import pandas, perpend
        frame = pandas.DataFrame({"f": ["a", "b"], "y": [1, 3]})
        print(round(perpend.fit("y ~ f", frame).coefficients["f[b]"], 9))
    """
    assert subprocess.check_output([sys.executable, "-c", script], timeout=PATIENCE).split() == [
        b"2.0"
    ]


def test_bad_arguments(clean):
    with pytest.raises(ValueError, match="its type is ndarray"):
        perpend.fit("y ~ .", np.eye(2))
    with pytest.raises(ValueError, match="all of one length"):
        perpend.fit("y ~ x", {"x": [1, 2], "y": [1]})
    with pytest.raises(ValueError, match="missing applies to tables"):
        clean.predict(np.ones((1, len(clean.coef))), missing=0)
    with pytest.raises(TypeError, match="seperator"):
        perpend.fit("price ~ .", HOUSES, seperator=";")


def test_predict_keeps_columns(houses, clean, tmp_path):
    model, data = tmp_path / "model.json", tmp_path / "new.parquet"
    clean.save(model)
    houses.to_parquet(data)
    kept = pd.read_csv(io.StringIO(command("predict", model, "--keep", data).stdout))
    pd.testing.assert_frame_equal(kept, houses.assign(prediction=clean.predict(houses)))
    some = command("predict", model, data, "--keep=zone,age").stdout
    assert some.startswith("zone,age,prediction\nInland,8,")


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_large_unsigned_identifiers_stay_apart(frame):
    ids = np.array([0, 1, 2] * 2, np.uint64) + np.uint64(2**63)
    fit = perpend.fit("y ~ C(id) + 0", frame({"id": ids, "y": np.array([1.0, 2, 3] * 2)}))
    assert fit.coefficients == pytest.approx({f"id[{2**63 + k}]": k + 1 for k in range(3)})
