"""The page that shows what a form would delete. The deletion is tied to what it showed.

The page sends the same form again, with the digest of the matches in the field `shown`. Its buttons
for other pages add the field `page`, and the button that confirms does not.
"""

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
    digest: str  # of their hashes
    # Returns the `infohash`, `name` and `matched_file` of the torrents with some of those ids.
    read: Callable[[Sequence[int]], Sequence[Mapping[str, Any]]]
    subject: str  # what selects them, in words
    button: str
    cancel: str  # the address to go back to, or "" to send the form back with the field `cancel`
    warnings: Sequence[str] = ()

    @property
    def was_shown(self) -> bool:
        """Whether this request comes from a preview, rather than from the first form."""
        return "shown" in request.form

    @property
    def is_confirmed(self) -> bool:
        """Whether the visitor has been shown exactly these torrents, and said to go on."""
        return request.form.get("shown") == self.digest and "page" not in request.form

    def page(self) -> Reply:
        paging = Paging.asked(_PAGE_SIZE)
        has_changed = self.was_shown and request.form["shown"] != self.digest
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
            fields=fields | {"shown": self.digest},
        )
        return page, 200
