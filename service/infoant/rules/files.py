"""A file as the rules see it."""

from typing import NamedTuple


class File(NamedTuple):
    position: int
    path: str
    size: int
    extension: str


def extension_of(path: str) -> str:
    _, dot, extension = path.rpartition(".")
    return extension.lower().rstrip() if dot and "/" not in extension else ""
