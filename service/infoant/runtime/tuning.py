"""Sets the interpreter up for a long-lived process with many threads."""

import ctypes
import gc
import sys
from contextlib import suppress

_GIL_TURN_SECONDS = 0.002
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_M_ARENA_MAX = -8


def tune_process() -> None:
    """Call this once all is imported, and before any thread starts."""
    # Or each full collection would go through all the libraries, and stall every thread.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A call waits for the GIL dozens of times, behind the crawl.
    sys.setswitchinterval(_GIL_TURN_SECONDS)
    # glibc would spread the threads over many heaps, each of which keeps what it once needed.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
