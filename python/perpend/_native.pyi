from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perpend import results, statistics
from perpend.factors import Factorization
from perpend.methods import GradientDescent, PrincipalComponents
from perpend.sets import ConvexSet, Soft
from perpend.trace import Trace

__all__ = [
    "VERSION",
    "Autograd",
    "Cluster",
    "Digest",
    "Fit",
    "Online",
    "Plot",
    "check",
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
    "plot_comparison",
    "plot_components",
    "plot_cross_validation",
    "plot_path",
    "plot_rates",
    "plot_rolling",
    "plot_sweep",
    "project",
    "rolling",
    "run_command",
    "solve",
    "sweep",
    "transform",
    "unpickle",
]

_Path: TypeAlias = str | PathLike[str]
_Array: TypeAlias = NDArray[np.float64]
_Method: TypeAlias = str | GradientDescent | PrincipalComponents
_Constraint: TypeAlias = str | ConvexSet | Soft | Callable[[_Array], ArrayLike]
_Function: TypeAlias = Callable[[_Array], tuple[float, ArrayLike]]
# A float, or an array where y has an axis of targets. `Any` spares callers a check of which.
_PerTarget: TypeAlias = float | Any
# The same, for one row or a batch.
_PerRow: TypeAlias = float | Any
# The same, for one problem or a stack, which gives `Fits`.
_Solved: TypeAlias = Fit | Any

class _Arrow(Protocol):
    def __arrow_c_stream__(self) -> object: ...

class _Lazy(Protocol):
    def collect_batches(self) -> object: ...

class _Sparse(Protocol):
    def tocsr(self) -> object: ...

_Matrix: TypeAlias = ArrayLike | _Sparse
_Table: TypeAlias = _Path | Sequence[_Path] | Mapping[str, ArrayLike] | _Arrow | _Lazy | Digest

class _Reading(TypedDict, total=False):
    missing: str | float | Iterable[str | float] | None
    separator: str | None
    decimal: Literal[".", ","] | None
    header_row: int | None
    no_header: bool
    sheet: str | int | None

class _Constraints(TypedDict, total=False):
    lower: ArrayLike | Mapping[str, float] | None
    upper: ArrayLike | Mapping[str, float] | None
    sum_to: float | None
    A_eq: ArrayLike | None
    b_eq: ArrayLike | None
    A_ub: ArrayLike | None
    b_ub: ArrayLike | None
    constraints: _Constraint | Iterable[_Constraint] | None

class _Run(_Constraints, total=False):
    method: _Method
    tol: float | None
    max_iter: int | None
    seed: int
    threads: int | None
    device: str | None
    learning_rate: float | None
    batch_size: int | None
    momentum: float | None
    decay: float
    stop_loss: float | None
    stop_gradient: float | None
    stop_change: float | None
    stop_step: float | None
    max_time: float | None
    patience: int | None
    min_gain: float
    callback: Callable[[results.Iteration], object] | None
    progress: bool
    keep_coef: bool

class _Problem(_Run, total=False):
    weights: ArrayLike | None
    l1: ArrayLike
    l2: ArrayLike
    standardize: bool
    penalty_weights: ArrayLike | Mapping[str, float] | None
    start: ArrayLike | Fit | None

class _Solve(_Problem, total=False):
    intercept: bool
    validation: Sequence[_Matrix] | None

class _OnTable(_Problem, _Reading, total=False):
    validation_size: float

class _Folds(TypedDict, total=False):
    folds: int
    groups: Iterable[Hashable] | None
    ordered: bool
    rule: Literal["min", "1se"]

class _Fit(_OnTable, _Folds, total=False):
    test_size: float

class _Study(_Solve, _OnTable): ...
class _CrossValidate(_Study, _Folds): ...

class _Compare(_Study, total=False):
    methods: Mapping[str, _Method] | Iterable[_Method]
    test_size: float

