"""Which of a page's values a column of the video table can hold, and how they are fitted to it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnClause, func, types
from sqlalchemy.dialects import mysql

from infoant.catalogue.errors import WriteRefused
from infoant.core.text import storable


class ValueKind(StrEnum):
    TEXT = "text"
    URL = "an address"
    INTEGER = "a whole number"
    NUMBER = "a number"
    DATE = "a date"
    LIST = "a list"
    JSON = "JSON"


class Untyped(types.NullType):
    """A column of SQLite that was declared without a type, and holds anything."""


# The first match counts. Other types hold nothing of ours.
_HELD_BY: list[tuple[Any, Collection[ValueKind]]] = [
    (types.Enum | mysql.SET, ()),
    (types.String | Untyped, tuple(ValueKind)),
    (types.Integer, (ValueKind.INTEGER,)),
    (types.Numeric | types.Float, (ValueKind.INTEGER, ValueKind.NUMBER)),
    (types.Date | types.DateTime, (ValueKind.DATE,)),
    (types.JSON, (ValueKind.LIST, ValueKind.JSON)),
    (types.ARRAY, (ValueKind.LIST,)),
]
# PostgreSQL and SQL Server would not name the column that overflows.
_BITS = {"SMALLINT": 16, "INTEGER": 32}
_MYSQL_BYTES = {"TINYTEXT": 255, "TEXT": 65_535}
_DOUBLE_BYTE_COLLATION = re.compile("Chinese|Japanese|Korean")


class NoRoom(Exception):
    """The value can be written neither whole nor in part, so its column is left alone."""


def can_hold(column_type: types.TypeEngine[Any], kind: ValueKind) -> bool:
    if isinstance(column_type, types.ARRAY) and not can_hold(column_type.item_type, ValueKind.TEXT):
        return False
    return kind in next((held for types_, held in _HELD_BY if isinstance(column_type, types_)), ())


@dataclass(frozen=True)
class VideoColumn:
    column: ColumnClause[Any]
    kinds: Collection[ValueKind]  # a profile's own field may differ from profile to profile
    dialect: str

    def fit(self, value: Any) -> Any:
        """The value to write. Raises NoRoom, or WriteRefused for a number out of range."""
        column_type = self.column.type
        if isinstance(column_type, Untyped) and isinstance(value, int | float):
            return value
        if isinstance(column_type, types.String | Untyped):
            return self._fit_text(value)
        if isinstance(column_type, types.JSON):
            return json.loads(_as_json(value))
        if isinstance(column_type, types.DateTime):
            return self._fit_moment(value)
        bits = self.dialect in ("postgresql", "mssql") and _BITS.get(type(column_type).__name__)
        if bits and not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            raise WriteRefused(f"{value:,} is out of range for the column {self.column.name}")
        is_day = isinstance(column_type, types.Date) and isinstance(value, datetime)
        return value.date() if is_day else value

    def _fit_text(self, value: Any) -> str:
        if isinstance(value, list):
            value = storable(", ".join(map(str, value)))
        text = _as_json(value) if isinstance(value, dict) else str(value)
        if (cut := self._cut(text)) == text:
            return text
        if not isinstance(value, str) or ValueKind.URL in self.kinds:
            raise NoRoom
        return cut

    def _cut(self, text: str) -> str:
        """By the unit in which this database measures the column."""
        column_type = self.column.type
        length: int | None = getattr(column_type, "length", None)
        collation = getattr(column_type, "collation", None) or ""
        if self.dialect == "mysql" and (most := _MYSQL_BYTES.get(type(column_type).__name__)):
            return _within_bytes(text, most, "utf-8")
        if self.dialect != "mssql" or not length:
            return text[:length]
        if isinstance(column_type, types.Unicode | types.NCHAR):
            return _within_bytes(text, 2 * length, "utf-16-le")
        if collation.endswith("UTF8"):
            return _within_bytes(text, length, "utf-8")
        if _DOUBLE_BYTE_COLLATION.match(collation):
            return _within_bytes(text, length, "gb18030")  # as wide as any of their code pages
        return text[:length]

    def _fit_moment(self, value: date) -> Any:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        if isinstance(self.column.type, mysql.TIMESTAMP):  # which reads a time as the session's
            if not 0 < (seconds := moment.replace(tzinfo=UTC).timestamp()) < 2**31:
                raise NoRoom
            return func.from_unixtime(seconds)
        has_zone = getattr(self.column.type, "timezone", False)
        return moment.replace(tzinfo=UTC) if has_zone else moment


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _within_bytes(text: str, most: int, encoding: str) -> str:
    return text.encode(encoding)[:most].decode(encoding, "ignore")
