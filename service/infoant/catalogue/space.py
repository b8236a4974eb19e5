"""Gives an SQLite catalogue's free space back to the file system. Servers reuse theirs."""

import sqlite3
import time
from contextlib import closing

from sqlalchemy import Connection

from infoant.catalogue.catalogue import Catalogue
from infoant.core.errors import InfoantError

# Writers wait while a file is rewritten, so a larger one is rewritten only once. That sets it up
# to shrink in small steps from then on, though those free less.
_LARGEST_REWRITTEN = 2**30
_INCREMENTAL = 2  # a value of PRAGMA auto_vacuum
_PAGES_IN_A_STEP = 2000
_PATIENCE_SECONDS = 60
_MERGE_INDEX = "INSERT INTO {index} ({index}, rank) VALUES ('merge', {pages})"


def give_space_back(catalogue: Catalogue) -> None:
    """Shrinks the file after torrents were deleted, also beside a service. Raises InfoantError."""
    if not catalogue.database.is_sqlite:
        return
    merge_text_index(catalogue, "infoant_fts")
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    with closing(catalogue.database.engine.raw_connection()) as pooled:
        while True:
            try:
                _shrink(pooled.driver_connection)  # type: ignore[arg-type]
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > give_up_at:
                    problem = f"the torrents are deleted, but the file has not shrunk: {error}"
                    raise InfoantError(problem) from None
                time.sleep(0.1)


def merge_text_index(catalogue: Catalogue, index: str) -> None:
    """Merges the parts of an SQLite text index, in steps. Until then they keep deleted rows."""
    # A negative number of pages starts the merge.
    catalogue.write(lambda db: _merge_index(db, index, -_PAGES_IN_A_STEP))
    while catalogue.write(lambda db: _merge_index(db, index, _PAGES_IN_A_STEP)):
        pass


def _merge_index(connection: Connection, index: str, pages: int) -> bool:
    """Merges some of the text index, and returns whether there was anything left to merge."""
    changes = "SELECT total_changes()"
    before: int = connection.exec_driver_sql(changes).scalar_one()
    connection.exec_driver_sql(_MERGE_INDEX.format(index=index, pages=pages))
    # SQLite's manual says that a merge which did any work changes at least two rows.
    return bool(connection.exec_driver_sql(changes).scalar_one() - before >= 2)


def _shrink(file: sqlite3.Connection) -> None:
    def pragma(name: str) -> int:
        return int(file.execute(f"PRAGMA {name}").fetchone()[0])

    in_use = (pragma("page_count") - pragma("freelist_count")) * pragma("page_size")
    if in_use > _LARGEST_REWRITTEN and pragma("auto_vacuum") == _INCREMENTAL:
        while pragma("freelist_count"):
            file.execute(f"PRAGMA incremental_vacuum({_PAGES_IN_A_STEP})").fetchall()
            time.sleep(0.01)  # for other writers to get their turn
    else:
        if in_use > _LARGEST_REWRITTEN:
            file.execute(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
        file.execute("VACUUM")
    # The file is cut only when the log is written back. Readers may put that off.
    pragma("wal_checkpoint(TRUNCATE)")
