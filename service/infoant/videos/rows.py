"""Reads and writes the rows of a video table. What a page lacks leaves its column alone."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnClause,
    ColumnElement,
    Connection,
    Executable,
    String,
    TableClause,
    Text,
    cast,
    false,
    literal,
    null,
    select,
    update,
)

from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import utc_now
from infoant.videos.values import NoRoom, Untyped, VideoColumn


class VideoRow(NamedTuple):
    """What the master has put in a video's row."""

    url: str
    title: str


@dataclass(frozen=True)
class VideoRows:
    """The rows of one table of videos, seen through the columns that infoant uses."""

    table: TableClause
    key: ColumnClause[Any]
    url: ColumnClause[Any]
    title: ColumnClause[Any] | None
    targets: Mapping[str, VideoColumn]  # by field

    def read(self, connection: Connection, ids: Collection[int]) -> Mapping[int, list[VideoRow]]:
        """Returns the rows for each id, as a list, since the master's column may not be unique."""
        title = null() if self.title is None else self.title
        found = connection.execute(select(self.key, self.url, title).where(self._among(ids)))
        rows = defaultdict(list)
        for key, *texts in found:
            rows[int(key)].append(VideoRow(*(str(each or "") for each in texts)))
        return rows

    def write(
        self,
        connection: Connection,
        video_id: int,
        fields: Mapping[str, Any],
        own: Mapping[str, Any],
    ) -> list[str] | None:
        """Writes a video's fields, and returns the columns that had no room for their values.

        Returns None if there is no such row. Those of the profile's `own` fields that have no
        column go into `extra`.
        """
        before = self._stored(connection, video_id)
        if before is None:
            return None
        values = {**own, **fields, "crawled_at": utc_now()}
        extra = {name: value for name, value in own.items() if name not in self.targets}
        changes = {}
        left_alone = []
        for name, target in self.targets.items():
            try:
                value = _merged(before.get(name), extra) if name == "extra" else values.get(name)
                if value not in (None, "", []):
                    changes[name] = target.fit(value)
            except NoRoom:
                left_alone.append(target.column.name)
        if changes:
            by_column = {self.targets[name].column: value for name, value in changes.items()}
            connection.execute(update(self.table).where(self._among([video_id])).values(by_column))
        after = self._stored(connection, video_id)
        if after is None:
            return None
        # SQL Server's VARCHAR silently stores "?" for a character that it lacks, so the text is
        # read back.
        for name, value in changes.items():
            if isinstance(value, str) and str(after.get(name, "")).count("?") > value.count("?"):
                column = self.targets[name].column.name
                raise WriteRefused(f"the column {column} cannot hold these characters")
        return left_alone

    def trials(self) -> list[Executable]:
        """Returns statements that need the same rights as a job, and touch no row."""
        columns = [each.column for each in self.targets.values()]
        return [
            select(self.table).where(false()),
            update(self.table).where(false()).values({each: each for each in columns}),
        ]

    def _stored(self, connection: Connection, video_id: int) -> dict[str, Any] | None:
        """Locks the row, and returns its text and JSON by field. None means no single row."""
        texts = {
            name: cast(each.column, Text) if isinstance(each.column.type, JSON) else each.column
            for name, each in self.targets.items()
            if isinstance(each.column.type, String | Untyped | JSON)
        }
        query = select(self.key, *texts.values()).where(self._among([video_id])).with_for_update()
        rows = connection.execute(query.with_hint(self.table, "WITH (UPDLOCK)", "mssql")).all()
        return dict(zip(texts, rows[0][1:], strict=True)) if len(rows) == 1 else None

    def _among(self, ids: Collection[int]) -> ColumnElement[bool]:
        """Returns the condition that a row's key is one of `ids`."""
        if isinstance(self.key.type, String):
            return self.key.in_([str(each) for each in ids])
        # The ids are sent as 64 bits, since PostgreSQL would refuse one too large for the column's
        # type.
        return self.key.in_([literal(each, BigInteger) for each in ids])


def _merged(stored: object, extra: Mapping[str, Any]) -> dict[str, Any] | None:
    """Returns the stored `extra` with the page's new values, or None if there are none."""
    if stored in (None, ""):
        return dict(extra)
    new = {name: value for name, value in extra.items() if value is not None}
    if not new:
        return None
    try:
        return {**extra, **json.loads(str(stored), parse_float=_exact_float), **new}
    except (ValueError, TypeError):  # the master keeps something else there
        raise NoRoom from None


def _exact_float(text: str) -> float:
    """Parses a JSON number. Raises ValueError if a float cannot hold it exactly."""
    number = float(text)
    if Decimal(str(number)) != Decimal(text):
        raise ValueError("writing it back would round it")
    return number
