import signal

import pytest

pytest.register_assert_rewrite("support")

# A shell's background job starts with Ctrl-C ignored, and the tests of it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.config.getoption("--no-skips") and outcomes.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
