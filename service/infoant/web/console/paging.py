"""Links to the pages before and after this one."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from flask import request

_LAST = 1_000_000


class Paging(NamedTuple):
    """One page of a list. The first has the number 1."""

    number: int
    size: int
    pinned: Mapping[str, object] = {}  # parameters that keep the other pages to this same list

    @classmethod
    def asked(cls, size: int, **pinned: object) -> "Paging":
        """Returns the page that the request's parameter `page` asks for."""
        return cls(min(max(request.values.get("page", 1, int), 1), _LAST), size, pinned)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def query(self, number: int) -> str:
        """Returns the current query string, changed to ask for another page."""
        return "?" + urlencode({**request.args, **self.pinned, "page": number})
