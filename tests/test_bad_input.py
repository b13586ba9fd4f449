"""Bad input gets one clear message."""

import pickle
import subprocess

import numpy as np
import pytest
from scipy import sparse

import perpend
from support import COMMAND, HOUSES, PATIENCE, regression, write_csv

X, y = regression(0, 20, 3)


def spoiled(array, index, value):
    array = array.copy()
    array[index] = value
    return array


BAD_ARGUMENTS = [
    ({"X": spoiled(X, (7, 2), np.nan)}, "X has NaN at row 7, column 2"),
    ({"X": spoiled(X, (19, 0), -np.inf).astype("f4")}, "X has -inf at row 19, column 0"),
    ({"X": spoiled(X, (1, 2), np.nan)[:2], "y": y[:2], "lower": 0}, "X has NaN at row 1, column 2"),
    ({"y": spoiled(y, 4, np.inf)}, "y has inf at row 4"),
    ({"y": spoiled(np.tile(y, (50, 1)).T, (3, 41), np.nan)}, "y has NaN at row 3, column 41"),
    ({"y": y[:19]}, "20.*19|19.*20"),
    ({"X": X[:0], "y": y[:0]}, "no rows"),
    ({"y": np.empty((20, 0))}, r"\by\b"),
    ({"X": X[:, 0]}, r"X is 1-dimensional.*X\[:, None\]"),
    ({"X": X[None, None]}, "X is 4-dimensional"),
    ({"y": 1.0}, "y is 0-dimensional"),
    ({"X": [[1, 2], [3]]}, "X is not an array of numbers"),
    ({"X": X + 1j}, "X must hold real numbers, but holds complex128"),
    ({"X": X.astype(str)}, "X must hold real numbers, but holds text"),
    ({"y": spoiled(y.astype(object), 3, "1.5")}, "y must hold real numbers, but holds '1.5'"),
    ({"y": [None] * 20}, "y must hold real numbers, but holds None"),
    ({"y": np.arange(20).astype("M8[D]")}, "holds datetime64"),
    ({"X": np.ma.masked_less(X, 0)}, "X is a masked array"),
    ({"y": sparse.csr_array(X)}, "y is sparse"),
    ({"weights": spoiled(np.ones(20), 5, -1)}, "weight of row 5 is -1"),
    ({"weights": spoiled(np.ones(20), 6, np.nan)}, "weight of row 6 is NaN"),
    ({"weights": np.zeros(20)}, "no rows"),
    ({"weights": np.ones(19)}, "20.*19|19.*20"),
    ({"weights": np.ones((20, 1))}, "weights is 2-dimensional"),
    ({"lower": [0, 0]}, "lower"),
    ({"upper": np.nan}, "upper"),
    ({"lower": "0"}, "lower must hold real numbers"),
    ({"sum_to": np.inf}, "sum_to"),
    ({"l2": -1}, "l2 is -1"),
    ({"l2": np.nan}, "l2 is NaN"),
    ({"tol": -1e-3}, "tol"),
    ({"max_iter": -1}, "max_iter is -1"),
    ({"threads": 0}, "threads is 0"),
    ({"threads": -1}, "threads is -1"),
    ({"lower": 0, "start": [1, 2]}, "start"),
    ({"lower": 0, "start": [1, 2, np.nan]}, "start"),
    ({"lower": 0, "method": "direct"}, "direct"),
    ({"constraints": ["x3 >= 0"]}, "x3"),
    ({"constraints": ["Intercept >= 0"]}, "(?i)intercept"),
    ({"constraints": ["x0 >="]}, "x0 >="),
    ({"constraints": [3]}, "constraint 3 is neither text"),
    ({"method": "lbfgs"}, "lbfgs.*active-set"),
    ({"device": "tpu"}, "must be cpu, cuda"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD_ARGUMENTS)
def test_solve_refuses(arguments, message):
    with pytest.raises(ValueError, match=message) as refusal:
        perpend.solve(**{"X": X, "y": y} | arguments)
    assert refusal.type is ValueError


@pytest.mark.parametrize(
    ("arguments", "conflict"),
    [
        ({"lower": [0, 2, 0], "upper": 1}, ["lower[1]", "upper[1]"]),
        ({"lower": 0.5, "sum_to": 1}, ["lower[0]", "lower[1]", "lower[2]", "sum_to"]),
        ({"lower": 0, "upper": 0.3, "sum_to": 1}, ["sum_to", "upper[0]", "upper[1]", "upper[2]"]),
        ({"constraints": ["x0 >= 1", "x1 >= 0", "* <= 0.5"]}, ["* <= 0.5", "x0 >= 1"]),
    ],
)
def test_contradictions_name_a_minimal_conflict(arguments, conflict):
    with pytest.raises(perpend.InfeasibleError) as refusal:
        perpend.solve(X, y, **arguments)
    for error in (refusal.value, pickle.loads(pickle.dumps(refusal.value))):
        assert isinstance(error, ValueError)
        assert sorted(error.conflict) == conflict
        assert str(error).startswith("these constraints cannot hold together")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"formula": "price ~ aera"}, "aera.*area"),
        ({"formula": "price ~ area^2"}, r"I\("),
        ({"constraints": ["bedroms >= 0"]}, "bedroms.*bedrooms"),
        ({"weights": "gren"}, "gren.*green"),
        ({"data": 7}, "must be a path"),
        ({"test_size": 1}, "test_size is 1"),
    ],
)
def test_fit_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        perpend.fit(**{"formula": "price ~ .", "data": HOUSES} | arguments)


