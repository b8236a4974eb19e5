"""Finds the hashes in a file as people have it: a list, a crawler's log, a CSV export."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from infoant.errors import UsageError
from infoant.torrents.infohash import parse_infohash

_HEX = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MAGNET = re.compile(rf"""magnet:\?(?:(?!magnet:\?|[ ,;]{_HEX})[^\t"<>])*""", re.IGNORECASE)
# In order of certainty. A line gives all that the first pattern to match finds in it.
_PATTERNS = [
    re.compile(rf"""(?:hash|btih)["']?\s?[\[=:(]\s?["']?({_HEX})(?![0-9a-z])""", re.IGNORECASE),
    re.compile(rf"(?<![0-9a-z])(?:0?x)?({_HEX})(?![0-9a-z])", re.IGNORECASE),
    # Words and MD5 sums may look like base32, so it must be in one case, and not all hex.
    re.compile(r"(?<![0-9A-Za-z])(?![0-9A-Fa-f]{32})(?:[A-Z2-7]{32}|[a-z2-7]{32})(?![0-9A-Za-z])"),
]
_BOM_BYTES = "\xef\xbb\xbf\xff\xfe"
_COMMENT = re.compile(r"\s*(?:#(?!\d{1,9}\b)|//|--|;\s)")  # but "#1 Hits" may start a row
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)")
_HASH_HEADERS = (
    "infohash",
    "infohashv1",
    "torrenthash",
    "btih",
    "magnet",
    "magnetlink",
    "hash",
    "infohashv2",
)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or an Office document; save it as CSV",
    b"\x1f\x8b": "gzip; unpack it, or pipe it through zcat",
    b"%PDF": "a PDF; save it as text",
    b"SQLite format": "a database; export its hashes as text",
}
_TORRENT = re.compile(rb"d\d{1,2}:[a-z]")


class HashFile:
    """Iterates over a file's hashes, counting on the way the lines that hold none."""

    def __init__(self, name: str, stream: "io.BufferedReader[Any]") -> None:
        self.name = name
        self.lines_without_hash = 0
        self.first_line_without_hash = 0
        self._stream = stream
        self._header: _Header | None = None
        self._likely_cause = "it is empty, or all comments"

    def __iter__(self) -> Iterator[str]:
        """Raises UsageError for a file without any hash."""
        self._refuse_other_formats()
        any_found = False
        # Hashes are ASCII, so the encoding does not matter once UTF-16's NULs are gone.
        for number, raw in enumerate(io.TextIOWrapper(self._stream, "latin-1"), 1):
            line = raw.replace("\0", "").lstrip(_BOM_BYTES).strip("\x1a \r\n")
            if hashes := self._hashes_on(line):
                any_found = True
                yield from hashes
                continue
            if not any_found:
                self._header = _Header.read(line) or self._header
            if line.strip(',;\t"') and not _COMMENT.match(line):
                self._note_line_without_hash(number, line)
        if not any_found:
            raise UsageError(f"{self.name} holds no infohash: {self._likely_cause}")

    def _refuse_other_formats(self) -> None:
        beginning = self._stream.peek(16)
        for magic, what in _OTHER_FORMATS.items():
            if beginning.startswith(magic):
                raise UsageError(f"{self.name} is not a list of hashes: it is {what}")
        if _TORRENT.match(beginning):
            raise UsageError(
                f"{self.name} is a torrent, not a list of hashes; use `infoant import`"
            )

    def _hashes_on(self, line: str) -> list[str]:
        if len(line) == 40 and (infohash := parse_infohash(line)):
            return [infohash]
        if _COMMENT.match(line):
            return []
        if self._header and (hashes := self._header.hashes_in_row(line)) is not None:
            return hashes
        return _hashes_in(_TRAILING_COMMENT.split(line, maxsplit=1)[0]) or _hashes_in(line)

    def _note_line_without_hash(self, number: int, line: str) -> None:
        self.lines_without_hash += 1
        self.first_line_without_hash = self.first_line_without_hash or number
        if self.lines_without_hash == 1:
            self._likely_cause = "no line has 40 or 64 hex digits, base32, or a magnet link"
        if self.lines_without_hash <= 20 and (cause := _near_miss(line)):
            self._likely_cause = f"line {number} has {cause}"


class _Header(NamedTuple):
    """Says which columns hold hashes, so that the checksums beside them are left alone."""

    delimiter: str
    width: int
    columns: list[int]

    @classmethod
    def read(cls, line: str) -> "_Header | None":
        delimiter = max(",;\t|", key=line.count)
        names = [re.sub(r"[^a-z0-9]", "", name.lower()) for name in line.split(delimiter)]
        columns = [names.index(name) for name in _HASH_HEADERS if name in names]
        if len(columns) > 1 and "hash" in names:  # beside an infohash, that is a checksum
            columns.remove(names.index("hash"))
        return cls(delimiter, len(names), columns) if columns and len(names) > 1 else None

    def hashes_in_row(self, line: str) -> list[str] | None:
        """None for a line that is not a row of this table."""
        try:
            cells = next(csv.reader([line], delimiter=self.delimiter), [])
        except csv.Error:
            return None
        if len(cells) != self.width:
            return None
        return next(filter(None, (_hashes_in(cells[column]) for column in self.columns)), [])


def _hashes_in(text: str) -> list[str]:
    linked = _parsed(_MAGNET.findall(text))
    text = _MAGNET.sub(" ", text)  # a tracker's passkey is no hash
    bare = next(filter(None, (_parsed(pattern.findall(text)) for pattern in _PATTERNS)), [])
    return list(dict.fromkeys(linked + bare))


def _parsed(texts: list[str]) -> list[str]:
    return [infohash for text in texts if (infohash := parse_infohash(text))]


def _near_miss(line: str) -> str | None:
    if re.search(r"\d[.,]\d+E\+\d\d", line):
        return "a number like 1.2E+39; a spreadsheet has rounded the hashes, so export them as text"
    if run := re.search(r"[0-9a-fA-F]{24,}", line):
        kind = " (an MD5 sum?)" if len(run[0]) == 32 else ""
        if len(run[0]) in (40, 64):
            return "a hash with letters or digits joined on to it"
        return f"{len(run[0])} hex digits{kind}, where a hash has 40 or 64"
    return None
