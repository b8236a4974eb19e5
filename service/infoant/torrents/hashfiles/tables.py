"""Reads a table in CSV: finds its header, and splits the lines below it into rows.

Lines are given one at a time, since a table may be a log that is still growing.
"""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

# The names of columns and of JSON keys, as `plain_name` gives them. The first that is there wins.
HASH_NAMES = (
    *("infohash", "infohashv1", "torrenthash", "btih"),
    *("magnet", "magnetlink", "magneturi", "magneturl", "hash", "infohashv2"),
)
TIME_NAMES = (
    *("firstseen", "seen", "seenat", "time", "timestamp", "ts", "datetime", "date"),
    *("publishedat", "published", "pubdate", "discoveredon", "createdunix", "createdat", "created"),
    *("added", "addedat", "dateadded", "uploaded", "uploadedat", "uploaddate"),
    *("addedon", "uploadedon", "createdon"),
)
ADDRESS_NAMES = ("ip", "ipaddress", "peer", "address", "addr")

# "#1 Hits" may start a row, and "#REF!" is what a spreadsheet leaves of a value that it has lost.
COMMENT = re.compile(r"\s*(?:#(?!\d{1,9}\b|N/A\b|[A-Z/0]+[!?])|//|--|;\s)")

_SENTENCE = re.compile(r"\s*\W+\s")  # a comment's mark with a space after it
_DELIMITERS = ",;\t|"
_NOT_IN_A_NAME = re.compile(r"\([^()]*\)|[\W_]")
_CHECKSUM = re.compile(r"sha|md5|crc|sum|digest|hash")
_FILE_CHECKSUM = re.compile(r"sha\d|md5|checksum")
_LINK_NAMES = ("link", "url", "download", "torrent")
_MOST_LINES_IN_A_ROW = 1000


def plain_name(heading: str) -> str:
    """Returns a heading in lower case, without punctuation or units: `size` for `SIZE(BYTES)`."""
    return _NOT_IN_A_NAME.sub("", heading.lower())


def position_of(wanted: Iterable[str], names: Sequence[str]) -> int | None:
    """Returns the position among `names` of the first wanted name that is there."""
    return next((names.index(name) for name in wanted if name in names), None)


def key_columns(key_names: Sequence[str], names: Sequence[str]) -> list[str]:
    """Returns those of a table's plain `names` that hold its keys, the likeliest first."""
    keys = [name for name in key_names if name in names]
    if len(keys) > 1 and "hash" in keys[1:]:  # Beside an infohash, that is a checksum.
        keys.remove("hash")
    # A file without a key column is searched line by line, which would take checksums for hashes.
    # So beside those, a column of links counts as one of magnet links.
    if not keys and "magnet" in key_names and any(map(_FILE_CHECKSUM.search, names)):
        return [name for name in _LINK_NAMES if name in names]
    return keys


def has_checksums(names: Iterable[str]) -> bool:
    """Returns whether some column may hold a checksum, which would look like an infohash."""
    return any(_CHECKSUM.search(name) and name not in HASH_NAMES for name in names)


class Header(NamedTuple):
    """A table's header. Its key columns are those that a row is read for, such as its hash.

    It is saved as a JSON list in a log's state, so new fields go last and have a default.
    """

    delimiter: str
    width: int
    key_columns: list[int]
    time_column: int | None
    address_column: int | None
    headings: Sequence[str] = ()
    date_order: str = ""  # of the time column, once a row has shown it

    @classmethod
    def read(cls, text: str, key_names: Sequence[str] = HASH_NAMES) -> "Header | None":
        """Returns the header that `text` is, or None if it names no key column."""
        headers = (cls._with(delimiter, text, key_names) for delimiter in _DELIMITERS)
        return max(filter(None, headers), key=lambda header: header.width, default=None)

    @classmethod
    def _with(cls, delimiter: str, text: str, key_names: Sequence[str]) -> "Header | None":
        headings = [cell.strip() for cell in _cells([text], delimiter) or ()]
        names = list(map(plain_name, headings))
        keys = key_columns(key_names, names)
        if not keys:
            return None
        return cls(
            delimiter=delimiter,
            width=len(names),
            key_columns=list(map(names.index, keys)),
            time_column=position_of(TIME_NAMES, names),
            address_column=position_of(ADDRESS_NAMES, names),
            headings=headings,
        )


class Row(NamedTuple):
    """One row, which may have been written on several lines."""

    number: int  # of its first line
    text: str
    cells: list[str]  # at least as many as the header has
    is_aligned: bool  # If not, it has too many, so they may not stand under their headings.
    is_short: bool = False  # Empty cells were added, to reach the header's number.


