"""The driver's side of a fit: each round of the solver is a Spark job.

The job's tasks run over cached shard handles, so Spark schedules each task on the executor that has
its shard, and saves the shard again if that executor is lost. A barrier stage could keep the rows
in memory, but its allGather takes a second, whereas a job takes a tenth of a second.
"""

import contextlib
import time
import uuid
from functools import partial
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel
from pyspark.sql import DataFrame

from . import _core
from ._options import Options
from ._spark_columns import plan_column_layout
from ._spark_tasks import SHARD_HANDLE_SCHEMA, Reply, ShardJob, merge_replies

FAN_IN = 16  # the maximum number of replies that one task, or the driver, merges
MAX_ATTEMPT_COUNT = 4
CLEANUP_PASS_COUNT = 3
MAX_UNBOUNDED_SHARDS = 1024  # for dynamic allocation without a maximum


class RowsChangedError(Exception):
    """A shard that was saved again has different rows, or its partition no longer exists."""


def merge_on_executors(replies: "RDD[Reply]") -> list[Reply]:
    """Reduces in a tree, in the order of the shards, until at most FAN_IN replies remain."""
    span = FAN_IN
    while (count := replies.getNumPartitions()) > FAN_IN:
        by_group = replies.keyBy(partial(lambda span, reply: reply.first_shard // span, span))
        replies = by_group.groupByKey(-(-count // FAN_IN), int).values().map(merge_replies)
        span *= FAN_IN
    return replies.collect()


def count_task_slots(context: SparkContext) -> int:
    """Returns the number of concurrent tasks on the executors that are registered now."""
    task_cpus = float(context.getConf().get("spark.task.cpus") or 1)
    return max(1, int(context.defaultParallelism // task_cpus))


def choose_shard_count(context: SparkContext) -> int:
    """Returns the number of concurrent tasks once all executors have started."""
    get_setting, slot_count = context.getConf().get, count_task_slots(context)
    if (context.master or "").partition("[")[0] == "local":
        return slot_count
    task_cpus = float(get_setting("spark.task.cpus") or 1)
    slots_per_executor = max(1, int(int(get_setting("spark.executor.cores") or 1) // task_cpus))
    if (get_setting("spark.dynamicAllocation.enabled") or "").strip().lower() != "true":
        return max(
            slot_count, int(get_setting("spark.executor.instances") or 0) * slots_per_executor
        )
    max_executors = get_setting("spark.dynamicAllocation.maxExecutors")
    max_slots = int(max_executors) * slots_per_executor if max_executors else MAX_UNBOUNDED_SHARDS
    return max(slot_count, max_slots)


class RoundRunner:
    """The shards of one attempt at a fit, and the Spark jobs that send requests to them."""

    def __init__(self, formula: str, data: DataFrame, options: Options, shards: int | None) -> None:
        self.spark = data.sparkSession.sparkContext
        self.job = ShardJob(f"oddsfit-{uuid.uuid4().hex}", formula, options)
        self.layout = plan_column_layout(
            data, _core.find_used_columns(formula, data.columns, options)
        )
        sent = self.layout.select_columns(data)
        self.empty_batch = self.layout.make_empty_batch(sent)
        self.rows = sent.coalesce(shards or choose_shard_count(self.spark))
        self.is_cached = False  # for all handles; otherwise a job would read the rows again
        self.handle_rdds: list[RDD[Any]] = []  # the first covers all shards, and later ones some
        self.rdd_indices: dict[int, int] = {}  # each shard's index in `handle_rdds`
        self.digests: dict[int, str] = {}

    def save_shards(self, shard_numbers: set[int] | None) -> None:
        """Defines the RDD that saves the given shards, or all of them. Spark runs it lazily."""
        task = partial(self.job.save_shard, self.layout, self.empty_batch, shard_numbers)
        handles = self.rows.mapInArrow(lambda batches: task(batches), SHARD_HANDLE_SCHEMA).rdd
        self.handle_rdds.append(handles.persist(StorageLevel.MEMORY_AND_DISK))
        numbers = range(handles.getNumPartitions()) if shard_numbers is None else shard_numbers
        self.rdd_indices |= dict.fromkeys(numbers, len(self.handle_rdds) - 1)

    def send_request(self, request: bytes, numbers: set[int]) -> list[Reply]:
        replies, self.is_cached = [], False
        for rdd_index, handles in enumerate(self.handle_rdds):
            if shard_numbers := {
                number for number in numbers if self.rdd_indices[number] == rdd_index
            }:
                task = partial(self.job.serve_all, request, shard_numbers)
                replies += merge_on_executors(handles.mapPartitions(task))
        self.is_cached = True
        for reply in replies:
            if reply.error:
                raise reply.error
            if any(
                self.digests.setdefault(k, digest) != digest for k, digest in reply.digests.items()
            ):
                raise RowsChangedError
        # Spark plans the frame again for each save, and may then have fewer partitions.
        if {number for reply in replies for number in reply.digests} != numbers:
            raise RowsChangedError
        return replies

    def run_round(self, request: bytes) -> bytearray:
        """Returns the merged reply of all shards to `request`.

        A task finds no file if its executor was busy and it ran on another one. It is then retried,
        and if that fails too, the shard is saved again on any available executor.
        """
        if not self.handle_rdds:
            self.save_shards(None)
        replies: list[Reply] = []
        pending, stall_count = set(self.rdd_indices), 0
        while pending:
            latest = self.send_request(request, pending)
            replies += latest
            absent = {number: reason for reply in latest for number, reason in reply.absent.items()}
            stall_count += len(absent) == len(pending)
            if stall_count > MAX_ATTEMPT_COUNT:
                raise OSError(next(iter(absent.values())))
            if stall_count > 1 and len(absent) == len(pending):
                self.save_shards(set(absent))
            pending = set(absent)
        payload = merge_replies(replies).payload if replies else None
        if payload is None:
            raise ValueError("the data has column names but no rows")
        return payload

    def close(self) -> None:
        """Deletes the shard files. Spark deletes any that remain when their executor exits."""
        with contextlib.suppress(Exception):  # a cleanup error must not hide the fit's outcome
            try:
                for rows in self.handle_rdds if self.is_cached else self.make_cleanup_rdds():
                    rows.mapPartitions(self.job.delete_files).collect()
            finally:
                for handles in self.handle_rdds:
                    handles.unpersist()

    def make_cleanup_rdds(self) -> "list[RDD[Any]]":
        """Returns RDDs whose tasks sleep, so that they spread over all executors."""
        slot_count = count_task_slots(self.spark)
        pauses = self.spark.parallelize([0.5] * slot_count, slot_count)
        return [pauses.map(time.sleep)] * CLEANUP_PASS_COUNT if self.handle_rdds else []


def fit_on_executors(
    formula: str, data: DataFrame, options: Options, shards: int | None
) -> "_core.Model":
    for _ in range(MAX_ATTEMPT_COUNT):
        runner = RoundRunner(formula, data, options, shards)
        with contextlib.closing(runner), contextlib.suppress(RowsChangedError):
            columns = runner.empty_batch.__arrow_c_stream__()
            return _core.fit_shards(columns, formula, options, runner.run_round)
    raise ValueError(
        "executors were lost, and the data frame gave other rows each time that it was read again; "
        "write it to storage or checkpoint it first"
    )
