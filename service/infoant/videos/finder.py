"""Finds the table of videos in a database: the master's own, or else ours."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection
from sqlalchemy.schema import CreateTable

from infoant.catalogue.errors import VideosUnusable
from infoant.catalogue.layout import Layout
from infoant.catalogue.lookup import VERSION_TABLE, FoundTable, Lookup
from infoant.core.settings.video import VideoMapping
from infoant.core.sql.migrations import schema_lock
from infoant.videos.matching import TableColumns
from infoant.videos.rows import VideoRows
from infoant.videos.table import FIELD_KINDS, FieldKinds, add_columns_sql, video

_UNMAPPED = VideoMapping(title="title")


@dataclass(frozen=True)
class Videos:
    """Finds, opens and prepares a database's table of videos. Its methods raise VideosUnusable."""

    layout: Layout
    # The [video] setting. If it is given, the table is the master's, and infoant never creates it.
    mapping: VideoMapping | None
    profile_fields: Callable[[], FieldKinds] = dict

    def open(self, connection: Connection) -> VideoRows | None:
        """Checks the table and returns its rows, or None if our table has yet to be made."""
        found = self.find(connection)
        if not found:
            return None
        columns = TableColumns(connection, found)
        mapping = (self.mapping or _UNMAPPED).for_table(columns.has)
        kinds = {**self.profile_fields(), **FIELD_KINDS}
        columns.require_masters(mapping)
        if not mapping.columns:
            columns.require_ours()
        names = mapping.columns or {name: name for name in FIELD_KINDS if columns.has(name)}
        targets = {
            field: columns.target(name, field, kinds.get(field, ()))
            for field, name in names.items()
        }
        return columns.rows(mapping, targets, is_ours=not self.mapping)

    def extend(self, connection: Connection) -> tuple[str, list[str]]:
        """Makes our table, or adds our columns to the master's. Gives its name, and those added."""
        with schema_lock(connection, self.layout.schema):
            found = self.find(connection)
            if not found:
                connection.execute(CreateTable(video))
                return self.layout.prefix + "video", []
            columns = TableColumns(connection, found)
            mapping = (self.mapping or _UNMAPPED).for_table(columns.has)
            columns.require_masters(mapping)
            missing = [] if mapping.columns else columns.lacking()
            for statement in add_columns_sql(connection.dialect, found, missing):
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return found.name, missing

    def find(self, connection: Connection) -> FoundTable | None:
        """Returns the table that [video] names, or else one called `video`, or None."""
        if self.mapping:
            schema, _, name = self.mapping.table.rpartition(".")
            places = [(name, schema or None), (name, schema.lower() or None)]
        else:
            places = [(self.layout.prefix + "video", self.layout.schema), ("video", None)]
        elsewhere = []
        for name, place in dict.fromkeys(places):
            lookup = Lookup(connection, [name], place)
            found = lookup.get_in_any_case(name)
            if found and self._is_another_masters(found, lookup):
                continue
            if found:
                return found
            elsewhere += self._overlooked(lookup, name)
        if elsewhere:
            raise VideosUnusable(
                f"its table {elsewhere[0]} is not where this login looks; "
                f'set table = "{elsewhere[0]}" under [video], or in INFOANT_VIDEO'
            )
        if self.mapping:
            raise VideosUnusable(f"it has no table {self.mapping.table}, which [video] names")
        return None

    def _is_another_masters(self, found: FoundTable, lookup: Lookup) -> bool:
        """Returns whether a plain `video` belongs to the plain catalogue of another master."""
        plain = Layout()
        if self.mapping or self.layout == plain or plain not in self.layout.others:
            return False
        is_ours = found.is_called(self.layout.prefix + "video") and found.is_in(self.layout.schema)
        return not is_ours and lookup.get(VERSION_TABLE) is not None

    def _overlooked(self, lookup: Lookup, name: str) -> list[FoundTable]:
        """Returns the tables of this name in schemas where the login does not look.

        If we have a schema of our own, tables that belong to another catalogue are left out.
        """
        catalogues = {each.schema for each in lookup.tables if each.name.endswith(VERSION_TABLE)}
        return [
            each
            for each in lookup.tables
            if each.name.lower() == name.lower()
            and not (self.layout.schema and each.schema in catalogues)
        ]
