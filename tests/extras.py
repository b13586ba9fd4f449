"""PyTorch and Spark, which only some environments have."""

import importlib
import os

import pytest


def needs(module):
    """Skips the tests without it, unless scripts/test-adapters is running them."""
    if os.environ.get("PERPEND_ADAPTERS") == "required":
        return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"{module} is missing; run scripts/test-adapters")
