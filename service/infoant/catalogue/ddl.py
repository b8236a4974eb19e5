"""Steps for migrations. They follow the layout, and can be run again after a crash.

MySQL commits each DDL statement by itself, so it may be left with half a migration.
"""

import re
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Column, Index, MetaData, Table, inspect
from sqlalchemy.schema import CreateColumn, CreateIndex, CreateTable, SchemaItem

from infoant.catalogue.layout import Layout, own
from infoant.catalogue.lookup import Lookup
from infoant.catalogue.tables import metadata

_OWN_NAME = re.compile(r"\b(?:torrent|torrent_file|torrent_release|page_record|infoant_\w+)\b")
_PARENTS = {
    "torrent": "id",
    "page_record": "url_hash",
    "infoant_search": "torrent_id",
    "infoant_page_search": "id",
}
_MYSQL = {"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4", "mysql_row_format": "DYNAMIC"}


class PlacedOperations(Operations):
    """Alembic's operations, with the prefix and the schema added to our names in SQL text.

    That is done here because released migrations cannot change.
    """

    def __init__(self, context: MigrationContext, layout: Layout) -> None:
        super().__init__(context)
        self.layout = layout

    def execute(self, sqltext: Any, **options: Any) -> None:
        if isinstance(sqltext, str):
            sqltext = _OWN_NAME.sub(lambda name: self._place(name[0]), sqltext)
        super().execute(sqltext, **options)

    def _place(self, name: str) -> str:
        preparer = self.get_context().dialect.identifier_preparer
        if name in metadata.tables:
            return preparer.format_table(_table(self, name))
        return preparer.quote(own(name))  # an index or a trigger


def create_table(op: Operations, name: str, *items: SchemaItem) -> None:
    table = _table(op, name, *items, **_MYSQL)
    for parent, key in _PARENTS.items():
        if name != parent:  # for a foreign key to refer to
            Table(own(parent), table.metadata, Column(key))
    if not (_may_be_done(op) and inspect(op.get_bind()).has_table(_placed(op, name), table.schema)):
        op.execute(CreateTable(table))


def create_index(op: Operations, table: str, *columns: str, unique: bool = False) -> None:
    name = f"ix_{table}_{columns[0]}"
    indexed = _table(op, table, *map(Column, columns))
    if _may_be_done(op):
        inspector = inspect(op.get_bind())
        if inspector.has_index(_placed(op, table), _placed(op, name), indexed.schema):
            return
    op.execute(CreateIndex(Index(own(name), *indexed.c, unique=unique)))


def add_column(op: Operations, table: str, column: Column[Any]) -> None:
    """Adds a column, unless half a migration or the operator has already done so."""
    context = op.get_context()
    schema = _table(op, table, column).schema
    if not context.as_sql:
        present = inspect(op.get_bind()).get_columns(_placed(op, table), schema)
        if column.name in {each["name"].lower() for each in present}:
            return
    op.execute(f"ALTER TABLE {table} ADD {CreateColumn(column).compile(dialect=context.dialect)}")


def is_taken(op: Operations, table: str) -> bool:
    """Whether this login has a table or a view by that name already."""
    assert isinstance(op, PlacedOperations)
    name = _placed(op, table)
    if op.get_context().as_sql:
        return False
    return Lookup(op.get_bind(), [name], op.layout.schema).get(name) is not None


def _table(op: Operations, name: str, *items: SchemaItem, **options: Any) -> Table:
    schema = op.get_context().version_table_schema
    return Table(own(name), MetaData(schema=schema), *items, **options)


def _placed(op: Operations, name: str) -> str:
    assert isinstance(op, PlacedOperations)
    return op.layout.prefix + name


def _may_be_done(op: Operations) -> bool:
    context = op.get_context()
    return context.dialect.name == "mysql" and not context.as_sql
