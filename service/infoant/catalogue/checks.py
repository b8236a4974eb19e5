"""Makes sure that a database is ready for a job, before the job is accepted.

Each check is a step for `Catalogue.try_once`. It looks before it makes anything, so that a
refusal leaves no table behind.
"""

from contextlib import suppress
from functools import partial

from sqlalchemy import false, insert, select, update
from sqlalchemy.exc import DBAPIError

from infoant import events
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import NoCatalogue, VideosUnusable, WrongType, is_transient
from infoant.catalogue.schema import find_catalogue
from infoant.catalogue.tables import receipt
from infoant.errors import DatabaseUnusable

NOT_FOR_VIDEOS = "it cannot be used for videoId"

_NO_VIDEO_TABLE = "it has no table video; run `infoant migrate`"
_PROBE_SECONDS = 5
_TRIAL_WRITES = (
    insert(receipt).from_select(receipt.c.keys(), select(receipt).where(false())),
    update(receipt).where(false()).values(outcomes=""),
)


def check_catalogue(
    catalogue: Catalogue, *, migrate: bool, create: bool = True, writable: bool = True
) -> None:
    with catalogue.database.read() as connection:
        version, migrations = find_catalogue(connection, catalogue.layout)
    if version != migrations.head:
        if not (version or (migrate and create)):
            kind = DatabaseUnusable if create else NoCatalogue
            raise kind("it has no catalogue; run `infoant migrate`")
        if not migrate:
            raise DatabaseUnusable(f"its schema is at version {version}; run `infoant migrate`")
        if migrations.upgrade(catalogue.database):
            events.db_migrated(database=catalogue.target, version=migrations.head)
        catalogue.maintenance_due_at = 0
    catalogue.is_current = True
    if writable:
        catalogue.database.try_writing(*_TRIAL_WRITES)


def make_current(catalogue: Catalogue, *, migrate: bool) -> None:
    """For a job that an earlier release accepted. Its own statements will report any fault."""
    if not catalogue.is_current:
        with suppress(DatabaseUnusable):
            catalogue.try_once(partial(check_catalogue, migrate=migrate, writable=False))


def may_write(catalogue: Catalogue) -> bool:
    """False for a login that may only read, and for a database that has only videos."""
    with suppress(DatabaseUnusable):
        catalogue.try_once(partial(check_catalogue, migrate=False), _PROBE_SECONDS)
        return True
    return False


def check_videos(catalogue: Catalogue, *, migrate: bool) -> None:
    is_there = look_at_videos(catalogue)
    if not (is_there or migrate):
        raise DatabaseUnusable(_NO_VIDEO_TABLE)
    if not catalogue.videos.mapping:
        check_catalogue(catalogue, migrate=migrate)
    if not is_there:
        with catalogue.database.write() as connection:
            catalogue.videos.extend(connection)


def check_for_any_job(catalogue: Catalogue, *, migrate: bool) -> str:
    """Gives what keeps video jobs out, where the master's table was never prepared for them."""
    try:
        is_there = look_at_videos(catalogue)
    except VideosUnusable as refusal:
        if catalogue.videos.mapping or isinstance(refusal, WrongType):
            problems = (_catalogue_problem(catalogue), f"{NOT_FOR_VIDEOS}: {refusal}")
            raise DatabaseUnusable("; and ".join(filter(None, problems))) from None
        check_catalogue(catalogue, migrate=migrate)
        return str(refusal)
    try:
        check_catalogue(catalogue, migrate=migrate)
    except (DatabaseUnusable, DBAPIError) as refusal:
        if catalogue.videos.mapping:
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
