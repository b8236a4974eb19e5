"""Finds the hashes in a file as people have it: a table, JSON Lines, a crawler's log or a list.

A table is read by its columns, and JSON Lines by their keys. Only other lines are searched.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from w3lib.encoding import read_bom

from infoant.torrents.hashfiles.lines import NotAList, Stream, blocks, unpacked
from infoant.torrents.hashfiles.near_misses import NearMiss
from infoant.torrents.hashfiles.notes import Notes
from infoant.torrents.hashfiles.sightings import Sighting, address_in, time_in_line
from infoant.torrents.hashfiles.tables import (
    ADDRESS_NAMES,
    COMMENT,
    HASH_NAMES,
    TIME_NAMES,
    Header,
    HeaderFinder,
    Row,
    Rows,
    has_checksums,
    plain_name,
)
from infoant.torrents.hashfiles.times import UnknownOrder, order_shown_by, parse_time
from infoant.torrents.hashfiles.words import (
    hashes_in,
    hashes_in_cell,
    miss_in_cell,
    near_misses_in,
    without_links,
)
from infoant.torrents.infohash import parse_infohash

# A line of the commonest kind of log, which is read in one step for speed.
_DHT_LOG = re.compile(rb"Hash\[([0-9A-Fa-f]{40})\] Time#([-0-9 :/Z]*)# ip:([0-9.]*)[0-9.:]*#?\s*")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)")
_LIKE_A_TITLE = re.compile(r"(?:#|//|--)\w")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_AFTER_A_MARK = "a hash after a comment's mark; if it is a row, give the file a header"

START = (0, False, True, None, "\n")  # the `place` before a file's first line


class HashLines:
    """Parses one file's lines in turn, and keeps `notes` on those that give no hash."""

    def __init__(
        self,
        name: str,
        place: Sequence[Any] = START,
        *,
        is_local: bool = False,
        stream: "Stream | None" = None,
    ) -> None:
        """`place` is that of an earlier parser of the same file, to go on from.

        In a file that `is_local`, a time without a zone is local time, and otherwise UTC. The
        file's `stream` is searched if a column's dates could have the day or the month first.
        """
        self.name = name
        self.notes = Notes(name)
        # A file counts as empty while it has only comments and a header.
        self._number, self.has_hash, self.is_empty, header, last_end = place
        self._last_end: bytes = last_end.encode()
        self._is_local = is_local
        self._stream = stream
        self._finder = HeaderFinder()
        self.header: Header | None = header and Header(*header)
        self._rows = _rows_below(self.header)

    @property
    def place(self) -> list[Any]:
        """The parser's state after its last whole row, as JSON.

        It has the line number, `has_hash`, `is_empty`, the header and the line end.
        """
        open_since = self._rows and self._rows.open_since
        number = open_since - 1 if open_since else self._number
        end = "\r" if self._last_end == b"\r" else "\n"
        return [number, self.has_hash, self.is_empty, self.header, end]

    @property
    def is_within_row(self) -> bool:
        """Whether the last line has left a quoted cell open."""
        return bool(self._rows and self._rows.open_since)

    def read(self, raw: bytes) -> list[Sighting]:
        """Returns the sightings that are whole with the next line, which comes with its end."""
        last_end = self._last_end
        self._last_end = raw[-1:]
        if last_end == b"\r" and raw in (b"\n", b"\0\n"):  # the rest of a CRLF
            return []
        if last_end in b"\r\n":  # otherwise this is a further piece of a long line
            self._number += 1
        if self.has_hash and not self._rows and (match := _DHT_LOG.fullmatch(raw)):
            infohash, moment, address = (each.decode() for each in match.groups())
            return [Sighting(infohash.lower(), self._time(self._number, moment), address or None)]
        line = _text_of(raw)
        if self._rows:
            return self._in_rows(self._rows.feed(self._number, line))
        if len(line) == 40 and (infohash := parse_infohash(line)):
            return self._found([Sighting(infohash)])
        return self._found(self._in_json(line) if line.startswith("{") else self._in_line(line))

    def finish(self) -> list[Sighting]:
        """Returns the sightings in the lines after a quote that was never closed."""
        return self._in_rows(self._rows.finish()) if self._rows else []

    def _found(self, sightings: list[Sighting]) -> list[Sighting]:
        if sightings:
            self.has_hash = True
            self.is_empty = False
        return sightings

    def _note_no_hash(self, number: int, line: str, misses: Sequence[NearMiss | None]) -> None:
        self.is_empty = False
        self.notes.add_line_without_hash(number, line)
        self.notes.add_near_misses(number, list(filter(None, misses)))

    def _in_rows(self, rows: list[Row]) -> list[Sighting]:
        return self._found([each for row in rows for each in self._in_row(row)])

    def _in_row(self, row: Row) -> list[Sighting]:
        """Returns the sightings in a table's row, from its own columns."""
        header = self.header
        assert header
        keys = [row.cells[at] for at in header.key_columns]
        hashes = next(filter(None, map(hashes_in_cell, keys)), [])
        if row.is_aligned and hashes:
            moment, address = (
                "" if at is None else row.cells[at]
                for at in (header.time_column, header.address_column)
            )
            seen = self._time(row.number, moment)
            return [Sighting(each, seen, address_in(address)) for each in hashes]
        if not row.is_aligned and header.key_columns[0] > 0:
            hashes = _hash_of_shifted(row, header)
        elif not "".join(row.cells[1:]).strip():  # a bare hash that was added below the table
            hashes = hashes_in(row.cells[0])
        if not hashes:
            shifted = NearMiss(f"{len(row.cells)} cells", "more cells than the header")
            misses = map(miss_in_cell, keys) if row.is_aligned else [shifted]
            self._note_no_hash(row.number, row.text, list(misses))
        return list(map(Sighting, hashes))

    def _in_json(self, line: str) -> list[Sighting]:
        """Returns the sightings in a line of JSON, from its own keys."""
        fields = _flat_object(line)
        keys = [str(fields[name]) for name in HASH_NAMES if fields.get(name)]
        if not keys and not has_checksums(name for name in fields if name != "hashes"):
            return self._in_line(line)
        hashes = next(filter(None, map(hashes_in_cell, keys)), [])
        if not hashes:
            self._note_no_hash(self._number, line, list(map(miss_in_cell, keys)))
        moment, address = (
            next((str(fields[name]) for name in names if fields.get(name)), "")
            for names in (TIME_NAMES, ADDRESS_NAMES)
        )
        seen = self._time(self._number, moment)
        return [Sighting(each, seen, address_in(address)) for each in hashes]

    def _time(self, number: int, text: str) -> int | None:
        """Returns the time in a column or under a key of its own, or notes why there is none."""
        if not text.strip():
            return None
        header = self.header
        if header and not header.date_order and order_shown_by(text):
            self.header = header = header._replace(date_order=order_shown_by(text))
        try:
            return parse_time(
                text, is_local=self._is_local, order=header.date_order if header else ""
            )
        except ValueError as error:
            if isinstance(error, UnknownOrder) and header and self._stream:
                self.header = header._replace(date_order=_date_order_in(self._stream))
                self._stream = None
                return self._time(number, text)
            self.notes.add_unread("time", number, text, str(error))
            return None

    def _in_line(self, line: str) -> list[Sighting]:
        """Returns the sightings in a line of no known structure, which may prove to be a header."""
        line = _COLOUR.sub("", line)
        is_comment = bool(COMMENT.match(line)) and not self._is_titled_row(line)
        before_comment = _TRAILING_COMMENT.split(line, maxsplit=1)[0]
        hashes = [] if is_comment else hashes_in(before_comment) or hashes_in(line)
        if not hashes:
            if not (self._takes_as_header(line) or is_comment) and line.strip(',;\t"'):
                self._note_no_hash(self._number, line, near_misses_in(line, beside_hashes=False))
            return []
        self.notes.add_near_misses(self._number, near_misses_in(line, beside_hashes=True))
        if len(hashes) > 1:  # Nothing tells which hash a time belongs to.
            return list(map(Sighting, hashes))
        rest = without_links(line)  # A tracker's address is not a peer's.
        return [Sighting(hashes[0], time_in_line(rest, is_local=self._is_local), address_in(rest))]

    def _takes_as_header(self, line: str) -> bool:
        """Returns whether the line is the file's header, or repeats that of a single column."""
        header = self._finder.feed(line) if not self.has_hash or self.header else None
        if not header or (self.has_hash and header.width > 1):
            return False
        self.header = header
        self._rows = _rows_below(header)
        return True

    def _is_titled_row(self, line: str) -> bool:
        """Returns whether a line that starts like a comment is a row, with a title like "#Alive".

        Without a header the delimiter is unknown, so any of the usual ones ends the first cell.
        """
        first_cell, *others = re.split(r"[\t,;|]", line)
        if not first_cell or hashes_in(first_cell):
            if _LIKE_A_TITLE.match(first_cell) and not hashes_in(first_cell.split()[0]):
                miss = NearMiss(first_cell.split()[0], _AFTER_A_MARK)
                self.notes.add_near_misses(self._number, [miss])
            return False  # a hash that was commented out
        meant = [each for each in others if _is_meant_as_hash(each)]
        if meant and meant[0].startswith(" "):  # a space, as in a sentence
            self.notes.add_near_misses(self._number, [NearMiss(first_cell, _AFTER_A_MARK)])
            return False
        return bool(meant)


