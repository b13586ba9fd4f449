"""The columns of a DataFrame, on their way to the workers.

Columns are picked by position, so a user's names never become part of an expression.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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
    """How some columns travel. Doubles go together in one array, which the JVM writes faster."""

    names: list[str]
    is_packed: list[bool]
    # The position among them of the vectors, if there are any.
    vectors: int | None

    @staticmethod
    def of(frame: DataFrame, positions: Sequence[int]) -> tuple["Packing", DataFrame]:
        schema = frame.schema
        fields = [schema[position] for position in positions]
        is_packed = [isinstance(field.dataType, types.DoubleType) for field in fields]
        vectors = next((k for k, field in enumerate(fields) if holds_vectors(field)), None)
        pairs = list(zip(positions, is_packed, strict=True))
        columns = [column_at(schema, position) for position, packed in pairs if not packed]
        if any(is_packed):
            columns.append(functions.array(*(f"c{position}" for position, it in pairs if it)))
        packing = Packing([field.name for field in fields], is_packed, vectors)
        return packing, numbered(numbered(frame).select(columns))

    def unpack(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        plain, packed = iter(batch.columns), self._doubles(batch)
        columns = [next(packed if is_packed else plain) for is_packed in self.is_packed]
        return pa.RecordBatch.from_arrays(columns, names=self.names)

    def _doubles(self, batch: pa.RecordBatch) -> Iterator[pa.Array]:
        # A null becomes NaN, which is missing too.
        values = batch.columns[-1].flatten().to_numpy(zero_copy_only=False)
        yield from map(pa.array, values.reshape(len(batch), sum(self.is_packed)).T.copy())
