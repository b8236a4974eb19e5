"""Finds the files that a path stands for, and those that rotation has made of them."""

import glob
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_NUMBERED = re.compile(r"[._-]\d[\d._-]*(?:\.(?:gz|bz2|xz|zst))?")


class Stamp(NamedTuple):
    """Changes whenever a file does."""

    inode: int
    size: int
    modified_ns: int


def stamp_of(file: str | int) -> Stamp | None:
    """Of a path or a descriptor. None for what is not a regular file."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):  # noqa: PTH116
            return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)
    return None


def is_glob(source: str) -> bool:
    return bool(re.search(r"[*?\[]", source)) and not os.path.lexists(source)


def files_in(source: str) -> dict[str, Stamp]:
    """Of a file, a glob, or a folder and those within it, but for hidden files. Raises OSError."""
    if is_glob(source):
        # An error for a mistyped or unreadable folder, where glob would only find nothing.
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
    """A link such as `current` gives way to the file that it names."""
    return not Path(file[0]).is_symlink()


def files_directly_in(folder: Path) -> dict[str, Stamp]:
    with suppress(OSError), os.scandir(folder) as entries:
        return {each.path: stamp for each in entries if (stamp := stamp_of(each.path))}
    return {}


def may_be_rotated(path: str, original: str) -> bool:
    """As `log.txt.1`, `log-20240531.txt` and `log.txt.2.gz` are, from `log.txt` or `log.txt.1`."""
    stem = Path(original).name.partition(".")[0]
    return bool(re.match(rf"{re.escape(stem)}[._-]", Path(path).name))


def may_be_copy(path: str, original: str) -> bool:
    """Its name is the original's with more at the end, or before the extension."""
    root, extension = os.path.splitext(original)  # noqa: PTH122
    added = rf"{re.escape(root)}(?:{re.escape(extension)}[._-].+|[._-].+{re.escape(extension)}.*)"
    return path.startswith(root) and bool(re.fullmatch(added, path))


def is_surely_rotated(path: str, original: str) -> bool:
    return path.startswith(original) and bool(_NUMBERED.fullmatch(path, len(original)))
