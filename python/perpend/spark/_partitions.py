"""Carries the library's requests to the partitions, and their responses back in a tree.

Every response is the result of a task, so Spark counts it once however often the task is retried.
"""

import glob
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from perpend import _spark_tasks as tasks
from perpend._native import Cluster
from perpend._spark_tasks import Piece, Reading, Response
from perpend.spark._frames import Packing

# The driver, and each task of the tree, merges about this many responses.
_FAN_IN = 16


class Partitions(ABC):
    """The Python side of the library's `Cluster` trait."""

    _shards: "RDD[Response] | None" = None

    @abstractmethod
    def _serve(self, request: bytes, reading: Reading, *, is_kept: bool) -> "RDD[Response]":
        """What all the partitions say."""

    def read(self, request: bytes, **reading: object) -> bytes | None:
        return _merge_all(self._serve(request, reading, is_kept=False))

    def keep(self, request: bytes, **reading: object) -> None:
        shards = self._serve(request, reading, is_kept=True)
        self._shards = shards.persist(StorageLevel.MEMORY_AND_DISK)

    def ask(self, request: bytes) -> bytes | None:
        if self._shards is None:
            return None
        return _merge_all(self._shards.map(partial(tasks.answer, request)))

    def release(self) -> None:
        if self._shards is not None:
            self._shards.unpersist()


class Frame(Partitions):
    def __init__(self, frame: DataFrame, positions: Sequence[int]) -> None:
        self._packing = Packing.of(frame.schema, positions)
        self._frame = self._packing.pack(frame)

    def _serve(self, request: bytes, reading: Reading, *, is_kept: bool) -> "RDD[Response]":
        if self._packing.vectors is not None and any(it is not None for it in reading.values()):
            raise ValueError("the options for reading apply to plain columns, not to vectors")
        serve = partial(_serve_batches, self._packing, request, reading, is_kept)
        said = self._frame.mapInArrow(serve, "said binary")
        return said.rdd.map(lambda row: pickle.loads(row[0]))


class Files(Partitions):
    """The workers read the files themselves. Spare cores take a share of a Parquet file."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        roots = [root for path in paths for root in _matches(os.fspath(path))]
        files = [(root, file) for root in roots for file in Cluster.files(root)]
        if not files:
            raise ValueError("no file was given")
        context = SparkSession.active().sparkContext
        cores = context.defaultParallelism
        shares = -(-cores // len(files))
        pieces = [Piece(root, file, it) for root, file in files for it in _split(file, shares)]
        self._pieces = context.parallelize(list(enumerate(pieces)), min(len(pieces), cores))

    def _serve(self, request: bytes, reading: Reading, *, is_kept: bool) -> "RDD[Response]":
        return self._pieces.flatMap(partial(tasks.serve_piece, request, reading))


def _split(file: Path, shares: int) -> Sequence[tuple[int, int] | None]:
    """At most so many runs of row groups. None is the whole file."""
    try:
        groups = parquet.read_metadata(file).num_row_groups if shares > 1 else 1
    except (pa.ArrowException, OSError):
        # It is of another format, or the worker will say what is wrong with it.
        groups = 1
    shares = min(shares, groups)
    return list(pairwise(k * groups // shares for k in range(shares + 1))) if shares > 1 else [None]


def _matches(path: str) -> list[Path]:
    path = path.removeprefix("file://")
    if "://" in path:
        raise ValueError(f"workers read only mounted files; pass spark.read.parquet({path!r})")
    found = [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    return [Path(one).absolute() for one in found]


def _merge_all(responses: "RDD[Response]") -> bytes | None:
    depth, partitions = 1, responses.getNumPartitions()
    while _FAN_IN**depth < partitions:
        depth += 1
    if depth == 1:
        # In the order of the partitions, so that a fit repeats bit for bit.
        [merged] = tasks.merge_in_order(responses.mapPartitions(tasks.merge_in_order).collect())
    else:
        merged = responses.treeAggregate(None, tasks.merge, tasks.merge, depth)
    if isinstance(merged, Exception):
        raise merged
    return merged


def _serve_batches(
    packing: Packing,
    request: bytes,
    reading: Reading,
    is_kept: bool,
    packed: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    (number, threads), batches = tasks.task(), map(packing.unpack, packed)
    first = next(batches, None)
    if first is None:
        return
    stream = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))

    def serve() -> list[bytes]:
        if packing.vectors is not None:
            return Cluster.serve_vectors(request, number, stream, packing.vectors, threads)
        table = stream.read_all() if is_kept else stream
        return Cluster.serve(request, number, table, None, None, reading, threads)

    for response in tasks.refusing(serve):
        yield pa.record_batch([pa.array([pickle.dumps(response)], pa.binary())], names=["said"])
