"""Reads the names and types of a table's columns, with no more rights than a job needs."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, inspect, text, types
from sqlalchemy.dialects import mysql, postgresql

from infoant.catalogue.lookup import FoundTable
from infoant.videos.values import Untyped

_COLUMNS = (
    "SELECT column_name, data_type, character_maximum_length, generation_expression "
    "FROM information_schema.columns WHERE table_schema = :schema AND table_name = :name"
)
_MARIADB_CHECKS = (
    "SELECT check_clause FROM information_schema.check_constraints "
    "WHERE constraint_schema = :schema AND table_name = :name"
)


class FoundColumn(NamedTuple):
    """A column of an existing table, with its SQLAlchemy type."""

    name: str
    type: Any
    is_computed: bool


def columns_of(connection: Connection, table: FoundTable) -> list[FoundColumn]:
    if connection.dialect.name == "mysql":
        return _in_mysql(connection, table)
    columns = []
    for each in inspect(connection).get_columns(table.name, table.schema):
        name = each["name"]
        if name:
            column_type = _real_type(connection, table, name, each["type"])
            columns.append(FoundColumn(name, column_type, "computed" in each))
    return columns


def _real_type(connection: Connection, table: FoundTable, name: str, reflected: Any) -> Any:
    """Returns a reflected type, mended for SQLite's untyped columns and PostgreSQL's domains."""
    if isinstance(reflected, types.NullType) and connection.dialect.name == "sqlite":
        return Untyped()
    if not isinstance(reflected, postgresql.DOMAIN):
        return reflected
    if not isinstance(reflected.data_type, types.String):
        return reflected.data_type
    # Reflection leaves out the length of a domain over text.
    rows = connection.execute(text(_COLUMNS), table._asdict())
    return types.String(next((length for each, _, length, _ in rows if each == name), None))


def _in_mysql(connection: Connection, table: FoundTable) -> list[FoundColumn]:
    """Reads a MySQL table's columns from information_schema.

    SQLAlchemy would use SHOW CREATE TABLE, which a grant on columns or on a view does not allow.
    """
    is_mariadb = getattr(connection.dialect, "is_mariadb", False)
    checks = connection.scalars(text(_MARIADB_CHECKS), table._asdict()).all() if is_mariadb else []
    columns = []
    for name, written, length, expression in connection.execute(text(_COLUMNS), table._asdict()):
        kind: Any = getattr(mysql, {"int": "INTEGER"}.get(written, written.upper()), types.NullType)
        column_type = kind(length) if written in ("char", "varchar") else kind()
        if f"json_valid(`{name}`)" in checks:  # MariaDB's JSON is text with this check
            column_type = mysql.JSON()
        columns.append(FoundColumn(name, column_type, bool(expression)))
    return columns
