"""The log events: one line each, as `name sessionId=7 key=value ...`.

The docstring below each event goes into the manual, by `make docs`.
"""

import json
import logging
import re
import time
import traceback
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from logging import DEBUG, ERROR, INFO, WARNING
from pathlib import Path

from infoant.core.masking.addresses import masked
from infoant.core.text import shorten

log = logging.getLogger("infoant")
notify_log = logging.getLogger("infoant.notify")

_MAX_VALUE_LENGTH = 1000
_IS_PLAIN = re.compile(rf"[!#$&(-<>-\[\]-~]{{1,{_MAX_VALUE_LENGTH}}}").fullmatch  # nearly all are
_NEEDS_QUOTES = re.compile(r"""[\s"'=\\]|^$""")
_session_id: ContextVar[int | None] = ContextVar("session_id", default=None)


class in_session:
    """Adds `sessionId` to the events that this thread logs meanwhile."""

    def __init__(self, session_id: int | None) -> None:
        self._session_id = session_id

    def __enter__(self) -> None:
        self._token = _session_id.set(self._session_id)

    def __exit__(self, *_: object) -> None:
        _session_id.reset(self._token)


@dataclass(frozen=True)
class Event:
    """A kind of log line.

    Call it with the line's fields. With `notify`, it also reaches a person.
    """

    name: str
    level: int
    notify: bool = False

    @property
    def enabled(self) -> bool:
        return log.isEnabledFor(self.level)

    def __call__(self, **fields: object) -> None:
        if self.notify:
            notify_log.log(self.level, self._line(fields))
            if notify_log.propagate:  # which has taken it to the main log
                return
        if log.isEnabledFor(self.level):
            # Not `log.log`, whose search of the stack would only ever find this place.
            log.handle(log.makeRecord(log.name, self.level, "", 0, self._line(fields), (), None))

    def _line(self, fields: dict[str, object]) -> str:
        line = self.name
        for key, value in {"sessionId": _session_id.get(), **fields}.items():
            if value is not None:
                line += f" {key}={value if isinstance(value, int) else _quote(value)}"
        return line


