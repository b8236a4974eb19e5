"""`infoant show`: prints one torrent and its files."""

import click

from infoant.api.search import with_magnet
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, open_catalogue, quiet_settings
from infoant.cli.output import print_json, print_table
from infoant.core.errors import InfoantError
from infoant.core.text import size
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.reads import read_torrent
from infoant.torrents.storage.rows import Release


@click.command("show")
@click.argument("given", metavar="HASH")
@db_option
@json_option
def command(given: str, target: Target, as_json: bool) -> None:
    """Show one catalogued torrent and its files."""
    infohash = parse_infohash(given.strip())
    if not infohash:
        raise click.BadParameter(
            "is not 40 or 64 hex digits, base32, or a magnet link", param_hint="HASH"
        )
    with open_catalogue(quiet_settings(), target, writable=False) as catalogue:
        torrent = catalogue.read(lambda connection: read_torrent(connection, infohash))
    if torrent is None:
        raise InfoantError(f"{infohash} is not in {target}")
    torrent = with_magnet(torrent, catalogue)
    if as_json:
        print_json(torrent)
        return

    files = torrent.pop("files")
    torrent["release"] = torrent["release"] and Release(**torrent["release"]).summary
    torrent["total_size"] = f"{size(torrent['total_size'])} ({torrent['total_size']:,} bytes)"
    torrent["labels"] = ", ".join(torrent["labels"]) or None
    for flag in ("private", "verified"):
        torrent[flag] = "yes" if torrent[flag] else "no"
    print_table(
        (name, value) for name, value in torrent.items() if value is not None and name != "id"
    )
    click.echo()
    print_table(((size(file["size"]), file["path"]) for file in files), (">size", "path"))
