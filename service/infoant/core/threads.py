"""Starts threads, and tells Linux how to schedule those that share the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from infoant.core.errors import NoThread

_starting: set[threading.Thread] = set()


def start_thread(run: Callable[[], object], name: str) -> threading.Thread:
    """Starts a daemon thread. Raises NoThread, so count the thread only once this returns."""
    thread = None
    try:
        thread = threading.Thread(target=run, name=name, daemon=True)
        _starting.add(thread)
        thread.start()
    except (RuntimeError, MemoryError):
        raise NoThread from None
    finally:
        _starting.discard(thread)
    return thread


class StartWatchdog:
    """Notices a thread whose start never ends.

    If memory runs out in a thread's first moments, `Thread.start` waits for it for ever.
    """

    def __init__(self, looks: int) -> None:
        self._seen: deque[set[threading.Thread]] = deque([set()], looks)

    def is_stuck(self) -> bool:
        """Whether one start has lasted through `looks` calls of this.

        It counts calls and not seconds, so that a process which was suspended does not look stuck.
        """
        self._seen.append(_starting.copy())
        return bool(set.intersection(*self._seen))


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
    """Pins this thread, and those that it starts, to one core.

    Threads that pass the GIL between cores find the caches cold each time, which costs a tenth of
    the crawl rate.
    """
    with suppress(AttributeError, OSError):
        os.sched_setaffinity(0, {core})
