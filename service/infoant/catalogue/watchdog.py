"""Gives up on a database that has fallen silent, and not on one that is merely slow."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from sqlalchemy import Connection, Engine, event

from infoant.catalogue.errors import DatabaseUnavailable
from infoant.core.steps import in_background
from infoant.core.timers import timers

T = TypeVar("T")

WATCHDOG = "infoant.watchdog"  # the key of a transaction's watchdog in its connection's `info`


class Watchdog:
    """Waits for one call, for as long as its statements keep being answered."""

    def __init__(self, seconds: float, on_slow: Callable[[str], None] = lambda _: None) -> None:
        """`seconds` is the longest silence that it allows."""
        self._seconds = seconds
        self._on_slow = on_slow
        self.answered_at = time.monotonic()

    def run(self, call: Callable[[], T]) -> T:
        """Returns the call's result. Raises DatabaseUnavailable after too long a silence.

        Drivers cannot all be interrupted, so such a call is left behind on its thread.
        """
        answer = in_background(call, "sql")
        while not answer.done():
            silence = time.monotonic() - self.answered_at
            if silence >= self._seconds:
                raise DatabaseUnavailable(f"no answer within {self._seconds:.0f} s")
            is_slow = silence >= timers.database_silence
            if is_slow:
                self._on_slow(f"no answer for {timers.database_silence} s")
            next_look = self._seconds if is_slow else min(self._seconds, timers.database_silence)
            wait([answer], next_look - silence)
        return answer.result()


def note_answers_of(engine: Engine) -> None:
    """Makes each statement that the engine has run tell its transaction's watchdog."""

    @event.listens_for(engine, "after_cursor_execute")
    def note_answer(connection: Connection, *_: object) -> None:
        watchdog = connection.info.get(WATCHDOG)
        if watchdog:
            watchdog.answered_at = time.monotonic()
