"""Finds the hashes in a file as people have it: a list, a crawler's log, a CSV export."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from w3lib.encoding import read_bom

from infoant.core.text import counted, shorten
from infoant.torrents.hashfiles.header import Header
from infoant.torrents.hashfiles.lines import NotAList, Stream, blocks, unpacked
from infoant.torrents.hashfiles.near_misses import NearMiss, near_misses
from infoant.torrents.hashfiles.sightings import Sighting, time_and_address
from infoant.torrents.infohash import parse_infohash

MAX_NEAR_MISSES = 10_000  # kept for one file; the rest are only counted

_HEX = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MAGNET = re.compile(rf"""magnet:\?(?:(?!magnet:\?|[ ,;]{_HEX})[^\t"<>])*""", re.IGNORECASE)
# In order of certainty. A line gives all that the first pattern to match finds in it.
_PATTERNS = [
    re.compile(rf"""(?:hash|btih)["']?\s?[\[=:(]\s?["']?({_HEX})(?![0-9a-z])""", re.IGNORECASE),
    re.compile(rf"(?<![0-9a-z])(?:0?x)?({_HEX})(?![0-9a-z])", re.IGNORECASE),
    # Words and MD5 sums may look like base32, so it must be in one case, and not all hex.
    re.compile(r"(?<![0-9A-Za-z])(?![0-9A-Fa-f]{32})(?:[A-Z2-7]{32}|[a-z2-7]{32})(?![0-9A-Za-z])"),
]
# A line of the commonest kind of log, which is read in one step for speed.
_DHT_LOG = re.compile(rb"Hash\[([0-9A-Fa-f]{40})\]( Time#[-0-9 :/]*# ip:[0-9.:]*#?)\s*")
_ADDRESS = re.compile(r"://[^\s,;]+")
_COMMENT = re.compile(r"\s*(?:#(?!\d{1,9}\b)|//|--|;\s)")  # but "#1 Hits" may start a row
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)")
_LIKE_A_TITLE = re.compile(r"(?:#|//|--)\w")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TOPIC = re.compile(r"\bxt=[\w:%]*", re.IGNORECASE)
_KEY = re.compile(r"(?:key|token|secret|sig|auth|pass)\w*\s?[=:]\s?\w+", re.IGNORECASE)
_AFTER_A_MARK = "a hash after a comment's mark; if it is a row, give the file a header"


class HashLines:
    """Parses one file's lines in turn, and notes the near misses and the lines with no hash."""

    def __init__(self, name: str, place: Sequence[Any] = (0, False, True, None, "\n")) -> None:
        """`place` is that of an earlier parser of the same file, to go on from."""
        self.name = name
        self.lines_without_hash = 0
        self.first_line_without_hash = 0
        self.near_misses: list[tuple[int, NearMiss]] = []  # with their lines
        self.near_miss_count = 0
        # A file counts as empty while it has only comments and a header.
        self._number, self.has_hash, self.is_empty, header, last_end = place
        self._header = header and Header(*header)
        self._last_end: bytes = last_end.encode()

    @property
    def place(self) -> list[Any]:
        """The parser's state, as JSON: line number, `has_hash`, `is_empty`, header and line end."""
        return [
            self._number,
            self.has_hash,
            self.is_empty,
            self._header,
            "\r" if self._last_end == b"\r" else "\n",
        ]

    def read(self, raw: bytes) -> list[Sighting]:
        """Returns the sightings in the next line, which comes with its line end."""
        last_end = self._last_end
        self._last_end = raw[-1:]
        if last_end == b"\r" and raw in (b"\n", b"\0\n"):  # the rest of a CRLF
            return []
        if last_end in b"\r\n":  # otherwise this is a further piece of a long line
            self._number += 1
        if self.has_hash and (match := _DHT_LOG.fullmatch(raw)):
            return [Sighting(match[1].decode().lower(), *time_and_address(match[2].decode()))]
        line = _text_of(raw)
        if len(line) == 40 and (infohash := parse_infohash(line)):
            sightings = [Sighting(infohash)]
        else:
            sightings = self._sightings_in(line)
        if sightings:
            self.has_hash = True
            self.is_empty = False
        return sightings

    def take_notes(self) -> list[str]:
        """Returns what the user should know about the lines read since the last call."""
        notes = [f"line {line} has {miss.cause}: {miss.text}" for line, miss in self.near_misses]
        more = self.near_miss_count - len(self.near_misses)
        if more:
            notes.append(f"and {more:,} more that are nearly hashes")
        count = self.lines_without_hash
        if count:
            first = self.first_line_without_hash
            notes.append(f"{counted(count, 'line')} held no hash (first: line {first})")
        self.near_misses = []
        self.near_miss_count = self.lines_without_hash = self.first_line_without_hash = 0
        return [f"{self.name}: {each}" for each in notes]

    def _sightings_in(self, line: str) -> list[Sighting]:
        hashes = self._read_line(self._number, line, may_be_header=not self.has_hash)
        if len(hashes) == 1:
            return [Sighting(hashes[0], *self._time_and_address(line))]
        return list(map(Sighting, hashes))  # Nothing tells which hash a time belongs to.

    def _time_and_address(self, line: str) -> tuple[int | None, str | None]:
        """Returns a line's time and IP address, from their columns if the header names them."""
        rest = _ADDRESS.sub(" ", _MAGNET.sub(" ", line))  # a tracker's address is not a peer's
        time, address = time_and_address(rest, in_table=bool(self._header))
        header = self._header
        if header and (cells := header.cells(line)):
            if header.time_column is not None:
                time = time_and_address(cells[header.time_column].strip())[0]
            if header.address_column is not None:
                address = time_and_address(cells[header.address_column])[1]
        return time, address

    def _read_line(self, number: int, line: str, *, may_be_header: bool) -> list[str]:
        """Returns a line's hashes.

        It also remembers a header, and notes what is wrong with a line.
        """
        line = _COLOUR.sub("", line)
        cells = self._header and self._header.hash_cells(line)
        is_comment = bool(_COMMENT.match(line)) and not self._is_row(number, line, cells)
        if is_comment:
            hashes = []
        elif cells is not None:
            hashes = next(filter(None, map(_hashes_in, cells)), [])
        else:
            hashes = _hashes_in(_TRAILING_COMMENT.split(line, maxsplit=1)[0]) or _hashes_in(line)
        header = None if hashes else Header.read(line)
        if header and (may_be_header or header == self._header):
            self._header = header
        elif line.strip(',;\t"') and not is_comment:
            self._note(number, _near_misses_in(" ".join(cells or [line]), bool(hashes)))
            if not hashes:
                self.is_empty = False
                self.lines_without_hash += 1
                self.first_line_without_hash = self.first_line_without_hash or number
        return hashes

    def _is_row(self, number: int, line: str, cells: list[str] | None) -> bool:
        """Returns whether a line that starts like a comment is a row, with a title like "#Alive".

        Without a header the delimiter is unknown, so any of the usual ones ends the first cell.
        """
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


