"""The rival on files: Polars reads CSV or Parquet, and NumPy fits `y` to the other columns.

Usage: polars_fit.py FILE whole|batches [LEVEL ...]

The levels are those of the column `zone`, baseline first. Being told them saves it a pass.
"""

import json
import sys
from collections.abc import Iterable

import numpy as np
import polars as pl


def fit(frames: Iterable[pl.DataFrame]) -> dict[str, float]:
    """Solves the normal equations for the last column, summed over the frames."""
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


def with_indicators(table: pl.LazyFrame, levels: list[str]) -> pl.LazyFrame:
    indicators = [(pl.col("zone") == level).alias(f"zone[{level}]") for level in levels[1:]]
    return table.select(pl.exclude("zone", "y"), *indicators, "y").cast(pl.Float64)


if __name__ == "__main__":
    path, mode, *levels = sys.argv[1:]
    table = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(path)
    table = with_indicators(table, levels) if levels else table
    frames = table.collect_batches() if mode == "batches" else [table.collect()]
    print(json.dumps({"coefficients": fit(frames)}))
