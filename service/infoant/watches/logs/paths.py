"""Finds the files that a path stands for, and those that rotation has made of them."""

import glob
import os
import re
import stat
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

_SEPARATORS = "._-"
_NUMBERED = re.compile(r"[._-]\d[\d._-]*(?:\.(?:gz|bz2|xz|zst))?")


class Stamp(NamedTuple):
    """A file's inode, size and time, one of which changes whenever the file does."""

    inode: int
    size: int
    modified_ns: int


def stamp_of(file: str | int) -> Stamp | None:
    """Returns the stamp of a path or a descriptor, or None if that is not a regular file."""
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
        if stat.S_ISREG(status.st_mode):
            return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)
    return None


def is_glob(source: str) -> bool:
    """Returns whether `source` is a pattern. A file that exists under that very name is not one."""
    return bool(re.search(r"[*?\[]", source)) and not os.path.lexists(source)


def files_in(source: str) -> dict[str, Stamp]:
    """Returns the stamp of each file that a path, a glob or a folder stands for.

    A folder includes those within it, but no hidden files. Raises OSError.
    """
    if is_glob(source):
        # This raises for a mistyped or unreadable folder, where glob would only find nothing.
        os.scandir(os.path.dirname(re.split(r"[*?\[]", source)[0]) or ".").close()  # noqa: PTH120
        paths = glob.glob(source, recursive=True)  # noqa: PTH207
    elif Path(source).is_dir():
        os.scandir(source).close()
        paths = glob.glob(f"{glob.escape(source)}/**", recursive=True)  # noqa: PTH207
    else:
        paths = [source]
    stamps = {path: stamp for path in sorted(paths) if (stamp := stamp_of(path))}
    first_names = {stamp: path for path, stamp in sorted(stamps.items(), key=_links_first)}
    return {path: stamp for path, stamp in stamps.items() if first_names[stamp] == path}


def _links_first(file: tuple[str, Stamp]) -> bool:
    """A sort key by which a link, such as `current`, gives way to the file that it points to."""
    return not Path(file[0]).is_symlink()


class Folder:
    """The files directly in a folder, found by name or by inode. An unreadable one has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamps: dict[str, Stamp] = {}
        with suppress(OSError), os.scandir(path) as entries:
            self._stamps = {each.path: stamp for each in entries if (stamp := stamp_of(each.path))}
        self._sorted = sorted(self._stamps)
        self._by_inode: dict[int, dict[str, Stamp]] = {}
        for name, stamp in self._stamps.items():
            self._by_inode.setdefault(stamp.inode, {})[name] = stamp

    def with_inode(self, inode: int) -> dict[str, Stamp]:
        return self._by_inode.get(inode, {})

    def starting_with(self, prefix: str) -> dict[str, Stamp]:
        first = bisect_left(self._sorted, prefix)
        last = bisect_left(self._sorted, prefix + "\U0010ffff")
        return {name: self._stamps[name] for name in self._sorted[first:last]}

    def with_stem(self, stem: str) -> dict[str, Stamp]:
        """Returns the files with this stem, as `log`, `log-20240531.txt` and `log.txt.1` have."""
        start = os.path.join(self._path, stem)  # noqa: PTH118
        found = {start: self._stamps[start]} if start in self._stamps else {}
        for separator in _SEPARATORS:
            found |= self.starting_with(start + separator)
        return found


def stem_of(path: str) -> str:
    """Returns a file's name up to its first dot."""
    return Path(path).name.partition(".")[0]


def originals_of(path: str) -> Iterator[tuple[str, str]]:
    """Yields the root and the extension of each name of which this one may be a copy.

    A copy has its original's name with more at the end, or with more before the extension.
    """
    start = len(path) - len(Path(path).name)
    gaps = [at for at in reversed(range(start, len(path))) if path[at] in _SEPARATORS]
    for at in gaps:
        yield os.path.splitext(path[:at])  # noqa: PTH122
    for at, dot in product(gaps, repeat=2):
        if at + 1 < dot and path[dot] == ".":
            ends = (end for end in (*gaps, len(path)) if end > dot)
            yield from (
                (path[:at], path[dot:end]) for end in ends if "." not in path[dot + 1 : end]
            )


def is_surely_rotated(path: str, original: str) -> bool:
    """Returns whether the name is the original's with a number or a date at the end."""
    return path.startswith(original) and bool(_NUMBERED.fullmatch(path, len(original)))
