"""The headers of an HTTP reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_WANTED = re.compile(
    r"\n(content-[a-z]+|transfer-encoding|location|retry-after|set-cookie|etag|last-modified|date"
    r"|link):([^\r\n\0]*)",
    re.IGNORECASE,
)
# Repeats of these headers are joined. Of any other header, the last counts.
_JOINED_BY = {"content-encoding": ",", "link": ",", "set-cookie": "\n"}


class Headers(Mapping[str, str]):
    """Those of a reply's headers that are of use here, by their names in lower case.

    They are parsed when first needed, since a torrent's reply is only asked for ones that it lacks.
    """

    def __init__(self, lines: Sequence[bytes]) -> None:
        """A proxy's reply and interim replies may come first in `lines`, and are left out."""
        self._text = b"".join([b"\n", *lines]).decode("latin-1").rpartition("\nHTTP/")[2]
        self._lowered = self._text.lower()
        self._values: dict[str, str] | None = None

    @property
    def are_of_success(self) -> bool:
        """Whether the status line has a 2xx code."""
        return self._text.partition(" ")[2].startswith("2")

    def get(self, name: str, default: Any = None) -> Any:
        return self._parsed().get(name, default) if name in self._lowered else default

    def __getitem__(self, name: str) -> str:
        return self._parsed()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parsed())

    def __len__(self) -> int:
        return len(self._parsed())

    def _parsed(self) -> dict[str, str]:
        if self._values is None:
            values: dict[str, str] = {}
            for name, value in _WANTED.findall(self._text):
                name = name.lower()
                value = value.strip(" \t")
                is_repeat = name in _JOINED_BY and name in values
                values[name] = values[name] + _JOINED_BY[name] + value if is_repeat else value
            self._values = values
        return self._values