class _Minimize(_Run, total=False):
    starts: int
    restarts: int
    spread: float | None

class _Stream(_Constraints, total=False):
    intercept: bool
    l1: float
    l2: float
    standardize: bool
    penalty_weights: ArrayLike | Mapping[str, float] | None
    threads: int | None
    min_rows: int | None
    solve_dependent: bool

class _Rolling(_Stream, total=False):
    weights: ArrayLike | None

class _Online(_Stream, total=False):
    forgetting: float | None
    window: int | None
    method: Literal["auto", "sgd"] | GradientDescent
    learning_rate: float | None
    decay: float | None

_Values: TypeAlias = Mapping[str, float] | ArrayLike

class _Curve(_Reading, total=False):
    start: _Values
    fixed: Mapping[str, float] | Sequence[str] | None
    lower: _Values | None
    upper: _Values | None
    sum_to: float | None
    A_eq: ArrayLike | None
    b_eq: ArrayLike | None
    A_ub: ArrayLike | None
    b_ub: ArrayLike | None
    constraints: _Constraint | Iterable[_Constraint] | None
    weights: ArrayLike | None
    jacobian: Callable[..., ArrayLike] | None
    method: Literal["auto", "levenberg-marquardt", "lm", "gauss-newton", "gn"]
    tol: float | None
    max_iter: int | None
    starts: int
    spread: float | None
    seed: int
    keep_coef: bool
    threads: int | None

class _Nmf(TypedDict, total=False):
    l1: float
    l2: float
    start: Literal["anchors", "random"] | ArrayLike | None
    restarts: int
    seed: int
    tol: float | None
    max_iter: int | None
    threads: int | None
    stop_loss: float | None
    stop_change: float | None
    max_time: float | None
    callback: Callable[[results.Iteration], object] | None
    progress: bool

class _Rows(_Reading, total=False):
    weights: ArrayLike | None
    threads: int | None

class _Diagnose(_Rows, total=False):
    test: Sequence[_Matrix] | _Table | None
    errors: Literal["classical", "robust", "HC0", "HC1", "HC2", "HC3"]
    level: float

class _Bootstrap(_Rows, total=False):
    level: float
    seed: int

class _Summary(_Diagnose, total=False):
    bootstrap: int | None
    seed: int

class _Plot(_Diagnose, total=False):
    pair: tuple[str, str] | None

class _Report(_Summary, _Plot): ...

_Data: TypeAlias = _Matrix | _Table

VERSION: str

