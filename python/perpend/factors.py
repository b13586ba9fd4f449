"""What `nmf` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from perpend._native import Plot, plot_components, transform
from perpend.results import Array

if TYPE_CHECKING:
    from perpend._native import _Matrix


@dataclass(frozen=True, eq=False)
class Factorization:
    """The best run of `nmf`, where "optimal" means stationary, and the objective of every run.

    The largest component comes first. `r2` is uncentred: 1 - rss / |V|^2.
    """

    W: Array = field(repr=False)
    H: Array = field(repr=False)
    objective: float
    rss: float
    r2: float
    status: str
    reason: str | None
    optimality: float
    iterations: int
    l1: float
    l2: float
    history: dict[str, Array] = field(repr=False)
    values: Array = field(repr=False)
    names: list[str] | None = field(repr=False)
    _summary: str = field(repr=False)

    @property
    def factors(self) -> tuple[Array, Array]:
        """W, which is n x rank, and H, which is rank x m."""
        return self.W, self.H

    def transform(self, V: "_Matrix", *, threads: int | None = None) -> Array:
        """The best W for new rows, with the same H and the same penalties."""
        return transform(V, self.H, self.names, self.l1, self.l2, threads)

    def summary(self) -> str:
        """The table that `perpend nmf` prints."""
        return self._summary

    def plot(self) -> Plot:
        """The components: the rows of H."""
        return plot_components(self.H)
