"""What the commands that submit jobs share: options, connecting to a service, and the summary."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from urllib.parse import quote

import click

from infoant.catalogue.target import SQLITE_FILE, Target
from infoant.cli.common import chosen_master, finish_releases, open_catalogue
from infoant.cli.output import plain, print_json
from infoant.cli.private import private_service
from infoant.cli.summary import Summary
from infoant.core.addresses import http_parts
from infoant.core.errors import InfoantError, UsageError
from infoant.core.settings import Settings
from infoant.core.system import HANG_UP
from infoant.core.text import counted
from infoant.soap.client import SoapClient
from infoant.soap.types import COUNTS, PAGE_COUNTS

_FAILURES_SHOWN = 5

server_option = click.option(
    "--server", metavar="URL", help="A running service.  [default: start a private one]"
)
token_option = click.option(
    "--token",
    metavar="NAME:TOKEN",
    envvar="INFOANT_TOKEN",
    show_envvar=True,
    help="For a server that asks for one.",
)
timeout_option = click.option(
    "--timeout",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="SECONDS",
    help="A deadline for each job.  [default: none]",
)


def on_stop_signals(
    handler: Callable[[int, FrameType | None], object] = signal.default_int_handler,
) -> None:
    """Makes TERM and a closed terminal count as Ctrl-C. Call it after `reach_service`."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(HANG_UP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(HANG_UP, handler)


@contextmanager
def reach_service(
    settings: Settings, target: Target, server: str | None, token: str | None, *, lasting: str = ""
) -> Iterator[tuple[SoapClient, Target]]:
    """Yields a client for `server`, or else for a private service, and its name for `target`."""
    if not server:
        with private_service(settings, target, lasting=lasting) as service:
            yield service
        if not lasting:  # No service is left to parse the release names in the background.
            with (
                suppress(InfoantError),
                open_catalogue(settings, target, writable=True) as catalogue,
            ):
                finish_releases(catalogue)
        return
    if chosen_master():
        raise UsageError("--master: a server knows the master by its token; give --token")
    if target.type == SQLITE_FILE:
        raise UsageError(
            "--db: a server cannot be sent a file; name one of its embedded catalogues"
        )
    parts = http_parts(server if "://" in server else f"http://{server}")
    if not parts:
        raise UsageError("--server: is not an address like http://127.0.0.1:8710/soap")
    if token and not parts.username:
        parts = parts._replace(netloc=f"{quote(token, safe=':')}@{parts.netloc}")
    yield SoapClient(parts.geturl()), target


def report(
    summary: Summary,
    seconds: float,
    *,
    as_json: bool,
    use_job_message: bool = False,
    **more: object,
) -> None:
    """Prints the summary, and exits with 1 if the work failed."""
    if as_json:
        counts = {
            name: summary.counts[name] for name in (*COUNTS, *PAGE_COUNTS) if name in summary.counts
        }
        print_json(
            {
                "status": summary.status,
                **counts,
                **more,
                **({"message": summary.message} if use_job_message else {}),
                "seconds": round(seconds, 2),
                "sessionIds": summary.session_ids,
                "failures": summary.failures,
            }
        )
    else:
        print_summary(summary, seconds, heading=summary.message if use_job_message else "")
    if summary.status:
        raise SystemExit(1)


def print_summary(summary: Summary, seconds: float, *, heading: str = "") -> None:
    """Prints the totals, or `heading` in their place, and a few examples of each failure."""
    counts = summary.counts
    parts = ", ".join(
        f"{counts[name]:,} {name}" for name in ("stored", "known", "skipped", "failed")
    )
    if heading:
        click.echo("\n".join(map(plain, heading.split("\n"))))
    else:
        click.echo(f"{counted(counts['total'], 'item')} in {seconds:.1f} s: {parts}")
        for message in summary.with_skips:  # A job's message counts its skips by cause.
            click.echo(plain(f"  {message}"))
    for outcome, count in summary.failed_as.most_common():
        click.echo(f"  {count:,} {outcome}")
        examples = [each for each in summary.failures if each["outcome"] == outcome]
        for each in examples[:_FAILURES_SHOWN]:
            click.echo(plain(f"    {each['item']}  {each['reason']}"))
