"""`infoant reclassify`: applies the current rules to stored torrents."""

import sys
from collections import Counter

import click

from infoant.catalogue.target import Target
from infoant.cli.common import (
    confirm,
    db_option,
    finish_releases,
    json_option,
    open_catalogue,
    quiet_settings,
    yes_option,
)
from infoant.cli.output import note_some, print_json, progress_bar
from infoant.core.errors import InfoantError
from infoant.core.text import counted
from infoant.torrents.reclassify import Deletions, Reclassifier
from infoant.torrents.rules import load_rules
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.storage.stored import last_id


@click.command("reclassify")
@yes_option
@db_option
@json_option
def command(yes: bool, target: Target, as_json: bool) -> None:
    """Apply the rules again to what is stored, without fetching.

    It shows what it would delete, and asks. If it is interrupted, run it again: it goes on where it
    stopped.
    """
    settings = quiet_settings()
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    totals: Counter[str] = Counter(seen=0, changed=0, deleted=0)
    with open_catalogue(settings, target, writable=True) as catalogue:
        with progress_bar("Looking", catalogue.read(last_id)) as advance_to:
            deletions = reclassifier.preview(catalogue, advance_to)
        note_some(deletions.refused, deletions.torrents, heading="Refused by the rules:")
        note_some(deletions.advertising, deletions.files, heading="Files that are advertising:")
        if deletions.ids and not yes:
            _confirm(deletions, target)
        with progress_bar("Reclassifying", catalogue.read(last_id)) as advance_to:
            for after_id, counts in reclassifier.reclassify(
                catalogue, None if yes else deletions.ids
            ):
                totals.update(counts)
                advance_to(after_id)
        finish_releases(catalogue)
    left = totals.pop("left", 0)
    if as_json:
        print_json(totals)
    else:
        seen, changed, deleted = totals.values()
        click.echo(
            f"{counted(seen, 'torrent')}: {changed:,} changed, {deleted:,} deleted as refused"
        )
    if left:
        what = f"{counted(left, 'torrent')} that came after the preview would lose rows too"
        raise InfoantError(f"{what}, and stayed unchanged; run it again")


def _confirm(deletions: Deletions, target: Target) -> None:
    torrents = counted(deletions.torrents, "torrent")
    files = counted(deletions.files, "file")
    what = f"{torrents} and the rows of {files}"
    if not sys.stdin.isatty():
        raise InfoantError(f"nothing was changed: it would delete {what}; to go ahead, give --yes")
    confirm(f"Delete {what} from {target}?")
