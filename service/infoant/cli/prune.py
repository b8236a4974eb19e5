"""`infoant prune`: deletes the torrents that words and filters select."""

from contextlib import closing
from typing import Any

import click

from infoant.api.pruning import PRUNE_FILTERS, PruneRequest, Pruning
from infoant.catalogue.space import give_space_back
from infoant.catalogue.target import Target
from infoant.cli.common import (
    catalogue_pools,
    confirm,
    db_option,
    json_option,
    open_catalogue,
    quiet_settings,
    yes_option,
)
from infoant.cli.filters import TakesMinusWords
from infoant.cli.options import model_options, option_name
from infoant.cli.output import note_some, print_json, progress_bar
from infoant.core.text import counted
from infoant.server.bootstrap import console_target
from infoant.torrents.storage.reads import count_torrents

_MATCHES_SHOWN = 20


@click.command("prune", cls=TakesMinusWords)
@click.argument("words", nargs=-1)
@model_options(PruneRequest, PRUNE_FILTERS)
@yes_option
@db_option
@json_option
def command(
    words: tuple[str, ...], yes: bool, target: Target, as_json: bool, **filters: Any
) -> None:
    """Delete the torrents that `search` finds by WORDS and the filters.

    It shows what matches, and asks. It leaves no block, so a later job may store them again.
    """
    request = PruneRequest.read({"query": " ".join(words), **filters}, option_name)
    settings = quiet_settings()
    with open_catalogue(settings, target, writable=True) as catalogue:
        pruning = Pruning(catalogue, request)
        with progress_bar("Looking", pruning.last_id) as advance_to:
            pruning.look(advance_to)
        matches = len(pruning.ids)
        shown = pruning.describe(pruning.ids[:_MATCHES_SHOWN])
        note_some([f"{each['infohash']}  {each['name']}" for each in shown], matches)
        if matches and not yes:
            total = counted(catalogue.read(count_torrents), "torrent")
            confirm(f"Delete {matches:,} of the {total} in {target}?")
        with (
            closing(catalogue_pools(settings, own=[console_target(settings)])) as catalogues,
            progress_bar("Deleting", matches) as advance_to,
        ):
            deleted = pruning.delete(catalogues, advance_to)
        if deleted:
            give_space_back(catalogue)
    if as_json:
        print_json({"matched": matches, "deleted": deleted})
    else:
        others = f" The other {matches - deleted:,} no longer matched." * (deleted < matches)
        click.echo(f"Deleted {counted(deleted, 'torrent')}.{others}")
