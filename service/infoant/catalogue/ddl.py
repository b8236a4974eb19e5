"""Steps for migrations that can be run again after a crash.

MySQL commits each DDL statement by itself, so it may be left with half a migration.
"""

from alembic.operations import Operations
from sqlalchemy import inspect
from sqlalchemy.schema import SchemaItem


def create_table(op: Operations, name: str, *items: SchemaItem) -> None:
    if _offline(op) or not inspect(op.get_bind()).has_table(name):
        op.create_table(
            name, *items, mysql_engine="InnoDB", mysql_charset="utf8mb4", mysql_row_format="DYNAMIC"
        )


def create_index(op: Operations, table: str, *columns: str, unique: bool = False) -> None:
    name = f"ix_{table}_{columns[0]}"
    if _offline(op) or not inspect(op.get_bind()).has_index(table, name):
        op.create_index(name, table, columns, unique=unique)


def _offline(op: Operations) -> bool:
    return op.get_context().as_sql
