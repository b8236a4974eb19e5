"""`infoant worker`: runs a crawl node of a cluster."""

import os
import socket

import click

from infoant.cli.serve import workers_option
from infoant.core.errors import UsageError
from infoant.core.settings.loading import load_settings
from infoant.core.text import storable
from infoant.logs import configure_logging
from infoant.server import serving as server
from infoant.server.paths import Paths


@click.command("worker")
@workers_option
@click.option("--name", default="", help="As the console lists it.  [default: HOST:PID]")
def command(workers: int | None, name: str) -> None:
    """Run a crawl node of a cluster."""
    settings = load_settings().with_flags(workers=workers)
    if not settings.in_cluster:
        raise UsageError(
            "a node needs INFOANT_BROKER and INFOANT_LEDGER; on one machine, `infoant serve` crawls"
        )
    configure_logging(settings)
    node = storable(name.strip()[:100]) or f"{socket.gethostname()}:{os.getpid()}"
    server.serve(server.prepare(settings, Paths.within(settings.data_dir), node), None)
