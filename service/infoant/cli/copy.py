"""`infoant copy`: copies one catalogue into another."""

from dataclasses import replace
from pathlib import Path

import click
from sqlalchemy import URL

from infoant.api.copying import Copy
from infoant.catalogue.target import SQLITE_FILE, Target
from infoant.cli.common import db_option, json_option, open_catalogue, quiet_settings
from infoant.cli.output import note, print_json, progress_bar
from infoant.core.errors import BadParameter, InfoantError, UsageError
from infoant.core.text import counted
from infoant.torrents.blocking import Blocking
from infoant.torrents.imports.databases import open_database
from infoant.torrents.storage.reads import count_torrents
from infoant.torrents.storage.stored import last_id

_COUNTS = (
    "copied",
    "updated",
    "unchanged",
    "blocked",
    "blocks",
    "pageRecords",
    "pagesRemembered",
    "demand",
    "videos",
)


def _target(_context: object, _option: object, value: str) -> Target:
    try:
        return Target.from_option(value)
    except BadParameter as error:
        raise BadParameter("--to", error.problem) from None


def _refuse_other_programs(source: Target) -> None:
    """Raises UsageError for magnetico's or bitmagnet's database, which has no catalogue of ours."""
    if source.type not in (SQLITE_FILE, "postgresql"):
        return
    login = (source.user, source.password, source.host, source.port)
    url = URL.create(source.type, *login, source.name).render_as_string(hide_password=False)
    try:
        with open_database(Path(source.name) if source.type == SQLITE_FILE else url) as index:
            program = None if index.is_beside_a_catalogue else index.program
    except (InfoantError, OSError):
        return  # Opening it as a catalogue will say what is wrong, if anything is.
    if program:
        raise UsageError(f"{source} is {program}'s database; bring it in with `infoant import`")


@click.command("copy")
@db_option
@click.option(
    "--to",
    "destination",
    required=True,
    metavar="NAME_OR_URL",
    callback=_target,
    help="The catalogue to copy into. It is made if need be.",
)
@json_option
def command(target: Target, destination: Target, as_json: bool) -> None:
    """Copy the catalogue --db into another. Run it again to resume, or for what is new."""
    if replace(target, password="") == replace(destination, password=""):
        raise UsageError("--db and --to are the same catalogue")
    settings = quiet_settings()
    _refuse_other_programs(target)
    with (
        open_catalogue(settings, target, writable=False) as source,
        open_catalogue(settings, destination, writable=True, create=True) as into,
        progress_bar("Copying", source.read(count_torrents)) as advance_to,
    ):
        had_torrents = into.read(last_id)
        copy = Copy(source, into)
        for done in copy.run():
            advance_to(done)
        blocked = Blocking.of_listed(into).look() if had_torrents else []
    for text in copy.notes:
        note(text)
    if blocked:
        note(
            f"{destination} still has {counted(len(blocked), 'torrent')} that its blocks match. "
            "To delete them, run `infoant block --apply` with its --db."
        )
    counts = {name: copy.counts[name] for name in _COUNTS}
    if as_json:
        print_json(counts)
        return
    torrents = ", ".join(f"{counts[name]:,} {name}" for name in _COUNTS[:4])
    nouns = {
        "blocks": "block",
        "pageRecords": "page record",
        "pagesRemembered": "remembered page",
        "videos": "video",
    }
    others = [counted(counts[name], noun) for name, noun in nouns.items()]
    click.echo(f"Torrents: {torrents}. Also written: {', '.join(others)}.")
