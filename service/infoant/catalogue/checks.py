"""Makes sure that a database is ready for a job, before the job is accepted.

Each check is a step for `Catalogue.try_once`. It looks before it makes anything, so that a
refusal leaves no table behind.
"""

from contextlib import suppress
from functools import partial

from sqlalchemy import false, insert, select, update
from sqlalchemy.exc import DBAPIError

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import (
    OnlyForTorrents,
    Upgrading,
    VideosUnusable,
    WrongType,
    is_transient,
)
from infoant.catalogue.schema import find_catalogue
from infoant.catalogue.tables import receipt
from infoant.errors import DatabaseUnusable

CHECK_SECONDS = 8

_NO_VIDEO_TABLE = "it has no table video; run `infoant migrate`"
_PROBE_SECONDS = 5
_TRIAL_WRITES = (
    insert(receipt).from_select(receipt.c.keys(), select(receipt).where(false())),
    update(receipt).where(false()).values(outcomes=""),
)


def check_catalogue(
    catalogue: Catalogue,
    *,
    create: bool = True,
    writable: bool = True,
    seconds: float | None = CHECK_SECONDS,
) -> None:
    """`seconds` limits the wait for a migration."""
    catalogue.pass_gate(create=create, seconds=seconds)
    if writable:
        catalogue.database.try_writing(*_TRIAL_WRITES)


def may_write(catalogue: Catalogue) -> bool:
    """False for a login that may only read, and for a database that has only videos."""
    with suppress(DatabaseUnusable):
        catalogue.try_once(partial(check_catalogue, create=False), _PROBE_SECONDS)
        return True
    return False


def check_videos(catalogue: Catalogue, *, migrate: bool) -> None:
    is_there = look_at_videos(catalogue)
    if not (is_there or migrate):
        raise DatabaseUnusable(_NO_VIDEO_TABLE)
    if not catalogue.videos.mapping:
        check_catalogue(catalogue)
    if not is_there:
        with catalogue.database.write() as connection:
            catalogue.videos.extend(connection)


def check_for_any_job(catalogue: Catalogue, *, migrate: bool) -> str:
    """Gives what keeps video jobs out, where the master's table was never prepared for them."""
    if catalogue.gate.upgrade:  # first, so that a caller who must wait takes no connection
        check_catalogue(catalogue)
    try:
        is_there = look_at_videos(catalogue)
    except VideosUnusable as refusal:
        if catalogue.videos.mapping or isinstance(refusal, WrongType):
            cause = f"it cannot be used for videoId: {refusal}"
            if problem := _catalogue_problem(catalogue):
                raise DatabaseUnusable(f"{problem}; and {cause}") from None
            raise OnlyForTorrents(cause) from None
        check_catalogue(catalogue)
        return str(refusal)
    try:
        check_catalogue(catalogue)
    except (DatabaseUnusable, DBAPIError) as refusal:
        if catalogue.videos.mapping and not isinstance(refusal, Upgrading):
            cause = catalogue.describe(refusal)
            raise DatabaseUnusable(f"only video jobs can use it: {cause}") from None
        raise
    return "" if is_there or migrate else _NO_VIDEO_TABLE


def look_at_videos(catalogue: Catalogue) -> bool:
    """False where our own table has yet to be made. Raises VideosUnusable."""
    try:
        with catalogue.database.read() as connection:
            rows = catalogue.videos.open(connection)
        if rows:
            catalogue.database.try_writing(*rows.trials())
    except DBAPIError as error:
        if error.statement is None:  # it failed to connect, which is not about videos
            raise
        dialect = catalogue.database.engine.dialect.name
        kind = DatabaseUnusable if is_transient(error, dialect) else VideosUnusable
        raise kind(f"its table of videos fails: {catalogue.describe(error)}") from None
    return bool(rows)


def _catalogue_problem(catalogue: Catalogue) -> str:
    try:
        with catalogue.database.read() as connection:
            find_catalogue(connection, catalogue.layout)
    except DatabaseUnusable as refusal:
        return str(refusal)
    return ""
