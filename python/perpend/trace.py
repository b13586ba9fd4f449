"""The course of a rolling or online fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from perpend._native import Plot, plot_rolling


@dataclass(frozen=True, eq=False)
class Trace:
    """One entry for each row. It is NaN where there is no answer.

    coef, intercept: of the fit that ends at the row.
    prediction: for the row, from the fit that ends just before it.
    """

    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    prediction: NDArray[np.float64]
    _codes: NDArray[np.uint8] = field(repr=False)
    _names: Sequence[str] = field(repr=False)

    @cached_property
    def status(self) -> NDArray[np.object_]:
        """For each row, a word such as "solved", "too_few_rows" or "dependent"."""
        return np.array(self._names, dtype=object)[self._codes]

    def plot(self, names: Sequence[str] | None = None) -> Plot:
        """The coefficients along the rows. They are called x0, x1, ... without `names`."""
        usual = [f"x{j}" for j in range(self.coef.shape[1])]
        return plot_rolling(self.coef, usual if names is None else list(names))
