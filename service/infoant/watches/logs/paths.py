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


def files_directly_in(folder: Path) -> dict[str, Stamp]:
    """Returns the stamp of each file in a folder, or nothing if that cannot be read."""
    with suppress(OSError), os.scandir(folder) as entries:
        return {each.path: stamp for each in entries if (stamp := stamp_of(each.path))}
    return {}


def may_be_rotated(path: str, original: str) -> bool:
    """Returns whether both names have one stem, as `log-20240531.txt` and `log.txt.1` have."""
    stem = Path(original).name.partition(".")[0]
    return bool(re.match(rf"{re.escape(stem)}[._-]", Path(path).name))


def may_be_copy(path: str, original: str) -> bool:
    """Returns whether the name is the original's with more at the end, or before the extension."""
    root, extension = os.path.splitext(original)  # noqa: PTH122
    added = rf"{re.escape(root)}(?:{re.escape(extension)}[._-].+|[._-].+{re.escape(extension)}.*)"
    return path.startswith(root) and bool(re.fullmatch(added, path))


def is_surely_rotated(path: str, original: str) -> bool:
    """Returns whether the name is the original's with a number or a date at the end."""
    return path.startswith(original) and bool(_NUMBERED.fullmatch(path, len(original)))