class HashFile(HashLines):
    """Iterates over the hashes of a whole file, which may be compressed."""

    def __init__(self, name: str, file: Stream, *, is_local: bool = False) -> None:
        """Raises NotAList or DamagedArchive."""
        self._text = unpacked(name, file)
        super().__init__(name, is_local=is_local, stream=self._text if file.seekable() else None)

    def __iter__(self) -> Iterator[str]:
        return (each.infohash for each in self.sightings())

    def sightings(self) -> Iterator[Sighting]:
        """Yields all sightings. Raises DamagedArchive, or NotAList if there is text but no hash."""
        for lines, _ in blocks(self._text):
            for line in lines:
                yield from self.read(line)
        yield from self.finish()
        if not (self.has_hash or self.is_empty):
            cause = "no line has 40 or 64 hex digits, base32, or a magnet link"
            for number, miss in self.notes.near_misses[:1]:
                cause = f"line {number} has {miss.cause}"
            raise NotAList(f"{self.name} holds no infohash: {cause}")


def _hash_of_shifted(row: Row, header: Header) -> list[str]:
    """Returns the hash of a row whose cells an unquoted delimiter has moved, if it is certain."""
    if has_checksums(map(plain_name, header.headings)):
        return []
    hashes = hashes_in(row.text)
    return hashes if len(hashes) == 1 else []


