"""Page records as the rows of a table, with a column for each field."""

from collections.abc import Iterable
from typing import Any

from infoant.sites.records.reads import RECORD_COLUMNS

_OWN = RECORD_COLUMNS[:-1]


class RecordRows:
    """The columns that a set of records needs, and each record's row under them."""

    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self._names = list(dict.fromkeys(name for each in records for name in each["fields"]))
        self.headers = [
            *_OWN,
            *(f"fields.{name}" if name in _OWN else name for name in self._names),
        ]

    def of(self, record: dict[str, Any]) -> list[object]:
        return [
            *map(record.get, _OWN),
            *(as_cell(record["fields"].get(name)) for name in self._names),
        ]


def as_cell(value: object) -> object:
    """Returns a field's value for one cell, with a list joined by commas."""
    return ", ".join(map(str, value)) if isinstance(value, list) else value
