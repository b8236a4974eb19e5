"""Finds tables and views by name as the server would, and those that it would pass over."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, TextClause, bindparam, text

VERSION_TABLE = "infoant_version"

_WANTED = f"(LOWER({{0}}) IN :names OR {{0}} LIKE '%{VERSION_TABLE}')"
# Each gives the fields of a FoundTable.
_SQL = {
    "sqlite": "SELECT NULL, name, 1, 1 FROM sqlite_master "
    f"WHERE type IN ('table', 'view') AND {_WANTED.format('name')}",
    "postgresql": "SELECT nspname, relname, array_position(current_schemas(false), nspname), false "
    "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
    f"WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {_WANTED.format('relname')} "
    "AND relpersistence <> 't' AND (nspname = ANY(current_schemas(false)) OR nspname = :schema "
    "OR has_any_column_privilege(c.oid, 'SELECT'))",
    # There a schema is a database, and other databases are other masters'.
    "mysql": "SELECT table_schema, table_name, 1, @@lower_case_table_names > 0 "
    "FROM information_schema.tables "
    f"WHERE table_schema = COALESCE(:schema, DATABASE()) AND {_WANTED.format('table_name')}",
    "mssql": "SELECT TABLE_SCHEMA, TABLE_NAME, "
    "CASE TABLE_SCHEMA WHEN SCHEMA_NAME() THEN 1 WHEN 'dbo' THEN 2 END, "
    "CASE WHEN 'a' = 'A' THEN 1 ELSE 0 END "
    f"FROM INFORMATION_SCHEMA.TABLES WHERE {_WANTED.format('TABLE_NAME')}",
}
QUERIES: dict[str, TextClause] = {
    dialect: text(sql).bindparams(bindparam("names", expanding=True))
    for dialect, sql in _SQL.items()
}


class FoundTable(NamedTuple):
    """A table or a view that the login can see."""

    schema: str | None
    name: str
    rank: int | None  # its schema's place in the login's search path; None outside it
    ignores_case: bool

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def is_called(self, name: str) -> bool:
        return self._same(self.name, name)

    def is_in(self, schema: str | None) -> bool:
        """Whether it is in that schema, or without one, in the search path."""
        return self._same(self.schema or "main", schema) if schema else self.rank is not None

    def _same(self, found: str, wanted: str) -> bool:
        return found.lower() == wanted.lower() if self.ignores_case else found == wanted


class Lookup:
    """What a login can see under `names`, in any letter case, and all version tables."""

    def __init__(self, connection: Connection, names: Collection[str], schema: str | None) -> None:
        self._schema = schema
        spellings = sorted({*names, *map(str.lower, names)})  # SQLite lowers only ASCII
        query = QUERIES[connection.dialect.name]
        rows = connection.execute(query, {"names": spellings, "schema": schema})
        self.tables = sorted(map(FoundTable._make, rows), key=lambda each: each.rank or 0)

    def get(self, name: str) -> FoundTable | None:
        """The table that a statement with this name would use."""
        return next((each for each in self._within_reach() if each.is_called(name)), None)

    def get_in_any_case(self, name: str) -> FoundTable | None:
        alike = (each for each in self._within_reach() if each.name.lower() == name.lower())
        return self.get(name) or next(alike, None)

    def _within_reach(self) -> list[FoundTable]:
        return [each for each in self.tables if each.is_in(self._schema)]
