"""What the functions return, other than a `Fit`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perpend import _native
from perpend._native import Fit, Plot

if TYPE_CHECKING:
    from perpend._native import _Matrix, _Rows, _Table

Array = NDArray[np.float64]


class _Series:
    """The figures of several fits as arrays, with NaN where there is no fit."""

    fits: Sequence[Fit | None]

    @cached_property
    def coef(self) -> Array:
        """One row for each fit."""
        width = next((len(fit.coef) for fit in self.fits if fit), 0)
        return np.array([fit.coef if fit else np.full(width, np.nan) for fit in self.fits])

    @property
    def intercept(self) -> Array:
        return self._each(lambda fit: fit.intercept)

    @property
    def objective(self) -> Array:
        return self._each(lambda fit: fit.objective)

    @property
    def statuses(self) -> list[str]:
        return [fit.status if fit else "infeasible" for fit in self.fits]

    def _each(self, figure: Callable[[Fit], float]) -> Array:
        return np.array([figure(fit) if fit else np.nan for fit in self.fits])


@dataclass(frozen=True, eq=False)
class Path(_Series):
    """One fit for each pair of strengths, in the order given."""

    l1: Array
    l2: Array
    fits: Sequence[Fit] = field(repr=False)

    @property
    def status(self) -> str:
        """That of the first fit which is not optimal, if there is one."""
        return next((status for status in self.statuses if status != "optimal"), "optimal")

    def plot(self) -> Plot:
        """The coefficients along the penalty."""
        return _native.plot_path(self.l1, self.l2, self.fits)


@dataclass(frozen=True, eq=False)
class Sweep(_Series):
    """One fit for each limit, or None where the limit cannot be met."""

    vary: str
    limits: Array
    fits: Sequence[Fit | None] = field(repr=False)

    @property
    def multiplier(self) -> Array:
        """That of the constraint that moves; 0 where it is slack."""
        return self._each(lambda fit: fit.multipliers.get(self.vary, 0.0))

    def plot(self, name: Literal["coefficients", "objective"] = "coefficients") -> Plot:
        """How the fit follows the limit."""
        return _native.plot_sweep(name, self.vary, self.limits, self.fits)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The chosen strengths, the refit on all rows, and the mean squared error along the grid."""

    l1: float
    l2: float
    fit: Fit
    l1_grid: Array = field(repr=False)
    l2_grid: Array = field(repr=False)
    errors: Array = field(repr=False)
    std_errors: Array = field(repr=False)

    def plot(self) -> Plot:
        """The error along the grid, with the choice."""
        grid = [self.l1_grid, self.l2_grid, self.errors, self.std_errors]
        return _native.plot_cross_validation(grid, (self.l1, self.l2))


@dataclass(frozen=True)
class Assessment:
    """The figures of a fit on its test rows."""

    rows: int
    rss: float
    rmse: float
    r2: float


@dataclass(frozen=True)
class Contestant:
    """How one method did. `gap` is the objective's excess over the optimum, and `distance` the
    coefficients' on standardised columns, both as shares.
    """

    fit: Fit
    r2: float
    test_r2: float | None
    iterations: int
    seconds: float
    gap: float
    distance: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Contestant]):
    """Each method's result by name. It prints as a table."""

    results: dict[str, Contestant]
    table: str

    def __getitem__(self, name: str) -> Contestant:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return self.table

    def plot(
        self,
        name: Literal["loss", "time", "predicted"] = "loss",
        X: "_Matrix | _Table | None" = None,
        y: ArrayLike | None = None,
        **options: Unpack["_Rows"],
    ) -> Plot:
        """Each method's loss by iteration or by time, or its predictions of any rows."""
        fits = [(method, result.fit) for method, result in self.items()]
        return _native.plot_comparison(name, fits, (X, y), **options)


@dataclass(frozen=True, eq=False)
class RateSweep:
    """A safe rate, the largest stable one, and the loss that each rate of the sweep reached."""

    learning_rate: float
    stable_rate: float
    rates: Array = field(repr=False)
    losses: Array = field(repr=False)

    def plot(self) -> Plot:
        """The loss at each rate, with the recommendation."""
        return _native.plot_rates(self.rates, self.losses, self.learning_rate, self.stable_rate)


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best run of `minimize`, where "optimal" means stationary, and the value of every run."""

    x: Array
    objective: float
    status: str
    reason: str | None
    optimality: float
    violation: float
    method: str
    iterations: int
    history: dict[str, Array] = field(repr=False)
    values: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Iteration:
    """What a callback sees. It stops the run by returning True."""

    iteration: int
    coef: Array
    intercept: float
    loss: float
    gradient_norm: float
    violation: float
    rate: float
    validation_loss: float
    time: float


@dataclass(frozen=True, eq=False)
class GradientCheck:
    """True if the gradient is right to six digits. Entry `worst` has the relative `error`."""

    ok: bool
    error: float
    worst: int
    gradient: Array
    estimate: Array

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class ProjectionCheck:
    """True if projecting twice changes nothing, and no other result is nearer to a point."""

    ok: bool
    idempotence: float
    nearness: float

    def __bool__(self) -> bool:
        return self.ok
