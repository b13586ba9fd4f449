"""What `Fit.diagnose` and `Fit.bootstrap` return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Accuracy:
    """How well a fit predicts some rows. `mae` is the mean absolute error."""

    rows: int
    r2: float
    adjusted_r2: float
    rmse: float
    mae: float


@dataclass(frozen=True)
class Finding:
    """`kind` is "collinear", "overfitting", "unequal_variance", "non_normal" or "influential"."""

    kind: str
    message: str
    remedy: str


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What the rows say about a fit. It prints as the summary, with the findings.

    breusch_pagan, jarque_bera: the statistic and the p value.
    influential: Cook's distance for the ten rows that pull hardest. The rows of arrays count from
        0, and the complete rows of a table from 1.
    """

    findings: list[Finding]
    training: Accuracy
    test: Accuracy | None
    leave_one_out_rmse: float
    aic: float
    bic: float
    std_errors: dict[str, float] | None
    p_values: dict[str, float] | None
    intervals: dict[str, tuple[float, float]] | None
    means: dict[str, float]
    deviations: dict[str, float]
    variance_inflation: dict[str, float]
    condition_number: float
    breusch_pagan: tuple[float, float]
    jarque_bera: tuple[float, float]
    skewness: float
    excess_kurtosis: float
    influential: dict[int, float]
    table: str

    def __repr__(self) -> str:
        return self.table


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How each coefficient varies over resamples of the rows. It prints as a table.

    low, high: the ends of the middle `level` of the values, which is no confidence interval.
    nonzero: the share of the resamples in which the coefficient is not zero.
    unsolved: the number of resamples that count with a point short of their optimum.
    """

    mean: dict[str, float]
    deviation: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]
    nonzero: dict[str, float]
    unsolved: int
    table: str
    _values: NDArray[np.float64]

    @property
    def coef(self) -> NDArray[np.float64]:
        """One row for each resample."""
        return self._values[:, :-1]

    @property
    def intercept(self) -> NDArray[np.float64]:
        return self._values[:, -1]

    def __repr__(self) -> str:
        return self.table
