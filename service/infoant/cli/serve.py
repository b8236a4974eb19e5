"""`infoant serve`: runs the service."""

import time

import click

from infoant.api.access import check_access_settings
from infoant.core.addresses import split_endpoint
from infoant.core.files import try_lock
from infoant.core.settings.loading import load_settings
from infoant.core.settings.values import bind_address
from infoant.logs import configure_logging
from infoant.server import serving as server
from infoant.server.paths import Paths

workers_option = click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Processes.  [default: INFOANT_WORKERS, or one for each core]",
)


@click.command("serve")
@click.option(
    "--bind",
    type=bind_address,
    metavar="HOST:PORT",
    help="Where to listen.  [default: INFOANT_BIND, or 127.0.0.1:8710]",
)
@workers_option
def command(bind: str | None, workers: int | None) -> None:
    """Run the SOAP service."""
    settings = load_settings().with_flags(bind=bind, workers=workers)
    configure_logging(settings)
    check_access_settings(settings)
    paths = Paths.within(settings.data_dir)
    startup = server.prepare(settings, paths)
    listener = server.listen(*split_endpoint(settings.bind))
    while not (lock := try_lock(paths.service_lock, shared=True)):  # `watch` tries it for a moment
        time.sleep(0.01)
    with lock:
        server.serve(startup, listener)
