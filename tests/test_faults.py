"""A cap on memory, a closed pipe and shared streams end well, or in a clear message."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import perpend
from support import COMMAND, PATIENCE, assert_close, regression, write_csv

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")

CAPPED = """
import resource, sys, numpy as np, perpend, perpend.__main__
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
ones = lambda *shape: np.broadcast_to(1.0, shape)
"""


def run_capped(code, *arguments):
    program = [sys.executable, "-c", CAPPED + code, *arguments]
    return subprocess.run(program, capture_output=True, text=True, timeout=PATIENCE)


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "solve(ones(9000, 8000), ones(9000))",
        "solve(ones(5, 9000), ones(5, 90_000))",
        "Digest().update(ones(9000, 8000), ones(9000))",
        "Online().update(ones(9000), 1.0)",
        "rolling(ones(9_000_000, 20), ones(9_000_000), window=30)",
        "nmf(ones(900_000, 400), 400)",
    ],
)
def test_a_cap_on_memory_is_a_memory_error(call):
    after = "print(perpend.solve([[2.0]], [6.0]).coef[0])"
    done = run_capped(f"try: perpend.{call}\nexcept MemoryError: {after}")
    assert (done.returncode, done.stdout) == (0, "3.0\n"), done.stderr


@on_linux
def test_a_cap_on_memory_leaves_the_earlier_model(tmp_path):
    table, model = write_csv(tmp_path / "t.csv", y=range(9000), g=np.arange(9000) % 4500), "m.json"
    (tmp_path / model).write_text("earlier")
    arguments = "fit", "y ~ C(g)", table, "--method", "direct", "-o", tmp_path / model
    done = run_capped("sys.exit(perpend.__main__.main())", *arguments)
    assert done.returncode == 2
    assert "out of memory" in done.stderr
    assert (tmp_path / model).read_text() == "earlier"


@pytest.mark.parametrize("is_saving", [False, True])
def test_a_closed_pipe_is_an_error_only_if_it_costs_a_model(is_saving, tmp_path):
    X, y = regression(0, 30_000, 1)
    saving = ["-o", tmp_path / "m.json"] if is_saving else []
    arguments = [COMMAND, "online", "y ~ x", write_csv(tmp_path / "t.csv", x=X[:, 0], y=y), *saving]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        said = child.stderr.read()
    assert (child.returncode, b"closed" in said) == (2 * is_saving, is_saving)


@pytest.mark.parametrize("kind", [perpend.Digest, perpend.Online])
def test_threads_share_a_stream(kind):
    (X, y), stream = regression(1, 48_000, 8), kind()

    def work(part):
        stream.update(X[part::16], y[part::16])
        return stream.solve().status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(16))) == {"optimal"}
    assert stream.rows == len(y)
    assert_close(stream.solve().coef, perpend.solve(X, y).coef)


def test_a_call_from_within_a_call_is_refused():
    def project(v):
        return v + online.rows

    online = perpend.Online(method="sgd", constraints=[project], learning_rate=0.1)
    with pytest.raises(RuntimeError, match="in the middle of another call"):
        online.update([1.0, 2.0], 3.0)
