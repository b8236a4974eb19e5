"""A torrent as it is stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple


class FileRecord(NamedTuple):
    """One row of `torrent_file`, without the torrent's id."""

    position: int
    raw_path: str
    path: str
    size: int


class RawFile(NamedTuple):
    """A file as its torrent gives it, or one row of `infoant_advert`."""

    position: int
    raw_path: str
    size: int


class Release(NamedTuple):
    """What a video torrent's name says of it."""

    kind: str
    title: str
    year: int | None = None
    season: int | None = None
    last_season: int | None = None  # as `season`, unless it has several
    episode: int | None = None
    last_episode: int | None = None
    air_date: date | None = None
    resolution: int | None = None
    anime: bool = False

    @property
    def summary(self) -> str:
        """The fields in words, such as `Sintel, series, season 1, episodes 2–3, 1080p`."""
        parts = (
            self.title,
            f"anime {self.kind}" if self.anime else self.kind,
            self.air_date or self.year,
            _numbered("season", self.season, self.last_season),
            _numbered("episode", self.episode, self.last_episode),
            self.resolution and f"{self.resolution}p",
        )
        return ", ".join(str(part) for part in parts if part)


def _numbered(noun: str, first: int | None, last: int | None) -> str:
    if first is None:
        return ""
    return f"{noun} {first}" if last in (first, None) else f"{noun}s {first}–{last}"


@dataclass(slots=True)
class TorrentRecord:
    """A new torrent's row, with its files and release fields."""

    infohash: str
    infohash_v2: str | None
    raw_name: str
    name: str
    category: str
    language: str
    total_size: int
    file_count: int
    private: bool
    source: str
    files: list[FileRecord]
    release: Release | None = None  # a video without one waits for the model
    labels: str | None = None  # as in the column
    subcategory: str | None = None
    adverts: Sequence[RawFile] = ()
    verified: bool = True


class History(NamedTuple):
    """The columns of a torrent's row that its metadata does not give."""

    hits: int
    first_seen: datetime
    last_seen: datetime
    seeders: int | None = None
    leechers: int | None = None
    counted_at: datetime | None = None
    counted_by: str | None = None


def raw_names(raw_name: str, *lists: Iterable[FileRecord | RawFile]) -> Iterator[str]:
    """The texts in which keywords are looked for: the name, and the paths in the lists of files."""
    yield raw_name
    yield from (file.raw_path for files in lists for file in files)
