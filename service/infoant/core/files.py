"""Makes files and folders that only their owner may read, and replaces files atomically."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from infoant.core.system import make_private

_making_a_file = threading.Lock()


def make_private_folder(folder: Path) -> None:
    """Makes it and any missing parents with mode 0700. One that exists keeps its mode."""
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def make_private_file(path: Path) -> None:
    """Makes it empty, with mode 0600. One that exists is not even opened.

    Closing a file drops all of this process's locks on it, SQLite's too. So no thread returns
    from here, and goes on to lock the file, while another still has it open.
    """
    with _making_a_file, suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        make_private(path)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Gives a file to write, which replaces `path` only if the block ends without an error.

    The new file keeps the old one's mode and, where that is allowed, its owner. A device or a
    pipe is written directly. Raises OSError.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(mode=0o600 if path.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            _copy_rights(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_rights(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError):
        status = old.stat()
        with suppress(PermissionError, LookupError, AttributeError):  # Windows has no owners
            shutil.chown(new, status.st_uid, status.st_gid)
        with suppress(PermissionError):  # some shared folders keep no modes
            shutil.copymode(old, new)


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The open file, which holds the lock until it is closed; None if another holds it."""
    import portalocker  # it imports Redis, which commands that take no lock should not wait for

    file = path.open("ab")
    try:
        mode = portalocker.LOCK_SH if shared else portalocker.LOCK_EX
        portalocker.lock(file, mode | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        file.close()
        return None
    return file
