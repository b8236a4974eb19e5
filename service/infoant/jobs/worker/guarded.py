"""Gives each step of a job's work an end, with an outcome, whatever the work's own code does."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from infoant.core import events
from infoant.core.errors import Busy, DatabaseFault
from infoant.core.stages import run_alone, run_together
from infoant.core.steps import Later
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.work import Found, Item, Job, Kind, Outcome, Result, Unread, Work

T = TypeVar("T")
R = TypeVar("R")

SHORTAGES = (MemoryError, Busy)  # these are the process's, and no fault of an item

_SHORTAGE_TRIES, _SHORTAGE_SECONDS = 10, 1
# Reading larger items together would save little, and keep other jobs waiting for the thread.
_LARGEST_READ_TOGETHER = 2**16


def isolating(
    step: Callable[[Sequence[T]], list[R]],
    values: Sequence[T],
    on_error: Callable[[T, Exception], list[R]],
) -> list[R]:
    """Halves a batch that fails, until the values that cause the error are alone."""
    try:
        return step(values)
    except DatabaseFault:
        raise
    except Exception as error:
        if len(values) == 1:
            return on_error(values[0], error)
    half = len(values) // 2
    return isolating(step, values[:half], on_error) + isolating(step, values[half:], on_error)


class GuardedWork:
    """A job's work, with each error turned into an item's outcome. It raises only DatabaseFault."""

    def __init__(self, work: Work, kind: Kind[Any], job: Job, vault: Vault) -> None:
        self._work = work
        self._kind = kind
        self._job = job
        self._vault = vault
        self._shortages: Counter[Item] = Counter()
        self._causes: dict[tuple[type, str], str] = {}

    def screen(self, items: Sequence[Item]) -> list[Result]:
        """Turns each item from its stored form into the work's own, and screens them."""
        unreadable = [result for item in items if (result := self._open(item))]
        failed = {result.item for result in unreadable}
        return unreadable + self._in_batch(
            self._work.screen,
            [item for item in items if item not in failed],
            lambda item, error: [self.crashed(item, error, "screening an item")],
        )

    def attempt(self, item: Item) -> Result | Found | Unread | Later:
        """Attempts an item.

        After a shortage of memory or threads, it starts again a moment later.
        """
        try:
            answer = self._work.attempt(item)
            if isinstance(answer, Unread) and answer.size > _LARGEST_READ_TOGETHER:
                return run_alone(answer.read())
            if not isinstance(answer, (Later, Unread, Found, Result)):
                raise TypeError(f"attempt gave {type(answer).__name__}")
        except DatabaseFault:
            raise
        except Exception as error:
            if isinstance(error, SHORTAGES) and self._shortages[item] < _SHORTAGE_TRIES:
                self._shortages[item] += 1
                item.notes = None
                return Later(_SHORTAGE_SECONDS)
            return self.crashed(item, error, "reading an item")
        return answer

    def read(self, unread: Sequence[Unread]) -> list[Result | Found]:
        """Reads items together, and gives an answer for each."""
        return self._in_batch(
            lambda some: run_together(each.read() for each in some),
            unread,
            lambda each, error: [self.crashed(each.item, error, "reading an item")],
        )

    def store(self, found: Sequence[Found]) -> list[Result]:
        """Stores a batch, and makes sure that each of its items gets a result."""
        doing = "storing an item"
        results = self._in_batch(
            self._work.store, found, lambda each, error: [self.crashed(each.item, error, doing)]
        )
        if len(results) >= len(found) or self._job.stopped.is_set():
            return results
        forgotten = {each.item for each in found} - {result.item for result in results}
        error = LookupError("store gave no result for it")
        return results + [self.crashed(item, error, doing) for item in forgotten]

    def waiting_for(self, item: Item) -> str:
        with events.surviving("explaining a timeout"):
            return self._work.waiting_for(item)
        return "its source"

    def crashed(self, item: Item, error: Exception, doing: str) -> Result:
        """The result for an item that met a bug.

        A bug may meet every item of a job, so each kind of error is logged once.
        """
        kind = (type(error), doing)
        if kind not in self._causes:
            self._causes[kind] = events.unexpected(error, doing)
        return Result(item, Outcome.CRASHED, self._causes[kind])

    def _open(self, item: Item) -> Result | None:
        item.text, stored = self._vault.unseal_item(item.text, item.payload)
        try:
            item.payload = self._kind.read_payload(stored)
            item.decisive = self._kind.is_decisive(item.payload)
        except Exception as error:
            item.decisive = True
            return self.crashed(item, error, "reading an item's payload")
        return None

    def _in_batch(
        self,
        step: Callable[[Sequence[T]], list[R]],
        values: Sequence[T],
        on_error: Callable[[T, Exception], list[R]],
    ) -> list[R]:
        """Runs a step on a batch. It waits out shortages, and isolates the values that raise."""
        tries = iter(range(_SHORTAGE_TRIES))  # for the batch and all its halves

        def patiently(some: Sequence[T]) -> list[R]:
            while True:
                try:
                    return list(step(some))
                except SHORTAGES:
                    if next(tries, None) is None or self._job.stopped.wait(_SHORTAGE_SECONDS):
                        raise

        return isolating(patiently, values, on_error) if values else []
