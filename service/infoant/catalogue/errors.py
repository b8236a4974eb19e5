"""Tells a database's transient errors from its permanent ones, and describes them."""

import re
import sqlite3

from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, InterfaceError, StatementError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from infoant.core.errors import Busy, DatabaseFault, DatabaseUnusable
from infoant.core.text import shorten

# Classes: connection, rolled back (deadlock), out of resources, operator intervention.
# Codes: lock not available, and read-only, as in a fail-over.
_TRANSIENT_SQLSTATES = ("08", "40", "53", "57", "55P03", "25006")
# A wait for a lock that timed out, or a deadlock.
_LOCK_SQLSTATES = ("55P03", "40P01")
_LOCK_NUMBERS = {"mysql": (1205, 1213), "mssql": (1204, 1205, 1222)}
_TRANSIENT_NUMBERS = {
    "mysql": {
        *_LOCK_NUMBERS["mysql"],
        *(1040, 1053, 1317, 1927, 2003, 2006, 2013),  # no connection
        *(1290, 1792, 1836),  # read-only, as in a fail-over
        *(1021, 1114),  # a full disk
    },
    "mssql": {
        *_LOCK_NUMBERS["mssql"],
        *(596, 6005, 20003, 20004, 20006, 20009, 20017, 20047),  # no connection
        *(3906, 1105, 9002),  # read-only, a full disk, and a full log
        *(4221, 10928, 10929, 40143, 40197, 40501, 40540, 40613, 49918, 49919, 49920),  # Azure SQL
    },
}
_FREETDS_NOISE = re.compile(
    r"DB-Lib error message \d+, severity \d+:"
    r"|General SQL Server error: Check messages from the SQL Server"
)
# A full disk gives any of the last three, by which of its files SQLite was writing.
_TRANSIENT_IN_SQLITE = tuple(
    f"SQLITE_{each}" for each in ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN")
)


class DatabaseUnavailable(DatabaseUnusable):
    """The database cannot be used just now: it is away, silent, locked or full."""


class Upgrading(DatabaseUnavailable):
    """The catalogue is being migrated, and will be ready after that."""


class NoCatalogue(DatabaseUnusable):
    """The database has no catalogue, since nothing has been stored there yet."""


class SchemaOutdated(DatabaseUnusable):
    """The catalogue is an earlier release's, and this process may not or cannot migrate it."""


class NotShared(DatabaseUnusable):
    """An embedded catalogue was named in a cluster."""

    def __init__(self) -> None:
        super().__init__(
            "a cluster cannot use an embedded catalogue, since each node would fill its own; "
            "name a database server (in a command, with --db)"
        )


class LoginRefused(DatabaseUnusable):
    """The server has refused the password again, and more tries could lock the login."""


class VideosUnusable(DatabaseUnusable):
    """A video job cannot use this database, though other jobs may."""


class OnlyForTorrents(DatabaseUnusable):
    """The catalogue is in order, but the table of videos is not."""


class WrongType(VideosUnusable):
    """A column cannot hold what would be written to it."""


class WriteRefused(DatabaseFault):
    """The database is there, and will not take this statement."""


def is_transient(error: Exception, dialect: str) -> bool:
    """Whether the same statement may work if it is tried again."""
    if isinstance(
        error, DatabaseUnavailable | SchemaOutdated | Busy | PoolTimeout | InterfaceError
    ):
        return True
    if not isinstance(error, DBAPIError):
        return False
    cause = error.orig
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorname", "").startswith(_TRANSIENT_IN_SQLITE)
    if error.connection_invalidated:
        return True
    sqlstate = dialect == "postgresql" and getattr(cause, "sqlstate", None)
    if sqlstate:
        return str(sqlstate).startswith(_TRANSIENT_SQLSTATES)
    if error.statement is None:  # failed to connect, to fetch or to commit
        return not isinstance(error, DataError | IntegrityError)
    return code_and_text(error)[0] in _TRANSIENT_NUMBERS.get(dialect, ())


def is_lock_conflict(error: Exception, dialect: str) -> bool:
    """Whether a statement failed only because another session holds a lock."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, PoolTimeout)
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    if dialect == "postgresql":
        return getattr(error.orig, "sqlstate", None) in _LOCK_SQLSTATES
    return code_and_text(error)[0] in _LOCK_NUMBERS[dialect]


def describe(error: Exception, password: str = "") -> str:
    """The driver's own words, on one line, without the statement's values or the password."""
    lines = _FREETDS_NOISE.sub("\n", code_and_text(error)[1]).splitlines()
    # FreeTDS repeats its message for each version of the protocol that it tries.
    text = " ".join(" ".join(dict.fromkeys(lines)).split()) or type(error).__name__
    # No driver is known to repeat a password. Masking a short one would show it, by its gaps.
    return shorten(text.replace(password, "***") if len(password) >= 10 else text, 500)


def code_and_text(error: Exception) -> tuple[int | None, str]:
    """The driver's error number, if it gives one, and its message."""
    cause = (isinstance(error, StatementError) and error.orig) or error
    if isinstance(cause, PoolTimeout):
        return None, "no connection came free in time: the database is locked or slow"
    parts = cause.args[0] if cause.args and isinstance(cause.args[0], tuple) else cause.args
    match parts:
        case (int(code), bytes(message), *_):
            return code, message.decode(errors="replace")
        case (int(code), str(message), *_):
            return code, message
    return None, str(cause)
