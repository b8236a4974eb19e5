"""Reads an index from JSON Lines or from CSV with a header, which may be compressed."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from infoant.core.errors import UsageError
from infoant.torrents.hashfiles.lines import Stream, as_text, unpacked
from infoant.torrents.hashfiles.notes import Notes
from infoant.torrents.hashfiles.tables import COMMENT, Header, HeaderFinder, Row, Rows, plain_name
from infoant.torrents.hashfiles.times import order_shown_by
from infoant.torrents.hashfiles.words import hashes_in_cell
from infoant.torrents.imports.fields import Columns, RowReader, keys_by_field, names_for
from infoant.torrents.imports.rows import BadRow, IndexRow

_LINES_BEFORE_A_HEADER = 50
_LONGEST_LINE = 2**26
_OBJECT_START = re.compile(r'\{\s*(?:"\w+"\s*:|$)')

Lines = Iterator[tuple[int, str]]  # each with its number


class NotAnIndex(UsageError):
    """A file or a database is of no kind that can be imported."""


class TextIndex:
    """The `Index` for a file of text."""

    unit = "line"

    def __init__(self, name: str, file: Stream, columns: Columns) -> None:
        """`file` must be able to seek."""
        self.name = name
        self.length = file.seek(0, 2)
        self._file = file
        self._columns = columns
        self._notes = Notes(name)
        self._line_has_end = True  # the one that was read last

    def position(self) -> int:
        return self._file.tell()

    def take_notes(self) -> list[str]:
        return self._notes.take()

    def rows(self) -> Iterator[IndexRow | BadRow]:
        beginning = [line for _, line in islice(self._lines(), _LINES_BEFORE_A_HEADER) if line]
        finder = HeaderFinder(names_for("hash", self._columns))
        for line in beginning:
            if _OBJECT_START.match(line):
                return self._json_rows()
            header = finder.feed(line)
            if header and header.width > 1 and '":' not in line:  # and no damaged line of JSON
                break
        return self._table_rows() if beginning else iter(())

    def _lines(self) -> Lines:
        """Yields the lines from the file's start, without their ends."""
        self._file.seek(0)
        text = as_text(unpacked(self.name, self._file))
        try:
            lines = iter(lambda: text.readline(_LONGEST_LINE), "")
            for number, line in enumerate(lines, 1):
                if len(line) == _LONGEST_LINE:
                    raise NotAnIndex(f"line {number} is over {_LONGEST_LINE // 2**20} MiB long")
                self._line_has_end = line.endswith("\n")
                yield number, line.strip("\ufeff\x1a \n")
        except UnicodeError:
            raise NotAnIndex("it is damaged text; save it as UTF-8") from None
        finally:
            if not self._file.closed:
                text.detach()  # Otherwise the file would be closed with it.

    def _json_rows(self) -> Iterator[IndexRow | BadRow]:
        reader = RowReader(self._notes)
        keys_of = lru_cache(16)(lambda keys: keys_by_field(keys, self._columns))
        for number, line in self._lines():
            if not line.strip("[]\t") or COMMENT.match(line):
                continue
            try:
                values = _object_in(line)
                yield reader.read(number, values, keys_of(tuple(values)))
            except ValueError as error:
                yield BadRow(number, str(error))

    def _table_rows(self) -> Iterator[IndexRow | BadRow]:
        header, _ = self._table()
        keys = self._keys_of(header)
        reader = RowReader(self._notes, self._date_order(keys["time"]))
        for row in self._table()[1]:
            try:
                if not row.is_aligned:
                    raise ValueError(
                        f"it has {len(row.cells)} cells, and the header {header.width}"
                    )
                if row.is_short and not self._line_has_end:
                    raise ValueError("the file ends in the middle of it")
                yield reader.read(row.number, _by_heading(header, row), keys)
            except ValueError as error:
                yield BadRow(row.number, str(error))

    def _table(self) -> tuple[Header, Iterator[Row]]:
        """Returns the header and the rows below it, without comments. Raises NotAnIndex."""
        lines = self._lines()
        finder = HeaderFinder(names_for("hash", self._columns))
        headers = (finder.feed(line) for _, line in islice(lines, _LINES_BEFORE_A_HEADER))
        header = next(filter(None, headers), None)
        if not header:
            raise NotAnIndex(
                "the file is not bencode, not JSON Lines, and no table with a column of hashes. "
                "Name that with --column hash=HEADER, or give a list of hashes to `infoant crawl`"
            )
        return header, _rows_in(header, lines)

    def _keys_of(self, header: Header) -> dict[str, list[str]]:
        """Returns the headings for each field. Raises NotAnIndex if one is missing."""
        headings = ", ".join(header.headings[:30])
        for field, heading in self._columns.items():
            if plain_name(heading) not in map(plain_name, header.headings):
                raise NotAnIndex(f"it has no column {heading} for {field}, only {headings}")
        keys = keys_by_field(header.headings, self._columns)
        if not keys["name"]:
            raise NotAnIndex(
                f"it has no column of names among {headings}. Name that with --column name=HEADER, "
                "or give the file to `infoant crawl`"
            )
        return keys

    def _date_order(self, headings: list[str]) -> str:
        """Returns the order of day and month in the column of times, if any row shows it."""
        header, rows = self._table()
        for row in rows if headings else ():
            text = _by_heading(header, row)[headings[0]]
            is_of_another_form = text[:4].isdigit() or text[:1].isalpha()
            if is_of_another_form or order_shown_by(text):
                return order_shown_by(text)
        return ""


def _rows_in(header: Header, lines: Lines) -> Iterator[Row]:
    rows = Rows(header, hashes_in_cell)
    for number, line in lines:
        yield from rows.feed(number, line)
    yield from rows.finish()


def _by_heading(header: Header, row: Row) -> dict[str, str]:
    # Of two columns with one heading, the first counts.
    return dict(reversed(list(zip(header.headings, map(str.strip, row.cells), strict=False))))


def _object_in(line: str) -> dict[str, object]:
    try:
        values = json.loads(line.removesuffix(","))
    except (ValueError, RecursionError):
        raise ValueError("it is not whole JSON; each object must be on one line") from None
    if not isinstance(values, dict):
        raise ValueError("it is not a JSON object")
    return values
