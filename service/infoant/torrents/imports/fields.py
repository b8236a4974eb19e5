"""Reads a torrent from the named values of a CSV row or a JSON object."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from infoant.core.errors import UsageError
from infoant.core.text import parse_size, shorten, storable
from infoant.torrents.categories import CATEGORIES, SUBCATEGORIES
from infoant.torrents.hashfiles.notes import Notes
from infoant.torrents.hashfiles.tables import HASH_NAMES, TIME_NAMES, key_columns, plain_name
from infoant.torrents.hashfiles.times import parse_time
from infoant.torrents.hashfiles.words import hashes_in_cell, miss_in_cell
from infoant.torrents.imports.rows import IndexRow
from infoant.torrents.storage.rows import Release

_SIZES_WITH_UNITS = ("sizekb", "sizemb", "sizegb", "sizekib", "sizemib", "sizegib")
# The headings and keys under which each field is looked for, as `plain_name` gives them.
NAMES = {
    "hash": HASH_NAMES,
    "name": ("rawname", "name", "title", "torrentname", "dn"),
    "size": ("totalsize", "sizebytes", "size", "bytes", "length", "filesize", *_SIZES_WITH_UNITS),
    "time": TIME_NAMES,
    "seeders": ("seeders", "seeds", "nseeders"),
    "leechers": ("leechers", "leeches", "nleechers"),
    "counted_at": ("countedat", "scrapeddate", "scrapedat"),
    "last_seen": ("lastseen",),
    "private": ("private",),
}
_NO_VALUE = (None, "", "-", "\\N", "NULL", "null", "N/A")
_LARGEST_SIZE = 2**63 - 1
_LARGEST_COUNT = 2**31 - 1
_LONGEST_SOURCE = 300
_LONGEST_TITLE = 1000
_UNDECODED = re.compile("[\udc80-\udcff]")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\s])\d{3}(?:\1\d{3})*")
_DECIMAL_COMMA = re.compile(r",(?=\d\d?(?!\d))")
_FRACTION = re.compile(r"\d+\.0*[1-9]\d*")
_RELEASE = TypeAdapter(Release)

Columns = Mapping[str, str]  # the heading that the user has given for a field


def read_column_option(given: Iterable[str]) -> dict[str, str]:
    """Returns the headings in options like `name=Title`, by field. Raises UsageError."""
    columns = {}
    for each in given:
        name, _, heading = each.partition("=")
        field = next((key for key in NAMES if plain_name(name) in NAMES[key]), None)
        if not (field and heading.strip()):
            fields = ", ".join(NAMES)
            raise UsageError(f"--column needs FIELD=HEADER, where FIELD is one of {fields}")
        columns[field] = heading.strip()
    return columns


def names_for(field: str, columns: Columns) -> tuple[str, ...]:
    return (plain_name(columns[field]),) if field in columns else NAMES[field]


def keys_by_field(keys: Iterable[str], columns: Columns) -> dict[str, list[str]]:
    """Returns the headings or keys that may hold each field, the likeliest first."""
    by_name = {plain_name(key): key for key in reversed(list(keys))}
    found = {
        field: [name for name in names_for(field, columns) if name in by_name] for field in NAMES
    }
    found["hash"] = key_columns(names_for("hash", columns), list(by_name))
    return {field: [by_name[name] for name in names] for field, names in found.items()}


class RowReader:
    """Makes rows from values. A time or a count that cannot be read goes into `notes`."""

    def __init__(self, notes: Notes, date_order: str = "") -> None:
        self.date_order = date_order
        self._notes = notes

    def read(self, number: int, values: Mapping[str, Any], keys: dict[str, list[str]]) -> IndexRow:
        """Returns the row. `keys` is from `keys_by_field`. Raises ValueError with the problem."""
        given = {}
        unit = ""
        for field, candidates in keys.items():
            for key in candidates:
                if values.get(key) not in _NO_VALUE or (field == "name" and values.get(key)):
                    given[field] = values[key]
                    unit = _unit_in(key) if field == "size" else unit
                    break
        files = _files(values.get("files"))
        size = _size(given["size"], unit) if "size" in given else sum(each[2] for each in files)
        if size > _LARGEST_SIZE or any(each[2] > _LARGEST_SIZE for each in files):
            raise ValueError("its size does not fit in 64 bits")
        infohash = _infohash(str(given.get("hash", "")))
        row = IndexRow(
            number=number,
            infohash=infohash[:40],
            infohash_v2=infohash if len(infohash) > 40 else None,
            name=_text(given.get("name"), "name"),
            total_size=size,
            files=files,
            file_count=len(files),
            private=str(given.get("private")).lower() in ("true", "1", "t", "yes"),
            first_seen=self._time(number, given.get("time")),
            last_seen=self._time(number, given.get("last_seen")),
            seeders=self._peers(number, given.get("seeders")),
            leechers=self._peers(number, given.get("leechers")),
            counted_at=self._time(number, given.get("counted_at")),
        )
        if "raw_name" in values and isinstance(values.get("files"), list):
            _add_our_own_fields(row, values)
        return row

    def _peers(self, number: int, value: object) -> int | None:
        try:
            return _count(value, "count")
        except ValueError:
            self._notes.add_unread("count", number, str(value), "is not a whole number")
            return None

    def _time(self, number: int, value: object) -> float | None:
        if value is None:
            return None
        text = str(value)
        try:
            seconds = parse_time(text, is_local=True, order=self.date_order)
        except ValueError as error:
            self._notes.add_unread("time", number, text, str(error))
            return None
        if seconds:
            with suppress(ValueError):  # The fraction is kept, so an export comes back the same.
                return seconds + datetime.fromisoformat(text).microsecond / 1e6
        return seconds


def _add_our_own_fields(row: IndexRow, values: Mapping[str, Any]) -> None:
    """Adds what only a line of `infoant export` has."""
    v2 = values.get("infohash_v2")
    row.infohash_v2 = _infohash(str(v2)) if v2 else None
    row.file_count = max(_count(values.get("file_count"), "file_count") or 0, len(row.files))
    row.hits = _count(values.get("hits"), "hits") or 0
    row.source = storable(str(values.get("source") or row.source), _LONGEST_SOURCE)
    row.verified = values.get("verified") is True
    if values.get("category") in CATEGORIES:
        row.category = values["category"]
    if values.get("subcategory") in SUBCATEGORIES:
        row.subcategory = values["subcategory"]
    if isinstance(values.get("labels"), list):
        row.labels = list(map(str, values["labels"]))
    with suppress(ValidationError):  # Without it, the name is parsed again.
        release = _RELEASE.validate_python(values.get("release"))
        if all(0 <= each <= _LARGEST_COUNT for each in release if isinstance(each, int)):
            row.release = release._replace(title=storable(release.title, _LONGEST_TITLE))


def _infohash(cell: str) -> str:
    hashes = hashes_in_cell(cell)
    if len(hashes) == 1:
        return hashes[0]
    miss = None if hashes else miss_in_cell(cell)
    if miss:
        raise ValueError(f"it has {miss.cause}: {shorten(miss.text, 80)}")
    raise ValueError("it has several hashes" if hashes else "it has no hash")


def _text(value: object, what: str) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f"it has no {what}")
    text = str(value)
    if not text.isascii() and _UNDECODED.search(text):
        raise ValueError(f"its {what} is not UTF-8; save the file as UTF-8")
    return storable(text)


def _ungrouped(value: object) -> str:
    """Returns a value's text. A whole number loses the marks between its thousands."""
    text = str(value)
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text


