"""The columns of a DataFrame, on their way to the workers.

Columns are picked by position, so a user's names never become part of an expression.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions, types


def numbered(frame: DataFrame) -> DataFrame:
    return frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))


def holds_vectors(field: types.StructField) -> bool:
    kind = field.dataType
    is_list = isinstance(kind, types.ArrayType) and isinstance(kind.elementType, types.NumericType)
    return is_list or isinstance(kind, VectorUDT)


def column_at(schema: types.StructType, position: int) -> Column:
    """Of a numbered frame. Vectors come in a form that Arrow carries."""
    column, field = functions.col(f"c{position}"), schema[position]
    if isinstance(field.dataType, VectorUDT):
        return functions.unwrap_udt(column)
    return column.cast("array<double>") if holds_vectors(field) else column


def value_names(field: types.StructField) -> list[str]:
    """The names that MLlib records for the values of a vector, if all have one of their own."""
    kinds = field.metadata.get("ml_attr", {}).get("attrs", {}).values()
    named = {value["idx"]: value.get("name") for kind in kinds for value in kind}
    names = [named.get(position) or "" for position in range(len(named))]
    return names if len({*names, "", "Intercept"}) == len(names) + 2 else []


@dataclass(frozen=True)
class Packing:
    """How the columns travel, by position. Of those that a fit does not need, only names do."""

    names: list[str]
    plain: list[int]
    # These go together in one array, which the JVM writes faster.
    doubles: list[int]
    vectors: int | None

    @staticmethod
    def of(schema: types.StructType, needed: Sequence[int]) -> "Packing":
        is_double = [isinstance(field.dataType, types.DoubleType) for field in schema]
        plain = [position for position in needed if not is_double[position]]
        doubles = [position for position in needed if is_double[position]]
        vectors = next((position for position in plain if holds_vectors(schema[position])), None)
        return Packing(schema.fieldNames(), plain, doubles, vectors)

    def pack(self, frame: DataFrame) -> DataFrame:
        columns = [column_at(frame.schema, position) for position in self.plain]
        if self.doubles:
            columns.append(functions.expr(f"array(c{', c'.join(map(str, self.doubles))})"))
        return numbered(numbered(frame).select(columns))

    def unpack(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [pa.nulls(len(batch))] * len(self.names)
        arrived = chain(batch.columns[: len(self.plain)], self._doubles(batch))
        for position in self.plain + self.doubles:
            columns[position] = next(arrived)
        return pa.RecordBatch.from_arrays(columns, names=self.names)

    def _doubles(self, batch: pa.RecordBatch) -> Iterator[pa.Array]:
        # A null becomes NaN, which is missing too.
        values = batch.columns[-1].flatten().to_numpy(zero_copy_only=False)
        yield from map(pa.array, values.reshape(len(batch), len(self.doubles)).T.copy())
