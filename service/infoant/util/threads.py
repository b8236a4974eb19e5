"""Tells Linux how to schedule threads that share the GIL. Elsewhere it does nothing."""

import os
from contextlib import suppress


def schedule_for_throughput() -> None:
    """Keeps this thread from interrupting another each time that it wakes. Otherwise every short
    system call hands the GIL over, and crawling is a quarter slower.
    """
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def keep_to_core(core: int) -> None:
    """For this thread and those that it starts. Threads that pass the GIL between cores find the
    caches cold each time, which costs a tenth of the crawl rate.
    """
    with suppress(AttributeError, OSError):
        os.sched_setaffinity(0, {core})
