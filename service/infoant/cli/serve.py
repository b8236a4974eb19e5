"""`infoant serve`"""

import time

import click

from infoant.logs import configure_logging
from infoant.runtime import server
from infoant.runtime.paths import Paths
from infoant.settings import load_settings
from infoant.util.addresses import split_endpoint
from infoant.util.locks import try_lock


def _host_and_port(_context: object, _option: object, value: str) -> tuple[str, int]:
    try:
        return split_endpoint(f"0.0.0.0{value}" if value.startswith(":") else value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("serve")
@click.option(
    "--bind",
    default="127.0.0.1:8710",
    show_default=True,
    metavar="HOST:PORT",
    callback=_host_and_port,
    help="Where to listen.",
)
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes.  [default: one for each core]"
)
def command(bind: tuple[str, int], workers: int | None) -> None:
    """Run the SOAP service."""
    settings = load_settings()
    configure_logging(settings)
    paths = Paths.within(settings.data_dir)
    key, listener = server.prepare(settings, paths), server.listen(*bind)
    while not (lock := try_lock(paths.service_lock, shared=True)):  # `watch` tries it for a moment
        time.sleep(0.01)
    with lock:
        server.serve(settings, paths, key, listener, workers=workers or server.default_workers())
