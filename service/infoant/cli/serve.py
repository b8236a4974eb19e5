"""`infoant serve`"""

import re

import click

from infoant import server
from infoant.logs import configure_logging
from infoant.places import Places
from infoant.settings import load_settings


def _host_and_port(
    _context: click.Context, _option: click.Parameter, value: str
) -> tuple[str, int]:
    match = re.fullmatch(r"\[(.+)\]:(\d+)|([^:]*):(\d+)", value)
    if not match or (port := int(match[2] or match[4])) > 65535:
        raise click.BadParameter("must be HOST:PORT, as in 0.0.0.0:8710 or [::]:8710")
    return match[1] or match[3] or "0.0.0.0", port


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
    places = Places.within(settings.data_dir)
    server.prepare(settings, places)
    server.serve(
        settings, places, server.listen(*bind), workers=workers or server.default_workers()
    )
