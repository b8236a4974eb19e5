"""SQLite files that several processes share, and that survive a power cut."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, DisconnectionError, OperationalError
from sqlalchemy.pool import ConnectionPoolEntry

from infoant.core.errors import DatabaseUnusable

BUSY_SECONDS = 5
OLDEST_VERSION = (3, 32)  # earlier ones take only 999 values in a statement

_LONGEST_LOG = 64 * 2**20
_LARGEST_REWRITTEN = 256 * 2**20


@cache
def require_usable_sqlite() -> None:
    """Checks the SQLite library.

    Raises DatabaseUnusable for one that would fail later, in a job.
    """
    ours = f"this Python's SQLite ({sqlite3.sqlite_version})"
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise DatabaseUnusable(f"{ours} is older than {'.'.join(map(str, OLDEST_VERSION))}")
    trials = {"JSON": "SELECT json('1')", "FTS5": "CREATE VIRTUAL TABLE t USING fts5(x)"}
    with closing(sqlite3.connect(":memory:")) as connection:
        for extension, statement in trials.items():
            try:
                connection.execute(statement)
            except sqlite3.OperationalError:
                raise DatabaseUnusable(f"{ours} was built without {extension}") from None


def sqlite_engine(path: Path, *, secure_delete: bool = False) -> Engine:
    """The engine for a file. With `secure_delete`, what is deleted is overwritten."""
    require_usable_sqlite()
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, entry: ConnectionPoolEntry) -> None:
        entry.info["file"] = _identity(path)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
        # Batches change the same index pages again and again, so rarer checkpoints write less.
        # But what has been erased lingers in the log until then.
        connection.execute(f"PRAGMA wal_autocheckpoint = {1000 if secure_delete else 20_000}")
        connection.execute(f"PRAGMA journal_size_limit = {_LONGEST_LOG}")
        connection.execute("PRAGMA cache_size = -5000")  # so that a batch never spills
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA secure_delete = {'ON' if secure_delete else 'OFF'}")

    @event.listens_for(engine, "checkout")
    def follow_the_file(_: object, entry: ConnectionPoolEntry, __: object) -> None:
        # A connection to a deleted or replaced file would go on writing where no one can read.
        # And one that was opened read-only would stay so.
        if entry.info["file"] != _identity(path):
            raise DisconnectionError

    return engine


def begin_writing(connection: Connection) -> None:
    """Takes the write lock first: a transaction that began by reading could not wait for it.

    SQLite's own wait sleeps ever longer, up to 100 ms, and lets all who come later go first.
    """
    give_up_at = time.monotonic() + BUSY_SECONDS
    with busy_timeout(connection, 3) as driver:
        while True:
            try:
                driver.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.Error as error:
                if "locked" not in str(error) or time.monotonic() > give_up_at:
                    raise DBAPIError.instance("BEGIN", (), error, sqlite3.Error) from None


@contextmanager
def temporary_data_in_memory(connection: Connection) -> Iterator[None]:
    """Keeps each statement's journal in memory, for a transaction of a bounded size.

    That journal has a copy of each page that the statement changes. SQLite would write it to a
    temporary file, which is a quarter of all that a crawl writes.
    """
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    driver.execute("PRAGMA temp_store = MEMORY")
    try:
        yield
    finally:
        with suppress(sqlite3.Error):  # An error in the block may have closed the connection.
            driver.execute("PRAGMA temp_store = DEFAULT")


def restart_long_log(connection: Connection) -> None:
    """Checkpoints a long write-ahead log, so that the next write starts it anew.

    SQLite's own checkpoint lets other processes write meanwhile. While they do, the log is never
    done with: it grows without end, and is copied again after every commit.
    """
    with suppress(OSError, sqlite3.Error):  # The commit stands, and the next one tries again.
        if Path(f"{connection.engine.url.database}-wal").stat().st_size > _LONGEST_LOG:
            with busy_timeout(connection, 50) as driver:
                driver.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()


@contextmanager
def busy_timeout(connection: Connection, milliseconds: int) -> Iterator[sqlite3.Connection]:
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    driver.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield driver
    finally:
        driver.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")


def use_write_ahead_log(engine: Engine) -> None:
    """Turns on the write-ahead log, so that readers and the writer work together.

    The file keeps it.
    """
    give_up_at = time.monotonic() + BUSY_SECONDS
    with engine.connect() as connection:
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except OperationalError as error:  # this pragma does not wait for its lock
                if "locked" not in str(error.orig) or time.monotonic() > give_up_at:
                    raise
                time.sleep(0.01)


def erase_free_space(engine: Engine) -> None:
    """Rewrites the file, so that no deleted text lingers in it or in its log.

    A large file keeps its free pages, since writers would have to wait too long. So does a file
    that is in use just now.
    """
    with engine.connect() as connection, suppress(OperationalError):
        pages = connection.exec_driver_sql("PRAGMA page_count").scalar_one()
        page_size = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        if pages * page_size <= _LARGEST_REWRITTEN:
            connection.exec_driver_sql("VACUUM")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def inode_of(path: Path) -> int | None:
    identity = _identity(path)
    return identity[0] if identity else None


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        return (stat := path.stat()).st_ino, stat.st_mode, stat.st_uid
    except OSError:
        return None
