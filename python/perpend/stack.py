"""What `solve` returns for a stack of problems."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from perpend._native import Fit
from perpend.results import Array, _Series

_BEST_TO_WORST = ("optimal", "stopped", "max_iterations", "stalled", "diverged")


@dataclass(frozen=True, eq=False)
class Fits(_Series):
    """One fit for each problem. `coef` is batch x p, and `fits[k]` is the `Fit` of problem k."""

    fits: Sequence[Fit] = field(repr=False)

    @property
    def status(self) -> str:
        """The worst of any problem."""
        return max(self.statuses, key=_BEST_TO_WORST.index)

    @property
    def optimality(self) -> float:
        """The largest of any problem."""
        return max(fit.optimality for fit in self.fits)

    @property
    def violation(self) -> float:
        """The largest of any problem."""
        return max(fit.violation for fit in self.fits)

    def predict(self, X: ArrayLike) -> Array:
        """Batch x m predictions, for m rows of each problem, or the same m rows for all."""
        rows = np.asarray(X)
        if rows.ndim == 3 and len(rows) != len(self):
            raise ValueError(f"X holds {len(rows)} problems, but there are {len(self)} fits")
        each = rows if rows.ndim == 3 else [rows] * len(self)
        return np.array([fit.predict(own) for fit, own in zip(self.fits, each, strict=True)])

    def __getitem__(self, problem: int) -> Fit:
        return self.fits[problem]

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return f"<Fits: {self.status}, {len(self)} problems>"
