"""Digests, merged in any way, against the fit on all the rows."""

import copy
import itertools
import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perpend
from support import (
    CONSTRAINTS,
    REPOSITORY,
    assert_close,
    command,
    command_fit,
    regression,
    write_csv,
)
from test_nist import nist  # noqa: F401

PROBLEMS = CONSTRAINTS | {
    "lasso": {"l1": 0.1, "standardize": True},
    "rows": {"constraints": ["x0 + x1 <= 0.2", "Intercept <= 0"], "l2": 0.1},
    "iterative": {"method": "nesterov", "tol": 1e-14},
}
SAVED = REPOSITORY / "tests" / "saved"


def digest_of(*rows, formula=None, weights_column=None):
    digest = perpend.Digest(formula, weights=weights_column)
    digest.update(*rows)
    return digest


def sites():
    """Their levels differ. Only the last has the baseline, and its columns are in another order."""
    rng = np.random.default_rng(0)
    frames = []
    for zones in (["c", "d"], ["b"], ["d", "a", "b"]):
        frame = pd.DataFrame({"zone": rng.choice(zones, 40), "shop": rng.choice([10, 9, 2], 40)})
        frame["x"], frame["w"], frame["y"] = (
            rng.normal(size=40),
            rng.random(40),
            rng.normal(size=40),
        )
        frame.loc[3, "x"] = np.nan
        frames.append(frame)
    return [*frames[:2], frames[2].iloc[:, ::-1]]


@pytest.mark.parametrize("options", PROBLEMS.values(), ids=PROBLEMS)
def test_any_grouping_gives_the_fit_on_all_rows(options):
    X, y = regression(1, 300, 6)
    weights = np.random.default_rng(1).choice([0, 0.5, 2], 300)
    expected = perpend.solve(X, y, weights=weights, intercept=True, **options)
    parts = [digest_of(X[i], y[i], weights[i]) for i in np.split(np.arange(300), [2, 90])]
    for a, b, c in itertools.permutations(parts):
        for merged in ((a + b) + c, a + (b + perpend.Digest() + c), sum([a, b, c])):
            fit = merged.solve(intercept=True, **options)
            assert (fit.status, fit.rows) == ("optimal", expected.rows)
            assert_close(fit.coef, expected.coef, 1e-6 if "method" in options else 1e-10)
            assert fit.objective == pytest.approx(expected.objective, rel=1e-10)
            if not options:
                assert fit.std_errors == pytest.approx(expected.std_errors, rel=1e-10)


def test_single_rows_several_targets_and_merging_in_place():
    X, y = regression(2, 40, 3, 2)
    digest = digest_of(sparse.csr_array(X[:20]), y[:20])
    for row in range(20, 40):
        digest.update(X[row], y[[row]])
    digest.merge(digest)
    assert digest.rows == 80
    assert_close(copy.deepcopy(digest).solve().coef, np.linalg.lstsq(X, y)[0])


def test_nist_split_in_three_and_merged(nist):  # noqa: F811
    columns = {f"x{j}": column for j, column in enumerate(nist.predictors.T)} | {"y": nist.y}
    terms = f"powers(x0, {nist.degree})" if nist.degree > 1 else "."
    formula = f"y ~ {terms}" + ("" if nist.intercept else " + 0")
    thirds = np.array_split(np.arange(len(nist.y)), 3)
    tables = [{name: column[rows] for name, column in columns.items()} for rows in thirds]
    parts = [pickle.loads(pickle.dumps(digest_of(table, formula=formula))) for table in tables]
    fit = sum(parts).solve()
    nist.check(fit.status, fit.coefficients, fit.std_errors)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ zone*x + C(shop)", "y ~ 0 + zone + zone:x"])
def test_sites_with_different_levels(formula):
    frames = sites()
    expected = perpend.fit(formula, pd.concat(frames), weights="w")
    parts = [digest_of(frame, formula=formula, weights_column="w") for frame in frames]
    for order in itertools.permutations(parts):
        fit = sum(order).solve()
        assert fit.coefficients == pytest.approx(expected.coefficients, rel=1e-9)
        assert fit.std_errors == pytest.approx(expected.std_errors, rel=1e-9)
        assert (fit.rows, fit.rows_dropped) == (117, 3)
        assert fit.score(frames[0]) == pytest.approx(expected.score(frames[0]))


