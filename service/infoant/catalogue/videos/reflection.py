"""Reads the columns of a table of videos, and refuses those that do not fit their use."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnClause, Connection, String, column, inspect, table, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine.interfaces import ReflectedColumn

from infoant.catalogue.errors import VideosUnusable, WrongType
from infoant.catalogue.lookup import FoundTable
from infoant.catalogue.videos.rows import VideoRows
from infoant.catalogue.videos.table import FIELD_KINDS
from infoant.catalogue.videos.values import ValueKind, VideoColumn, can_hold
from infoant.settings.video import VideoMapping

_MAP_IT = "map the columns under [video] in infoant.toml, or in INFOANT_VIDEO"
_LENGTH = text(
    "SELECT character_maximum_length FROM information_schema.columns "
    "WHERE table_schema = :schema AND table_name = :table AND column_name = :name"
)


class TableColumns:
    """The columns of one table, found by their names in any letter case."""

    def __init__(self, connection: Connection, found: FoundTable) -> None:
        self._found = found
        self._connection = connection
        self._all = inspect(connection).get_columns(found.name, found.schema)
        self._used: dict[str, ColumnClause[Any]] = {}

    def require_masters(self, mapping: VideoMapping) -> None:
        self._use(mapping.id, "the id", [ValueKind.INTEGER])
        self._use(mapping.url, "the url", [ValueKind.URL])
        if mapping.title:
            self._use(mapping.title, "the title", [])

    def lacking(self) -> list[str]:
        """All of our columns or none. With only some, those are the master's own."""
        present = [name for name in FIELD_KINDS if self._get(name)]
        if 0 < len(present) < len(FIELD_KINDS):
            raise VideosUnusable(
                f"its table {self._found.name} has its own {', '.join(present)}, which infoant "
                f"will not take over; {_MAP_IT}"
            )
        return [] if present else list(FIELD_KINDS)

    def require_ours(self) -> None:
        if missing := self.lacking():
            raise VideosUnusable(
                f"its table {self._found.name} lacks {', '.join(missing)}; "
                f"run `infoant migrate` to add them, or {_MAP_IT}"
            )

    def target(self, name: str, field: str, kinds: Collection[ValueKind]) -> VideoColumn:
        if "computed" in (self._get(name) or {}):
            raise WrongType(f"its column {self._found.name}.{name} is computed, not written")
        return VideoColumn(self._use(name, field, kinds), kinds, self._connection.dialect.name)

    def rows(self, mapping: VideoMapping, targets: dict[str, VideoColumn]) -> VideoRows:
        key, url = self._use(mapping.id), self._use(mapping.url)
        title = self._use(name) if self._get(name := mapping.title or "title") else None
        whole = table(self._found.name, *self._used.values(), schema=self._found.schema)
        return VideoRows(whole, key, url, title, targets)

    def _use(
        self, name: str, role: str = "", kinds: Collection[ValueKind] = ()
    ) -> ColumnClause[Any]:
        if not (found := self._get(name)):
            raise VideosUnusable(
                f"its table {self._found.name} has no column {name}, for {role}; {_MAP_IT}"
            )
        column_type = self._type_of(found)
        for kind in kinds:
            if not can_hold(column_type, kind):
                raise WrongType(
                    f"its column {self._found.name}.{found['name']} is "
                    f"{type(column_type).__name__}, but {role} is {kind}"
                )
        return self._used.setdefault(found["name"], column(found["name"], column_type))

    def _type_of(self, found: ReflectedColumn) -> Any:
        if not isinstance(domain := found["type"], postgresql.DOMAIN):
            return found["type"]
        if not isinstance(domain.data_type, String):
            return domain.data_type
        place = {"schema": self._found.schema, "table": self._found.name, "name": found["name"]}
        return String(self._connection.scalar(_LENGTH, place))  # which reflection leaves out

    def _get(self, name: str) -> ReflectedColumn | None:
        alike = [each for each in self._all if each["name"].lower() == name.lower()]
        return min(alike, key=lambda each: each["name"] != name, default=None)
