"""Submits jobs to a service, no faster than they are done.

`Feeder` has the waiting loop. `LocalFeeder` puts jobs into this process's ledger, for the service's
watches. `infoant.cli.master.Master` sends them by SOAP, for the commands.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, Protocol, TypeVar

from infoant.api.hashes import crawl_items, crawl_options
from infoant.api.service import Call, JobService, new_session_id
from infoant.catalogue.target import Target
from infoant.core.errors import QueueFull
from infoant.jobs.ledger.jobs import Submission
from infoant.jobs.work import JobOptions, NewItem
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.payloads import payloads_of
from infoant.watches.logs.protocol import State
from infoant.watches.scheduler import Run

# A watch puts this many hashes in one job at most, and has this many unfinished at most.
MAX_JOB_HASHES = 10_000
MAX_OPEN_ITEMS = 20_000

_FIRST_PAUSE_SECONDS = 0.02
_LOCAL_PAUSE_SECONDS = 0.1


class WatchRun(Protocol):
    """One run of a watch: a `scheduler.Run` in the service, or a command's `ForegroundRun`."""

    stopped: threading.Event

    @property
    def state(self) -> State:
        """The state that was saved before this run, such as its place in a log."""

    def save(self, *, state: State) -> None:
        """Saves the state for the next run."""

    def pause(self, seconds: float) -> None:
        """Sleeps, and raises an exception if the run has been stopped."""


RunT = TypeVar("RunT", bound=WatchRun)


class Feeder(ABC, Generic[RunT]):
    """Submits jobs to one service, and waits while that has enough of them."""

    batch_size: int  # hashes in one job
    longest_pause: float  # seconds between two checks for room

    @abstractmethod
    def submit_hashes(
        self, run: RunT, sightings: Sequence[Sighting], state: State | None = None, result: str = ""
    ) -> None:
        """Submits one job, whose misses are tried again later.

        `state` is saved for the next run if and only if the job is accepted, even through a kill.
        `result` says what the run has done so far, for the list of watches.
        """

    @abstractmethod
    def has_room(self, items: int) -> bool:
        """Returns whether a job with this many items may be submitted now."""

    @abstractmethod
    def pause(self, run: RunT, seconds: float) -> None:
        """Lets the submitted jobs work for a while."""

    def feed(self, run: RunT, items: int, try_submit: Callable[[], bool]) -> None:
        """Waits for room and calls `try_submit`, until that says that the job was accepted."""
        for seconds in self.pauses():
            if self.has_room(items) and try_submit():
                return
            self.pause(run, seconds)

    def pauses(self) -> Iterator[float]:
        """Yields growing pauses, so that a short wait ends promptly and a long one costs little."""
        seconds = _FIRST_PAUSE_SECONDS
        while True:
            yield seconds
            seconds = min(seconds * 1.2, self.longest_pause)


class LocalFeeder(Feeder[Run]):
    """Submits a watch's jobs straight to the ledger of the service that runs it."""

    longest_pause = _LOCAL_PAUSE_SECONDS

    def __init__(self, service: JobService, master: str, target: Target, max_queue: int) -> None:
        self.call = Call(service, master)
        self.target = target
        self.batch_size = max(min(MAX_JOB_HASHES, max_queue // 4), 1)
        self._queue_share = max_queue // 2  # the rest of the queue is left to masters

    def check_database(self) -> None:
        """Raises InfoantError unless torrents can be stored in the watch's catalogue."""
        self.call.service.catalogues.check(self.target)

    def submit_hashes(
        self, run: Run, sightings: Sequence[Sighting], state: State | None = None, result: str = ""
    ) -> None:
        payloads = payloads_of(sightings, self.call.service.countries)
        options = crawl_options(payloads, keep_trying=True)
        changes = {} if state is None else {"state": state, "result": result}
        self.submit(run, crawl_items(payloads, payloads), options, new_session_id(), **changes)

    def submit(
        self, run: Run, items: list[NewItem], options: JobOptions, session: int, **changes: object
    ) -> None:
        """Submits a job of any kind, in the same transaction as the `changes` to the run."""
        job = Submission(self.call.master, session, items, self.target, 0, "", options)

        def try_submit() -> bool:
            try:
                self.call.accept(job, partial(run.save_with_job, changes))
            except QueueFull:
                return False
            return True

        self.feed(run, len(items), try_submit)

    def has_room(self, items: int) -> bool:
        ledger = self.call.service.ledger
        own_items = ledger.open_items(self.call.master)
        if not own_items:
            return True  # Otherwise masters with a long queue would shut the watch out.
        if own_items + items > MAX_OPEN_ITEMS:
            return False
        return ledger.open_items() + items <= self._queue_share

    def pause(self, run: Run, seconds: float) -> None:
        run.pause(seconds)