def test_command_line(tmp_path):
    tables = [tmp_path / f"{site}.csv" for site in "abc"]
    a, b, c = digests = [table.with_suffix(".digest") for table in tables]
    for frame, table, digest in zip(sites(), tables, digests, strict=True):
        frame.to_csv(table, index=False)
        done = command("digest", "y ~ .", table, "-o", digest, "--weights", "w")
        assert (done.returncode, done.stdout) == (0, "")
        assert "39 rows" in done.stderr
    flags = ["--weights", "w", "-c", "zone[b] >= 0.5", "--l2", "0.1"]
    expected = command_fit("y ~ .", *tables, *flags)
    for inputs in (digests, [b, a, tables[2]]):
        found = command_fit("y~.", *inputs, *flags)
        assert found["coefficients"] == pytest.approx(expected["coefficients"], rel=1e-9)
        assert found["dropped_by_column"] == {"x": 3}
    assert command("digest", "y ~ .", a, c, tables[1], "-o", a).returncode == 0
    fit = perpend.Digest.load(a).solve(constraints="zone[b] >= 0.5", l2=0.1)
    assert fit.coefficients == pytest.approx(expected["coefficients"], rel=1e-9)


def test_what_a_digest_cannot_do_is_refused(tmp_path):
    table = write_csv(tmp_path / "a.csv", y=[1, 2, 4, 3], x=[1, 3, 2, 7], z=[0, 1, 1, 5])
    narrow = write_csv(tmp_path / "b.csv", y=[1, 2, 4], x=[1, 3, 2])
    a, b, c = (tmp_path / name for name in ("a.digest", "b.digest", "c.digest"))
    for formula, source, target in [("y ~ .", table, a), ("y ~ .", narrow, b), ("y ~ x", table, c)]:
        digest_of(source, formula=formula).save(target)
    for arguments, message in [
        (["fit", "y ~ .", a, b], "b.digest: the digests cannot merge: one has the term `z`"),
        (["fit", "y ~ .", a, c], 'cannot merge: one has the formula "y ~ .", not "y ~ x"'),
        (["fit", "y ~ x", a], 'this digest has the formula "y ~ ."'),
        (["fit", "y ~ .", a, "--weights", "z"], "the weights none, not `z`"),
        (["fit", "y ~ .", a, "--test-size", "0.5"], "holds no rows"),
        (["fit", "y ~ .", a, "--l1", "cv"], "holds no rows"),
        (["fit", "y ~ .", a, "--method", "sgd"], "holds no rows"),
        (["fit", "y ~ .", table, a], "must come before any table"),
        (["fit", "y ~ .", a, "--missing", "7"], "--missing"),
        (["online", "y ~ .", a], "holds no rows"),
        (["digest", "y ~ .", table, "-o", table], "it is the data file"),
    ]:
        done = command(*arguments)
        assert done.returncode == 2
        assert message in done.stderr


def test_bad_batches_and_merges_change_nothing():
    X, y = regression(3, 30, 3)
    digest = digest_of(X, y)
    before = pickle.dumps(digest)
    for change, message in [
        (lambda: digest.update(X, np.r_[y[1:], np.nan]), "y has NaN at row 29"),
        (lambda: digest.update(X[:, :2], y), "has 3 columns"),
        (lambda: digest.merge(digest_of(X[:, :2], y)), "has 3 columns"),
        (lambda: digest.merge(digest_of({"y": y}, formula="y ~ 1")), "other is of arrays"),
        (lambda: digest.solve(weights=y), "holds no rows"),
        (lambda: perpend.Digest().solve(), "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            change()
    assert pickle.dumps(digest) == before


def test_a_file_has_a_fixed_size_and_holds_no_values(tmp_path):
    X, y = regression(4, 100, 5)
    sizes = set()
    for rows in (2, 100):
        digest_of(X[:rows], y[:rows]).save(tmp_path / "saved")
        contents = (tmp_path / "saved").read_bytes().split(b"\n", 1)[1]
        sizes.add(len(contents))
        assert not any(value.tobytes()[::-1] in contents for value in np.abs(np.r_[X.flat, y]))
    assert len(sizes) == 1


def test_damage_and_newer_versions_are_refused(tmp_path):
    whole, path = (SAVED / "table-v1.digest").read_bytes(), tmp_path / "saved"
    flipped = [whole[:k] + bytes([whole[k] ^ 4]) + whole[k + 1 :] for k in range(17, len(whole), 7)]
    resized = whole[:-4].replace(b"columns\x03", b"columns\x02")
    for contents, message in [
        *[(damaged, "damaged") for damaged in (*flipped, whole[:-1], whole[:40], whole + b"\n")],
        (resized + zlib.crc32(resized).to_bytes(4, "little"), "lists differ in length"),
        (whole.replace(b"digest 1", b"digest 2"), "version 2, from a newer Perpend"),
        (b"y,x\n1,2\n", "not a Perpend digest"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            perpend.Digest.load(path)


def test_files_of_version_1_still_open():
    fit = perpend.fit("y ~ log(x) + zone", SAVED / "table-v1.digest")
    assert fit.coefficients == pytest.approx({"Intercept": 1, "log(x)": 2, "zone[b]": 3})
    assert_close(perpend.Digest.load(SAVED / "arrays-v1.digest").solve().coef, [2.0, -1.0])
