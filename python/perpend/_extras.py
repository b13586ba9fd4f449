"""What the adapters have in common."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Says what to install if any of the modules is missing."""
    for module in modules:
        if find_spec(module) is None:
            message = f'perpend.{extra} needs {module}: pip install "perpend[{extra}]"'
            raise ModuleNotFoundError(message, name=module)
