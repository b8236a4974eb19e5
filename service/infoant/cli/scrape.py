"""`infoant scrape`: asks trackers for the numbers of seeders and leechers."""

from collections import Counter
from contextlib import closing

import click

from infoant.catalogue.tables import utc_now
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, open_catalogue, own_fetchers, quiet_settings
from infoant.cli.output import note, print_json, progress_bar
from infoant.core.errors import BadSetting
from infoant.core.text import counted
from infoant.net.fetcher import OwnRequests
from infoant.torrents.trackers.counts import count_public
from infoant.torrents.trackers.scraper import Scraper


@click.command("scrape")
@db_option
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Only so many: the newest and the most hit.",
)
@json_option
def command(target: Target, limit: int | None, as_json: bool) -> None:
    """Ask INFOANT_TRACKERS now how many seeders and leechers each torrent has."""
    settings = quiet_settings()
    totals = Counter(counted=0, alive=0, unknown=0)
    if not settings.trackers:
        raise BadSetting("INFOANT_TRACKERS", "is empty; name a tracker, like udp://host:6969")
    with (
        open_catalogue(settings, target, writable=True) as catalogue,
        own_fetchers(settings) as fetcher_for,
        closing(Scraper(settings, fetcher_for, OwnRequests())) as scraper,
    ):
        total = catalogue.read(count_public)
        total = min(total, limit or total)
        with progress_bar("Scraping", total) as advance_to:
            for batch in scraper.scrape(catalogue, utc_now(), total):
                alive = sum(each.seeders > 0 for each in batch if each)
                totals.update(counted=len(batch), alive=alive, unknown=batch.count(None))
                advance_to(totals["counted"])
    for tracker, cause in scraper.faults.items():
        note(f"{tracker} was left out: {cause}")
    if as_json:
        print_json({**totals, "faults": scraper.faults})
    else:
        line = f"{counted(totals['counted'], 'torrent')} counted; {totals['alive']:,} with seeders"
        click.echo(
            line + f"; {totals['unknown']:,} that no tracker knows" * bool(totals["unknown"])
        )
