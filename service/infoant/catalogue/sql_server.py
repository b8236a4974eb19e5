"""What pymssql and FreeTDS need beyond SQLAlchemy's own dialect."""

from typing import Any

from sqlalchemy.dialects import registry
from sqlalchemy.dialects.mssql import pymssql

from infoant.catalogue.errors import code_and_text
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable

DRIVER = "mssql+infoant"

_DEAD = 20047  # FreeTDS's number for a dead connection
_ENDS_THE_SESSION = {596, 6005, 40197, _DEAD}


class SqlServerDialect(pymssql.MSDialect_pymssql):
    """SQLAlchemy's pymssql dialect, which here also knows a dead connection by its error number."""

    supports_statement_cache = True
    # pymssql puts values into a statement in quadratic time, and holds the GIL meanwhile.
    insertmanyvalues_page_size = 25

    def do_rollback(self, dbapi_connection: Any) -> None:
        """Rolls back. On a dead connection, pymssql's own error is turned into a DB-API one."""
        from pymssql import OperationalError, _mssql

        try:
            dbapi_connection.rollback()
        except _mssql.MSSQLException as error:
            raise OperationalError(_DEAD, code_and_text(error)[1]) from None

    def is_disconnect(self, e: Any, connection: Any, cursor: Any) -> bool:
        is_known = super().is_disconnect(e, connection, cursor)  # type: ignore[no-untyped-call]
        return bool(is_known) or code_and_text(e)[0] in _ENDS_THE_SESSION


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
