"""`perpend solve` on MatrixMarket, svmlight and plain tables, as other tools write them."""

import gzip
import json

import numpy as np
import pytest
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

import perpend
from support import assert_close, command, shared

RNG = np.random.default_rng(0)
X = RNG.integers(-3, 4, (12, 5)) * (RNG.random((12, 5)) < 0.6) / 4
Y = RNG.normal(size=12)
COEF = np.linalg.lstsq(X, Y)[0]


def solve(*arguments):
    done = command("solve", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    return found | {"coef": np.array(list(found["coefficients"].values()))}


@pytest.fixture
def y_file(tmp_path):
    io.mmwrite(tmp_path / "y.mtx", Y[:, None])
    return tmp_path / "y.mtx"


@pytest.mark.parametrize(
    ("name", "residual"), [("well1033", 0.75215786916), ("illc1033", 0.7521578687)]
)
def test_harwell_boeing(name, residual):
    files = [shared(f"data/sparse/{name}{end}.mtx") for end in ("", "_rhs1")]
    found, fit = solve(*files), perpend.solve(*(io.mmread(it, spmatrix=False) for it in files))
    assert (found["status"], found["rank"], fit.status) == ("optimal", 320, "optimal")
    assert np.sqrt([found["rss"], *fit.rss]) == pytest.approx(residual, rel=1e-9)


SAVED_AS = {
    "as-written": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "old-mac": lambda text: text.replace("\n", "\r").encode(),
    "loose": lambda text: ("\n" + text.upper().replace("\n", " \n\n").replace(" ", "\t")).encode(),
    "no-last-line-end": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("kind", ["coordinate", "array", "svmlight", "table"])
def test_every_format_however_it_is_saved(kind, save, tmp_path, y_file):
    path = tmp_path / "X.mtx"
    if kind == "svmlight":
        dump_svmlight_file(X, Y, str(path), zero_based=False, comment="a title")
    elif kind == "table":
        np.savetxt(path, X)
    else:
        io.mmwrite(path, sparse.coo_array(X) if kind == "coordinate" else X)
    path.write_bytes(save(path.read_text()))
    assert_close(solve(path, *([] if kind == "svmlight" else [y_file]))["coef"], COEF, 1e-13)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric"])
def test_mirrored_matrices(symmetry, wrap, tmp_path, y_file):
    square = RNG.normal(size=(12, 12))
    square = square + square.T * (1 if symmetry == "symmetric" else -1)
    io.mmwrite(tmp_path / "X.mtx", wrap(square), symmetry=symmetry)
    assert_close(solve(tmp_path / "X.mtx", y_file)["coef"], np.linalg.solve(square, Y), 1e-10)


def test_patterns_repeats_and_fortran_exponents(tmp_path):
    (tmp_path / "X").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n2 2 3\n2 2\n1 1\n2 2"
    )
    (tmp_path / "y").write_text("%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 0.3D+01")
    assert list(solve(tmp_path / "X", tmp_path / "y")["coef"]) == [0, 1.5]


def test_the_options_of_arrays(tmp_path):
    weights = RNG.uniform(1, 2, 12)
    np.savetxt(tmp_path / "w", weights)
    dump_svmlight_file(X, Y, str(tmp_path / "X"), query_id=np.arange(12) // 3)
    flags = ["--intercept", "--lower", "-0.1", "--l2", "0.1", "-c", "x0 <= x1"]
    found = solve(tmp_path / "X", *flags, "--weights", tmp_path / "w", "-o", tmp_path / "model")
    options = {"lower": -0.1, "l2": 0.1, "constraints": "x0 <= x1", "weights": weights}
    fit = perpend.solve(X, Y, intercept=True, **options)
    assert_close(found["coef"], [fit.intercept, *fit.coef], 1e-12)
    assert_close(perpend.load(tmp_path / "model").predict(X), fit.predict(X), 1e-12)
    chosen = perpend.cross_validate(X, Y, folds=3).l1
    assert solve(tmp_path / "X", "--l1", "cv", "--folds", "3")["l1"] == pytest.approx(chosen)


def test_predictions_never_guess_where_the_columns_count_from(tmp_path):
    perpend.solve(X, Y).save(tmp_path / "model")
    (tmp_path / "new").write_text("0 2:1\n0 1:2 3:1\n")
    assert "--first-index" in command("predict", tmp_path / "model", tmp_path / "new").stderr
    for first in (0, 1):
        done = command("predict", tmp_path / "model", tmp_path / "new", f"--first-index={first}")
        name, *values = done.stdout.split()
        coef = COEF[1 - first :]
        assert name == "prediction"
        assert_close(np.array(values, float), [coef[1], 2 * coef[0] + coef[2]], 1e-12)


BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANNER + "12 2 2\n1 1 1\n", "cut short: it has 1 of 2"),
        (BANNER + "12 2 1\n1 1 1\n2 2 2\n", "line 4: the file has more than its 1"),
        (BANNER + "12 2 1\n13 1 1\n", 'line 3: "13" is not a row from 1 to 12'),
        (BANNER + "12 2 1\n1 0 1\n", '"0" is not a column from 1 to 2'),
        (BANNER + "12 2 1\n1 1 nan\n", '"nan" is not a finite number'),
        (BANNER + "12 2 1\n1 1\n", "has 3 numbers"),
        (BANNER + "12 2000000000 0\n", "past the limits"),
        (BANNER + "12 2 99999999999999\n", "cut short"),
        (BANNER + "11 2 0\n", "it has 12 rows, but X has 11"),
        (BANNER.replace("real", "complex"), '"complex" is not one of'),
        ("1 1:2 x\n", '"x" is not column:value'),
        ("1 1:2 99999999999:1\n", "past the limits"),
        ("1 1:2\n", "an svmlight file alone"),
        ("a,b\n1,2\n3,\n", "line 3, column `b`: the value is missing"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path, y_file):
    (tmp_path / "X").write_text(text)
    done = command("solve", tmp_path / "X", y_file)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
