"""Matches a table's columns with a video's fields, and refuses those that do not fit."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnClause, Connection, column, table

from infoant.catalogue.errors import VideosUnusable, WrongType
from infoant.catalogue.lookup import FoundTable
from infoant.core.settings.video import VideoMapping
from infoant.videos.column_types import FoundColumn, columns_of
from infoant.videos.rows import VideoRows
from infoant.videos.table import FIELD_KINDS, OPTIONAL_FIELDS
from infoant.videos.values import ValueKind, VideoColumn, can_hold

_MAP_IT = "map the columns in infoant.toml, under [video] or [master.NAME.video]"


class TableColumns:
    """The columns of one table, found by their names in any letter case."""

    def __init__(self, connection: Connection, found: FoundTable) -> None:
        self._found = found
        self._dialect = connection.dialect.name
        self._all = columns_of(connection, found)
        self._used: dict[str, ColumnClause[Any]] = {}

    def require_masters(self, mapping: VideoMapping) -> None:
        """Requires the columns that the master fills: the id, the URL and any title."""
        self._use(mapping.id, "the id", [ValueKind.INTEGER])
        self._use(mapping.url, "the url", [ValueKind.URL])
        if mapping.title:
            self._use(mapping.title, "the title", [])

    def lacking(self) -> list[str]:
        """Returns the names of our columns that the table lacks.

        If it has only some of those that we need, they are taken to be the master's own, and
        VideosUnusable is raised.
        """
        missing = [name for name in FIELD_KINDS if not self.has(name)]
        if missing != list(FIELD_KINDS) and not OPTIONAL_FIELDS.issuperset(missing):
            present = [name for name in FIELD_KINDS if name not in missing]
            raise VideosUnusable(
                f"its table {self._found.name} has its own {', '.join(present)}, which infoant "
                f"will not take over; {_MAP_IT}"
            )
        return missing

    def has(self, name: str) -> bool:
        return self._get(name) is not None

    def require_ours(self) -> None:
        """Requires the columns that infoant needs."""
        missing = [name for name in self.lacking() if name not in OPTIONAL_FIELDS]
        if missing:
            raise VideosUnusable(
                f"its table {self._found.name} lacks {', '.join(missing)}; "
                f"run `infoant migrate` to add them, or {_MAP_IT}"
            )

    def target(self, name: str, field: str, kinds: Collection[ValueKind]) -> VideoColumn:
        """Returns the column to which a field is written. Raises WrongType if it does not fit."""
        found = self._get(name)
        if found and found.is_computed:
            raise WrongType(f"its column {self._found.name}.{name} is computed, not written")
        return VideoColumn(self._use(name, field, kinds, WrongType), kinds, self._dialect)

    def rows(
        self, mapping: VideoMapping, targets: dict[str, VideoColumn], *, is_ours: bool
    ) -> VideoRows:
        """Returns a reader and writer for the columns that have been used."""
        key = self._use(mapping.id)
        url = self._use(mapping.url)
        title_name = mapping.title or "title"
        title = self._use(title_name) if self._get(title_name) else None
        whole = table(self._found.name, *self._used.values(), schema=self._found.schema)
        return VideoRows(whole, key, url, title, targets, is_ours)

    def _use(
        self,
        name: str,
        role: str = "",
        kinds: Collection[ValueKind] = (),
        unfit: type[VideosUnusable] = VideosUnusable,
    ) -> ColumnClause[Any]:
        """Returns a column that must exist and hold these `kinds`. `role` names it in errors."""
        found = self._get(name)
        if not found:
            raise VideosUnusable(
                f"its table {self._found.name} has no column {name}, for {role}; {_MAP_IT}"
            )
        for kind in kinds:
            if not can_hold(found.type, kind):
                called = type(found.type).__name__.replace("NullType", "of an unknown type")
                place = f"{self._found.name}.{found.name}"
                raise unfit(f"its column {place} is {called}, but {role} is {kind}")
        return self._used.setdefault(found.name, column(found.name, found.type))

    def _get(self, name: str) -> FoundColumn | None:
        """Finds a column in any letter case, and prefers an exact match."""
        alike = [each for each in self._all if each.name.lower() == name.lower()]
        return min(alike, key=lambda each: each.name != name, default=None)
