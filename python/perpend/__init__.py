"""Certified least squares under constraints.

`solve` takes arrays, and `fit` takes a formula and a table. Both return a `Fit`.
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from perpend._native import (
    VERSION,
    Digest,
    Fit,
    Online,
    Plot,
    check_gradient,
    check_projection,
    compare,
    cross_validate,
    curve_fit,
    find_learning_rate,
    fit,
    load,
    minimize,
    nmf,
    path,
    rolling,
    solve,
    sweep,
)
from perpend.factors import Factorization
from perpend.methods import GradientDescent, PrincipalComponents
from perpend.results import (
    Assessment,
    Comparison,
    Contestant,
    CrossValidation,
    GradientCheck,
    Iteration,
    Minimum,
    Path,
    ProjectionCheck,
    RateSweep,
    Sweep,
)
from perpend.sets import (
    Affine,
    Box,
    ConvexSet,
    HalfSpace,
    L1Ball,
    L2Ball,
    Monotone,
    Projection,
    Psd,
    Simplex,
    Soft,
)
from perpend.stack import Fits
from perpend.statistics import Accuracy, Diagnosis, Finding, Stability
from perpend.trace import Trace

__all__ = [
    "Accuracy",
    "Affine",
    "Assessment",
    "Box",
    "Comparison",
    "Contestant",
    "ConvergenceWarning",
    "ConvexSet",
    "CrossValidation",
    "Diagnosis",
    "Digest",
    "Factorization",
    "Finding",
    "Fit",
    "Fits",
    "GradientCheck",
    "GradientDescent",
    "HalfSpace",
    "InfeasibleError",
    "Iteration",
    "L1Ball",
    "L2Ball",
    "Minimum",
    "Monotone",
    "Online",
    "Path",
    "Plot",
    "PrincipalComponents",
    "Projection",
    "ProjectionCheck",
    "Psd",
    "RateSweep",
    "Simplex",
    "Soft",
    "Stability",
    "Sweep",
    "Trace",
    "check_gradient",
    "check_projection",
    "compare",
    "cross_validate",
    "curve_fit",
    "find_learning_rate",
    "fit",
    "load",
    "minimize",
    "nmf",
    "path",
    "rolling",
    "solve",
    "sweep",
]
__version__ = VERSION


def __getattr__(name: str) -> ModuleType:
    """An adapter is imported when it is first used."""
    if name in ("sklearn", "spark", "torch"):
        return import_module(f"perpend.{name}")
    raise AttributeError(f"module 'perpend' has no attribute '{name}'")


class InfeasibleError(ValueError):
    """No point meets the constraints.

    `conflict` lists constraints that cannot hold together, though without any one of them the rest
    can. Each is the user's own text, or a label such as `lower[3]`. `relaxation` maps limits to how
    far they must move, with the least total, for some point to meet them all.
    """

    def __init__(
        self,
        message: str,
        conflict: Iterable[str] = (),
        relaxation: Iterable[tuple[str, float]] = (),
    ) -> None:
        super().__init__(message)
        self.conflict = list(conflict)
        self.relaxation = dict(relaxation)


class ConvergenceWarning(UserWarning):
    """The problem was not solved. The `Fit` holds the best point found, and its `status`."""
