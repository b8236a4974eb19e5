"""The log events: one line each, as `name sessionId=7 key=value ...`."""

import json
import logging
import re
import time
import traceback
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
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
        if self.enabled:
            # Not `log.log`, whose search of the stack would only ever find this place.
            log.handle(log.makeRecord(log.name, self.level, "", 0, self._line(fields), (), None))

    def _line(self, fields: dict[str, object]) -> str:
        fields = {"sessionId": _session_id.get(), **fields}
        pairs = [f"{key}={_quote(value)}" for key, value in fields.items() if value is not None]
        return " ".join([self.name, *pairs])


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
    if _IS_PLAIN(text) and "://" not in text:
        return text
    text = shorten(masked(text), _MAX_VALUE_LENGTH)
    printable = text.isprintable()
    if printable and not _NEEDS_QUOTES.search(text):
        return text
    return json.dumps(text, ensure_ascii=not printable)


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
soap_fault = Event("soap.fault", INFO)
console_used = Event("console.used", INFO)
client_timed_out = Event("client.timed_out", WARNING)
settings_unknown = Event("settings.unknown", WARNING)
key_replaced = Event("key.replaced", ERROR, notify=True)
key_restored = Event("key.restored", WARNING)
ledger_lost = Event("ledger.lost", ERROR, notify=True)
auth_failed = Event("auth.failed", WARNING)
db_pool = Event("db.pool", INFO)
db_connect_failed = Event("db.connect_failed", ERROR, notify=True)
db_connected = Event("db.connected", INFO)
db_migration_waiting = Event("db.migration_waiting", WARNING)
db_migrated = Event("db.migrated", INFO)
job_started = Event("job.started", DEBUG)
job_resumed = Event("job.resumed", WARNING)
job_passed_on = Event("job.passed_on", WARNING)
job_succeeded = Event("job.succeeded", INFO)
job_failed = Event("job.failed", WARNING)
item_crashed = Event("item.crashed", ERROR, notify=True)
fetch_started = Event("fetch.started", INFO)
fetch_timeout = Event("fetch.timeout", WARNING)
fetch_error = Event("fetch.error", WARNING)
fetch_failed = Event("fetch.failed", ERROR, notify=True)
fetch_delayed = Event("fetch.delayed", WARNING)
fetch_succeeded = Event("fetch.succeeded", DEBUG)
cache_missed = Event("cache.missed", DEBUG)
cache_resting = Event("cache.resting", WARNING)
cache_recovered = Event("cache.recovered", INFO)
source_failing = Event("source.failing", WARNING)
source_recovered = Event("source.recovered", INFO)
service_listening = Event("service.listening", INFO)
node_joined = Event("node.joined", INFO)
broker_away = Event("broker.away", ERROR, notify=True)
broker_back = Event("broker.back", INFO)
dht_joined = Event("dht.joined", INFO)
dht_error = Event("dht.error", WARNING)
archive_error = Event("archive.error", WARNING)
profiles_loaded = Event("profiles.loaded", INFO)
profiles_refused = Event("profiles.refused", ERROR, notify=True)
match_started = Event("match.started", INFO)
match_undecodable = Event("match.undecodable", WARNING)
match_incomplete = Event("match.incomplete", WARNING)
match_failed = Event("match.failed", ERROR, notify=True)
match_succeeded = Event("match.succeeded", DEBUG)
store_started = Event("store.started", INFO)
store_sql = Event("store.sql", DEBUG)
store_retry = Event("store.retry", WARNING)
store_finished = Event("store.finished", DEBUG)
store_failed = Event("store.failed", ERROR, notify=True)
demand_dropped = Event("demand.dropped", WARNING)
misses_retried = Event("misses.retried", INFO)
misses_dropped = Event("misses.dropped", WARNING)
watch_ran = Event("watch.ran", INFO)
watch_noted = Event("watch.noted", WARNING)
watch_failed = Event("watch.failed", ERROR, notify=True)
watch_recovered = Event("watch.recovered", INFO)
tracker_failed = Event("tracker.failed", WARNING)
callback_delivered = Event("callback.delivered", INFO)
callback_unfilled = Event("callback.unfilled", WARNING)
callback_retry = Event("callback.retry", WARNING)
callback_abandoned = Event("callback.abandoned", ERROR, notify=True)
notify_failed = Event("notify.failed", WARNING)
service_error = Event("service.error", ERROR, notify=True)
