"""Convex sets, for `constraints` or to project onto."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perpend import _native


@dataclass(frozen=True, eq=False)
class ConvexSet:
    """As a constraint, a set holds all the coefficients, or those in `on`, in that order:
    columns counted from 0, or names and wildcards such as "media_*".
    """

    _kind: ClassVar[str]
    on: str | Iterable[int] | Iterable[str] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        _native.check(self)

    def project(self, point: ArrayLike, weights: ArrayLike | None = None) -> NDArray[np.float64]:
        """The x in the set that minimises sum(weights * (x - point)**2), in the point's shape."""
        if self.on is not None:
            raise ValueError("`on` picks the coefficients of a fit; project a set without it")
        values = np.asanyarray(point)
        nearest = np.empty(values.size)
        _native.project(
            self, values.ravel(), None if weights is None else np.ravel(weights), nearest
        )
        return nearest.reshape(values.shape)


@dataclass(frozen=True, eq=False)
class Box(ConvexSet):
    """lower <= x <= upper. Each is a number, or one for each value."""

    _kind = "Box"
    lower: ArrayLike = -inf
    upper: ArrayLike = inf


@dataclass(frozen=True, eq=False)
class Simplex(ConvexSet):
    """0 <= x <= cap and sum(x) == total."""

    _kind = "Simplex"
    total: float = 1.0
    cap: float = inf


@dataclass(frozen=True, eq=False)
class L1Ball(ConvexSet):
    """sum(abs(x)) <= radius."""

    _kind = "L1Ball"
    radius: float = 1.0


@dataclass(frozen=True, eq=False)
class L2Ball(ConvexSet):
    """sqrt(sum(x**2)) <= radius."""

    _kind = "L2Ball"
    radius: float = 1.0


@dataclass(frozen=True, eq=False)
class Affine(ConvexSet):
    """A @ x == b. Rows may be redundant."""

    _kind = "Affine"
    A: ArrayLike
    b: ArrayLike


@dataclass(frozen=True, eq=False)
class HalfSpace(ConvexSet):
    """a @ x <= b."""

    _kind = "HalfSpace"
    a: ArrayLike
    b: float


@dataclass(frozen=True, eq=False)
class Monotone(ConvexSet):
    """Each value is at least the one before or, if not `increasing`, at most."""

    _kind = "Monotone"
    increasing: bool = True


@dataclass(frozen=True, eq=False)
class Psd(ConvexSet):
    """The values, row after row, are a symmetric matrix with no negative eigenvalue."""

    _kind = "Psd"


@dataclass(frozen=True, eq=False)
class Projection(ConvexSet):
    """The convex set onto which `function` projects a vector. `check_projection` tests one."""

    _kind = "Projection"
    function: Callable[[NDArray[np.float64]], ArrayLike]


@dataclass(frozen=True, eq=False)
class Soft:
    """A linear constraint that may be broken.

    Breaking it by v adds price * v to the objective, or if `squared`, price * v**2 / 2.
    """

    constraint: str | ConvexSet
    price: float
    squared: bool = False
