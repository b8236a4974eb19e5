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
    """The kinds of value that a field has, worded for error messages."""

    TEXT = "text"
    URL = "an address"
    INTEGER = "a whole number"
    NUMBER = "a number"
    DATE = "a date"
    LIST = "a list"
    JSON = "JSON"


class Untyped(types.NullType):
    """A column of SQLite that was declared without a type, and holds anything."""


# The kinds of value that each column type can hold. The first match counts, and other types hold
# none.
_HELD_BY: list[tuple[Any, Collection[ValueKind]]] = [
    (types.Enum | mysql.SET, ()),
    (types.String | Untyped, tuple(ValueKind)),
    (types.Integer, (ValueKind.INTEGER,)),
    (types.Numeric | types.Float, (ValueKind.INTEGER, ValueKind.NUMBER)),
    (types.Date | types.DateTime, (ValueKind.DATE,)),
    (types.JSON, (ValueKind.LIST, ValueKind.JSON)),
    (types.ARRAY, (ValueKind.LIST,)),
]
# These ranges are checked here, since PostgreSQL and SQL Server do not name a column that
# overflows.
_BITS = {"SMALLINT": 16, "INTEGER": 32}
_MYSQL_BYTES = {"TINYTEXT": 255, "TEXT": 65_535}
_DOUBLE_BYTE_COLLATION = re.compile("Chinese|Japanese|Korean")


class NoRoom(Exception):
    """The value can be written neither whole nor in part, so its column is left alone."""


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return storable(", ".join(map(str, value)))
    return _as_json(value) if isinstance(value, dict) else str(value)


def can_hold(column_type: types.TypeEngine[Any], kind: ValueKind) -> bool:
    """Returns whether a column of this type can store this kind of value."""
    if isinstance(column_type, types.ARRAY) and not can_hold(column_type.item_type, ValueKind.TEXT):
        return False
    return kind in next((held for types_, held in _HELD_BY if isinstance(column_type, types_)), ())


@dataclass(frozen=True)
class VideoColumn:
    """A column to which one field is written."""

    column: ColumnClause[Any]
    kinds: Collection[ValueKind]  # a profile's own field may differ from profile to profile
    dialect: str

    def fit(self, value: Any) -> Any:
        """Returns a value as the column needs it.

        Raises NoRoom, or WriteRefused if out of range.
        """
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

    def shortens(self, value: Any) -> bool:
        """Returns whether the column can hold only the start of a text, or of a list as text."""
        is_text = isinstance(self.column.type, types.String) and isinstance(value, str | list)
        return is_text and self._fit_text(value) != _as_text(value)

    def _fit_text(self, value: Any) -> str:
        """Returns a value as text.

        Prose is cut to fit; anything else that is too long raises NoRoom.
        """
        text = _as_text(value)
        cut = self._cut(text)
        if cut == text:
            return text
        if not isinstance(value, str | list) or ValueKind.URL in self.kinds:
            raise NoRoom
        return cut

    def _cut(self, text: str) -> str:
        """Cuts text to the column's length, in the unit by which this database measures it."""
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
            # GB 18030 needs at least as many bytes as any of these code pages.
            return _within_bytes(text, length, "gb18030")
        return text[:length]

    def _fit_moment(self, value: date) -> Any:
        """Returns a date or a time as the value for a date-and-time column, in UTC.

        A time without a zone is taken to be in UTC already.
        """
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        # MySQL reads a TIMESTAMP's value in the session's time zone, so it is given as Unix time.
        if isinstance(self.column.type, mysql.TIMESTAMP):
            seconds = moment.replace(tzinfo=UTC).timestamp()
            if not 0 < seconds < 2**31:
                raise NoRoom
            return func.from_unixtime(seconds)
        has_zone = getattr(self.column.type, "timezone", False)
        return moment.replace(tzinfo=UTC) if has_zone else moment


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _within_bytes(text: str, most: int, encoding: str) -> str:
    return text.encode(encoding)[:most].decode(encoding, "ignore")
