"""What a race finds, and the Markdown table that shows it."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

HEADER = """\
| Workload | Perpend | Fastest alternative | Ratio | Target | Met |
|---|---|---|---|---|---|"""


class Race(Protocol):
    @property
    def name(self) -> str:
        """What selects it on the command line."""

    def run(self, rng: np.random.Generator, scratch: Path) -> Iterator[str]:
        """The lines of the table."""


@dataclass(frozen=True)
class Timing:
    """A contestant's best time for an accurate answer; infinite if it found none."""

    name: str
    seconds: float
    peak_mib: float | None = None

    def __str__(self) -> str:
        if self.seconds == float("inf"):
            return "no accurate answer"
        units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
        unit, size = next((u for u in units if self.seconds >= u[1]), units[-1])
        memory = "" if self.peak_mib is None else f", {self.peak_mib:,.0f} MiB"
        return f"{self.seconds / size:.3g} {unit}{memory}"

    def announce(self) -> "Timing":
        """Shows progress, and the rivals that the table leaves out, on standard error."""
        print(f"    {self.name}: {self}", file=sys.stderr)
        return self


@dataclass(frozen=True)
class Target:
    """How many times faster than the fastest rival Perpend must be, and in how much memory."""

    ratio: float
    peak_mib: float | None = None

    def __str__(self) -> str:
        memory = "" if self.peak_mib is None else f", under {self.peak_mib:g} MiB"
        return f"{self.ratio:g}×{memory}"


def table_row(workload: str, ours: Timing, rivals: list[Timing], target: Target) -> str:
    """One line under `HEADER`."""
    best = min(rivals, key=lambda timing: timing.seconds)
    ratio = best.seconds / ours.seconds
    small = target.peak_mib is None or (ours.peak_mib or 0) < target.peak_mib
    met = "yes" if target.ratio <= ratio < float("inf") and small else "no"
    return f"| {workload} | {ours} | {best.name} {best} | {ratio:.2f}× | {target} | {met} |"
