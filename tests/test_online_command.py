"""`perpend online` on files and on live pipes."""

import io
import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import perpend
from support import (
    COMMAND,
    PATIENCE,
    REPOSITORY,
    assert_close,
    command,
    command_fit,
    regression,
    write_csv,
)

X, Y = regression(1, 12_000, 2)
LINES = [f"{y},{a},{b}\n" for y, (a, b) in zip(Y, X, strict=True)]


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "rows.csv", y=Y, a=X[:, 0], b=X[:, 1])


def online(*arguments):
    done = command("online", *arguments)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def on_a_pipe(*flags, formula="y ~ ."):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [COMMAND, "online", formula, "-", *flags], text=True, bufsize=1, **pipes
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--forgetting", "0.99"], {"forgetting": 0.99}),
        (["--window", "250", "-c", "* >= 0"], {"window": 250, "lower": 0}),
        (["--method", "sgd"], {"method": "sgd"}),
        (["--method", "sgd", "--l2", "0.1"], {"method": "sgd", "l2": 0.1}),
        (["--learning-rate", "1e-4"], {"learning_rate": 1e-4}),
    ],
)
def test_it_prints_what_the_library_tracks(table, flags, options):
    found = online("y ~ .", table, *flags)
    expected = perpend.Online(intercept=True, **options).track(X, Y)
    assert list(found) == ["row", "prediction", "status", "Intercept", "a", "b"]
    assert list(found.row) == list(range(1, len(Y) + 1))
    assert list(found.status) == list(expected.status)
    np.testing.assert_allclose(found.prediction, expected.prediction, atol=1e-8)
    np.testing.assert_allclose(found[["a", "b"]], expected.coef, atol=1e-8)


def test_categories_weights_and_the_final_model(tmp_path):
    zone = np.where(np.arange(len(Y)) < 11_000, np.where(X[:, 0] > X[0, 0], "n", "s"), "e")
    path = write_csv(tmp_path / "zones.csv", y=Y, b=X[:, 1], zone=zone, w=np.abs(X[:, 0]))
    expected = command_fit("y ~ .", path, "--weights", "w")
    done = command("online", "y ~ .", path, "--weights", "w", "--json", "-o", tmp_path / "m.json")
    found = json.loads(done.stdout)
    assert (found["status"], found["rows"]) == ("optimal", len(Y))
    for figure in ("coefficients", "std_errors"):
        assert found[figure] == pytest.approx(expected[figure], rel=1e-9)
    assert perpend.load(tmp_path / "m.json").coefficients == found["coefficients"]


