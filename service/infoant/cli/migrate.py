"""`infoant migrate`: brings a catalogue's schema and its derived data up to date."""

from functools import partial

import click

from infoant.catalogue.backfills import catch_up, run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.engines import dialect_of
from infoant.catalogue.layout import Layout
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.script import migration_script
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, finish_releases, open_catalogue, quiet_settings
from infoant.cli.output import progress_bar
from infoant.core.errors import DatabaseUnusable
from infoant.sites.records.backfills import page_backfills
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import load_rules
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.storage.stored import last_id
from infoant.videos.checks import look_at_videos
from infoant.videos.finder import Videos
from infoant.videos.table import video


@click.command("migrate")
@db_option
@click.option("--sql", is_flag=True, help="Print the statements for a DBA, and connect to nothing.")
@click.option(
    "--since",
    type=click.Choice(MIGRATIONS.versions),
    help="With --sql: the version now in infoant_version.  [default: no catalogue yet]",
)
@click.option("--no-video", is_flag=True, help="Neither make nor alter the table of videos.")
def command(target: Target, sql: bool, since: str | None, no_video: bool) -> None:
    """Make a catalogue's tables, or bring them up to date."""
    settings = quiet_settings()
    if sql:
        layout = Layout.of(target, settings)
        dialect = dialect_of(target, layout)
        optional = [] if since or no_video or settings.video else [video]
        click.echo(migration_script(dialect, layout, since, optional), nl=False)
        return
    if since:
        raise click.UsageError("--since goes with --sql")
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    settings = settings.with_flags(auto_migrate=True)
    with open_catalogue(settings, target, writable=True, create=True) as catalogue:
        with progress_bar("Backfilling", catalogue.read(last_id)) as advance_to:
            for page in run_backfills(catalogue, reclassifier.backfills):
                advance_to(page.after_id)
        catch_up(catalogue, page_backfills(catalogue))
        finish_releases(catalogue)
        click.echo(f"{target} is at schema version {MIGRATIONS.head}")
        try:
            if not no_video:
                catalogue.try_once(
                    partial(_prepare_videos, Videos(catalogue.layout, settings.video))
                )
        except DatabaseUnusable as refusal:
            raise DatabaseUnusable(f"{refusal}. To leave it alone, give --no-video.") from None


def _prepare_videos(videos: Videos, catalogue: Catalogue) -> None:
    """Makes the table of videos or adds its missing columns, and then checks it."""
    with catalogue.database.write() as connection:
        table, added = videos.extend(connection)
    if added:
        click.echo(f"Added to the table {table}: {', '.join(added)}")
    look_at_videos(catalogue, videos)
