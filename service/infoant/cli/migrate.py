"""`infoant migrate`"""

import click

from infoant.catalogue.engines import dialect_of
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.stored import last_id
from infoant.catalogue.target import Target
from infoant.catalogue.videos import video_table_sql
from infoant.cli.common import db_option, open_catalogue, quiet_settings
from infoant.cli.output import progress_bar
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
def command(target: Target, sql: bool, since: str | None) -> None:
    """Make a catalogue's tables, or bring them up to date."""
    if sql:
        click.echo(MIGRATIONS.as_sql(dialect_of(target), since), nl=False)
        if not since:
            click.echo(video_table_sql(dialect_of(target)), nl=False)
        return
    if since:
        raise click.UsageError("--since goes with --sql")
    settings = quiet_settings()
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    with (
        open_catalogue(settings, target, writable=True, create=True, migrate=True) as catalogue,
        progress_bar("Backfilling", catalogue.read(last_id)) as advance_to,
    ):
        catalogue.extend_video_table()
        for place, _ in reclassifier.backfill(catalogue):
            advance_to(place.after_id)
    click.echo(f"{target} is at schema version {MIGRATIONS.head}")