class Rows:
    """Splits the lines below a header into rows, without comments and repeated headers."""

    def __init__(self, header: Header, is_key: Callable[[str], object]) -> None:
        """`is_key` tells whether a key column's cell has a usable value."""
        self._header = header
        self._is_key = is_key
        self._lines: list[tuple[int, str]] = []  # of a row whose quoted cell is still open

    @property
    def open_since(self) -> int | None:
        """The number of the first line of a row that is not yet whole, if there is one."""
        return self._lines[0][0] if self._lines else None

    def feed(self, number: int, line: str) -> list[Row]:
        """Takes the next line, without its end, and returns the rows that are now whole."""
        if self._lines and self._shows_stray_quote(line):
            return self.finish() + self.feed(number, line)
        self._lines.append((number, line))
        if len(self._lines) > 1 and '"' not in line:
            return []
        texts = [text for _, text in self._lines]
        cells = _cells([f"{text}\n" for text in texts], self._header.delimiter)
        if cells is None:
            return []
        number = self._lines[0][0]
        self._lines = []
        return self._rows(number, "\n".join(texts), cells)

    def finish(self) -> list[Row]:
        """Returns the lines after a quote that was never closed, each as a row of its own."""
        lines = self._lines
        self._lines = []
        delimiter = self._header.delimiter
        return [row for at, text in lines for row in self._rows(at, text, text.split(delimiter))]

    def _shows_stray_quote(self, line: str) -> bool:
        """Returns whether the open quote is part of a title.

        It is if whole rows follow it, unless the next quote closes its cell as CSV would.
        """
        if len(self._lines) >= _MOST_LINES_IN_A_ROW:
            return True
        if '"' not in line:
            return False
        if self._is_whole_row(line):
            return True
        lines = [text for _, text in self._lines]
        return any(map(self._is_whole_row, lines[1:])) and not self._is_valid([*lines, line])

    def _is_valid(self, lines: list[str]) -> bool:
        """Returns whether these lines are one row of strict CSV, as wide as the header."""
        texts = (f"{line}\n" for line in lines)
        try:
            rows = list(csv.reader(texts, delimiter=self._header.delimiter, strict=True))
        except csv.Error:
            return False
        return list(map(len, rows)) == [self._header.width]

    def _is_whole_row(self, line: str) -> bool:
        """Returns whether a line has the header's width and a key, as a row of its own would."""
        delimiter, width, keys = self._header[:3]
        if line.count('"') % 2:
            cells = line.split(delimiter)
            before, _, after = line.partition('"')
            if after.strip()[:1] in ("", delimiter):
                # This quote may close the cell, and a key after it then belongs to the open row.
                keys = [at for at in keys if at < before.count(delimiter)]
        else:
            cells = _cells([line], delimiter) or []
        return len(cells) == width and any(self._is_key(cells[at]) for at in keys)

    def _rows(self, number: int, text: str, cells: list[str]) -> list[Row]:
        header = self._header
        if not "".join(cells).strip():
            return []
        key = header.key_columns[0]
        is_short = len(cells) < header.width
        cells += [""] * (header.width - len(cells))
        if header.headings and cells[key].strip() == header.headings[key]:
            return []
        # A title may start like a comment too, as "#Alive" does.
        is_titled = (
            key > 0 and cells[key] and (self._is_key(cells[key]) or not _SENTENCE.match(text))
        )
        if COMMENT.match(text) and not is_titled:
            return []
        return [Row(number, text, cells, not "".join(cells[header.width :]).strip(), is_short)]


def _cells(lines: list[str], delimiter: str) -> list[str] | None:
    """Returns the cells of one row, or None if a quoted cell is still open after these lines."""
    if '"' in lines[0] or len(lines) > 1:
        lines = [_with_quotes_as_text("".join(lines), delimiter)]
    # An open cell makes the reader go on into this extra line, which `line_num` then shows.
    reader = csv.reader([*lines, ""], delimiter=delimiter, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:  # A cell is too long, or holds a bare carriage return.
        return "".join(lines).rstrip("\n").split(delimiter)
    return cells if reader.line_num <= len(lines) else None


def _with_quotes_as_text(row: str, delimiter: str) -> str:
    """Quotes each cell that only begins with a quoted word, as `"Weird Al" Live` does.

    `csv` would take those quotes for the cell's own, and drop them.
    """

    def quoted(cell: re.Match[str]) -> str:
        return '"{}"'.format(cell["title"].replace('"', '""')) if cell["title"] else cell[0]

    return _cell_pattern(delimiter).sub(quoted, row)


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    inner = f"[^{re.escape(delimiter)}\n]"
    in_quotes = '"(?:[^"]++|"")*+"'
    return re.compile(rf" *+(?:(?P<title>{in_quotes} *+{inner}++)|{in_quotes}|{inner}++)")


class HeaderFinder:
    """Looks for a header among a file's first lines, which may follow a title or comments."""

    def __init__(self, key_names: Sequence[str] = HASH_NAMES) -> None:
        self._key_names = key_names
        self._earlier = ""  # the lines since a quote was opened

    def feed(self, line: str) -> Header | None:
        """Returns the header that ends with this line, if one does."""
        whole = f"{self._earlier} {line}" if self._earlier else line
        self._earlier = whole[:10_000] if whole.count('"') % 2 else ""
        return Header.read(whole, self._key_names) or Header.read(line, self._key_names)
