"""The functions of `perpend` that take a formula, on a cluster."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.functions import arrow_udf

import perpend
from perpend import CrossValidation, Fit, Path
from perpend._native import Cluster
from perpend.spark._frames import column_at, holds_vectors, numbered, value_names
from perpend.spark._partitions import Files, Frame, Partitions

Location = str | os.PathLike[str]
Data = DataFrame | Location | Sequence[Location]


def fit(formula: str, data: Data, **options: Any) -> Fit:
    """`perpend.fit` on a DataFrame, or on files, folders and patterns that every worker can read.

    The only term of the formula may be a column of vectors. Methods that take batches are refused.
    """
    with _cluster(formula, data, options) as cluster:
        return perpend.fit(formula, cluster, **options)


def cross_validate(formula: str, data: Data, **options: Any) -> CrossValidation:
    """`perpend.cross_validate` on the data that `fit` takes."""
    with _cluster(formula, data, options) as cluster:
        return perpend.cross_validate(formula, cluster, **options)


def path(formula: str, data: Data, **options: Any) -> Path:
    """`perpend.path` on the data that `fit` takes."""
    with _cluster(formula, data, options) as cluster:
        return perpend.path(formula, cluster, **options)


@contextmanager
def _cluster(formula: str, data: Data, options: dict[str, Any]) -> Iterator[Any]:
    partitions: Partitions
    names: list[str] = []
    if isinstance(data, DataFrame):
        reserved = [it for it in map(options.get, ("weights", "groups")) if isinstance(it, str)]
        positions = Cluster.columns_to_fit(formula, data.columns, reserved)
        vectors = [
            field for field in map(data.schema.__getitem__, positions) if holds_vectors(field)
        ]
        partitions, names = Frame(data, positions), value_names(vectors[0]) if vectors else []
    elif isinstance(data, str | os.PathLike):
        partitions = Files([data])
    elif isinstance(data, list | tuple):
        partitions = Files(data)
    else:
        kind = type(data).__name__
        raise ValueError(f"data must be a Spark DataFrame or paths, but its type is {kind}")
    try:
        yield Cluster(partitions, names)
    finally:
        partitions.release()


def predict(
    fit: Fit, frame: DataFrame, *, output: str = "prediction", vectors: str | None = None
) -> DataFrame:
    """The frame with a column of predictions, which is null where a value is missing.

    `vectors` names a column of vectors to read, in place of the columns that the fit names.
    """
    names, schema = frame.columns, frame.schema
    if output in names:
        raise ValueError(f"there is a column named `{output}` already")
    if vectors is None:
        positions = Cluster.columns_to_predict(fit, names)
    else:
        positions = [find_vectors(frame, vectors)]
    if not positions and len(fit.coef):
        raise ValueError("this fit has no names to find; name a column of vectors")
    used = None if vectors is not None else [names[position] for position in positions or [0]]

    def of_batch(*columns: pa.Array) -> pa.Array:
        table = pa.table(list(columns), names=used or ["vectors"])
        found = Cluster.predict_vectors(fit, table) if used is None else fit.predict(table)
        return pa.array(found, pa.float64(), from_pandas=True)

    columns = (column_at(schema, position) for position in positions or [0])
    # Its stubs lack the form that reads the type hints.
    function = arrow_udf(of_batch, "double")  # type: ignore[call-overload, unused-ignore]
    return numbered(frame).select("*", function(*columns)).toDF(*names, output)


def find(frame: DataFrame, name: str) -> int:
    if frame.columns.count(name) != 1:
        raise ValueError(f"the DataFrame must have one column named `{name}`")
    return frame.columns.index(name)


def find_vectors(frame: DataFrame, name: str) -> int:
    position = find(frame, name)
    if not holds_vectors(frame.schema[position]):
        raise ValueError(f"`{name}` holds no vectors; make some with a VectorAssembler")
    return position
