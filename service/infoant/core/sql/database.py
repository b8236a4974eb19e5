"""Transactions that behave alike on SQLite and on servers."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Executable
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, OperationalError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from infoant.core.sql.sqlite import (
    BUSY_SECONDS,
    begin_writing,
    busy_timeout,
    restart_long_log,
    temporary_data_in_memory,
)

T = TypeVar("T")

POSTGRESQL_OPTIONS = {
    "application_name": "infoant",
    "client_encoding": "utf8",
    # Behind PgBouncer, the next transaction may get a session that lacks a prepared statement.
    "prepare_threshold": None,
}


def is_outage(error: Exception) -> bool:
    """Whether the database is away, locked or full, rather than refusing what it was given."""
    is_refusal = isinstance(error, DataError | IntegrityError | ProgrammingError)
    return isinstance(error, DBAPIError | PoolTimeout | MemoryError) and not is_refusal


class Database:
    """An engine, and the ways to begin a transaction on it."""

    def __init__(
        self, engine: Engine, *, stall_limit: int = 10, reads_autocommit: bool = False
    ) -> None:
        """PostgreSQL ends a write whose process is silent for `stall_limit` seconds, so that a
        frozen one does not keep its locks.

        On a server, each statement of a read sees the latest state anyway. `reads_autocommit`
        spares those reads the round trips of BEGIN and ROLLBACK.
        """
        self._reads_autocommit = reads_autocommit
        self._stall_limit = stall_limit
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        # SQLite has one writer, and those who wait for it poll. Threads can queue instead.
        self._writer = threading.RLock()
        self._steps: deque[tuple[Callable[[Connection], Any], Future[Any]]] = deque()

    @contextmanager
    def read(self, *, snapshot: bool = False) -> Iterator[Connection]:
        """A transaction for reading.

        With `snapshot`, it sees one state of the database on a server too.
        """
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            elif snapshot:
                connection.execution_options(isolation_level="REPEATABLE READ")
            elif self._reads_autocommit:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def write(self, *, exclusive: bool = False, is_batch: bool = False) -> Iterator[Connection]:
        """A transaction for writing.

        `exclusive` writes wait for each other on PostgreSQL, as all writes do on SQLite.
        `is_batch` says that it changes a bounded number of rows, unlike a migration.
        """
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql(
                        f"SET LOCAL idle_in_transaction_session_timeout = '{self._stall_limit}s'"
                    )
                    if exclusive:
                        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(8711)")
                yield connection
            return
        with self._turn(), self.engine.connect() as connection:
            in_memory = temporary_data_in_memory(connection) if is_batch else nullcontext()
            with in_memory, connection.begin():
                begin_writing(connection)
                yield connection
            restart_long_log(connection)

    def try_running(self, *statements: Executable) -> None:
        """Runs statements that change no row, to test the login's rights, and rolls them back."""
        with self.read() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'")
            with _without_waiting(connection) if self.is_sqlite else nullcontext():
                for statement in statements:
                    connection.execute(statement)

    def group_commit(self, step: Callable[[Connection], T], *, exclusive: bool = False) -> T:
        """Runs a small, frequent write, and returns its result.

        On SQLite, steps that wait together commit together, so that they share one wait for the
        disk.
        """
        if not self.is_sqlite:
            with self.write(exclusive=exclusive) as connection:
                return step(connection)
        answer: Future[T] = Future()
        self._steps.append((step, answer))
        try:
            with self._turn():
                if not answer.done():
                    self._run_waiting_steps()
        except PoolTimeout:
            if answer.cancel():
                raise
        return answer.result()

    def _run_waiting_steps(self) -> None:
        waiting = [self._steps.popleft() for _ in range(len(self._steps))]
        self._run(
            {answer: step for step, answer in waiting if answer.set_running_or_notify_cancel()}
        )

    def _run(self, steps: dict[Future[Any], Callable[[Connection], Any]]) -> None:
        """Runs the steps in one transaction, and hands each its result or its error."""
        try:
            with self.write() as connection:
                results = [step(connection) for step in steps.values()]
        except Exception as error:
            for answer, step in steps.items():
                if len(steps) == 1 or is_outage(error):
                    answer.set_exception(error)
                else:  # so that the step at fault fails alone
                    self._run({answer: step})
        else:
            for answer, result in zip(steps, results, strict=True):
                answer.set_result(result)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._writer.acquire(timeout=BUSY_SECONDS):
            raise PoolTimeout("database is locked")
        try:
            yield
        finally:
            self._writer.release()


@contextmanager
def _without_waiting(connection: Connection) -> Iterator[None]:
    """Ignores a lock, and does not wait for it.

    SQLite refuses a read-only file before it looks at the lock, so "locked" shows that the file may
    be written.
    """
    try:
        with busy_timeout(connection, 0):
            yield
    except OperationalError as error:
        if "locked" not in str(error.orig):
            raise
