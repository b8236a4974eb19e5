"""What the job machinery and the work say to each other: items in, an outcome for each out."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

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
    options: Mapping[str, Any] = field(default_factory=dict)
    stopped: threading.Event = field(default_factory=threading.Event)


@dataclass(slots=True, eq=False)
class Item:
    chunk: int
    position: int
    text: str
    brief: Any = None  # from the NewItem that it was
    notes: Any = None  # the work's own, kept between attempts but not across a crash


class NewItem(NamedTuple):
    lane: str  # names the work that will get it
    text: str
    brief: Any = None  # what else that work must know, as JSON values
    page: bool = False  # it leads to other items, and is counted apart from them
    next_level: bool = False  # it waits until all of its lane's present items have ended
    key: bytes | None = None  # of items with one key, a job takes only the first


@dataclass(slots=True)
class Result:
    item: Item
    outcome: Outcome | None  # None: the item goes on as what follows from it
    reason: str = ""
    follow: Sequence[NewItem] = ()  # added to the job in the same transaction
    decisive: bool = False  # a page's outcome bears on the job's status only if so


@dataclass(slots=True)
class Found:
    """Something to store, which has no outcome until it is."""

    item: Item
    value: Any


@dataclass(slots=True)
class Later:
    """Attempt the item again after this long, or once this is done. No thread waits meanwhile."""

    seconds: float = 0
    until: Future[Any] | None = None


class Work(Protocol):
    """One job's work in one process. Any step may be repeated after a crash, and must bear it.

    A step that raises DatabaseFault ends the job.
    """

    def screen(self, items: Sequence[Item]) -> list[Result]:
        """Settles those of a chunk's items that need no attempt."""

    def attempt(self, item: Item) -> Result | Found | Later:
        """Fetches and reads one item. Many threads call this at once."""

    def store(self, found: Sequence[Found]) -> list[Result]:
        """Commits a batch. Gives a result for each, unless the job has stopped."""


WorkFactory = Callable[[Job], Work]
