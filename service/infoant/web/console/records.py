"""Chooses the title and the address under which the search page shows a record."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from infoant.catalogue.catalogue import Catalogue
from infoant.core.addresses import http_parts
from infoant.sites.records.reads import list_rows_among

_TITLE_NAMES = ("title", "name", "headline")
_ADDRESS_NAMES = ("url", "link")


class ShownRecord(NamedTuple):
    """A record as one result of a search."""

    title: Any
    address: str
    others: dict[str, Any]  # the rest of its fields that have a value
    changed_at: datetime
    listed_on: str | None  # the list's page, for a row that has an address of its own


def shown_records(catalogue: Catalogue, records: Sequence[dict[str, Any]]) -> list[ShownRecord]:
    keys = [each["url_hash"] for each in records]
    rows = catalogue.read(partial(list_rows_among, url_hashes=keys))
    return [_shown(each, is_row=each["url_hash"] in rows) for each in records]


def _shown(record: dict[str, Any], *, is_row: bool) -> ShownRecord:
    """Fields are chosen by their names where those tell, and otherwise the first that fits is."""
    fields = {name: value for name, value in record["fields"].items() if value is not None}
    texts = [name for name, value in fields.items() if isinstance(value, str)]
    addresses = [name for name in texts if http_parts(fields[name])]
    title = _first([name for name in texts if name not in addresses], _TITLE_NAMES)
    own = _first(addresses, _ADDRESS_NAMES) if is_row else None
    address = fields.pop(own) if own else record["url"]
    return ShownRecord(
        title=fields.pop(title) if title else address,
        address=address,
        others=fields,
        changed_at=record["changed_at"],
        listed_on=record["url"] if own else None,
    )


def _first(names: list[str], preferred: Sequence[str]) -> str | None:
    """Returns the first of the names that is preferred, or else the first of all."""
    candidates = [name for name in names if name.lower() in preferred] or names
    return candidates[0] if candidates else None
