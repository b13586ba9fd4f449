"""Perpend among threads, signals and forks. What could hang runs in a child process."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import perpend
from support import COMMAND, HOUSES, PATIENCE, command, regression

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def output_of(script):
    arguments = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.check_output(arguments, text=True, timeout=PATIENCE).strip()


def test_numpy_is_the_only_dependency():
    script = """
        import sys
        before = set(sys.modules)
        import perpend
        perpend.solve([[1]], [1])
        packages = {name.split(".")[0] for name in set(sys.modules) - before}
        print(*sorted(packages - sys.stdlib_module_names))
    """
    assert output_of(script) == "numpy perpend"


def test_other_threads_run_during_a_solve():
    X, y = regression(0, 20_000, 50)
    perpend.solve(X, y)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    # Python now never takes the GIL away, so the other thread runs only if a solve lets go of it.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(perpend.solve(X, y) and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_solves_on_several_threads_at_once_do_not_disturb_each_other():
    def coef(seed):
        return perpend.solve(*regression(seed, 10_000, 40), lower=0, threads=2 + seed % 2).coef

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(coef, range(12))), list(map(coef, range(12))))


@posix_only
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("handler", "raised"),
    [
        ("signal.default_int_handler", "KeyboardInterrupt"),
        ("lambda *_: 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_signal_ends_a_solve_with_the_exception_of_its_handler(handler, raised, threads):
    # Overlapping rows take little memory, and far longer to solve than the test will wait.
    script = f"""
        import signal, numpy as np, perpend
        series = np.random.default_rng(0).standard_normal(20_000_000, dtype=np.float32)
        rows = np.lib.stride_tricks.sliding_window_view(series, 2000)
        signal.signal(signal.SIGALRM, {handler})
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            perpend.solve(rows[:, 1:], rows[:, 0], threads={threads})
        except BaseException as error:
            print(type(error).__name__, perpend.solve([[1]], [1]).status)
    """
    assert output_of(script) == f"{raised} optimal"


@posix_only
@pytest.mark.parametrize(
    "program",
    [
        [COMMAND, "fit", "y ~ x"],
        [sys.executable, "-c", "import perpend, sys; perpend.fit('y ~ x', sys.argv[1])"],
    ],
    ids=["command", "function"],
)
def test_ctrl_c_ends_the_fit_of_an_endless_table(program, tmp_path):
    path = tmp_path / "endless.csv"
    os.mkfifo(path)

    def feed(child):
        # Opening a pipe waits for its reader, so the signal comes while the fit is running.
        with contextlib.suppress(BrokenPipeError), path.open("wb", buffering=0) as pipe:
            pipe.write(b"x,y\n")
            child.send_signal(signal.SIGINT)
            while True:
                pipe.write(b"1,2\n3,5\n" * 10_000)

    def accept_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    child = subprocess.Popen([*program, path], preexec_fn=accept_interrupts)
    threading.Thread(target=feed, args=[child], daemon=True).start()
    try:
        assert child.wait(PATIENCE) == -signal.SIGINT
    finally:
        child.kill()


@posix_only
def test_a_forked_child_can_solve():
    script = """
        import multiprocessing, numpy as np, perpend
        X = np.random.default_rng(0).normal(size=(20_000, 200))
        def solve(_=None):
            return perpend.solve(X[:, 1:], X[:, 0], lower=0, threads=2).coef.tolist()
        expected = solve()
        with multiprocessing.get_context("fork").Pool(2) as children:
            print(children.map_async(solve, range(4)).get(60) == [expected] * 4)
    """
    assert output_of(script) == "True"


FACTORISING = {
    "admm": "solve(X, y, method='admm', lower=0, max_iter=2, **threads)",
    "bound": "solve(X, y, method='admm', constraints=sets, max_iter=9999, **threads)",
    "components": "solve(X, y, method=PrincipalComponents(3), **threads)",
    "wide-components": "solve(X.T, X[0], method=PrincipalComponents(3), **threads)",
    "diagnosis": "solve(X, y, lower=0, **threads).diagnose(X, y, errors='robust', **threads)",
}


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("call", FACTORISING.values(), ids=FACTORISING)
def test_factorisations_keep_to_their_threads_and_survive_a_fork(call):
    script = f"""
        import multiprocessing, os, warnings, numpy as np
        from perpend import *
        warnings.simplefilter("ignore")
        X = np.random.default_rng(0).normal(size=(600, 301))
        X, y, sets = X[:, 1:], X[:, 0], [L2Ball(radius=9 + k) for k in range(4)]
        def run(count):
            threads = dict(threads=count)
            {call}
        before = len(os.listdir("/proc/self/task"))
        run(1)
        print(len(os.listdir("/proc/self/task")) - before)
        run(2)
        with multiprocessing.get_context("fork").Pool(1) as child:
            child.apply_async(run, [2]).get(60)
    """
    assert output_of(script) == "0"


@pytest.mark.parametrize(
    ("options", "code"),
    [([], 0), (["-c", "aera >= 0"], 2), (["-c", "area >= 1", "-c", "area <= 0"], 4)],
)
def test_the_command_passes_on_its_exit_code(options, code):
    done = command("fit", "price ~ .", HOUSES, *options)
    assert done.returncode == code
    assert "area" in (done.stderr if code else done.stdout)


def test_the_command_and_the_package_have_one_version():
    assert command("--version").stdout.split() == ["perpend", perpend.__version__]
