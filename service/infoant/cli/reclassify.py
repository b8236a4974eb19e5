"""`infoant reclassify`: applies the current rules to stored torrents."""

import sys
from collections import Counter

import click

from infoant.catalogue.catalogue import Catalogue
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
from infoant.cli.output import note_some, plain, print_json, progress_bar
from infoant.core.errors import InfoantError
from infoant.core.text import counted
from infoant.torrents.reclassify import Preview, Reclassifier
from infoant.torrents.rules import load_rules
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.storage.stored import last_id


@click.command("reclassify")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@yes_option
@db_option
@json_option
def command(dry_run: bool, yes: bool, target: Target, as_json: bool) -> None:
    """Apply the rules again to what is stored, without fetching.

    It shows what it would delete, and asks. If it is interrupted, run it again: it goes on where it
    stopped.
    """
    settings = quiet_settings()
    reclassifier = Reclassifier(load_rules(settings.rules), open_archive(settings))
    totals: Counter[str] = Counter(seen=0, changed=0, deleted=0)
    with open_catalogue(settings, target, writable=not dry_run) as catalogue:
        if dry_run:
            _dry_run(reclassifier, catalogue, as_json=as_json)
            return
        with progress_bar("Looking", catalogue.read(last_id)) as advance_to:
            preview = reclassifier.preview(catalogue, advance_to)
        note_some(
            preview.refused,
            preview.torrents,
            heading="Refused by the rules, or skipped by a label:",
        )
        note_some(preview.advertising, preview.files, heading="Files that are advertising:")
        if preview.ids and not yes:
            _confirm(preview, target)
        with progress_bar("Reclassifying", catalogue.read(last_id)) as advance_to:
            for after_id, counts in reclassifier.reclassify(
                catalogue, None if yes else preview.ids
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


def _dry_run(reclassifier: Reclassifier, catalogue: Catalogue, *, as_json: bool) -> None:
    """Prints every change that the rules would make, and their number."""
    show = None if as_json else lambda line: click.echo(plain(line))
    preview = reclassifier.preview(catalogue, lambda _: None, show)
    if as_json:
        print_json({"seen": preview.seen, "changed": preview.changed, "deleted": preview.torrents})
        return
    would = f"{preview.changed:,} would change, {preview.torrents:,} would be deleted"
    click.echo(f"{counted(preview.seen, 'torrent')}: {would}")


def _confirm(preview: Preview, target: Target) -> None:
    torrents = counted(preview.torrents, "torrent")
    files = counted(preview.files, "file")
    what = f"{torrents} and the rows of {files}"
    if not sys.stdin.isatty():
        raise InfoantError(f"nothing was changed: it would delete {what}; to go ahead, give --yes")
    confirm(f"Delete {what} from {target}?")
