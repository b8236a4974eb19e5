"""Code that waits without holding a thread: a generator that yields what it waits for."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from infoant.core.errors import NoThread
from infoant.core.threads import start_thread

T = TypeVar("T")


@dataclass(slots=True)
class Later:
    """A request to go on after `seconds`, or once `until` is done. No thread waits meanwhile."""

    seconds: float = 0
    until: Future[Any] | None = None
    # The item is being fetched, not put off: it counts as under way. `until` must surely end.
    under_way: bool = False


Steps = Generator[Later, None, T]  # a function that yields whenever it must wait, and returns a T


def advance(steps: Steps[T]) -> T | Later:
    """Runs to the next wait, or to the end."""
    try:
        return next(steps)
    except StopIteration as end:
        answer: T = end.value
        return answer


def run_blocking(steps: Steps[T]) -> T:
    """Runs the steps to their end on this thread, for a caller with nothing else to do."""
    while isinstance(answer := advance(steps), Later):
        wait([answer.until] if answer.until else [])
        time.sleep(answer.seconds)
    return answer


class SharedSteps(Generic[T]):
    """Steps whose result many callers need. Whoever wakes first advances them, so none is stranded
    if another caller is dropped.
    """

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps
        self._lock = threading.Lock()
        self._last: T | Later = Later()
        self._due_at = 0.0

    def result(self) -> Steps[T]:
        while isinstance(answer := self._poll(), Later):
            yield answer
        return answer

    def _poll(self) -> T | Later:
        """Advances the steps if their wait is over. Returns their result, or the next wait."""
        with self._lock:
            last = self._last
            if not isinstance(last, Later) or (last.until and not last.until.done()):
                return last
            left = self._due_at - time.monotonic()
            if left > 0:
                return Later(left)
            self._last = advance(self._steps)
            if isinstance(self._last, Later):
                self._due_at = time.monotonic() + self._last.seconds
            return self._last


def in_background(call: Callable[[], T], name: str) -> Future[T]:
    """Runs a call that cannot be interrupted on a thread of its own.

    If it hangs, that thread does not keep the process alive.
    """
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    try:
        start_thread(partial(copy_context().run, run), name)
    except NoThread as error:
        answer.set_exception(error)
    return answer
