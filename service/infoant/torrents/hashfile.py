"""Finds the hashes in a file as people have it: a list, a crawler's log, a CSV export."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from infoant.errors import UsageError
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.near_misses import NearMiss, near_misses
from infoant.util.text import shorten

MAX_NEAR_MISSES = 10_000  # that are kept of one file; the rest are counted

_HEX = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MAGNET = re.compile(rf"""magnet:\?(?:(?!magnet:\?|[ ,;]{_HEX})[^\t"<>])*""", re.IGNORECASE)
# In order of certainty. A line gives all that the first pattern to match finds in it.
_PATTERNS = [
    re.compile(rf"""(?:hash|btih)["']?\s?[\[=:(]\s?["']?({_HEX})(?![0-9a-z])""", re.IGNORECASE),
    re.compile(rf"(?<![0-9a-z])(?:0?x)?({_HEX})(?![0-9a-z])", re.IGNORECASE),
    # Words and MD5 sums may look like base32, so it must be in one case, and not all hex.
    re.compile(r"(?<![0-9A-Za-z])(?![0-9A-Fa-f]{32})(?:[A-Z2-7]{32}|[a-z2-7]{32})(?![0-9A-Za-z])"),
]
_ADDRESS = re.compile(r"://[^\s,;]+")
_BOM_BYTES = "\xef\xbb\xbf\xff\xfe"
_COMMENT = re.compile(r"\s*(?:#(?!\d{1,9}\b)|//|--|;\s)")  # but "#1 Hits" may start a row
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)")
_LIKE_A_TITLE = re.compile(r"(?:#|//|--)\w")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TOPIC = re.compile(r"\bxt=[\w:%]*", re.IGNORECASE)
_KEY = re.compile(r"(?:key|token|secret|sig|auth|pass)\w*\s?[=:]\s?\w+", re.IGNORECASE)
_AFTER_A_MARK = "a hash after a comment's mark; if it is a row, give the file a header"
_HASH_HEADERS = (
    "infohash",
    "infohashv1",
    "torrenthash",
    "btih",
    "magnet",
    "magnetlink",
    "magneturi",
    "magneturl",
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
    """Iterates over a file's hashes, noting on the way the near misses and the lines with none."""

    def __init__(self, name: str, stream: "io.BufferedReader[Any]") -> None:
        self.name = name
        self.lines_without_hash = 0
        self.first_line_without_hash = 0
        self.near_misses: list[tuple[int, NearMiss]] = []  # with their lines
        self.near_miss_count = 0
        self.is_empty = True  # but for comments and a header
        self._stream = stream
        self._header: _Header | None = None

    def __iter__(self) -> Iterator[str]:
        """Raises UsageError for a file that has other text, and no hash."""
        self._refuse_other_formats()
        any_found = False
        for number, line in enumerate(self._lines(), 1):
            if hashes := self._read_line(number, line, may_be_header=not any_found):
                any_found, self.is_empty = True, False
                yield from hashes
        if not (any_found or self.is_empty):
            cause = "no line has 40 or 64 hex digits, base32, or a magnet link"
            for number, miss in self.near_misses[:1]:
                cause = f"line {number} has {miss.cause}"
            raise UsageError(f"{self.name} holds no infohash: {cause}")

    def _lines(self) -> Iterator[str]:
        """Hashes are ASCII, so the encoding does not matter once UTF-16's NULs are gone."""
        last = ""
        for raw in io.TextIOWrapper(self._stream, "latin-1", newline=""):
            if not (raw == "\0\n" and last.endswith("\r")):  # the rest of UTF-16's CRLF
                yield raw.replace("\0", "").lstrip(_BOM_BYTES).strip("\x1a \r\n")
            last = raw

    def _refuse_other_formats(self) -> None:
        beginning = self._stream.peek(16)
        for magic, what in _OTHER_FORMATS.items():
            if beginning.startswith(magic):
                raise UsageError(f"{self.name} is not a list of hashes: it is {what}")
        if _TORRENT.match(beginning):
            raise UsageError(
                f"{self.name} is a torrent, not a list of hashes; use `infoant import`"
            )

    def _read_line(self, number: int, line: str, *, may_be_header: bool) -> list[str]:
        if len(line) == 40 and (infohash := parse_infohash(line)):
            return [infohash]
        line = _COLOUR.sub("", line)
        cells = self._header and self._header.hash_cells(line)
        if is_comment := bool(_COMMENT.match(line)) and not self._is_row(number, line, cells):
            hashes = []
        elif cells is not None:
            hashes = next(filter(None, map(_hashes_in, cells)), [])
        else:
            hashes = _hashes_in(_TRAILING_COMMENT.split(line, maxsplit=1)[0]) or _hashes_in(line)
        if (
            not hashes
            and (header := _Header.read(line))
            and (may_be_header or header == self._header)
        ):
            self._header = header
        elif line.strip(',;\t"') and not is_comment:
            self._note(number, _near_misses_in(" ".join(cells or [line]), bool(hashes)))
            if not hashes:
                self.is_empty = False
                self.lines_without_hash += 1
                self.first_line_without_hash = self.first_line_without_hash or number
        return hashes

    def _is_row(self, number: int, line: str, cells: list[str] | None) -> bool:
        """For a line that starts like a comment, as a title such as "#Alive" does."""
        first_cell, *others = re.split(r"[\t,;|]", line)
        if not first_cell or _hashes_in(first_cell):
            if _LIKE_A_TITLE.match(first_cell) and not _hashes_in(first_cell.split()[0]):
                self._note(number, [NearMiss(first_cell.split()[0], _AFTER_A_MARK)])
            return False  # a hash that was commented out
        if cells is not None:
            return any(map(_is_meant_as_hash, cells))
        meant = [each for each in others if _is_meant_as_hash(each)]
        if meant and meant[0].startswith(" "):  # a space, as in a sentence
            self._note(number, [NearMiss(first_cell, _AFTER_A_MARK)])
            return False
        return bool(meant)

    def _note(self, number: int, misses: list[NearMiss]) -> None:
        self.near_miss_count += len(misses)
        for text, cause in misses[: MAX_NEAR_MISSES - len(self.near_misses)]:
            self.near_misses.append((number, NearMiss(shorten(text, 80), cause)))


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
        return cls(delimiter, len(names), columns) if columns else None

    def hash_cells(self, line: str) -> list[str] | None:
        """None for a line that is not a row of this table."""
        try:
            cells = next(csv.reader([line], delimiter=self.delimiter), [])
        except csv.Error:
            return None
        return [cells[at] for at in self.columns] if len(cells) == self.width > 1 else None


def _hashes_in(text: str) -> list[str]:
    linked = _parsed(_MAGNET.findall(text))
    text = _MAGNET.sub(" ", text)  # a tracker's passkey is no hash
    bare = next(filter(None, (_parsed(pattern.findall(text)) for pattern in _PATTERNS)), [])
    return list(dict.fromkeys(linked + bare))


def _is_meant_as_hash(cell: str) -> bool:
    return bool(_hashes_in(cell) or _near_misses_in(cell, True))


def _parsed(texts: list[str]) -> list[str]:
    return [infohash for text in texts if (infohash := parse_infohash(text))]


def _near_misses_in(text: str, beside_hashes: bool) -> list[NearMiss]:
    """Of a link only the topic is looked at, since the rest may hold a passkey."""
    broken = [link for link in _MAGNET.findall(text) if not parse_infohash(link)]
    cause = "a magnet link without a whole hash"
    in_links = [NearMiss("magnet:?" + "".join(_TOPIC.findall(link)[:1]), cause) for link in broken]
    bare = _KEY.sub(" ", _ADDRESS.sub(" ", _MAGNET.sub(" ", text)))
    return in_links + near_misses(bare, beside_hashes=beside_hashes)
