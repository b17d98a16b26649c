"""The executors' tasks: saving a shard, serving requests from it, and deleting it."""

import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyspark import TaskContext

from . import _core
from ._options import Options
from ._spark_columns import ColumnLayout


class ShardHandle(NamedTuple):
    """The record that Spark caches for a shard, so that later tasks run where its file is."""

    number: int
    file: str
    digest: str
    error: str
    error_type: int  # an index into LIBRARY_ERRORS


SHARD_HANDLE_SCHEMA = "number int, file string, digest string, error string, error_type int"
LIBRARY_ERRORS = (ValueError, OSError, MemoryError)


class Reply(NamedTuple):
    """The reply of one shard, or the merged replies of several."""

    first_shard: int
    payload: bytearray | None
    digests: dict[int, str]  # by shard number
    absent: dict[int, str]  # the shards whose file is missing, with the error message
    error: Exception | None = None


def merge_replies(replies: Iterable[Reply]) -> Reply:
    ordered = sorted(replies, key=lambda reply: reply.first_shard)
    payloads = [reply.payload for reply in ordered if reply.payload is not None]
    return Reply(
        ordered[0].first_shard,
        _core.merge_replies(payloads) if payloads else None,
        {number: digest for reply in ordered for number, digest in reply.digests.items()},
        {number: reason for reply in ordered for number, reason in reply.absent.items()},
        next((reply.error for reply in ordered if reply.error), None),
    )


def get_task_context() -> TaskContext:
    current = TaskContext.get()
    assert current is not None
    return current


class ShardJob(NamedTuple):
    name: str
    formula: str
    options: Options

    def get_directory(self, number: int) -> Path:
        """Returns a path in the executor's local directories, which Spark deletes on exit."""
        local_directories = os.environ["SPARK_LOCAL_DIRS"].split(",")
        return Path(local_directories[number % len(local_directories)], self.name)

    def make_task_options(self) -> Options:
        return self.options | {"threads": max(1, int(get_task_context().cpus())), "trace": False}

    def save_shard(
        self,
        layout: ColumnLayout,
        empty_batch: pa.RecordBatch,
        shard_numbers: set[int] | None,
        batches: Iterable[pa.RecordBatch],
    ) -> Iterator[pa.RecordBatch]:
        number, file = get_task_context().partitionId(), uuid.uuid4().hex
        if shard_numbers is not None and number not in shard_numbers:
            return
        failures: list[BaseException] = []

        def generate_batches() -> Iterator[pa.RecordBatch]:
            try:
                yield from (layout.assemble_batch(batch.columns, len(batch)) for batch in batches)
            except BaseException as failure:
                failures.append(failure)

        source = generate_batches()
        first = next(source, empty_batch)
        stream = pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], source))
        try:
            self.get_directory(number).mkdir(0o700, exist_ok=True)
            path = bytes(self.get_directory(number) / file)
            digest = _core.save_shard(
                stream.__arrow_c_stream__(), self.formula, self.make_task_options(), number, path
            )
            handle = ShardHandle(number, file, str(digest), "", 0)
        except LIBRARY_ERRORS as error:
            kind = next(k for k, kind in enumerate(LIBRARY_ERRORS) if isinstance(error, kind))
            handle = ShardHandle(number, "", "", str(error), kind)
        if failures:  # Spark raised these while producing the rows, and may retry the task
            (self.get_directory(number) / file).unlink(missing_ok=True)
            raise failures[0]
        text, integer = pa.string(), pa.int32()
        kinds = zip(ShardHandle._fields, (integer, text, text, text, integer), strict=True)
        yield pa.RecordBatch.from_pylist([handle._asdict()], pa.schema(kinds))

    def serve_request(self, request: bytes, handle: ShardHandle) -> Reply:
        number = handle.number
        if handle.error:
            return Reply(number, None, {}, {}, LIBRARY_ERRORS[handle.error_type](handle.error))
        try:
            path = bytes(self.get_directory(number) / handle.file)
            payload = _core.serve_request(path, self.formula, self.make_task_options(), request)
        except OSError as error:
            return Reply(number, None, {number: handle.digest}, {number: str(error)})
        except LIBRARY_ERRORS as error:
            return Reply(number, None, {}, {}, error)
        return Reply(number, payload, {number: handle.digest}, {})

    def serve_all(
        self, request: bytes, shard_numbers: set[int], handles: Iterable[ShardHandle]
    ) -> list[Reply]:
        return [
            self.serve_request(request, handle)
            for handle in handles
            if handle.number in shard_numbers
        ]

    def delete_files(self, dependencies: Iterable[object]) -> list[None]:
        """Also deletes the directory of a dead executor that this one has replaced."""
        list(dependencies)  # evaluates the upstream partition
        for local_directory in os.environ["SPARK_LOCAL_DIRS"].split(","):
            for directory in {
                Path(local_directory, self.name),
                *Path(local_directory).parent.glob(f"*/{self.name}"),
            }:
                shutil.rmtree(directory, ignore_errors=True)
        return []
