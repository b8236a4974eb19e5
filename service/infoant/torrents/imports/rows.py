"""A torrent as an index gives it, before the rules have seen it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from infoant.torrents.storage.rows import Release


@dataclass(slots=True)
class IndexRow:
    """What an index says of one torrent. Times are in Unix seconds."""

    number: int  # of its line or row
    infohash: str
    name: str
    total_size: int  # 0 if it is not known
    files: list[tuple[int, str, int]] = field(default_factory=list)  # position, path and size
    file_count: int = 0  # It may exceed `files`, and is 0 if it is not known.
    private: bool = False
    first_seen: float | None = None
    last_seen: float | None = None
    seeders: int | None = None
    leechers: int | None = None
    counted_at: float | None = None
    # Only our own export has the rest.
    infohash_v2: str | None = None
    hits: int = 0
    source: str = "import"
    verified: bool = False
    category: str | None = None
    subcategory: str | None = None
    labels: Sequence[str] = ()
    release: Release | None = None

    @property
    def is_our_export(self) -> bool:
        return self.category is not None


class BadRow(NamedTuple):
    """A line or a row that gives no torrent."""

    number: int
    problem: str


class Index(Protocol):
    """A source of rows: a file or a database."""

    name: str  # without any password
    unit: str  # what a row's number counts: "line" or "row"

    @property
    def length(self) -> int:
        """Its length in any unit, for a progress bar."""

    def rows(self) -> Iterator[IndexRow | BadRow]:
        """Yields the rows in their order. Raises InfoantError if the rest cannot be read."""

    def position(self) -> int:
        """Returns how much of `length` has been read."""

    def take_notes(self) -> list[str]:
        """Returns what else the user should know about the rows so far."""
