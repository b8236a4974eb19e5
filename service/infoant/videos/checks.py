"""Makes sure that a database is ready for video jobs. Each check is a step for `try_once`."""

from functools import partial
from typing import NamedTuple

from sqlalchemy import false, select
from sqlalchemy.exc import DBAPIError

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import check_catalogue
from infoant.catalogue.errors import (
    OnlyForTorrents,
    SchemaOutdated,
    VideosUnusable,
    WrongType,
    is_transient,
)
from infoant.catalogue.layout import Layout
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.schema import find_catalogue
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable
from infoant.core.settings import Settings
from infoant.profiles.loading import ProfilesByMaster
from infoant.videos import origins
from infoant.videos.fields import profile_fields
from infoant.videos.finder import Videos
from infoant.videos.rights import not_updatable

_NO_VIDEO_TABLE = "it has no table video; run `infoant migrate`"


class Readiness(NamedTuple):
    """Why a database that takes some jobs cannot take others. It has one problem at most."""

    videos_problem: str = ""
    catalogue_problem: str = ""  # Torrents and site crawls need the catalogue.


class VideoTables:
    """Finds and checks each database's table of videos, by the settings of the master who asks."""

    def __init__(
        self, settings: Settings, catalogues: Catalogues, profiles: ProfilesByMaster
    ) -> None:
        self._settings = settings
        self._catalogues = catalogues
        self._profiles = profiles

    def of(self, target: Target, master: str = "") -> Videos:
        """Returns the finder for a database's table of videos."""
        layout = Layout.of(target, self._settings)
        mapping = self._settings.for_master(master).video
        return Videos(layout, mapping, partial(profile_fields, self._profiles.of(master)))

    def check(self, target: Target, master: str = "") -> Catalogue:
        """Makes sure that a video job could write there. Raises DatabaseUnusable within 10 s."""
        videos = self.of(target, master)
        step = partial(check_videos, videos=videos, migrate=self._settings.auto_migrate)
        return self._catalogues.check_with(target, step, must_exist=bool(videos.mapping))[0]

    def check_for_any_job(self, target: Target, master: str = "") -> Readiness:
        """Checks a database as `Catalogues.check` does, and for video jobs too."""
        videos = self.of(target, master)
        step = partial(check_for_any_job, videos=videos, migrate=self._settings.auto_migrate)
        return self._catalogues.check_with(target, step)[1]


def check_videos(catalogue: Catalogue, videos: Videos, *, migrate: bool) -> None:
    """Raises DatabaseUnusable unless a video job could write there. May make our own table."""
    is_there = look_at_videos(catalogue, videos)
    if not (is_there or migrate):
        raise DatabaseUnusable(_NO_VIDEO_TABLE)
    if not videos.mapping:
        check_catalogue(catalogue)
        catalogue.database.try_running(*origins.TRIAL_WRITES)
    if not is_there:
        with catalogue.database.write() as connection:
            videos.extend(connection)


def check_for_any_job(catalogue: Catalogue, videos: Videos, *, migrate: bool) -> Readiness:
    """Checks a database for both torrent jobs and video jobs.

    A table that was never prepared for video jobs is no error, and nor is a login that may use
    only the mapped table of videos. Any other problem is raised.
    """
    # This comes first, so that a caller who must wait for an upgrade takes no connection.
    if catalogue.gate.upgrade:
        check_catalogue(catalogue)
    try:
        is_there = look_at_videos(catalogue, videos)
    except VideosUnusable as refusal:
        if videos.mapping or isinstance(refusal, WrongType):
            cause = f"it cannot be used for videoId: {refusal}"
            problem = _catalogue_problem(catalogue)
            if problem:
                raise DatabaseUnusable(f"{problem}; and {cause}") from None
            raise OnlyForTorrents(cause) from None
        check_catalogue(catalogue)
        return Readiness(videos_problem=str(refusal))
    try:
        check_catalogue(catalogue)
    except (DatabaseUnusable, DBAPIError) as refusal:
        is_outage = is_transient(refusal, catalogue.database.engine.dialect.name)
        if not videos.mapping or (is_outage and not isinstance(refusal, SchemaOutdated)):
            raise
        return Readiness(catalogue_problem=catalogue.describe(refusal))
    try:
        if not videos.mapping:
            catalogue.database.try_running(*origins.TRIAL_WRITES)
    except DBAPIError as refusal:
        return Readiness(videos_problem=catalogue.describe(refusal))
    return Readiness(videos_problem="" if is_there or migrate else _NO_VIDEO_TABLE)


def look_at_videos(catalogue: Catalogue, videos: Videos) -> bool:
    """Makes sure that the table of videos may be read and written. Raises VideosUnusable.

    Returns False if our own table has yet to be made.
    """
    try:
        with catalogue.database.read() as connection:
            rows = videos.open(connection)
        if not rows:
            return False
        catalogue.database.try_running(select(rows.table).where(false()))
        columns = [each.column.name for each in rows.targets.values()]
        refused = not_updatable(catalogue.database, rows.table, columns)
    except DBAPIError as error:
        if error.statement is None:  # it failed to connect, which is not about videos
            raise
        dialect = catalogue.database.engine.dialect.name
        kind = DatabaseUnusable if is_transient(error, dialect) else VideosUnusable
        raise kind(f"its table of videos fails: {catalogue.describe(error)}") from None
    if refused:
        raise VideosUnusable(
            f"this login may not UPDATE {', '.join(refused)} in its table {rows.table.name}, or "
            "that is read-only"
        )
    return True


def _catalogue_problem(catalogue: Catalogue) -> str:
    """Returns why the database cannot hold a catalogue, or ""."""
    try:
        with catalogue.database.read() as connection:
            find_catalogue(connection, catalogue.layout)
    except DatabaseUnusable as refusal:
        return str(refusal)
    return ""