@cache
def _unit_in(heading: str) -> str:
    """Returns the unit that a heading such as `Size (MB)` or `size_mb` gives, or ""."""
    match = re.search(r"(?:size[\W_]*|\(\s*(?:in )?)([kmgt]i?b)\b", heading, re.IGNORECASE)
    return match[1] if match else ""


def _size(value: object, unit: str = "") -> int:
    """Returns a size in bytes. `unit` is that of a bare number."""
    if isinstance(value, int) and value >= 0 and not unit:
        return value
    try:
        # With a unit, 1.400 could be a fraction as well as thousands, and is read as written.
        text = str(value) if unit and "." in str(value) else _ungrouped(value)
        if unit or text[-1:].isalpha():
            text = _DECIMAL_COMMA.sub(".", text.removesuffix("ytes"))
        elif _FRACTION.fullmatch(text):
            raise ValueError("has a fraction, but no unit")
        return parse_size(text + unit if text[-1:].isdigit() else text)
    except ValueError as error:
        raise ValueError(f"its size {shorten(str(value), 40)!r} {error}") from None


def _count(value: object, what: str) -> int | None:
    """Returns a count. A negative one, by which some indexes mean "unknown", is None."""
    if value is None:
        return None
    try:
        count = int(_ungrouped(value).removesuffix(".0"))
    except ValueError:
        raise ValueError(f"its {what} {shorten(str(value), 40)!r} is not a number") from None
    return min(count, _LARGEST_COUNT) if count >= 0 else None


def _files(listed: object) -> list[tuple[int, str, int]]:
    """Returns the position, path and size of each file in a JSON list. Anything else has none."""
    files: list[tuple[int, str, int]] = []
    for entry in listed if isinstance(listed, list) else ():
        if not isinstance(entry, dict):
            raise ValueError("one of its files is not an object with a path and a size")
        path = entry.get("raw_path", entry.get("path"))
        path = "" if path == "" else _text(path, "path for a file")
        following = files[-1][0] + 1 if files else 0
        position = max(_count(entry.get("position"), "position") or 0, following)
        files.append((position, path, _size(entry.get("size", entry.get("length")))))
    return files