def test_a_stray_word_is_located(tmp_path):
    path = write_csv(tmp_path / "rows.csv", size=[*range(11), "twelve", 13], y=range(13))
    with pytest.raises(ValueError, match="twelve") as refusal:
        perpend.fit("y ~ size", path)
    assert all(part in str(refusal.value) for part in ("rows.csv", "line 13", "size"))


def test_a_new_category_cannot_be_predicted(tmp_path):
    fit = perpend.fit("y ~ zone", write_csv(tmp_path / "old.csv", zone="abab", y=range(4)))
    with pytest.raises(ValueError, match="harbour"):
        fit.predict(write_csv(tmp_path / "new.csv", zone=["a", "harbour"]))


def test_files_that_cannot_be_read_or_written(tmp_path):
    missing = tmp_path / "nowhere" / "file"
    for use in (lambda path: perpend.fit("y ~ .", path), perpend.load, perpend.solve(X, y).save):
        with pytest.raises(FileNotFoundError, match="nowhere"):
            use(missing)
    with pytest.raises(ValueError, match=r"houses\.csv"):
        perpend.load(HOUSES)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("predict", [X[:, :2]], "2 columns"),
        ("predict", [spoiled(X, (3, 1), np.nan)], "row 3, column 1"),
        ("predict", [HOUSES], "array"),
        ("score", [X], "X and y"),
        ("score", [X, np.ones((20, 2))], r"\b2\b"),
    ],
)
def test_a_fit_refuses_rows_that_do_not_suit_it(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(perpend.solve(X, y), method)(*arguments)


def test_none_is_the_same_as_leaving_an_option_out():
    fit = perpend.solve(X, y, missing=None, sheet=None, learning_rate=None)
    assert fit.summary(missing=None) == perpend.solve(X, y).summary()
    found = perpend.minimize(lambda x: (x @ x, 2 * x), [1.0], l1=None, missing=None)
    assert found.status == "optimal"
    perpend.Digest().update(X, y, missing=None)
    perpend.Online(tol=None).update(X, y)
    perpend.rolling(X, y, max_iter=None)
    perpend.nmf(np.abs(X), 1, missing=None)
    for function in [perpend.solve, perpend.rolling]:
        with pytest.raises(TypeError, match="misspelt"):
            function(X, y, misspelt=None)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Inputs in the working folder, none of which may change."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "d.csv", a=np.abs(X[:, 0]), y=np.abs(y))
    write_csv(tmp_path / "t.csv", a=X[:, 1], y=y)
    write_csv(tmp_path / "w.csv", w=np.abs(y))
    write_csv(tmp_path / "h.csv", component1=[1, 2])
    (tmp_path / "here").symlink_to(".")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    yield
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


@pytest.mark.parametrize(
    "line",
    [
        "solve d.csv t.csv --weights w.csv -o w.csv",
        "online y~a d.csv --checkpoint s.svg --plot coefficients=s.svg",
        "online y~a d.csv --checkpoint s.json -o here/s.json",
        "fit y~a d.csv -o m.json --report here/m.json",
        "fit y~a d.csv --plot qq=p.svg --plot loss=here/p.svg",
        "fit y~a - -o d.csv",
        "nmf d.csv --start h.csv --rank 1 --save-w here/h.csv",
        "nmf d.csv --rank 1 --save-h p.svg --plot components=p.svg",
    ],
)
def test_an_output_replaces_neither_an_input_nor_another_output(files, line):
    with open("d.csv") as rows:
        done = subprocess.run(
            [COMMAND, *line.split()], stdin=rows, capture_output=True, text=True, timeout=PATIENCE
        )
    assert done.returncode == 2
    assert "cannot save the" in done.stderr


def test_a_report_does_not_replace_its_rows(files):
    fit = perpend.fit("y ~ a", "d.csv")
    with pytest.raises(ValueError, match="it is the data file"):
        fit.report("d.csv", ["d.csv"])
    with pytest.raises(ValueError, match="it is the data file"):
        fit.report("t.csv", "d.csv", test="t.csv")
