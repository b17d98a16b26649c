"""Loads the extension module within the process's address-space limits.

When OpenBLAS loads, it maps a buffer for each core, or for each of OMP_NUM_THREADS, and version
0.3.21 retries a failed mapping forever.
"""

import importlib
import os
import re
import resource
from pathlib import Path

import numpy  # noqa: F401 (its own OpenBLAS takes address space first)

MIN_BYTES = 200 << 20  # the shared libraries and one buffer
BYTES_PER_THREAD = 660 << 20  # as in cli/startup.c


def get_free_address_space() -> int | None:
    """Returns the bytes that RLIMIT_AS and RLIMIT_DATA leave, or None if neither is set."""
    free_sizes = []
    for kind, key in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            usage = re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
            free_sizes.append(limit - 1024 * int(usage[1] if usage else 0))
    return min(free_sizes, default=None)


def load_extension() -> None:
    free_bytes = get_free_address_space()
    if free_bytes is None:
        return
    if free_bytes < MIN_BYTES:
        raise MemoryError(
            f"the address-space limit leaves {free_bytes >> 20} MB, but oddsfit needs "
            f"{MIN_BYTES >> 20} MB to load; raise 'ulimit -v' and 'ulimit -d'"
        )
    max_thread_count = max(1, free_bytes // BYTES_PER_THREAD)
    setting = os.environ.get("OMP_NUM_THREADS")
    requested_count = int(setting) if setting and setting.isdecimal() else 0
    if (requested_count or len(os.sched_getaffinity(0))) <= max_thread_count:
        return
    os.environ["OMP_NUM_THREADS"] = str(max_thread_count)
    try:
        importlib.import_module("._core", __package__)
    finally:
        if setting is None:
            del os.environ["OMP_NUM_THREADS"]
        else:
            os.environ["OMP_NUM_THREADS"] = setting


load_extension()
