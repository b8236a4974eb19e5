"""`infoant reclassify`"""

from collections import Counter

import click

from infoant.catalogue.stored import last_id
from infoant.catalogue.target import Target
from infoant.cli.common import (
    db_option,
    finish_releases,
    json_option,
    open_catalogue,
    quiet_settings,
)
from infoant.cli.output import print_json, progress_bar
from infoant.rules import load_rules
from infoant.torrents.archive import open_archive
from infoant.torrents.reclassify import Reclassifier
from infoant.util.text import counted


@click.command("reclassify")
@db_option
@json_option
def command(target: Target, as_json: bool) -> None:
    """Apply the rules again to what is stored, without fetching.

    If it is interrupted, run it again: it goes on where it stopped.
    """
    settings = quiet_settings()
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    totals: Counter[str] = Counter(seen=0, changed=0, deleted=0)
    with open_catalogue(settings, target, writable=True) as catalogue:
        with progress_bar("Reclassifying", catalogue.read(last_id)) as advance_to:
            for place, counts in reclassifier.reclassify(catalogue):
                totals.update(counts)
                advance_to(place.after_id)
        finish_releases(catalogue)
    if as_json:
        print_json(totals)
    else:
        seen, changed, deleted = totals.values()
        click.echo(
            f"{counted(seen, 'torrent')}: {changed:,} changed, {deleted:,} deleted as refused"
        )
