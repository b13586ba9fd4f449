"""The CUDA back end where there is no GPU: its refusal, and its checks on a stand-in for CUDA."""

import ctypes.util
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import perpend
from support import HOUSES, REPOSITORY, command, regression

CUDA = REPOSITORY / "tests" / "cuda"
without_driver = pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="has a driver")


@without_driver
@pytest.mark.parametrize("function", [perpend.compare, perpend.path, perpend.cross_validate])
def test_an_absent_gpu_is_an_error(function):
    X, y = regression(0, 30, 3)
    for first, second in [(X, y), ("price ~ area", HOUSES)]:
        with pytest.raises(ValueError, match="CUDA is not available: no NVIDIA driver"):
            function(first, second, device="cuda")


@without_driver
@pytest.mark.parametrize("verb", ["fit", "path", "compare", "lr-find"])
def test_the_command_refuses_an_absent_gpu(verb):
    done = command(verb, "price ~ area", HOUSES, "--device", "cuda")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no NVIDIA driver" in done.stderr


@without_driver
def test_the_cpu_still_works_after_a_refusal():
    X, y = regression(0, 30, 3)
    with pytest.raises(ValueError, match="CUDA is not available"):
        perpend.solve(X, y, device="cuda:0")
    assert perpend.solve(X, y, device="cpu").status == "optimal"


def test_what_has_no_gpu_form_refuses_one():
    X, y = regression(0, 30, 3)
    for call in [
        lambda **it: perpend.rolling(X, y, window=10, **it),
        lambda **it: perpend.nmf(np.abs(X), rank=2, **it),
        lambda **it: perpend.solve(X[None], y[None], **it),
        lambda **it: perpend.minimize(lambda b: (b @ b, 2 * b), [1.0], **it),
        lambda **it: perpend.curve_fit("y ~ a*x", {"x": X[:, 0], "y": y}, start={"a": 1}, **it),
    ]:
        with pytest.raises((ValueError, TypeError), match="device"):
            call(device="cuda")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="needs g++ on Linux")
def test_the_checks_pass_on_a_stand_in(tmp_path):
    macros = [f'-DFOLDER="{tmp_path}"', f'-DHEADER="{CUDA / "blocks.h"}"']
    build = ["c++", "-std=c++17", "-O2", "-shared", "-fPIC", *macros, CUDA / "stand_in.cpp"]
    subprocess.run([*build, "-ldl", "-Wl,-z,nodelete", "-o", tmp_path / "libcuda.so"], check=True)
    for name in ["libnvrtc.so", "libcublas.so"]:
        (tmp_path / name).symlink_to("libcuda.so")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", CUDA / "checks.py"],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PERPEND_STAND_IN": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
