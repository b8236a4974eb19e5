"""What pymssql and FreeTDS need beyond SQLAlchemy's own dialect."""

import re
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.mssql import pymssql

from infoant.catalogue.errors import code_and_text
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable

DRIVER = "mssql+infoant"

_NO_TRANSACTION = 3903  # for a rollback after the server has rolled back by itself
_DEAD = 20047  # FreeTDS's number for a dead connection
_ENDS_THE_SESSION = {596, 6005, 40197, _DEAD}
_CONTINUATION = re.compile(r"\\\r?\n")


class SqlServerDialect(pymssql.MSDialect_pymssql):
    """SQLAlchemy's pymssql dialect, made to go by error numbers and not by an English message.

    At start it asks only what Babelfish, and a login with few rights, can answer too.
    """

    supports_statement_cache = True
    # SQL Server 2012, the oldest that is supported. It holds where SQL is written for no server.
    server_version_info: Any = (11, 0)
    # pymssql puts values into a statement in quadratic time, and holds the GIL meanwhile.
    # core/sql/bulk.py sends more rows at once where they are short.
    insertmanyvalues_page_size = 25

    def __init__(self, **options: Any) -> None:
        options |= {"supports_comments": False, "deprecate_large_types": True}
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def _get_server_version_info(self, connection: Connection) -> tuple[int, ...]:
        query = "SELECT CAST(SERVERPROPERTY('ProductVersion') AS NVARCHAR(128))"
        version = str(connection.exec_driver_sql(query).scalar())
        return tuple(map(int, re.findall(r"\d+", version)))

    def get_default_isolation_level(self, dbapi_conn: Any) -> Any:
        """The level that each of our connections is given, so the server need not be asked."""
        return "READ COMMITTED"

    def has_schema(self, connection: Connection, schema_name: str, **_: Any) -> bool:
        """Asks the server, whose collation decides whether `Crawl` is the schema `crawl`."""
        return connection.scalar(text("SELECT SCHEMA_ID(:name)"), {"name": schema_name}) is not None

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        cursor.execute(statement, with_backslashes_kept(parameters))

    def do_executemany(
        self, cursor: Any, statement: str, parameters: Any, context: Any = None
    ) -> None:
        cursor.executemany(statement, list(map(with_backslashes_kept, parameters)))

    def do_rollback(self, dbapi_connection: Any) -> None:
        """Rolls back. On a dead connection, pymssql's own error is turned into a DB-API one."""
        from pymssql import OperationalError, _mssql

        try:
            dbapi_connection.rollback()
        except _mssql.MSSQLException as error:
            if getattr(error, "number", None) != _NO_TRANSACTION:
                raise OperationalError(_DEAD, code_and_text(error)[1]) from None
            # pymssql has not begun its next transaction, so each statement would commit by itself.
            dbapi_connection.cursor().execute("BEGIN TRAN")

    def is_disconnect(self, e: Any, connection: Any, cursor: Any) -> bool:
        is_known = super().is_disconnect(e, connection, cursor)  # type: ignore[no-untyped-call]
        return bool(is_known) or code_and_text(e)[0] in _ENDS_THE_SESSION


def with_backslashes_kept(parameters: Any) -> Any:
    """Returns a statement's values, written so that each text arrives whole.

    pymssql sends texts as literals, from which T-SQL deletes a backslash before a line break,
    together with that break. Another such pair between the two is deleted in their place.
    """
    if isinstance(parameters, str):
        return _CONTINUATION.sub(lambda pair: f"\\{pair[0]}{pair[0][1:]}", parameters)
    if isinstance(parameters, dict):
        return {name: with_backslashes_kept(value) for name, value in parameters.items()}
    if isinstance(parameters, tuple):
        return tuple(map(with_backslashes_kept, parameters))
    return parameters


registry.register(DRIVER.replace("+", "."), __name__, SqlServerDialect.__name__)


def connect(driver: Any, target: Target, server: str, options: dict[str, Any]) -> Any:
    """Connects, and checks that the server opened the right database.

    `server` is the name or address at which to reach the target's host.
    """
    instance = target.host.partition("\\")[2]
    if ":" in server:
        place = {"server": f"[{server}]:{target.port}"}
    elif target.port:
        place = {"server": server, "port": str(target.port)}
    else:
        place = {"server": f"{server}\\{instance}"}
    connection = driver.connect(**options | place)
    try:
        cursor = connection.cursor()
        cursor.execute("SET NOCOUNT OFF")  # it may be on server-wide, and hides row counts
        cursor.execute("SELECT DB_NAME()")
        [(name,)] = cursor.fetchall()
        if name.casefold() != target.name.casefold():
            raise DatabaseUnusable(f"the server opened the database {name} in its place")
    except Exception:
        connection.close()
        raise
    return connection


def likely_cause(target: Target, failure: str) -> str:
    """A hint for a failure of which FreeTDS says too little, or else ""."""
    if "Unexpected EOF" in failure:
        return (
            "if it never connects, the server may speak only TLS 1.0: update it, or put "
            "`enable tls v1 = yes` in the file that FREETDSCONF names"
        )
    if not target.port and any(each in failure for each in ("no answer", "Unable to connect")):
        return (
            "an instance is found through SQL Server Browser, on UDP port 1434, which may be "
            "stopped or blocked; or give the instance's own port"
        )
    return ""
