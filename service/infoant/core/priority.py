"""Lets a master's call go before the crawl in its process.

A call hands over the GIL dozens of times, and would wait behind every crawling thread each time.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A call that takes longer waits for something else, such as its database.
_LONGEST_PAUSE_SECONDS = 0.06
# The crawl pauses for at most about half of the time, however many calls come.
_PAUSE_SHARE = 0.5


class Priority:
    """Pauses background threads between their items while a call is being answered."""

    def __init__(self) -> None:
        self._answered: threading.Event | None = None  # of the call that has priority
        self._pause_ends_at = 0.0
        self._next_pause_at = 0.0

    @contextmanager
    def for_call(self) -> Iterator[None]:
        """Gives the block priority, unless another has it or has just had it."""
        began = time.monotonic()
        if self._answered or began < self._next_pause_at:
            yield
            return
        self._pause_ends_at = began + _LONGEST_PAUSE_SECONDS
        self._answered = answered = threading.Event()
        try:
            yield
        finally:
            paused = min(time.monotonic() - began, _LONGEST_PAUSE_SECONDS)
            self._next_pause_at = began + paused / _PAUSE_SHARE
            self._answered = None
            answered.set()

    def give_way(self) -> None:
        """Waits briefly for a call that has priority. Hold no lock when you call it."""
        answered = self._answered
        if answered:
            answered.wait(self._pause_ends_at - time.monotonic())


priority = Priority()
