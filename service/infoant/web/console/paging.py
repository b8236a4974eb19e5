"""Links to the pages before and after this one."""

from typing import NamedTuple
from urllib.parse import urlencode

from flask import request

_LAST = 1_000_000


class Paging(NamedTuple):
    number: int
    size: int

    @classmethod
    def asked(cls, size: int) -> "Paging":
        return cls(min(max(request.args.get("page", 1, int), 1), _LAST), size)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def query(self, number: int) -> str:
        return "?" + urlencode({**request.args, "page": number})
