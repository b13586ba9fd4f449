"""Certified least squares under constraints.

`solve` takes arrays, and `fit` takes a formula and a table. Both return a `Fit`.
"""

from collections.abc import Iterable

from perpend._native import VERSION, Fit, fit, load, solve

__all__ = ["ConvergenceWarning", "Fit", "InfeasibleError", "fit", "load", "solve"]
__version__ = VERSION


class InfeasibleError(ValueError):
    """No point meets the constraints.

    `conflict` lists constraints that cannot hold together, though without any one of them the rest
    can. Each is the user's own text, or a label such as `lower[3]`.
    """

    def __init__(self, message: str, conflict: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.conflict = list(conflict)


class ConvergenceWarning(UserWarning):
    """The problem was not solved. The `Fit` holds the best point found, and its `status`."""
