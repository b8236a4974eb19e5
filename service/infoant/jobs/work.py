"""The contract between the worker and each kind of work: items in, an outcome for each out."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Generic, NamedTuple, Protocol, TypedDict

from typing_extensions import TypeVar

from infoant.catalogue.target import Target
from infoant.core.fair_queue import Groups
from infoant.core.settings import Settings
from infoant.core.stages import Staged
from infoant.core.steps import Later, Steps, advance


class JobOptions(TypedDict, total=False):
    """What any job may have. A kind of work adds its own in a subclass. They are stored as JSON."""

    caps: Mapping[str, int]  # lowers the kinds' caps for this job, by each cap's noun
    is_site_crawl: bool  # so one torrent may come both as a file and as a hash
    strict: bool  # a page that leaves the crawl incomplete affects the job's status
    is_partial: bool  # it has only the failed items of an earlier job
    console: bool  # it was submitted in the console
    notes: list[str]  # what was noticed in the text that it was submitted as, such as repeats
    adds_hits: bool  # true unless given
    keep_trying: list[str]  # the lanes whose misses are tried again later; see ledger/misses.py
    is_retry: bool  # it is such a later try, and runs behind other jobs
    erases: list[str]  # keys that are taken out of its items' payloads when it ends
    secrets: list[str]  # tokens that its work must not store
    sealed: str  # in the ledger, the options that may hold a key
    own_settings: list[str]  # the keys that its master had under [master.NAME] when it came


T = TypeVar("T")
Shared = TypeVar("Shared")
Payload = TypeVar("Payload", default=Any)
Notes = TypeVar("Notes", default=Any)
Value = TypeVar("Value", default=Any)
Options = TypeVar("Options", bound=JobOptions, default=JobOptions, covariant=True)


class Outcome(StrEnum):
    """How an item ended."""

    STORED = "stored"
    """It is new in the catalogue, and committed."""
    KNOWN = "known"
    """It was in the catalogue already, and its `hits` has gone up by one."""
    SKIPPED = "skipped"
    """A rule, a label, a block or the limit on files left it out."""
    NOT_FOUND = "not_found"
    """Every source answered and none has it, or the video was removed."""
    NETWORK_ERROR = "network_error"
    """A source that may have it failed, refused, timed out or was down."""
    TIMEOUT = "timeout"
    """The job's deadline came first. The reason names what the item waited for."""
    INVALID = "invalid"
    """It is not a hash, or there is no such video."""
    PARSE_ERROR = "parse_error"
    """The right torrent or page came, but could not be read or did not match the profile."""
    CRASHED = "crashed"
    """It keeps killing its worker, or met a bug that the reason names."""
    DATABASE_ERROR = "database_error"
    """It could not be written. A video whose own row was refused is not retryable."""
    CANCELLED = "cancelled"
    """The job was cancelled first."""


class Count(StrEnum):
    """What a job counts besides its items. The values are stored, and some name SOAP fields."""

    RECORDS = "records"
    NEW = "recordsNew"
    CHANGED = "recordsChanged"
    GONE = "recordsGone"
    FAILED = "recordsFailed"
    FOLLOWED = "followed"  # links of start pages
    NOT_ALLOWED = "notAllowed"  # links of start pages
    OFF_SITE = "offSite"  # addresses in sitemaps
    NO_SITEMAP = "noSitemap"  # sites whose robots.txt names none
    BEYOND_DEPTH = "beyondDepth"  # links
    BEYOND_CAP = "beyondCap"  # links
    FORBIDDEN = "forbidden"  # links that robots.txt forbids
    FILES = "files"  # links that end like a file
    NOT_ASKED = "notAsked"  # pages with live records that may not be asked for
    EMPTY_LISTS = "emptyLists"  # pages of lists that have never had a row
    FIELDS_UNREAD = "fieldsUnread"  # optional fields that gave no value
    WITH_UNREAD = "withUnread"  # videos or pages with such a field


class EarlierJob(NamedTuple):
    """A job whose hits a later one must not add again; see ledger/repeats.py."""

    uuid: str
    is_same_request: bool
    chunks: Mapping[int, Sequence[str]]  # its items, by chunk number
    cut_short: Collection[int]  # the chunks with items that were still open when it ended
    keeps_trying_since: datetime | None  # when it was accepted, if its misses are tried again


@dataclass(frozen=True)
class Job(Generic[Options]):
    """A job as its work sees it. `stopped` is set when this process should drop it."""

    uuid: str
    session_id: int
    accepted_at: float
    database: Target
    options: Options = field(default_factory=dict)  # type: ignore[assignment]
    stopped: threading.Event = field(default_factory=threading.Event)
    master: str = ""
    deadline: float | None = None  # a Unix time
    # Masters take turns; then a master's small jobs and its large ones; then each job.
    groups: Groups = ()
    # True if the job surely has an item with this key, so that offering it would be wasted.
    has_taken: Callable[[bytes], bool] = lambda _: False
    # Asks the ledger which of these keys the job has, from its items or from their results.
    taken_among: Callable[[Collection[bytes]], set[bytes]] = lambda _: set()
    earlier_jobs: Callable[[], Sequence[EarlierJob]] = lambda: ()


