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
    DateTime,
    String,
    TableClause,
    Text,
    case,
    cast,
    literal,
    literal_column,
    null,
    select,
    update,
)

from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import utc_now
from infoant.profiles.extraction import Extraction
from infoant.profiles.profile import VIDEO_COLUMNS
from infoant.search.spelling import words
from infoant.videos.origins import hash_of, replace_origin
from infoant.videos.values import NoRoom, Untyped, VideoColumn


class NoRow(Exception):
    """The table has no single row with this id that may be written."""


class UrlChanged(Exception):
    """The master has given the row another URL since its page was fetched."""


class VideoRow(NamedTuple):
    """What the master has put in a video's row."""

    url: str
    title: str


class Written(NamedTuple):
    """What a write has left out of a row."""

    unread: Mapping[str, str]  # the fields for which the page gave no value, each with the cause
    no_room: list[str]  # the columns that cannot hold their values
    shortened: list[str]  # the columns that hold only the start of their texts


class _Stored(NamedTuple):
    """A locked row: its URL, and by field each text, or for other types whether it is set."""

    url: str
    values: dict[str, Any]


@dataclass(frozen=True)
class VideoRows:
    """The rows of one table of videos, seen through the columns that infoant uses."""

    table: TableClause
    key: ColumnClause[Any]
    url: ColumnClause[Any]
    title: ColumnClause[Any] | None
    targets: Mapping[str, VideoColumn]  # by field
    is_ours: bool  # If so, a catalogue lies beside it, and nobody else writes the targets.

    def read(self, connection: Connection, ids: Collection[int]) -> Mapping[int, list[VideoRow]]:
        """Returns the rows for each id, as a list, since the master's column may not be unique."""
        title = null() if self.title is None else self.title
        among = self._among(connection, ids)
        rows = defaultdict(list)
        for key, *texts in connection.execute(select(self.key, self.url, title).where(among)):
            rows[int(key)].append(VideoRow(*(str(each or "") for each in texts)))
        return rows

    def write(
        self, connection: Connection, video_id: int, url: str, details: Extraction | None
    ) -> Written:
        """Writes what the page at `url` gave. Without `details`, the video is marked as gone.

        Raises NoRow, UrlChanged and WriteRefused.
        """
        stored = self._lock(connection, video_id)
        if stored.url != url:
            raise UrlChanged
        before = stored.values
        changes: dict[str, Any] = {}
        written = Written({}, [], [])
        if details and self.is_ours:
            origin = replace_origin(connection, video_id, url)
            if _holds_another_video(stored, origin, details):
                changes = dict.fromkeys(self.targets, null())
                before = {}
        if details:
            changes |= self._fitted(details, before, written)
            written = written._replace(unread=self._unread(details, before))
        if "gone_at" in self.targets and details:
            changes["gone_at"] = null()
        elif "gone_at" in self.targets and not before.get("gone_at"):
            changes["gone_at"] = self.targets["gone_at"].fit(utc_now())
        if changes:
            by_column = {self.targets[name].column: value for name, value in changes.items()}
            its_row = self._among(connection, [video_id])
            connection.execute(update(self.table).where(its_row).values(by_column))
            self._require_stored(connection, video_id, changes)
        return written

    def _fitted(
        self, details: Extraction, before: Mapping[str, Any], written: Written
    ) -> dict[str, Any]:
        """Returns the page's values as their columns need them, and notes misfits in `written`.

        Those of the profile's own fields that have no column go into `extra`.
        """
        values = details.fields | {"profile": details.profile, "crawled_at": utc_now()}
        extra = {name: details.fields[name] for name in self._without_column(details)}
        changes = {}
        for name, target in self.targets.items():
            try:
                value = _merged(before.get(name), extra) if name == "extra" else values.get(name)
                if name == "upload_date" and isinstance(target.column.type, DateTime):
                    value = details.uploaded_at or value
                if value not in (None, "", []):
                    changes[name] = target.fit(value)
                    if target.shortens(value):
                        written.shortened.append(target.column.name)
            except NoRoom:
                written.no_room.append(target.column.name)
        return changes

    def _without_column(self, details: Extraction) -> list[str]:
        """Returns the profile's own fields that are not mapped to a column."""
        return [name for name in details.fields if name not in {*VIDEO_COLUMNS, *self.targets}]

    def _unread(self, details: Extraction, before: Mapping[str, Any]) -> dict[str, str]:
        """Returns why each field that this table takes has got no value.

        That a page's markup lacks a field is worth saying only if the row has it from before.
        """
        taken = {*self.targets, *(self._without_column(details) if "extra" in self.targets else ())}
        was_crawled = before.get("crawled_at")
        unread = {}
        for name, value in details.fields.items():
            if name in details.problems and name in taken:
                unread[name] = details.problems[name]
            elif value is None and was_crawled and before.get(name):
                unread[name] = "no longer found"
        return unread

    def _require_stored(
        self, connection: Connection, video_id: int, changes: Mapping[str, Any]
    ) -> None:
        """Reads the texts back: SQL Server's VARCHAR stores "?" for a character that it lacks."""
        after = self._lock(connection, video_id).values
        for name, value in changes.items():
            if isinstance(value, str) and str(after.get(name, "")).count("?") > value.count("?"):
                column = self.targets[name].column.name
                raise WriteRefused(f"the column {column} cannot hold these characters")

    def _lock(self, connection: Connection, video_id: int) -> _Stored:
        """Locks the row, and returns what it holds. Raises NoRow."""
        columns = [_as_read(each.column) for each in self.targets.values()]
        query = select(self.url, *columns).where(self._among(connection, [video_id]))
        locking = query.with_for_update().with_hint(self.table, "WITH (UPDLOCK)", "mssql")
        rows = connection.execute(locking).all()
        if len(rows) != 1:
            raise NoRow
        url, *values = rows[0]
        return _Stored(str(url or ""), dict(zip(self.targets, values, strict=True)))

    def _among(self, connection: Connection, ids: Collection[int]) -> ColumnElement[bool]:
        """Returns the condition that a row's key is one of `ids`."""
        if not isinstance(self.key.type, String):
            # They are sent as 64 bits, since PostgreSQL would refuse one too large for the column.
            return self.key.in_([literal(each, BigInteger) for each in ids])
        if connection.dialect.name == "mssql":
            # pymssql would send N'1', for which SQL Server scans a VARCHAR column's whole index.
            return self.key.in_([literal_column(f"'{each:d}'") for each in ids])
        return self.key.in_([str(each) for each in ids])


def _as_read(column: ColumnClause[Any]) -> ColumnElement[Any]:
    """Returns the expression that reads a column: its text, or else only whether it is set.

    A master's number or date may hold a value that its driver cannot read.
    """
    if isinstance(column.type, JSON):
        return cast(column, Text)
    if isinstance(column.type, String | Untyped):
        return column
    return case((column.is_not(None), 1), else_=0)


def _holds_another_video(stored: _Stored, origin: str | None, details: Extraction) -> bool:
    """Returns whether the row has details from another URL than the one that it has now.

    A row that was copied, or filled before origins were kept, has no known `origin`. It is taken
    for another video only if neither its title nor the page's contains the other.
    """
    if not stored.values["crawled_at"]:
        return False
    if origin:
        return origin != hash_of(stored.url)
    titles = (stored.values["page_title"], details.fields.get("page_title"))
    old, new = (" ".join(words(each or "")) for each in titles)
    return bool(old and new) and f" {old} " not in f" {new} " and f" {new} " not in f" {old} "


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
