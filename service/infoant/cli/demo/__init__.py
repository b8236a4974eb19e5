"""`infoant demo`: runs a service, a cache and a master on loopback."""

import os
import queue
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from infoant.api.search import Search
from infoant.catalogue.target import EMBEDDED, Target
from infoant.cli.common import open_catalogue
from infoant.cli.demo.server import DemoServer
from infoant.cli.demo.torrents import demo_torrents
from infoant.cli.output import print_table
from infoant.core.errors import InfoantError
from infoant.core.settings import Settings
from infoant.core.text import size
from infoant.logs import configure_logging
from infoant.server.paths import Paths
from infoant.server.serving import child_service
from infoant.soap.client import SoapClient, database_arguments

_TARGET = Target(EMBEDDED, "catalogue")
_TIMEOUT_SECONDS = 60


@click.command("demo")
@click.option("--keep", is_flag=True, help="Leave the service and its console running.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
def command(keep: bool, port: int) -> None:
    """Run the whole loop on loopback, with made-up torrents."""
    os.environ["no_proxy"] = "127.0.0.1"
    torrents = demo_torrents()
    scratch = tempfile.TemporaryDirectory(prefix="infoant-", ignore_cleanup_errors=True)
    with scratch as folder, DemoServer(torrents) as server:
        settings = Settings(data_dir=Path(folder), caches=(server.cache_template,), host_rate=0)
        configure_logging(settings, quiet=True)
        click.echo(
            f"1. Made {len(torrents)} torrents, and put them in a cache at {server.cache_template}"
        )
        with child_service(settings, Paths.within(settings.data_dir), port) as address:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with server.answering():
                _run_job(f"http://{address}/soap", server)
            _show_catalogue(settings)
            if keep:
                click.echo(f"\nThe console is at http://{address}/ until you press Ctrl-C.")
                with suppress(KeyboardInterrupt):
                    while True:  # on Windows, Ctrl-C ends a sleep but not a wait
                        time.sleep(60)


def _run_job(url: str, server: DemoServer) -> None:
    client = SoapClient(url)
    answer = client.code(
        "run",
        **database_arguments(_TARGET),
        infohashes=list(server.torrents),
        sessionId=1,
        timeout=_TIMEOUT_SECONDS,
        callbackAddr=server.callback_url,
    )
    click.echo(f"2. Started the service, and called run over SOAP: it answered {answer}")
    try:
        callback = server.callbacks.get(timeout=0 if answer else _TIMEOUT_SECONDS + 5)
    except queue.Empty:
        raise InfoantError("no callback came") from None
    click.echo(f"3. The callback came: status {callback['status']} ({callback['message']})")
    if callback["status"] != "0":
        raise InfoantError("the demo's job failed")


def _show_catalogue(settings: Settings) -> None:
    click.echo("4. The catalogue now holds:\n")
    with open_catalogue(settings, _TARGET, writable=False) as catalogue:
        rows = Search.read("", order="size", limit=100).run(catalogue).torrents
    print_table(map(_row, rows), ("=infohash", "=category", "=language", ">size", ">files", "name"))


def _row(torrent: dict[str, Any]) -> tuple[object, ...]:
    kind = torrent["category"], torrent["language"]
    amount = size(torrent["total_size"]), torrent["file_count"]
    return torrent["infohash"][:8], *kind, *amount, torrent["name"]
