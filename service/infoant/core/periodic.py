"""Repeats a step on a background thread. An error is logged, and the step runs again."""

import threading
from collections.abc import Callable
from contextlib import suppress

from infoant.core import events

POLL_SECONDS = 0.2  # how soon a process sees what another has written to the ledger

IDLE_SECONDS = 5  # for a task that is woken whenever there is work
_PAUSE_AFTER_ERROR_SECONDS = 1
_REPEAT_ERROR_SECONDS = 60
_STOP_SECONDS = 2


class PeriodicTask:
    """A background thread that runs `step` every few seconds, and at once when it is woken."""

    def __init__(
        self,
        doing: str,
        step: Callable[[], object],
        *,
        every: float,
        on_stop: Callable[[], object] = lambda: None,
    ) -> None:
        self._doing = doing
        self._step = step
        self.interval = every
        self._on_stop = on_stop
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=doing, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        self._thread.join(_STOP_SECONDS)

    def _repeat(self) -> None:
        """The thread's loop."""
        repeats = events.RepeatFilter(_REPEAT_ERROR_SECONDS)
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self._step()
                repeats.reset()
            except Exception as error:
                if repeats.allows(type(error).__name__):
                    with suppress(MemoryError):
                        events.unexpected(error, self._doing)
                self._stopping.wait(_PAUSE_AFTER_ERROR_SECONDS)
            if not self._stopping.is_set():
                self._woken.wait(self.interval)
        with events.surviving(self._doing):
            self._on_stop()