class RepeatFilter:
    """Lets a line about one subject through once in a while, so that an outage floods no log."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._quiet_until: dict[Hashable, float] = {}

    def allows(self, subject: Hashable) -> bool:
        """True if no line about `subject` has been allowed lately. It counts this one."""
        now = time.monotonic()
        if now < self._quiet_until.get(subject, 0):
            return False
        self._quiet_until[subject] = now + self._seconds
        return True

    def reset(self, subject: Hashable | None = None) -> None:
        """Lets the next line through at once: about `subject`, or about any."""
        if subject is None:
            self._quiet_until.clear()
        else:
            self._quiet_until.pop(subject, None)


def _quote(value: object) -> str:
    """A field's value as it is logged.

    Outside text can neither start a line, nor pass for another field, nor show a key.
    """
    text = str(value)
    if "://" not in text and _IS_PLAIN(text):
        return text
    return _recently_quoted(text) if len(text) <= _MAX_VALUE_LENGTH else _quoted(text)


def _quoted(text: str) -> str:
    text = shorten(masked(text), _MAX_VALUE_LENGTH)
    printable = text.isprintable()
    if printable and not _NEEDS_QUOTES.search(text):
        return text
    return json.dumps(text, ensure_ascii=not printable)


_recently_quoted = lru_cache(64)(_quoted)  # A cache's address is in a line for each torrent.


def unexpected(error: BaseException, doing: str) -> str:
    """Logs an unexpected error with its trace, and returns a message that is safe to show."""
    cause = f"internal error ({type(error).__name__}) while {doing}"
    frames = traceback.extract_tb(error.__traceback__)
    trace = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[::-1])
    service_error(cause=cause, detail=error, trace=trace)
    return cause


@contextmanager
def surviving(doing: str) -> Iterator[None]:
    """Logs an error in the block, and goes on.

    It is for a step whose failure only delays things.
    """
    try:
        yield
    except Exception as error:
        unexpected(error, doing)


soap_called = Event("soap.called", INFO)
"""An operation was called. The line has the caller's IP and each parameter."""
soap_fault = Event("soap.fault", INFO)
"""A call got a fault."""
console_used = Event("console.used", INFO)
"""A form of the console was sent. The line has the caller's IP, its name and the path."""
client_timed_out = Event("client.timed_out", WARNING)
"""A client was disconnected for being silent or slow."""
settings_unknown = Event("settings.unknown", WARNING)
"""A variable starts with `INFOANT_` but is no setting. The line names the nearest setting."""
key_replaced = Event("key.replaced", ERROR, notify=True)
"""A new secret key was made, though some jobs need the old one."""
key_restored = Event("key.restored", WARNING)
"""`secret.key` was deleted, and has been written again."""
ledger_lost = Event("ledger.lost", ERROR, notify=True)
"""The ledger's file was deleted or replaced while the service ran."""
auth_failed = Event("auth.failed", WARNING)
"""A caller was refused. The line has its IP."""
db_pool = Event("db.pool", INFO)
"""A pool of connections to a database was built."""
db_connect_failed = Event("db.connect_failed", ERROR, notify=True)
"""A database failed its check, or a job gave up on it. For the console's and the watches'
catalogues, this is logged once an hour.
"""
db_connected = Event("db.connected", INFO)
"""A database passed its check."""
db_migration_waiting = Event("db.migration_waiting", WARNING)
"""A migration gave way to a lock, and will try again."""
db_migrated = Event("db.migrated", INFO)
"""A catalogue's schema was made or upgraded."""
job_started = Event("job.started", DEBUG)
"""A job's first chunk was claimed."""
job_resumed = Event("job.resumed", WARNING)
"""A chunk was taken over from a lost worker."""
job_passed_on = Event("job.passed_on", WARNING)
"""A node cannot use a job's database, and leaves the job to the other nodes."""
job_succeeded = Event("job.succeeded", INFO)
"""A job ended with status 0."""
job_failed = Event("job.failed", WARNING)
"""A job ended with another status."""
item_crashed = Event("item.crashed", ERROR, notify=True)
"""An item was found to kill its worker."""
fetch_started = Event("fetch.started", INFO)
"""A request began. The line has the URL, or a cache's origin and the `infohash`, or `dht:HASH`."""
fetch_timeout = Event("fetch.timeout", WARNING)
"""One try timed out. The line has the retry's number, which is 0 for the first try."""
fetch_error = Event("fetch.error", WARNING)
"""One try failed."""
fetch_failed = Event("fetch.failed", ERROR, notify=True)
"""An item's tries are spent. Plain misses get one line for each job, and none with `keepTrying`. A
job whose deadline passes gets one too, with `timedOut`.
"""
fetch_delayed = Event("fetch.delayed", WARNING)
"""A site's robots.txt slows a crawl, by `crawlDelay` seconds for each request."""
fetch_succeeded = Event("fetch.succeeded", DEBUG)
"""A torrent or a page has arrived."""
cache_missed = Event("cache.missed", DEBUG)
"""One cache does not have a torrent."""
cache_resting = Event("cache.resting", WARNING)
"""A cache keeps failing, and is skipped until a probe succeeds."""
cache_recovered = Event("cache.recovered", INFO)
"""That cache answers again."""
source_failing = Event("source.failing", WARNING)
"""A quarter of a source's last 30 answers were bad, or it has been silent for 10 s."""
source_recovered = Event("source.recovered", INFO)
"""That source has given 8 good answers in a row."""
service_listening = Event("service.listening", INFO)
"""The service has started on Windows. Elsewhere gunicorn logs that."""
node_joined = Event("node.joined", INFO)
"""A process of a cluster's node has started."""
broker_away = Event("broker.away", ERROR, notify=True)
"""A cluster's Redis has stopped answering, or refuses."""
broker_back = Event("broker.back", INFO)
"""Redis answers again."""
dht_joined = Event("dht.joined", INFO)
"""A DHT node is listening. The line says whether the DHT is private."""
dht_error = Event("dht.error", WARNING)
"""The DHT node cannot listen, find a router or save its routing table."""
archive_error = Event("archive.error", WARNING)
"""An archived file is damaged, or cannot be written."""
profiles_loaded = Event("profiles.loaded", INFO)
"""Edited profiles were picked up."""
profiles_refused = Event("profiles.refused", ERROR, notify=True)
"""An edit of the profiles is bad, so the old ones stay."""
match_started = Event("match.started", INFO)
"""The parsing of a torrent or a page began."""
match_undecodable = Event("match.undecodable", WARNING)
"""Some bytes of a torrent's names do not decode, and are kept as escapes."""
match_incomplete = Event("match.incomplete", WARNING)
"""An optional field's text could not be read, or a video's optional field did not match."""
match_failed = Event("match.failed", ERROR, notify=True)
"""A torrent or a page could not be read. The line names the field."""
match_succeeded = Event("match.succeeded", DEBUG)
"""A torrent or a page was read."""
store_started = Event("store.started", INFO)
"""The writing of a batch began."""
store_sql = Event("store.sql", DEBUG)
"""A statement was sent. The line leaves out its values."""
store_retry = Event("store.retry", WARNING)
"""A write met a transient error, and will be tried again."""
store_finished = Event("store.finished", DEBUG)
"""A batch was committed."""
store_failed = Event("store.failed", ERROR, notify=True)
"""A write failed. The line has the statement and the cause."""
demand_dropped = Event("demand.dropped", WARNING)
"""A job cannot write to the table `demand`, so its totals are left out."""
misses_retried = Event("misses.retried", INFO)
"""A job of later tries has started."""
misses_dropped = Event("misses.dropped", WARNING)
"""The queue of misses holds over a million, so those that were tried most were dropped."""
watch_ran = Event("watch.ran", INFO)
"""A watch's run did something. Counting seeders is the watch `(trackers)`."""
watch_noted = Event("watch.noted", WARNING)
"""A watched log has lines without a hash, or a file was passed over."""
watch_failed = Event("watch.failed", ERROR, notify=True)
"""A watch's run or its jobs failed. The same cause is repeated once an hour."""
watch_recovered = Event("watch.recovered", INFO)
"""That watch works again."""
tracker_failed = Event("tracker.failed", WARNING)
"""A tracker failed, and is not asked for 30 s, doubling up to an hour."""
callback_delivered = Event("callback.delivered", INFO)
"""A callback was acknowledged."""
callback_unfilled = Event("callback.unfilled", WARNING)
"""At start, this names the optional parameters of a master's WSDL that will stay empty."""
callback_retry = Event("callback.retry", WARNING)
"""A callback failed, and will be tried again."""
callback_abandoned = Event("callback.abandoned", ERROR, notify=True)
"""A callback has been tried for 24 hours, and is given up."""
notify_failed = Event("notify.failed", WARNING)
"""The web hook did not take a digest."""
service_error = Event("service.error", ERROR, notify=True)
"""The ledger failed, or there is a bug. The line says where the error arose."""
