"""The rival on CSV: Polars reads the file, and NumPy fits its last column to the others.

Usage: polars_fit.py FILE whole|batches
"""

import json
import sys
from collections.abc import Iterable

import numpy as np
import polars as pl


def fit(frames: Iterable[pl.DataFrame]) -> dict[str, float]:
    """Solves the normal equations, summed over the frames."""
    rows, sums, products = 0, 0.0, 0.0
    for frame in frames:
        values = frame.to_numpy()
        rows += len(values)
        sums += np.ones(len(values)) @ values
        products += values.T @ values
    means = sums / rows
    centred = products - np.outer(sums, means)
    coef = np.linalg.solve(centred[:-1, :-1], centred[:-1, -1])
    named = dict(zip(frame.columns[:-1], coef, strict=True))
    return {"Intercept": means[-1] - means[:-1] @ coef, **named}


if __name__ == "__main__":
    path, mode = sys.argv[1:]
    frames = pl.scan_csv(path).collect_batches() if mode == "batches" else [pl.read_csv(path)]
    print(json.dumps({"coefficients": fit(frames)}))
