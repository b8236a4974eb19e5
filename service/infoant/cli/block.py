"""`infoant block`: adds, lifts, lists and applies blocks."""

import getpass

import click

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.target import Target
from infoant.cli.common import (
    confirm,
    db_option,
    json_option,
    open_catalogue,
    own_fetchers,
    quiet_settings,
    yes_option,
)
from infoant.cli.hashes import Hashes
from infoant.cli.output import note, note_some, print_json, print_table, progress_bar
from infoant.core.errors import InfoantError, UsageError
from infoant.core.text import counted
from infoant.torrents.blocking import Blocking
from infoant.torrents.sources.archive import Archive, open_archive
from infoant.torrents.storage.blocks import list_blocks, read_keyword, symbols_warning

_MATCHES_SHOWN = 20


def _checked_keywords(_context: object, _option: object, given: tuple[str, ...]) -> list[str]:
    try:
        keywords = list(map(read_keyword, given))
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
    for warning in filter(None, map(symbols_warning, keywords)):
        note(warning)
    return keywords


@click.command("block")
@click.argument("sources", metavar="[HASH]...", nargs=-1)
@click.option(
    "--keyword",
    "-k",
    "keywords",
    multiple=True,
    metavar="WORDS",
    callback=_checked_keywords,
    help="A word or phrase in a name or path. May be repeated.",
)
@click.option("--remove", is_flag=True, help="Lift these blocks instead.")
@click.option("--apply", is_flag=True, help="Delete what the listed blocks match, as after a copy.")
@click.option("--list", "listing", is_flag=True, help="List the blocks, as with no arguments.")
@yes_option
@db_option
@json_option
def command(
    sources: tuple[str, ...],
    keywords: list[str],
    remove: bool,
    apply: bool,
    listing: bool,
    yes: bool,
    target: Target,
    as_json: bool,
) -> None:
    """Delete torrents from a catalogue, and keep them out.

    A HASH may also be a magnet link or a hash file.
    """
    changing = bool(sources or keywords)
    if apply:
        if changing or remove or listing:
            raise click.UsageError("--apply takes no hash, keyword, --remove or --list")
        _apply(target, ask=not yes, as_json=as_json)
        return
    if listing and changing:
        raise click.UsageError("--list takes no hash or keyword")
    if remove and not changing:
        raise click.UsageError("--remove needs a hash or a --keyword")
    settings = quiet_settings()
    with own_fetchers(quiet_settings()) as fetcher_for:
        hashes = list(Hashes(sources, fetcher_for))
    with open_catalogue(
        settings, target, writable=changing, create=changing and not remove
    ) as catalogue:
        if not changing:
            _list(catalogue, as_json)
            return
        blocking = Blocking(catalogue, hashes, keywords, added_by=f"{_user()} by command")
        if not blocking.last_id:
            note(f"{target} is new or empty. Is that the catalogue that you mean?")
        if remove:
            _lift(blocking, as_json)
            return
        what = f"{counted(len(hashes), 'hash', 'hashes')} and {counted(len(keywords), 'keyword')}"
        deleted = _add(blocking, open_archive(settings), f"Block {what} in {target}", ask=not yes)
    if as_json:
        print_json({"hashes": len(hashes), "keywords": len(keywords), "deleted": deleted})
    else:
        click.echo(f"Blocked {what}; deleted {counted(len(deleted), 'torrent')}.")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user has no name
        return "an unnamed user"


def _apply(target: Target, *, ask: bool, as_json: bool) -> None:
    """Deletes what the catalogue's existing blocks match."""
    settings = quiet_settings()
    with open_catalogue(settings, target, writable=True) as catalogue:
        question = f"Apply the blocks in {target}"
        deleted = _add(Blocking.of_listed(catalogue), open_archive(settings), question, ask=ask)
    if as_json:
        print_json({"deleted": deleted})
    else:
        click.echo(f"Deleted {counted(len(deleted), 'torrent')}.")


def _add(blocking: Blocking, archive: Archive | None, question: str, *, ask: bool) -> list[str]:
    """Shows what the blocks match, asks if `ask`, and returns the hashes that it then deleted."""
    with progress_bar("Looking", blocking.last_id) as advance_to:
        matches = blocking.look(advance_to)
    note_some([f"{each.infohash}  {each.name}" for each in matches[:_MATCHES_SHOWN]], len(matches))
    if ask:
        confirm(f"{question}, and delete {counted(len(matches), 'torrent')}?")
    return [each.infohash for each in blocking.enforce(archive)]


def _lift(blocking: Blocking, as_json: bool) -> None:
    lifted = blocking.lift()
    if not lifted:
        raise InfoantError("none of these is blocked")
    if as_json:
        print_json({"lifted": lifted})
    else:
        click.echo(
            f"Lifted {counted(lifted, 'block')}. Crawl deleted torrents again to get them back."
        )


def _list(catalogue: Catalogue, as_json: bool) -> None:
    blocks = catalogue.read(list_blocks)
    if as_json:
        print_json(blocks)
    elif blocks:
        rows = ([value or "" for value in each.values()] for each in blocks)
        print_table(rows, ("=kind", "value", "=added", "by"))
    else:
        click.echo("Nothing is blocked.")
