"""`infoant migrate`"""

import click

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import look_at_videos
from infoant.catalogue.engines import dialect_of
from infoant.catalogue.layout import Layout
from infoant.catalogue.page_backfill import update_old_pages
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.script import migration_script
from infoant.catalogue.stored import last_id
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, finish_releases, open_catalogue, quiet_settings
from infoant.cli.output import progress_bar
from infoant.errors import DatabaseUnusable
from infoant.rules import load_rules
from infoant.torrents.archive import open_archive
from infoant.torrents.reclassify import Reclassifier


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
        videos = not (since or no_video or settings.video)
        click.echo(migration_script(dialect, layout, since, videos=videos), nl=False)
        return
    if since:
        raise click.UsageError("--since goes with --sql")
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    settings = settings.with_flags(auto_migrate=True)
    with open_catalogue(settings, target, writable=True, create=True) as catalogue:
        with progress_bar("Backfilling", catalogue.read(last_id)) as advance_to:
            for place, _ in reclassifier.backfill(catalogue):
                advance_to(place.after_id)
            while update_old_pages(catalogue):
                pass
        finish_releases(catalogue)
        click.echo(f"{target} is at schema version {MIGRATIONS.head}")
        try:
            if not no_video:
                catalogue.try_once(_prepare_videos)
        except DatabaseUnusable as refusal:
            raise DatabaseUnusable(f"{refusal}. To leave it alone, give --no-video.") from None


def _prepare_videos(catalogue: Catalogue) -> None:
    with catalogue.database.write() as connection:
        table, added = catalogue.videos.extend(connection)
    if added:
        click.echo(f"Added to the table {table}: {', '.join(added)}")
    look_at_videos(catalogue)
