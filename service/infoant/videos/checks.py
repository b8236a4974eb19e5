"""Makes sure that a database is ready for video jobs. Each check is a step for `try_once`."""

from collections.abc import Callable
from functools import partial

from sqlalchemy.exc import DBAPIError

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import check_catalogue
from infoant.catalogue.errors import (
    OnlyForTorrents,
    Upgrading,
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
from infoant.videos.finder import Videos
from infoant.videos.table import FieldKinds

_NO_VIDEO_TABLE = "it has no table video; run `infoant migrate`"


class VideoTables:
    """Finds and checks each database's table of videos, by the operator's settings."""

    def __init__(
        self,
        settings: Settings,
        catalogues: Catalogues,
        profile_fields: Callable[[], FieldKinds] = dict,
    ) -> None:
        self._settings = settings
        self._catalogues = catalogues
        self._profile_fields = profile_fields

    def of(self, target: Target) -> Videos:
        """Returns the finder for a database's table of videos."""
        layout = Layout.of(target, self._settings)
        return Videos(layout, self._settings.video, self._profile_fields)

    def check(self, target: Target) -> Catalogue:
        """Makes sure that a video job could write there. Raises DatabaseUnusable within 10 s."""
        videos = self.of(target)
        step = partial(check_videos, videos=videos, migrate=self._settings.auto_migrate)
        return self._catalogues.check_with(target, step, must_exist=bool(videos.mapping))[0]

    def check_for_any_job(self, target: Target) -> str:
        """Checks a database as `Catalogues.check` does.

        Returns why video jobs cannot use it, or "".
        """
        step = partial(
            check_for_any_job, videos=self.of(target), migrate=self._settings.auto_migrate
        )
        return self._catalogues.check_with(target, step)[1]


def check_videos(catalogue: Catalogue, videos: Videos, *, migrate: bool) -> None:
    """Raises DatabaseUnusable unless a video job could write there. May make our own table."""
    is_there = look_at_videos(catalogue, videos)
    if not (is_there or migrate):
        raise DatabaseUnusable(_NO_VIDEO_TABLE)
    if not videos.mapping:
        check_catalogue(catalogue)
    if not is_there:
        with catalogue.database.write() as connection:
            videos.extend(connection)


def check_for_any_job(catalogue: Catalogue, videos: Videos, *, migrate: bool) -> str:
    """Checks a database for both torrent jobs and video jobs.

    If the master's table was simply never prepared for video jobs, it returns the reason, and
    otherwise "". Any other problem is raised.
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
        return str(refusal)
    try:
        check_catalogue(catalogue)
    except (DatabaseUnusable, DBAPIError) as refusal:
        if videos.mapping and not isinstance(refusal, Upgrading):
            cause = catalogue.describe(refusal)
            raise DatabaseUnusable(f"only video jobs can use it: {cause}") from None
        raise
    return "" if is_there or migrate else _NO_VIDEO_TABLE


def look_at_videos(catalogue: Catalogue, videos: Videos) -> bool:
    """Tries to read and write the table of videos. Raises VideosUnusable.

    Returns False if our own table has yet to be made.
    """
    try:
        with catalogue.database.read() as connection:
            rows = videos.open(connection)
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
    """Returns why the database cannot hold a catalogue, or ""."""
    try:
        with catalogue.database.read() as connection:
            find_catalogue(connection, catalogue.layout)
    except DatabaseUnusable as refusal:
        return str(refusal)
    return ""