@final
class Plot:
    @property
    def svg(self) -> str: ...
    def save(self, path: _Path) -> None: ...
    def _repr_svg_(self) -> str: ...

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
    def status(self) -> Literal["optimal", "stopped", "max_iterations", "stalled", "diverged"]: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def multipliers(self) -> dict[str, float]: ...
    @property
    def slacks(self) -> dict[str, float]: ...
    @property
    def l1(self) -> float | None: ...
    @property
    def l2(self) -> float | None: ...
    @property
    def test(self) -> results.Assessment | None: ...
    @property
    def optimality(self) -> float: ...
    @property
    def certificate(self) -> Literal["duality_gap", "newton_step", "kkt_residual"]: ...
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
    def covariance(self) -> _Array | None: ...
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
    def predict(self, X: _Matrix | _Table, **reading: Unpack[_Reading]) -> _Array: ...
    @overload
    def score(self, X: _Table, y: None = None, **reading: Unpack[_Reading]) -> float: ...
    @overload
    def score(
        self, X: _Matrix, y: ArrayLike, *, weights: ArrayLike | None = None
    ) -> _PerTarget: ...
    @property
    def rmse(self) -> _PerTarget: ...
    @property
    def adjusted_r2(self) -> _PerTarget: ...
    @property
    def f_value(self) -> _PerTarget: ...
    @property
    def f_p_value(self) -> _PerTarget: ...
    @property
    def aic(self) -> _PerTarget: ...
    @property
    def bic(self) -> _PerTarget: ...
    def intervals(self, level: float = 0.95) -> dict[str, tuple[_PerTarget, _PerTarget]] | None: ...
    def predict_interval(
        self,
        X: _Data,
        interval: Literal["prediction", "confidence"] = "prediction",
        *,
        level: float = 0.95,
        **reading: Unpack[_Reading],
    ) -> _Array: ...
    def summary(
        self, X: _Data | None = None, y: ArrayLike | None = None, **options: Unpack[_Summary]
    ) -> str: ...
    def diagnose(
        self, X: _Data, y: ArrayLike | None = None, **options: Unpack[_Diagnose]
    ) -> statistics.Diagnosis: ...
    def bootstrap(
        self,
        X: _Data,
        y: ArrayLike | None = None,
        *,
        resamples: int = 1000,
        **options: Unpack[_Bootstrap],
    ) -> statistics.Stability: ...
    def reweighted(self, X: _Data, y: ArrayLike | None = None, **options: Unpack[_Rows]) -> Fit: ...
    def report(
        self,
        path: _Path,
        X: _Data | None = None,
        y: ArrayLike | None = None,
        **options: Unpack[_Report],
    ) -> None: ...
    def plot(
        self,
        name: str,
        X: _Data | None = None,
        y: ArrayLike | None = None,
        **options: Unpack[_Plot],
    ) -> Plot: ...
    def _repr_html_(self) -> str: ...
    def save(self, path: _Path) -> None: ...

@final
class Digest:
    def __new__(cls, formula: str | None = None, *, weights: str | None = None) -> Digest: ...
    def update(
        self,
        X: _Matrix | _Table,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        **reading: Unpack[_Reading],
    ) -> None: ...
    def merge(self, other: Digest) -> None: ...
    def __add__(self, other: Digest, /) -> Digest: ...
    def __radd__(self, zero: int, /) -> Digest: ...
    def solve(self, **options: Unpack[_Solve]) -> Fit: ...
    @property
    def rows(self) -> int: ...
    @property
    def formula(self) -> str | None: ...
    def save(self, path: _Path) -> None: ...
    @classmethod
    def load(cls, path: _Path) -> Digest: ...

@final
class Online:
    def __new__(cls, **options: Unpack[_Online]) -> Online: ...
    def update(self, X: _Matrix, y: ArrayLike, weights: ArrayLike | None = None) -> None: ...
    def track(self, X: _Matrix, y: ArrayLike, weights: ArrayLike | None = None) -> Trace: ...
    def predict(self, X: _Matrix) -> _PerRow: ...
    def solve(self) -> Fit: ...
    @property
    def coef(self) -> _Array: ...
    @property
    def intercept(self) -> float: ...
    @property
    def status(self) -> str: ...
    @property
    def rows(self) -> int: ...
    def save(self, path: _Path) -> None: ...
    @classmethod
    def load(cls, path: _Path) -> Online: ...

@final
class Autograd:
    @staticmethod
    def solve(arguments: dict[str, Any]) -> _Array: ...
    @staticmethod
    def pull_back(
        arguments: dict[str, Any], solution: _Array, upstream: _Array, wanted: dict[str, _Array]
    ) -> None: ...
    @staticmethod
    def loss(
        point: _Array,
        X: _Matrix,
        y: ArrayLike,
        weights: ArrayLike | None,
        wanted: Sequence[bool],
        threads: int,
    ) -> tuple[float, _Array, list[_Array | None]]: ...

