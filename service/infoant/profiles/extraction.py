"""The outcomes of reading a page: its fields, or the field that did not match."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from infoant.core import events
from infoant.core.errors import InfoantError
from infoant.jobs.work import Item, Outcome, Result


class Extraction(NamedTuple):
    """The fields that were read from a page, and what read them."""

    profile: str  # "name/version", or "markup/syntax"
    fields: dict[str, Any]  # None where an optional field did not match
    problems: Mapping[str, str] = {}  # why each such field did not, where that is a fault
    uploaded_at: datetime | None = None  # `upload_date` with its time, for a column that has one


class Mismatch(InfoantError):
    """A required field could not be read from a page."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause


class NoRows(Mismatch):
    """A list's page has no rows. The list may be empty, or its profile may no longer fit."""


def mismatched(item: Item, mismatch: Mismatch, outcome: Outcome = Outcome.PARSE_ERROR) -> Result:
    """Logs a mismatch, and returns it as the item's result."""
    events.match_failed(item=item.text, field=mismatch.field, cause=mismatch.cause)
    return Result(item, outcome, str(mismatch))


def as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False, default=str)
