from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["VERSION", "Fit", "fit", "load", "run_command", "solve", "unpickle"]

_Path: TypeAlias = str | PathLike[str]
_Array: TypeAlias = NDArray[np.float64]
_Method: TypeAlias = Literal["auto", "direct", "active-set"]
# A float, or an array where y has an axis of targets. `Any` spares callers a check of which.
_PerTarget: TypeAlias = float | Any

class _Arrow(Protocol):
    def __arrow_c_stream__(self) -> object: ...

class _Lazy(Protocol):
    def collect_batches(self) -> object: ...

_Table: TypeAlias = _Path | Sequence[_Path] | Mapping[str, ArrayLike] | _Arrow | _Lazy

class _Reading(TypedDict, total=False):
    missing: str | float | Iterable[str | float] | None
    separator: str | None
    decimal: Literal[".", ","] | None
    header_row: int | None
    no_header: bool
    sheet: str | int | None

VERSION: str

@final
class Fit:
    @property
    def coef(self) -> _Array: ...
    @property
    def intercept(self) -> _PerTarget: ...
    @property
    def coefficients(self) -> dict[str, _PerTarget]: ...
    @property
    def objective(self) -> _PerTarget: ...
    @property
    def rss(self) -> _PerTarget: ...
    @property
    def r2(self) -> _PerTarget: ...
    @property
    def status(self) -> Literal["optimal", "max_iterations", "stalled"]: ...
    @property
    def optimality(self) -> float: ...
    @property
    def certificate(self) -> Literal["duality_gap", "newton_step"]: ...
    @property
    def violation(self) -> float: ...
    @property
    def rank(self) -> int | None: ...
    @property
    def dependent(self) -> list[str]: ...
    @property
    def method(self) -> str: ...
    @property
    def iterations(self) -> int: ...
    @property
    def history(self) -> dict[str, _Array]: ...
    @property
    def std_errors(self) -> dict[str, _PerTarget] | None: ...
    @property
    def t_values(self) -> dict[str, _PerTarget] | None: ...
    @property
    def p_values(self) -> dict[str, _PerTarget] | None: ...
    @property
    def residual_deviation(self) -> _PerTarget | None: ...
    @property
    def rows(self) -> int: ...
    @property
    def rows_dropped(self) -> int: ...
    def predict(self, X: ArrayLike | _Table, **reading: Unpack[_Reading]) -> _Array: ...
    @overload
    def score(self, X: _Table, y: None = None, **reading: Unpack[_Reading]) -> float: ...
    @overload
    def score(
        self, X: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None
    ) -> _PerTarget: ...
    def summary(self) -> str: ...
    def save(self, path: _Path) -> None: ...

def solve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    intercept: bool = False,
    l1: float = 0.0,
    l2: float = 0.0,
    standardize: bool = False,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    sum_to: float | None = None,
    A_eq: ArrayLike | None = None,
    b_eq: ArrayLike | None = None,
    A_ub: ArrayLike | None = None,
    b_ub: ArrayLike | None = None,
    constraints: Iterable[str] = ...,
    method: _Method = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    start: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: Literal["cpu"] = "cpu",
) -> Fit: ...
def fit(
    formula: str,
    data: _Table,
    *,
    weights: str | None = None,
    l1: float = 0.0,
    l2: float = 0.0,
    standardize: bool = True,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    sum_to: float | None = None,
    constraints: Iterable[str] = ...,
    method: _Method = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    start: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: Literal["cpu"] = "cpu",
    **reading: Unpack[_Reading],
) -> Fit: ...
def load(path: _Path) -> Fit: ...
def unpickle(model: str, has_target_axis: bool) -> Fit: ...
def run_command(argv: Sequence[str]) -> int: ...