def _rows_below(header: Header | None) -> Rows | None:
    """Returns the reader of a table's rows. A single column is read as lines."""
    return Rows(header, _is_meant_as_hash) if header and header.width > 1 else None


def _date_order_in(stream: Stream) -> str:
    """Returns the order that a row of a table's time column shows. The stream keeps its place."""
    position = stream.tell()
    stream.seek(0)
    parser = HashLines("")
    order = ""
    for lines, _ in blocks(stream):
        for line in lines:
            parser.read(line)
        order = parser.header.date_order if parser.header else ""
        if order:
            break
    stream.seek(position)
    return order


def _flat_object(line: str) -> dict[str, object]:
    """Returns a JSON object's values by their plain names, with those of the objects within it."""
    fields: dict[str, object] = {}
    with suppress(ValueError, RecursionError):
        outer = json.loads(line.removesuffix(","))
        for each in (*(value for value in outer.values() if isinstance(value, dict)), outer):
            fields |= {plain_name(key): value for key, value in each.items()}
    return fields


def _text_of(raw: bytes) -> str:
    """Returns a line as text in which a hash can be found, whatever the file's encoding.

    Hashes are ASCII, so the encoding does not matter once UTF-16's NULs are gone. Any line may
    start with a byte order mark, since files get joined.
    """
    raw = raw.replace(b"\0", b"")
    while not raw.isascii() and (bom := read_bom(raw)[1]):
        raw = raw.removeprefix(bom)
    return raw.decode("latin-1").strip("\x1a \r\n")


def _is_meant_as_hash(cell: str) -> bool:
    return bool(hashes_in_cell(cell) or near_misses_in(cell, beside_hashes=True))