def test_a_row_without_a_response_is_predicted_but_not_learned(tmp_path):
    path = write_csv(tmp_path / "gaps.csv", y=[2, 4, "", 9, 10], **{"=x": [1, 2, 7, "NA", 5]})
    found = online("y ~ . + 0", path)
    assert list(found.status) == ["solved", "solved", "skipped", "skipped", "solved"]
    np.testing.assert_allclose(found.prediction, [np.nan, 4, 14, np.nan, 10])
    np.testing.assert_allclose(found["'=x"], 2)
    assert list(online("y ~ .", path, "--no-coefficients")) == ["row", "prediction"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_row_is_answered_before_the_next_arrives(end):
    with on_a_pipe("--levels", "zone=s,n") as process:
        process.stdin.write(f"y,x,zone{end}")
        for row in range(1, 7):
            process.stdin.write(f"{2 * row + row % 2},{row},{'ns'[row % 2]}{end}")
            if row == 1:
                assert process.stdout.readline() == "row,prediction,status,Intercept,x,zone[s]\n"
            cells = process.stdout.readline().split(",")
            assert cells[0] == str(row)
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
    np.testing.assert_allclose(np.array([cells[1], *cells[3:]], float), [12, 0, 2, 1], atol=1e-12)


def test_a_silent_pipe_is_saved(tmp_path):
    state = tmp_path / "state"
    with on_a_pipe("--checkpoint", state) as process:
        process.stdin.write("y,a,b\n" + "".join(LINES[:50]))
        assert all(process.stdout.readline() for _ in range(51))
        deadline = time.monotonic() + PATIENCE
        while perpend.Online.load(state).rows < 50 and time.monotonic() < deadline:
            time.sleep(0.02)
        process.kill()
    assert_close(
        perpend.Online.load(state).coef, perpend.solve(X[:50], Y[:50], intercept=True).coef
    )


@pytest.mark.parametrize("pause", [0.0, 0.21, 0.33])
def test_a_kill_leaves_a_checkpoint_from_which_it_resumes_exactly(table, tmp_path, pause):
    flags = ["--forgetting", "0.999", "--checkpoint", tmp_path / "state"]
    with on_a_pipe(*flags) as process:
        process.stdin.write("y,a,b\n" + LINES[0])
        assert process.stdout.readline()
        deadline = time.monotonic() + pause
        for line in LINES[1:]:
            if time.monotonic() < deadline:
                process.stdin.write(line)
                process.stdout.readline()
        process.kill()
    held = perpend.Online.load(tmp_path / "state").rows
    rest, whole = online("y ~ .", table, *flags, "--skip-seen"), online("y ~ .", table, *flags[:2])
    assert np.array_equal(rest.row, whole.row[held:])
    assert np.array_equal(rest[["a", "b"]], whole[["a", "b"]][held:])


def test_a_bad_row_leaves_the_state_before_it(tmp_path):
    with on_a_pipe("--checkpoint", tmp_path / "state") as process:
        process.stdin.write("y,a,b\n" + "".join(LINES[:9]))
        assert all(process.stdout.readline() for _ in range(10))
        _, errors = process.communicate("1,oops,3\n", PATIENCE)
    assert process.returncode == 2
    assert "line 11, column `a`" in errors
    assert perpend.Online.load(tmp_path / "state").rows == 9


@pytest.mark.parametrize("bad", ["1,oops,3", "1,2", "1,2,3,4", '1,"2"x,3', "1,1e200,3"])
@pytest.mark.parametrize("is_pipe", [True, False])
def test_the_rows_that_arrive_with_a_bad_one_are_kept(tmp_path, bad, is_pipe):
    text = "".join(["y,a,b\n", *LINES[:70], ",1,1\n", *LINES[70:100], f"{bad}\n", *LINES[100:120]])
    (tmp_path / "rows.csv").write_text(text)
    source, state = "-" if is_pipe else tmp_path / "rows.csv", tmp_path / "state"
    arguments = [COMMAND, "online", "y ~ .", source, "--checkpoint", state]
    done = subprocess.run(arguments, input=text, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 102)
    assert "line 103" in done.stderr or "e200" in bad
    kept = perpend.Online.load(state)
    assert (kept.rows, kept.solve().rows_dropped) == (101, 1)
    assert_close(kept.coef, perpend.solve(X[:100], Y[:100], intercept=True).coef)


@pytest.mark.parametrize("request_", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_saves_every_row_that_was_answered(tmp_path, request_):
    with on_a_pipe("--checkpoint", tmp_path / "state") as process:
        process.stdin.write("y,a,b\n" + "".join(LINES[:50]))
        assert all(process.stdout.readline() for _ in range(51))
        process.send_signal(request_)
        assert process.wait(PATIENCE) == -request_
    assert perpend.Online.load(tmp_path / "state").rows == 50


@pytest.mark.parametrize("levels", [["TRUE", "FALSE"], ["1.0", "2.0"]])
def test_declared_levels_are_read_as_cells_are(tmp_path, levels):
    path = write_csv(tmp_path / "f.csv", y=Y[:8], f=levels * 4)
    declared = online("y ~ C(f)", path, "--levels", "f=" + ",".join(levels))
    assert declared.equals(online("y ~ C(f)", path))


def test_it_drops_the_rows_that_fit_drops(tmp_path):
    rows = [f"{Y[k]},{k + 1},{'ns'[k % 2]},1" for k in range(9)]
    rows[4:4] = [",2,east,1", "3,2,west,0", ",-1,n,1", "3,,n,1", ",,n,1", "3,2,n,0"]
    (path := tmp_path / "gaps.csv").write_text("\n".join(["y,x,zone,w", *rows]))
    arguments = ["y ~ log(x) + zone", path, "--weights", "w"]
    found, expected = (
        json.loads(command("online", *arguments, "--json").stdout),
        command_fit(*arguments),
    )
    for figure in ["rows", "rows_dropped", "dropped_by_column", "coefficients"]:
        assert found[figure] == pytest.approx(expected[figure])
    assert list(online(*arguments).prediction[4:10].isna()) == [True] * 5 + [False]


@pytest.mark.parametrize("memory", [{"window": 6}, {"forgetting": 0.8}, {"method": "sgd"}])
def test_a_weight_of_0_ages_the_rows_as_in_the_library(tmp_path, memory):
    x, y, w = X[:40], Y[:40], np.arange(40) % 4
    path = write_csv(tmp_path / "w.csv", y=y, a=x[:, 0], b=x[:, 1], w=w)
    found = online("y ~ .", path, "--weights", "w", *(f"--{k}={v}" for k, v in memory.items()))
    expected = perpend.Online(intercept=True, **memory).track(x, y, w)
    assert list(found.status) == list(expected.status)
    np.testing.assert_allclose(found.prediction, expected.prediction, atol=1e-8)
    np.testing.assert_allclose(found[["a", "b"]], expected.coef, atol=1e-8)


def test_a_table_with_no_row_to_learn_is_bad_input(tmp_path):
    done = command("online", "y ~ x", write_csv(tmp_path / "t.csv", y=["", ""], x=[1, 2]))
    assert done.returncode == 2
    assert "`y` is missing in 2" in done.stderr


def test_a_checkpoint_of_version_1_still_resumes(tmp_path):
    state = shutil.copy(REPOSITORY / "tests" / "saved" / "table-v1.checkpoint", tmp_path)
    more = write_csv(tmp_path / "more.csv", zone=["b"], x=[1.0], y=[4.0])
    found = online("y ~ log(x) + zone", more, "--forgetting", "0.9", "--checkpoint", state)
    assert (found.row[0], found.prediction[0]) == (7, pytest.approx(4))


def test_refusals(table, tmp_path):
    kept = ["--checkpoint", tmp_path / "state"]
    short = write_csv(tmp_path / "short.csv", y=[1], a=[2], b=[3])
    assert command("online", "y ~ .", table, *kept, "--json").returncode == 0
    before = (tmp_path / "state").read_bytes()
    for arguments, message in [
        (["y ~ a", table, *kept], 'has the formula "y ~ ."'),
        (["y ~ .", table, *kept, "--forgetting", "0.9"], "rate of forgetting"),
        (["y ~ .", table, *kept, "-c", "a >= 0"], "other constraints"),
        (["y ~ .", short, *kept, "--skip-seen"], "11999 rows before the checkpoint"),
        (["y ~ .", table, "--checkpoint", short], "not a Perpend checkpoint"),
        (["y ~ .", table, "--checkpoint", table], "it is the data file"),
        (["y ~ .", table, "--test-size", "0.2"], "holds no rows out"),
        (["y ~ .", table, "--levels", "a=1,2"], "no category"),
        (["y ~ .", table, "--window", "9", "--forgetting", "0.9"], "neither forgetting"),
    ]:
        done = command("online", *arguments)
        assert done.returncode == 2
        assert message in done.stderr
    assert (tmp_path / "state").read_bytes() == before
    assert command("online", "y ~ .", table, "--learning-rate", "9", "--json").returncode == 3
    with on_a_pipe() as process:
        assert "--levels" in process.communicate("y,zone\n1,north\n", PATIENCE)[1]


def test_a_signal_ends_a_command_whose_output_is_not_read(tmp_path):
    (tmp_path / "rows.csv").write_text("y,a,b\n" + "".join(LINES[:100]) * 300)
    arguments = [COMMAND, "online", "y ~ .", tmp_path / "rows.csv", "--checkpoint", tmp_path / "st"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        assert process.stdout.readline()
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
    assert perpend.Online.load(tmp_path / "st").rows < 30_000
