"""A torrent as it is stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class FileRecord(NamedTuple):
    position: int
    raw_path: str
    path: str
    size: int


@dataclass(slots=True)
class TorrentRecord:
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


def raw_names(raw_name: str, files: Iterable[FileRecord]) -> Iterator[str]:
    """The texts in which keywords are looked for."""
    yield raw_name
    yield from (file.raw_path for file in files)
