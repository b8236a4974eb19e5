"""`infoant worker`"""

import os
import socket

import click

from infoant.errors import UsageError
from infoant.logs import configure_logging
from infoant.runtime import server
from infoant.runtime.paths import Paths
from infoant.settings import load_settings
from infoant.util.text import storable


@click.command("worker")
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes.  [default: one for each core]"
)
@click.option("--name", default="", help="As the console lists it.  [default: HOST:PID]")
def command(workers: int | None, name: str) -> None:
    """Run a crawl node of a cluster."""
    settings = load_settings()
    if not settings.in_cluster:
        raise UsageError(
            "a node needs INFOANT_BROKER and INFOANT_LEDGER; on one machine, `infoant serve` crawls"
        )
    configure_logging(settings)
    paths = Paths.within(settings.data_dir)
    node = storable(name.strip()[:100]) or f"{socket.gethostname()}:{os.getpid()}"
    key = server.prepare(settings, paths, node)
    server.serve(settings, paths, key, None, workers=workers or server.default_workers(), node=node)