@dataclass(slots=True, eq=False)
class Item(Generic[Payload, Notes]):
    """One unit of a job's work, such as a hash or a page, while a worker has it."""

    chunk: int
    position: int
    text: str
    payload: Payload = None  # type: ignore[assignment]  # NewItem.payload, after Kind.read_payload
    notes: Notes | None = None  # the work's own state: kept between attempts, lost in a crash
    decisive: bool = False  # for a page: its outcome affects the job's status, strict or not


class NewItem(NamedTuple):
    """An item that is yet to be added to a job."""

    lane: str  # names the kind of work that will get it
    text: str
    payload: object = None  # what else that work must know; it is stored as JSON
    page: bool = False  # it leads to other items, and is counted apart from them
    next_level: bool = False  # it waits until all of its lane's present items have ended
    key: bytes | None = None  # of items with one key, a job takes only the first
    last: bool = False  # it waits until all of the job's other items have ended
    is_capped: bool = True  # if not, the job takes it even beyond its kind's cap
    left_out: Count | None = None  # it is not added, but counted as this, once for its key
    sort_key: str = ""  # a large group of items is worked on in this order; see ledger/chunks.py


@dataclass(slots=True)
class Result:
    """An item's outcome, and what follows from it."""

    item: Item
    outcome: Outcome | None  # None: the items in `follow` replace this one
    reason: str = ""
    follow: Sequence[NewItem] = ()  # added to the job in the same transaction
    is_needed: bool = False  # If so, a page that is not found leaves the crawl incomplete.
    # Keys that the job has from now on: those of other items whose work this has done, and those
    # that later items look up with `Job.taken_among`.
    keys: Sequence[bytes] = ()
    permanent: bool = False  # for a database_error that the same item would meet again
    counts: Mapping[Count, int] | None = None  # added to the job's
    cause: str = ""  # for a skip whose reason is its own: what the job's message counts it under


@dataclass(slots=True)
class Found(Generic[Value]):
    """A value to store. Its item gets an outcome once that is done."""

    item: Item
    value: Value
    size: int = 1  # about how many rows it writes, by which batches and memory are bounded


@dataclass(slots=True)
class Unread:
    """An item that is fetched, and is to be read together with others. core/stages.py says why."""

    item: Item
    read: Callable[[], Staged[Result | Found]]
    size: int  # the bytes that it holds until then


class Standing(NamedTuple):
    """How a job stands when all its pages have an outcome."""

    step: int  # how many closing steps it has had
    is_whole: bool
    is_site_away: bool  # no page could be read, for a reason that may pass
    counts: Mapping[str, int]  # by Count


def resume(
    item: Item[Payload, Steps[T]], steps: Callable[[Item[Payload, Any]], Steps[T]]
) -> T | Later:
    """Runs `steps(item)` to its next wait or its end, so that `attempt` can be straight code."""
    item.notes = item.notes or steps(item)
    return advance(item.notes)


class Work(Protocol[Payload, Notes, Value]):
    """One job's work in one process. Any step may be repeated after a crash, so must be idempotent.

    A step that raises DatabaseFault ends the job. After any other error its items are tried apart,
    and those that raise it alone end as `crashed`.
    """

    def screen(self, items: Sequence[Item[Payload, Notes]]) -> list[Result]:
        """Gives a result to those of a chunk's items that need no attempt."""

    def attempt(self, item: Item[Payload, Notes]) -> Result | Found[Value] | Unread | Later:
        """Fetches one item, and reads it or says how to. Many threads call this at once."""

    def store(self, found: Sequence[Found[Value]]) -> list[Result]:
        """Commits a batch. Gives a result for each, unless the job has stopped."""

    def waiting_for(self, item: Item[Payload, Notes]) -> str:
        """Names the remote that an unfinished item waits for, as `with_last_error` writes it."""


def with_last_error(remote: str, error: str) -> str:
    """Returns a remote's name with its last error, for the reason of an item that timed out."""
    return f"{remote} (last error: {error})" if error else remote


class Cap(NamedTuple):
    """The most items with a key that a job takes. Pages are counted apart."""

    noun: str = "items"
    most: int = 100_000


class Concurrency(NamedTuple):
    """The limits on one lane in one process."""

    threads: int
    per_job: int | None = None  # items under way, on a thread or being fetched; else `threads`
    jobs: int = 100  # at once, of one master into one database; as many large ones again
    # With this many of a job's items in hand, it claims more only if it will soon be through them.
    enough: float = float("inf")


@dataclass(frozen=True)
class Kind(Generic[Shared, Payload]):
    """A kind of work. `Shared` is what the process shares among all kinds and jobs."""

    lane: str  # stored with each chunk, so it never changes
    work: Callable[[Shared, Job[Any]], Work[Payload, Any, Any]]
    concurrency: Callable[[Settings], Concurrency] = lambda _: Concurrency(4)
    cap: Cap = Cap()  # noqa: RUF009
    read_payload: Callable[[Any], Payload] = lambda stored: stored
    is_decisive: Callable[[Payload], bool] = lambda _: False  # see Item.decisive
    is_enabled: Callable[[Shared], bool] = lambda _: True  # while false, it holds no chunks here
    retry_lane: str = ""  # where its failed items start again in a retry, if not here
    needs_video_table: bool = False
    # Gives the item that a job gets once all its pages have an outcome, until it gives None.
    closing_step: Callable[[Standing], NewItem | None] | None = None
