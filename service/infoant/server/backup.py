"""Saves a data folder's ledgers and embedded catalogues as they all stood at one moment.

A ledger that is ahead of its catalogue would never store the hashes in between, and one that is
behind would count them again. So the ledgers are locked while a snapshot of every file is begun.
The copies are then made from those snapshots, and the service goes on meanwhile.
"""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from infoant.catalogue.engines import embedded_paths
from infoant.core.errors import InfoantError, UsageError
from infoant.core.files import make_private_file, make_private_folder, replacing
from infoant.server.paths import Paths
from infoant.server.secret_key import MISSING_KEY_NOTE

_LOCK_SECONDS = 60
_NOTE = """\
The secret key is not in this backup, since it opens the passwords and addresses in the ledger.
Before you start infoant on this folder, copy secret.key here from the data folder that was backed
up, or set the same INFOANT_SECRET_KEY.
"""


def back_up(data_dir: Path, folder: Path) -> list[Path]:
    """Returns the files that it has saved, relative to `folder`, which must be new or empty."""
    if not (_ledgers(data_dir) or _catalogues(data_dir)):
        problem = f"{data_dir} has no ledger and no catalogue"
        raise InfoantError(f"{problem}; is INFOANT_DATA_DIR that of the service?")
    try:
        make_private_folder(folder)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty; give each backup a folder of its own")
        # A backup that fails leaves nothing that could be taken for a whole one.
        with tempfile.TemporaryDirectory(prefix=".part-", dir=folder) as draft:
            saved = _save(data_dir, Path(draft))
            for entry in sorted(Path(draft).iterdir()):
                shutil.move(entry, folder)
    except OSError as error:
        name = error.filename or folder
        raise InfoantError(f"nothing was saved: {name}: {error.strerror}") from None
    return saved


def _save(data_dir: Path, folder: Path) -> list[Path]:
    """Copies the files into `folder`, and returns their paths within it."""
    with ExitStack() as snapshots:
        with ExitStack() as locks:
            ledgers = _ledgers(data_dir)
            for path in ledgers:
                locks.enter_context(closing(_begin(path, writing=True)))
            sources = {
                path: snapshots.enter_context(closing(_begin(path, writing=False)))
                for path in [*ledgers, *_catalogues(data_dir)]
            }
            bookmarks = {
                path: path.read_bytes() for path in data_dir.glob("commands/*/follow.json")
            }
        for path, source in sources.items():
            _copy(path, source, _new_file(folder / path.relative_to(data_dir)))
    for path, content in bookmarks.items():
        with replacing(_new_file(folder / path.relative_to(data_dir))) as file:
            file.write(content)
    (folder / MISSING_KEY_NOTE).write_text(_NOTE, encoding="utf-8")
    return [path.relative_to(data_dir) for path in [*sources, *bookmarks]]


def _ledgers(data_dir: Path) -> list[Path]:
    """The service's, and those that `crawl --follow` and `harvest` keep."""
    name = Paths.within(data_dir).ledger.name
    return [*data_dir.glob(name), *sorted(data_dir.glob(f"commands/*/{name}"))]


def _catalogues(data_dir: Path) -> list[Path]:
    return embedded_paths(Paths.within(data_dir).catalogues)


def _begin(path: Path, *, writing: bool) -> sqlite3.Connection:
    """A connection with a transaction that holds the write lock, or else a snapshot."""
    try:
        connection = sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error as error:
        raise InfoantError(f"nothing was saved: cannot read {path}: {error}") from None
    return connection


def _copy(path: Path, source: sqlite3.Connection, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise InfoantError(f"nothing was saved: cannot copy {path}: {error}") from None


def _new_file(path: Path) -> Path:
    make_private_folder(path.parent)
    make_private_file(path)
    return path
