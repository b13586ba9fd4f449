"""What `perpend.spark` runs on the workers.

It lives outside that package, whose import of MLlib and pandas would cost a worker half a second.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from pyspark import TaskContext

from perpend._native import Cluster

# Bad input comes back as a value. Raised, it would be retried, and then buried in a Java trace.
Response = bytes | Exception | None

Reading = dict[str, Any]


class Piece(NamedTuple):
    """A file under a path that the user gave, or some of its row groups."""

    root: Path
    file: Path
    row_groups: tuple[int, int] | None


def refusing(work: Callable[[], Sequence[Response]]) -> Sequence[Response]:
    try:
        return work()
    except (ValueError, OSError) as refusal:
        return [refusal]


def task() -> tuple[int, int]:
    """The number of this task's partition, and the threads that it may use."""
    context = TaskContext.get()
    return (context.partitionId(), max(1, int(context.cpus()))) if context else (0, 1)


def serve_piece(request: bytes, reading: Reading, entry: tuple[int, Piece]) -> Sequence[Response]:
    number, (root, file, groups) = entry
    return refusing(lambda: Cluster.serve(request, number, file, root, groups, reading, task()[1]))


def answer(request: bytes, shard: Response) -> Response:
    if not isinstance(shard, bytes):
        return shard
    return refusing(lambda: [Cluster.answer(request, shard, task()[1])])[0]


def merge(a: Response, b: Response) -> Response:
    if isinstance(a, bytes) and isinstance(b, bytes):
        return refusing(lambda: [Cluster.merge(a, b)])[0]
    return a if isinstance(a, Exception) or b is None else b


def merge_in_order(responses: Iterable[Response]) -> Iterator[Response]:
    yield reduce(merge, responses, None)
