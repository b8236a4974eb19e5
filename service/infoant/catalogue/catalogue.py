"""One catalogue's connection pool, and transactions that retry after transient errors."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import AbstractContextManager
from typing import TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from infoant import events
from infoant.catalogue import sql_server
from infoant.catalogue.errors import (
    HostUnreachable,
    LoginRefused,
    NoCatalogue,
    WriteRefused,
    describe,
    is_transient,
)
from infoant.catalogue.layout import Layout
from infoant.catalogue.logins import LoginThrottle
from infoant.catalogue.target import Target
from infoant.catalogue.videos.finder import Videos
from infoant.errors import DatabaseUnusable, InfoantError
from infoant.sql.database import Database
from infoant.util.backoff import backoff
from infoant.util.steps import in_background

T = TypeVar("T")

# A unique key fails when another job stored the same torrent first; the next try finds it known.
_RACES_BEFORE_REFUSAL = 10


class Catalogue:
    def __init__(
        self,
        target: Target,
        engine: Engine,
        layout: Layout,
        videos: Videos,
        logins: LoginThrottle,
        *,
        patience: float,
    ) -> None:
        self.target = target
        self.database = Database(engine)
        self.layout = layout
        self.videos = videos
        self.logins = logins
        self.maintenance_due_at = 0.0
        self.stored_at = 0.0  # when this process last stored torrents there
        self.has_unparsed = False  # as far as this process knows
        self.outage = ""  # why the latest transaction had to be tried again, until one succeeds
        self.is_current = False  # its schema has been seen to be up to date
        self._patience = patience

    def try_once(self, step: Callable[["Catalogue"], T], within: float | None = None) -> T:
        """For a caller who waits. Raises DatabaseUnusable, after `within` seconds at the latest."""
        try:
            return _call_within(within, lambda: step(self))
        except NoCatalogue:
            raise
        except (SQLAlchemyError, InfoantError, OSError) as error:
            raise DatabaseUnusable(self.describe(error)) from None

    def describe(self, error: Exception) -> str:
        cause = describe(error, self.target.password)
        hint = self.target.type == "mssql" and sql_server.likely_cause(self.target, cause)
        return f"{cause} ({hint})" if hint else cause

    def close(self) -> None:
        """Closes the idle connections. A job that still holds this catalogue can go on using it."""
        self.database.engine.dispose()

    def read(self, step: Callable[[Connection], T], stopped: threading.Event | None = None) -> T:
        """As `write`, for a step that changes nothing."""
        return self._retry(self.database.read, step, stopped or threading.Event())

    def write(self, step: Callable[[Connection], T], stopped: threading.Event | None = None) -> T:
        """Runs `step` in a transaction, again after a deadlock, a key conflict or a lost
        connection.

        Raises WriteRefused for a permanent error, and DatabaseUnusable after INFOANT_DB_PATIENCE or
        once `stopped` is set. A commit whose reply was lost is repeated, so `step` must be
        idempotent.
        """
        return self._retry(self.database.write, step, stopped or threading.Event())

    def _retry(
        self,
        transaction: Callable[[], AbstractContextManager[Connection]],
        step: Callable[[Connection], T],
        stopped: threading.Event,
    ) -> T:
        def once() -> T:
            with transaction() as connection:
                return step(connection)

        give_up_at = time.monotonic() + self._patience
        races = failures = 0
        while True:
            try:
                result = _call_within(max(give_up_at - time.monotonic(), 1), once)
                self.outage = ""
                return result
            except (SQLAlchemyError, InfoantError) as error:
                cause = self.describe(error)
                statement = getattr(error, "statement", None)
                if isinstance(error, IntegrityError) and races < _RACES_BEFORE_REFUSAL:
                    races += 1
                    continue
                if isinstance(error, LoginRefused):
                    events.db_connect_failed(database=self.target, cause=cause)
                    raise DatabaseUnusable(cause) from None
                if not is_transient(error, self.database.engine.dialect.name):
                    events.store_failed(database=self.target, cause=cause, statement=statement)
                    raise WriteRefused(cause) from None

            failures += 1
            if time.monotonic() >= give_up_at:
                events.db_connect_failed(database=self.target, cause=cause)
                events.store_failed(database=self.target, cause=cause, statement=statement)
                raise DatabaseUnusable(f"gave up after {self._patience:g} s: {cause}")
            events.store_retry(database=self.target, retry=failures, cause=cause)
            self.outage = cause
            if stopped.wait(backoff(failures, first=0.05, longest=2)):
                raise DatabaseUnusable(cause)


def _call_within(seconds: float | None, call: Callable[[], T]) -> T:
    """Drivers cannot all be interrupted, so a call that is late is left behind on its thread."""
    if seconds is None:
        return call()
    answer = in_background(call, "sql")
    if not wait([answer], seconds).done:
        raise HostUnreachable(f"no answer within {seconds:.0f} s")
    return answer.result()
