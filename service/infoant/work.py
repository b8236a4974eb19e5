"""What the job machinery and the work say to each other: items in, an outcome for each out."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from infoant.catalogue.target import Target


class Outcome(StrEnum):
    STORED = "stored"
    KNOWN = "known"
    SKIPPED = "skipped"
    NOT_FOUND = "not_found"
    NETWORK_ERROR = "network_error"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    PARSE_ERROR = "parse_error"
    CRASHED = "crashed"
    DATABASE_ERROR = "database_error"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    """A job as its work sees it. `stopped` is set when this process should drop it."""

    uuid: str
    session_id: int
    accepted_at: float
    database: Target
    stopped: threading.Event = field(default_factory=threading.Event)


@dataclass(slots=True, eq=False)
class Item:
    chunk: int
    position: int
    text: str
    notes: Any = None  # the work's own, kept between attempts but not across a crash


@dataclass(slots=True)
class Result:
    item: Item
    outcome: Outcome
    reason: str = ""


@dataclass(slots=True)
class Found:
    """Something to store, which has no outcome until it is."""

    item: Item
    value: Any


@dataclass(slots=True)
class Later:
    """Attempt the item again after this long. No thread waits for it meanwhile."""

    seconds: float


class GiveUp(Exception):
    """Ends the whole job: every item still open gets this outcome."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Work(Protocol):
    """One job's work in one process. Any step may be repeated after a crash, and must bear it."""

    def screen(self, items: Sequence[Item]) -> list[Result]:
        """Settles those of a chunk's items that need no attempt."""

    def attempt(self, item: Item) -> Result | Found | Later:
        """Fetches and reads one item. Many threads call this at once."""

    def store(self, found: Sequence[Found]) -> list[Result]:
        """Commits a batch. Gives a result for each, unless the job has stopped."""


WorkFactory = Callable[[Job], Work]
