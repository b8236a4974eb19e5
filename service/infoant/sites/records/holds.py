"""The changes to a record that are held back until its crawl ends.

One page cannot show whether a price is gone or the whole site is broken, nor whether a row was
removed or has moved to the next page. Meanwhile the record stays as it was, and its page is not
taken for unchanged. judging.py decides.
"""

import json
from enum import StrEnum
from typing import NamedTuple


class Change(StrEnum):
    """What a crawl has seen of a record. The values are stored."""

    FIELDS = "fields"  # It has lost a field, or its first field has changed.
    REFUSED = "refused"  # Its page gives fields that cannot be its own.
    REMOVED = "removed"  # Its page is gone, and the crawl has found no link to it.
    BROKEN = "broken"  # Its page is gone, though the site still links or redirects to it.
    MISSING = "missing"  # Its list's page no longer has it.
    NAMESAKE = "namesake"  # It is a new row, and may be one that has moved here with new values.
    MOVED = "moved"  # Its page redirects for good.
    REDIRECTED = "redirected"  # Its page redirects for the time being.
    VARIANT = "variant"  # Its page names another as canonical, whose record differed at the time.


REMOVALS = frozenset({Change.REMOVED, Change.BROKEN})


class Hold(NamedTuple):
    """A held change, as the column `held` stores it."""

    change: Change
    profile: str = ""
    fields: str = ""  # the new ones, as JSON
    lost: list[str] | None = None  # the names of those that no longer have a value
    target: str = ""  # the hash of the address that its page redirects to, or names

    def packed(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    @classmethod
    def unpacked(cls, held: str) -> "Hold":
        change, *others = json.loads(held)
        return cls(Change(change), *others)
