"""`infoant demo`"""

import os
import queue
import tempfile
import threading
from pathlib import Path
from typing import Any

import click

from infoant.catalogue.target import EMBEDDED, Target
from infoant.cli.common import open_catalogue
from infoant.cli.output import print_table
from infoant.cli.private import private_service
from infoant.demo.parties import Parties
from infoant.demo.torrents import demo_torrents
from infoant.errors import InfoantError
from infoant.logs import configure_logging
from infoant.settings import Settings
from infoant.soap.client import database_arguments
from infoant.text import size
from infoant.torrents.search import Search

_TARGET = Target(EMBEDDED, "demo")
_TIMEOUT_SECONDS = 60


@click.command("demo")
def command() -> None:
    """Run the whole loop on loopback, with made-up torrents."""
    os.environ["no_proxy"] = "127.0.0.1"
    torrents = demo_torrents()
    with tempfile.TemporaryDirectory(prefix="infoant-") as folder, Parties(torrents) as parties:
        settings = Settings(data_dir=Path(folder), caches=(parties.cache_template,), host_rate=0)
        configure_logging(settings, quiet=True)
        click.echo(
            f"1. Made {len(torrents)} torrents, and put them in a cache at {parties.cache_template}"
        )
        callback = _run_job(settings, parties)
        click.echo(f"3. The callback came: status {callback['status']} ({callback['message']})")
        if callback["status"] != "0":
            raise InfoantError("the demo's job failed")

        click.echo("4. The catalogue now holds:\n")
        with open_catalogue(settings, _TARGET, writable=False) as catalogue:
            rows = Search.read("", order="size", limit=len(torrents)).run(catalogue).torrents
        print_table(
            map(_row, rows), ("=infohash", "=category", "=language", ">size", ">files", "name")
        )


def _row(torrent: dict[str, Any]) -> tuple[object, ...]:
    kind = torrent["category"], torrent["language"]
    amount = size(torrent["total_size"]), torrent["file_count"]
    return torrent["infohash"][:8], *kind, *amount, torrent["name"]


def _run_job(settings: Settings, parties: Parties) -> dict[str, str]:
    with private_service(settings, _TARGET) as (client, target):
        threading.Thread(target=parties.serve_forever, args=(0.05,), daemon=True).start()
        try:
            answer = client.code(
                "run",
                **database_arguments(target),
                infohashes=list(parties.torrents),
                sessionId=1,
                timeout=_TIMEOUT_SECONDS,
                callbackAddr=parties.callback_url,
            )
            click.echo(f"2. Started the service, and called run over SOAP: it answered {answer}")
            return parties.callbacks.get(timeout=0 if answer else _TIMEOUT_SECONDS + 5)
        except queue.Empty:
            raise InfoantError("no callback came") from None
        finally:
            parties.shutdown()