@final
class Cluster:
    def __new__(cls, partitions: object, names: list[str]) -> Cluster: ...
    @staticmethod
    def serve(
        request: bytes,
        number: int,
        data: _Table,
        root: _Path | None,
        row_groups: tuple[int, int] | None,
        reading: dict[str, Any],
        threads: int,
    ) -> list[bytes]: ...
    @staticmethod
    def serve_vectors(
        request: bytes, number: int, data: _Arrow, position: int, threads: int
    ) -> list[bytes]: ...
    @staticmethod
    def answer(request: bytes, shard: bytes, threads: int) -> bytes | None: ...
    @staticmethod
    def merge(a: bytes, b: bytes) -> bytes: ...
    @staticmethod
    def files(path: _Path) -> list[Path]: ...
    @staticmethod
    def columns_to_fit(formula: str, names: list[str], reserved: list[str]) -> list[int]: ...
    @staticmethod
    def columns_to_predict(fit: Fit, names: list[str]) -> list[int]: ...
    @staticmethod
    def predict_vectors(fit: Fit, data: _Arrow) -> _Array: ...

def rolling(
    X: ArrayLike, y: ArrayLike, window: int | None = None, **options: Unpack[_Rolling]
) -> Trace: ...
def solve(X: _Matrix, y: ArrayLike, **options: Unpack[_Solve]) -> _Solved: ...
def fit(formula: str, data: _Table, **options: Unpack[_Fit]) -> Fit: ...
def path(X: _Matrix, y: ArrayLike | _Table, **options: Unpack[_Study]) -> results.Path: ...
def cross_validate(
    X: _Matrix, y: ArrayLike | _Table, **options: Unpack[_CrossValidate]
) -> results.CrossValidation: ...
def sweep(
    X: _Matrix, y: ArrayLike | _Table, vary: str, limits: ArrayLike, **options: Unpack[_Study]
) -> results.Sweep: ...
def compare(
    X: _Matrix, y: ArrayLike | _Table, **options: Unpack[_Compare]
) -> results.Comparison: ...
def find_learning_rate(
    X: _Matrix, y: ArrayLike | _Table, **options: Unpack[_Study]
) -> results.RateSweep: ...
def curve_fit(
    model: str | Callable[..., ArrayLike],
    data: _Table | ArrayLike,
    y: ArrayLike | None = None,
    **options: Unpack[_Curve],
) -> Fit: ...
def nmf(V: _Matrix, rank: int, **options: Unpack[_Nmf]) -> Factorization: ...
def transform(
    v: _Matrix, h: ArrayLike, names: list[str] | None, l1: float, l2: float, threads: int | None
) -> _Array: ...
def minimize(
    function: _Function, start: ArrayLike, **options: Unpack[_Minimize]
) -> results.Minimum: ...
def check_gradient(function: _Function, x: ArrayLike) -> results.GradientCheck: ...
def check_projection(
    projection: ConvexSet | Callable[[_Array], ArrayLike],
    size: int,
    *,
    scale: float = 1.0,
    seed: int = 0,
) -> results.ProjectionCheck: ...
def check(object: ConvexSet | GradientDescent) -> None: ...
def project(
    object: ConvexSet, point: ArrayLike, weights: ArrayLike | None, nearest: _Array
) -> None: ...
def plot_path(l1: _Array, l2: _Array, fits: Sequence[Fit]) -> Plot: ...
def plot_cross_validation(grid: Sequence[_Array], chosen: tuple[float, float]) -> Plot: ...
def plot_sweep(name: str, vary: str, limits: _Array, fits: Sequence[Fit | None]) -> Plot: ...
def plot_rates(rates: _Array, losses: _Array, learning_rate: float, stable_rate: float) -> Plot: ...
def plot_comparison(
    name: str,
    fits: Sequence[tuple[str, Fit]],
    rows: tuple[_Data | None, ArrayLike | None],
    **options: Unpack[_Rows],
) -> Plot: ...
def plot_rolling(coef: _Array, names: Sequence[str]) -> Plot: ...
def plot_components(h: _Array) -> Plot: ...
def load(path: _Path) -> Fit: ...
def unpickle(model: str, has_target_axis: bool, function: object = None) -> Fit: ...
def run_command(argv: Sequence[str]) -> int: ...