class HashFile(HashLines):
    """Iterates over the hashes of a whole file, which may be compressed."""

    def __init__(self, name: str, stream: Stream) -> None:
        super().__init__(name)
        self._stream = stream

    def __iter__(self) -> Iterator[str]:
        return (each.infohash for each in self.sightings())

    def sightings(self) -> Iterator[Sighting]:
        """Yields all sightings. Raises DamagedArchive, or NotAList if there is text but no hash."""
        for lines, _ in blocks(unpacked(self.name, self._stream)):
            for line in lines:
                yield from self.read(line)
        if not (self.has_hash or self.is_empty):
            cause = "no line has 40 or 64 hex digits, base32, or a magnet link"
            for number, miss in self.near_misses[:1]:
                cause = f"line {number} has {miss.cause}"
            raise NotAList(f"{self.name} holds no infohash: {cause}")


def _text_of(raw: bytes) -> str:
    """Returns a line as text in which a hash can be found, whatever the file's encoding.

    Hashes are ASCII, so the encoding does not matter once UTF-16's NULs are gone. Any line may
    start with a byte order mark, since files get joined.
    """
    raw = raw.replace(b"\0", b"")
    while not raw.isascii() and (bom := read_bom(raw)[1]):
        raw = raw.removeprefix(bom)
    return raw.decode("latin-1").strip("\x1a \r\n")


def _hashes_in(text: str) -> list[str]:
    """Returns the distinct hashes in a text: those of its magnet links, and then the bare ones."""
    linked = _parsed(_MAGNET.findall(text))
    text = _MAGNET.sub(" ", text)  # a tracker's passkey is no hash
    bare = next(filter(None, (_parsed(pattern.findall(text)) for pattern in _PATTERNS)), [])
    return list(dict.fromkeys(linked + bare))


def _is_meant_as_hash(cell: str) -> bool:
    return bool(_hashes_in(cell) or _near_misses_in(cell, True))


def _parsed(texts: list[str]) -> list[str]:
    return [infohash for text in texts if (infohash := parse_infohash(text))]


def _near_misses_in(text: str, beside_hashes: bool) -> list[NearMiss]:
    """Returns a text's near misses.

    Of a link only the topic is quoted, since the rest may hold a passkey.
    """
    broken = [link for link in _MAGNET.findall(text) if not parse_infohash(link)]
    cause = "a magnet link without a whole hash"
    in_links = [NearMiss("magnet:?" + "".join(_TOPIC.findall(link)[:1]), cause) for link in broken]
    bare = _KEY.sub(" ", _ADDRESS.sub(" ", _MAGNET.sub(" ", text)))
    return in_links + near_misses(bare, beside_hashes=beside_hashes)
