"""Carries the library's requests to the partitions, and their responses back in a tree.

Every response is the result of a task, so Spark counts it once however often the task is retried.
"""

import glob
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import RDD, StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession

from perpend._native import Cluster
from perpend.spark._frames import Packing

# Bad input comes back as a value. Raised, it would be retried, and then buried in a Java trace.
Response = bytes | Exception | None

Reading = dict[str, Any]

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
        return (
            None
            if self._shards is None
            else _merge_all(self._shards.map(partial(_answer, request)))
        )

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
        return self._frame.mapInArrow(serve, "said binary").rdd.map(
            lambda row: pickle.loads(row[0])
        )


class Files(Partitions):
    """Each file is a partition, which a worker reads by itself."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        roots = [root for path in paths for root in _matches(os.fspath(path))]
        self._files = [(root, file) for root in roots for file in Cluster.files(root)]
        if not self._files:
            raise ValueError("no file was given")

    def _serve(self, request: bytes, reading: Reading, *, is_kept: bool) -> "RDD[Response]":
        context = SparkSession.active().sparkContext
        tasks = min(len(self._files), context.defaultParallelism)
        files = context.parallelize(list(enumerate(self._files)), tasks)
        return files.flatMap(partial(_serve_file, request, reading))


def _matches(path: str) -> list[Path]:
    path = path.removeprefix("file://")
    if "://" in path:
        raise ValueError(f"workers read only mounted files; pass spark.read.parquet({path!r})")
    found = [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    return [Path(one).absolute() for one in found]


def _merge_all(responses: "RDD[Response]") -> bytes | None:
    depth, tasks = 1, responses.getNumPartitions()
    while _FAN_IN**depth < tasks:
        depth += 1
    if depth == 1:
        # In the order of the partitions, so that a fit repeats bit for bit.
        found = responses.mapPartitions(lambda own: [reduce(_merge, own, None)]).collect()
        merged = reduce(_merge, found, None)
    else:
        merged = responses.treeAggregate(None, _merge, _merge, depth)
    if isinstance(merged, Exception):
        raise merged
    return merged


def _merge(a: Response, b: Response) -> Response:
    if isinstance(a, bytes) and isinstance(b, bytes):
        return _refusing(lambda: [Cluster.merge(a, b)])[0]
    return a if isinstance(a, Exception) or b is None else b


def _refusing(work: Callable[[], Sequence[Response]]) -> Sequence[Response]:
    try:
        return work()
    except (ValueError, OSError) as refusal:
        return [refusal]


def _task() -> tuple[int, int]:
    """The number of this task's partition, and the threads that it may use."""
    context = TaskContext.get()
    return (context.partitionId(), max(1, int(context.cpus()))) if context else (0, 1)


def _answer(request: bytes, shard: Response) -> Response:
    if not isinstance(shard, bytes):
        return shard
    return _refusing(lambda: [Cluster.answer(request, shard, _task()[1])])[0]


def _serve_file(
    request: bytes, reading: Reading, entry: tuple[int, tuple[Path, Path]]
) -> Sequence[Response]:
    number, (root, file) = entry
    return _refusing(lambda: Cluster.serve(request, number, file, root, reading, _task()[1]))


def _serve_batches(
    packing: Packing,
    request: bytes,
    reading: Reading,
    is_kept: bool,
    packed: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    (number, threads), batches = _task(), map(packing.unpack, packed)
    first = next(batches, None)
    if first is None:
        return
    stream = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))

    def serve() -> list[bytes]:
        if packing.vectors is not None:
            return Cluster.serve_vectors(request, number, stream, packing.vectors, threads)
        table = stream.read_all() if is_kept else stream
        return Cluster.serve(request, number, table, None, reading, threads)

    for response in _refusing(serve):
        yield pa.record_batch([pa.array([pickle.dumps(response)], pa.binary())], names=["said"])
