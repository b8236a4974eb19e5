"""Builds the connection pool for a target, with each driver's particulars."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Dialect, Engine, create_engine, event

from infoant.catalogue import sql_server
from infoant.catalogue.errors import DatabaseUnavailable, NotShared, describe
from infoant.catalogue.layout import Layout
from infoant.catalogue.logins import LoginThrottle
from infoant.catalogue.target import EMBEDDED, SQLITE_FILE, Target
from infoant.core import events
from infoant.core.errors import DatabaseUnusable, InfoantError
from infoant.core.files import make_private_file
from infoant.core.settings import Settings
from infoant.core.settings.values import ServerType
from infoant.core.sql.database import POSTGRESQL_OPTIONS
from infoant.core.sql.sqlite import sqlite_engine
from infoant.net.guards import Guard

DRIVERS = {"mssql": sql_server.DRIVER, "postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}

_CONNECT_SECONDS = 6
_DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {
    "mssql": {"login_timeout": _CONNECT_SECONDS, "appname": "infoant", "charset": "UTF-8"},
    "postgresql": {
        "connect_timeout": _CONNECT_SECONDS,
        **POSTGRESQL_OPTIONS,
        # A master logs in with its own password, never with one from the operator's ~/.pgpass.
        "passfile": f"{os.devnull}/none",
    },
    "mysql": {"connect_timeout": _CONNECT_SECONDS, "charset": "utf8mb4", "read_timeout": 600},
}
# Or a lenient server would store what does not fit as "?", or as the column's largest number.
_STRICT_MYSQL = "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')"


def embedded_path(folder: Path | None, target: Target) -> Path:
    """The file of an embedded catalogue. In a cluster there is none, and `folder` is None."""
    if not folder:
        raise NotShared
    return folder / f"{target.name}.sqlite3" if target.type == EMBEDDED else Path(target.name)


def embedded_paths(folder: Path) -> list[Path]:
    """The files of all the embedded catalogues."""
    return sorted(folder.glob("*.sqlite3"))


def dialect_of(target: Target, layout: Layout) -> Dialect:
    """The target's dialect, for writing SQL without a connection or even a driver."""
    kind: Any = URL.create(DRIVERS.get(target.type, "sqlite")).get_dialect()
    dialect = cast(Dialect, kind(paramstyle="named"))
    layout.apply_to(dialect)
    return dialect


def build_engine(
    target: Target, settings: Settings, *, folder: Path | None, guard: Guard, logins: LoginThrottle
) -> Engine:
    """The engine for a target.

    It connects to nothing yet. `folder` holds the embedded catalogues.
    """
    if target.type in (EMBEDDED, SQLITE_FILE):
        engine = _file_engine(embedded_path(folder, target), private=target.type == EMBEDDED)
    else:
        engine = _server_engine(target, settings, guard, logins)
    Layout.of(target, settings).apply_to(engine.dialect)
    # Many rows to a statement. Row by row, each costs a round trip or a wait for the GIL.
    # PyMySQL does that by itself, and keeps within the server's packet size.
    engine.dialect.use_insertmanyvalues_wo_returning = target.type != "mysql"

    if events.store_sql.enabled:

        @event.listens_for(engine, "before_cursor_execute", named=True)
        def log_statement(statement: str, **_: object) -> None:
            events.store_sql(statement=" ".join(statement[:2000].split()))

    return engine


def _file_engine(path: Path, *, private: bool) -> Engine:
    """The engine for an SQLite file. With `private`, a new file gets mode 0600."""
    engine = sqlite_engine(path)

    def make_file(*_: object) -> None:
        with suppress(OSError):  # SQLite then fails too, and says why
            make_private_file(path)

    if private:
        event.listen(engine, "do_connect", make_file)
    return engine


def _server_engine(
    target: Target, settings: Settings, guard: Guard, logins: LoginThrottle
) -> Engine:
    """The engine for a database server, whose connections go through the address guard."""
    if not target.user:  # drivers would log in as the account that runs the service
        raise DatabaseUnusable("the login has no user name")
    chosen = settings.db_options.get(cast(ServerType, target.type), {})
    options = _DEFAULT_OPTIONS[target.type] | chosen | _login(target)

    def connect(dialects_options: dict[str, Any]) -> Any:
        logins.admit()
        driver = engine.dialect.loaded_dbapi
        try:
            connection = _connect(driver, target, guard, dialects_options | options)
        except (driver.Error, InfoantError) as error:
            logins.note(error)
            raise
        except Exception as error:  # each driver refuses an option in ways of its own
            hint = "; check INFOANT_DB_OPTIONS" if chosen else ""
            cause = describe(error, target.password)
            raise DatabaseUnusable(f"the driver failed: {cause}{hint}") from None
        logins.note_success()
        return connection

    try:
        engine = create_engine(
            URL.create(DRIVERS[target.type]),
            # MySQL's default level locks gaps, so that jobs with different hashes would deadlock.
            isolation_level="READ COMMITTED",
            pool_size=4,
            max_overflow=4,
            pool_timeout=_CONNECT_SECONDS,
            pool_recycle=1800,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
        )
    except ImportError:
        raise DatabaseUnusable(
            f"the {target.type} driver is not installed; install the extra infoant[{target.type}]"
        ) from None
    event.listen(engine, "do_connect", lambda *given: connect(given[-1]))
    return engine


def _login(target: Target) -> dict[str, Any]:
    login: dict[str, Any] = {"user": target.user, "password": target.password}
    if target.type == "mssql":
        return login | {"database": target.name}
    if target.type == "mysql":  # PyMySQL would send the password as Latin-1
        login["password"] = target.password.encode()
    name_key = "dbname" if target.type == "postgresql" else "database"
    return login | {"host": target.host, "port": target.port, name_key: target.name}


def _connect(driver: Any, target: Target, guard: Guard, options: dict[str, Any]) -> Any:
    """Connects to an address that the guard has just allowed. TLS still sees the host's name."""
    host = target.host.partition("\\")[0]
    try:
        addresses = guard.resolve(host)
    except OSError as error:
        raise DatabaseUnavailable(f"cannot find the host {host}: {error.strerror}") from None
    if target.type == "postgresql":
        hosts = ",".join([host] * len(addresses))
        return driver.connect(**options | {"host": hosts, "hostaddr": ",".join(addresses)})
    if target.type == "mysql":
        connection = driver.connect(**options, defer_connect=True)
        connection.connect(_open_socket(addresses, target.port))
        connection.cursor().execute(_STRICT_MYSQL)
        return connection
    # FreeTDS cannot be given a name and an address apart, and Azure SQL needs the name. So the
    # address replaces the name only where the operator's list of ranges is what allowed it.
    if guard.networks and not guard.allows_name(host):
        host = min(addresses, key=lambda each: ":" in each)
    return sql_server.connect(driver, target, host, options)


def _open_socket(addresses: list[str], port: int) -> socket.socket:
    """A socket to the first of the addresses that answers."""
    for address in addresses:
        try:
            sock = socket.create_connection((address, port), _CONNECT_SECONDS)
        except OSError as error:
            cause = error.strerror or "timed out"
            continue
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock
    raise DatabaseUnavailable(f"cannot connect to {addresses[-1]} port {port}: {cause}")
