"""Opens the ledger's database: an SQLite file, or a cluster's PostgreSQL."""

from pathlib import Path

from sqlalchemy import create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from infoant.catalogue.errors import describe
from infoant.errors import BadSetting, DatabaseUnusable, InfoantError
from infoant.sql.database import POSTGRESQL_OPTIONS, Database
from infoant.sql.migrations import Migrations
from infoant.sql.sqlite import sqlite_engine

MIGRATIONS = Migrations(Path(__file__).with_name("migrations"), "ledger_version")

_STALL_SECONDS = 5  # a frozen node may hold up a job this long, by a lock on its row
_CONNECTING = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


def open_ledger(path: Path) -> Database:
    """Makes or migrates it if need be. Close it before forking."""
    try:
        if not path.exists():  # touching an open file would drop this process's locks on it
            path.touch(mode=0o600)
    except OSError as error:
        raise InfoantError(f"cannot use the job ledger {path}: {error.strerror}") from None
    return _up_to_date(Database(sqlite_engine(path, secure_delete=True)), str(path))


def open_shared_ledger(address: str) -> Database:
    """As `open_ledger`, from INFOANT_LEDGER."""
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    backends = ("postgresql", "postgres")
    if not url or url.get_backend_name() not in backends or "@" in (url.host or ""):
        problem = "is not a URL like postgresql://user:password@host/name"
        raise BadSetting("INFOANT_LEDGER", f"{problem} (in a password, write @ as %40)")
    defaults = POSTGRESQL_OPTIONS | _CONNECTING
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: defaults[name] for name in defaults if name not in url.query},
        pool_size=4,
        max_overflow=4,
        pool_timeout=10,
        pool_pre_ping=True,
        pool_use_lifo=True,
        hide_parameters=True,
    )
    return _up_to_date(Database(engine, stall_limit=_STALL_SECONDS), "in INFOANT_LEDGER")


def _up_to_date(database: Database, place: str) -> Database:
    try:
        with database.read() as connection:
            made = inspect(connection).has_table(MIGRATIONS.version_table)
            version = MIGRATIONS.version(connection) if made else None
        if version != MIGRATIONS.head:
            MIGRATIONS.upgrade(database)
    except (DBAPIError, DatabaseUnusable) as error:
        raise InfoantError(f"cannot use the job ledger {place}: {describe(error)}") from None
    return database
