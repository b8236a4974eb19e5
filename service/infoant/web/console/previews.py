"""The page that shows what a form would delete. The deletion is tied to what it showed."""

import hashlib
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flask import render_template, request

from infoant.web.console.forms import Reply
from infoant.web.console.paging import Paging

_PAGE_SIZE = 50
_OWN_FIELDS = ("token", "form_id", "shown", "page")


@dataclass(frozen=True)
class Preview:
    """The torrents that the form in this request would delete."""

    ids: Sequence[int]
    # Returns the `infohash`, `name` and `matched_file` of the torrents with some of those ids.
    read: Callable[[Sequence[int]], Sequence[Mapping[str, Any]]]
    subject: str  # what selects them, in words
    button: str
    cancel: str  # the address to go back to
    warnings: Sequence[str] = ()

    @property
    def is_confirmed(self) -> bool:
        """Whether the visitor has been shown exactly these torrents, and said to go on."""
        return request.form.get("shown") == self._digest and "page" not in request.form

    def page(self) -> Reply:
        paging = Paging.asked(_PAGE_SIZE)
        has_changed = request.form.get("shown", self._digest) != self._digest
        if has_changed:
            paging = paging._replace(number=1)
        end = paging.offset + paging.size
        fields = {name: value for name, value in request.form.items() if name not in _OWN_FIELDS}
        page = render_template(
            "preview.html",
            preview=self,
            torrents=self.read(self.ids[paging.offset : end]),
            paging=paging,
            more=end < len(self.ids),
            has_changed=has_changed,
            fields=fields | {"shown": self._digest},
        )
        return page, 200

    @property
    def _digest(self) -> str:
        return hashlib.sha256(array("q", sorted(self.ids))).hexdigest()[:24]
