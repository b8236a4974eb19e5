"""Locks on whole files, which the system frees when the last process that holds one ends."""

from pathlib import Path
from typing import BinaryIO

import portalocker


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The open file, which holds the lock until it is closed; None if another holds it."""
    file = path.open("ab")
    try:
        mode = portalocker.LOCK_SH if shared else portalocker.LOCK_EX
        portalocker.lock(file, mode | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        file.close()
        return None
    return file
