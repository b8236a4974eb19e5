"""Decides whether the fields that a page gives are stored at once, held back or refused."""

import json
from collections.abc import Collection, Mapping

from infoant.core.text import shorten
from infoant.profiles.price_labels import is_price_field
from infoant.sites.records.batch import Record, RecordBatch, are_equal
from infoant.sites.records.holds import Change, Hold
from infoant.sites.records.pages import PageRecords

ACCEPT_IT = "crawl with full to accept it"


def apply_fields(batch: RecordBatch, record: Record, page: PageRecords, fields: str) -> str:
    """Gives a stored record the fields from its page. Returns why it refuses them, or ""."""
    if batch.crawl.is_full or are_equal(record.fields, fields):
        batch.accept(record, page.profile, fields)
        return ""
    old = json.loads(record.fields)
    new = json.loads(fields)
    lost = lost_fields(record.fields, fields, page.declared)
    first = next(iter(new))
    is_retitled = old.get(first) not in (None, new[first])
    others_lost = sorted(set(lost) - {first})
    if not (lost or is_retitled):
        batch.accept(record, page.profile, fields)
        return ""
    # A book may be called "Be Right Back", but then its other fields stay as they were.
    has_only_new_name = len(new) > 1 and new == old | {first: new[first]}
    is_error_page = page.looks_like_error and not (has_only_new_name and _is_complete(new))
    is_refused = is_error_page or (is_retitled and others_lost)
    batch.hold(
        record, Hold(Change.REFUSED if is_refused else Change.FIELDS, page.profile, fields, lost)
    )
    if not is_refused:
        return ""
    shown = repr(shorten(str(new[first]), 60))
    if not is_retitled:
        cause = f"{', '.join(lost)}: lost on a page that shows an error"
        return f"{cause}, so the record keeps its values; {ACCEPT_IT}"
    if others_lost:
        cause = f"{', '.join(others_lost)}: lost while {first} became {shown}"
        return f"{cause}, so the record keeps its values; {ACCEPT_IT}"
    return f"{first}: {shown} is from an error page, so the record keeps its values; {ACCEPT_IT}"


def lost_fields(before: str, after: str, declared: Collection[str]) -> list[str]:
    """Returns those of the profile's fields that had a value, and now have none."""
    old = json.loads(before)
    new = json.loads(after)
    return sorted(name for name in declared if has_value(old, name) and not has_value(new, name))


def has_value(fields: Mapping[str, object], name: str) -> bool:
    """Returns whether a field has a value. A shop whose prices are missing often shows 0.00."""
    value = fields.get(name)
    return value is not None and not (value == 0 and is_price_field(name))


def refusal_of_new(batch: RecordBatch, page: PageRecords, fields: str) -> str:
    """Returns why a page's first record is not stored, or ""."""
    if batch.crawl.is_full or not page.looks_like_error:
        return ""
    new = json.loads(fields)
    if _is_complete(new):
        return ""
    first, value = next(iter(new.items()))
    return f"{first}: {shorten(str(value), 60)!r} is from an error page; {ACCEPT_IT}"


def _is_complete(fields: dict[str, object]) -> bool:
    """Returns whether a record has all of several fields.

    Then it is believed even if its heading reads like an error, as a book's title may.
    """
    return len(fields) > 1 and all(has_value(fields, name) for name in fields)
