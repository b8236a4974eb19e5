"""Tells whether a login may update a table's columns, without taking a write lock on the table.

A trial UPDATE would take one. On MyISAM it waits for every reader, and all later readers for it.
"""

from collections.abc import Collection

from sqlalchemy import TableClause, false, text, update

from infoant.core.sql.database import Database

# Each lists the columns that may be updated. `table` is the table's quoted and qualified name.
_SQL = {
    "postgresql": "SELECT attname FROM pg_catalog.pg_attribute "
    "WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped "
    "AND has_column_privilege(attrelid, attnum, 'UPDATE') "
    "AND (pg_column_is_updatable(attrelid, attnum, true) OR EXISTS "
    # That function overlooks a view's INSTEAD OF trigger unless one for DELETE is there too.
    "(SELECT 1 FROM pg_catalog.pg_trigger WHERE tgrelid = attrelid) OR EXISTS "
    "(SELECT 1 FROM pg_catalog.pg_rewrite WHERE ev_class = attrelid AND ev_type = '2')) "
    "AND current_setting('transaction_read_only') = 'off'",
    "mysql": "SELECT column_name FROM information_schema.columns "
    "WHERE table_schema = :schema AND table_name = :name AND privileges LIKE '%update%' "
    "AND NOT @@read_only AND NOT EXISTS (SELECT 1 FROM information_schema.views "
    "WHERE table_schema = :schema AND table_name = :name AND is_updatable = 'NO')",
    "mssql": "SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS "
    "WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :name "
    "AND COALESCE(HAS_PERMS_BY_NAME(:table, 'OBJECT', 'UPDATE', QUOTENAME(COLUMN_NAME), "
    "'COLUMN'), 1) = 1",
}
UPDATABLE_COLUMNS = {dialect: text(sql) for dialect, sql in _SQL.items()}


def not_updatable(database: Database, table: TableClause, columns: Collection[str]) -> list[str]:
    """Returns those of the columns that this login may not update."""
    if database.is_sqlite:
        # SQLite has no rights to ask about, and there a trial neither waits nor keeps readers out.
        unchanged = {name: table.c[name] for name in columns}
        database.try_running(update(table).where(false()).values(unchanged))
        return []
    with database.read() as connection:
        quoted = connection.dialect.identifier_preparer.format_table(table)
        names = {"table": quoted, "schema": table.schema, "name": table.name}
        allowed = set(connection.scalars(UPDATABLE_COLUMNS[connection.dialect.name], names))
    return [name for name in columns if name not in allowed]
