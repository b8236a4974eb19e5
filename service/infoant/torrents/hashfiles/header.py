"""Reads the header row of a CSV file of hashes, and splits the rows below it."""

import csv
import re
from typing import NamedTuple

_DELIMITERS = ",;\t|"
# Column names, in lower case and without punctuation. Where a table has several, the first wins.
_HASH_NAMES = (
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
_TIME_NAMES = ("firstseen", "seen", "seenat", "time", "timestamp", "ts", "datetime", "date")
_ADDRESS_NAMES = ("ip", "ipaddress", "peer", "address", "addr")


class Header(NamedTuple):
    """Says which columns hold hashes, so that the checksums beside them are left alone.

    It is saved as a JSON list in a log's state, so the order of its fields must stay.
    """

    delimiter: str
    width: int
    columns: list[int]
    time_column: int | None
    address_column: int | None

    @classmethod
    def read(cls, line: str) -> "Header | None":
        """Returns the header that `line` is, or None if it names no column of hashes."""
        delimiter = max(_DELIMITERS, key=line.count)
        names = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in _split(line, delimiter)]
        columns = _positions(_HASH_NAMES, names)
        if not columns:
            return None
        if len(columns) > 1 and "hash" in names:  # beside an infohash, that is a checksum
            columns.remove(names.index("hash"))
        time_column = next(iter(_positions(_TIME_NAMES, names)), None)
        address_column = next(iter(_positions(_ADDRESS_NAMES, names)), None)
        return cls(delimiter, len(names), columns, time_column, address_column)

    def cells(self, line: str) -> list[str] | None:
        """Returns a row's cells, or None if the line is not a row of this table."""
        cells = _split(line, self.delimiter)
        return cells if len(cells) == self.width > 1 else None

    def hash_cells(self, line: str) -> list[str] | None:
        """Returns a row's cells in the columns of hashes, or None as for `cells`."""
        cells = self.cells(line)
        return [cells[at] for at in self.columns] if cells else None


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter), [])
    except csv.Error:
        return []


def _positions(wanted: tuple[str, ...], names: list[str]) -> list[int]:
    return [names.index(name) for name in wanted if name in names]
