"""`infoant crawl`"""

import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote, urlsplit

import click

from infoant.catalogue.target import SQLITE_FILE, Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master, Summary
from infoant.cli.output import plain, print_json, progress_bar
from infoant.cli.private import private_service
from infoant.cli.sources import Hashes
from infoant.errors import UsageError
from infoant.settings import Settings
from infoant.soap.client import SoapClient
from infoant.soap.types import COUNTS
from infoant.text import counted
from infoant.torrents.infohash import MAX_BATCH

_FAILURES_SHOWN = 5


@click.command("crawl")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@db_option
@click.option("--server", metavar="URL", help="A running service.  [default: start a private one]")
@click.option(
    "--token",
    metavar="NAME:TOKEN",
    envvar="INFOANT_TOKEN",
    show_envvar=True,
    help="For a server that asks for one.",
)
@click.option(
    "--timeout",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="SECONDS",
    help="A deadline for each job.  [default: none]",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1, MAX_BATCH),
    default=50_000,
    show_default=True,
    metavar="N",
    help="Hashes in each job.",
)
@click.option(
    "--failed",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the hashes to try again to this file.",
)
@json_option
def command(
    sources: tuple[str, ...],
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    batch_size: int,
    failed: Path | None,
    as_json: bool,
) -> None:
    """Fetch and catalogue torrents by their hashes.

    A SOURCE is a hash, a magnet link, a file of them, or - for standard input.
    """
    began = time.monotonic()
    settings = quiet_settings()
    with ExitStack() as stack:
        client, target = stack.enter_context(_service(settings, target, server, token))
        for stop in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(stop) != signal.SIG_IGN:  # as it is under nohup
                signal.signal(stop, signal.default_int_handler)
        hashes = Hashes(sources)
        again = stack.enter_context(_replacing(failed)) if failed else None
        master = Master(client, target, timeout=timeout, again=again)
        bar = stack.enter_context(progress_bar("Crawling", hashes.count))
        master.crawl(hashes.batches(batch_size), bar)

    summary, seconds = master.summary, time.monotonic() - began
    if as_json:
        print_json(
            {
                "status": summary.status,
                **{name: summary.counts[name] for name in COUNTS},
                "linesWithoutHash": hashes.lines_without_hash,
                "seconds": round(seconds, 2),
                "sessionIds": summary.session_ids,
                "failures": summary.failures,
            }
        )
    else:
        _print_summary(summary, seconds)
    if summary.status:
        raise SystemExit(1)


@contextmanager
def _service(
    settings: Settings, target: Target, server: str | None, token: str | None
) -> Iterator[tuple[SoapClient, Target]]:
    if not server:
        with private_service(settings, target) as service:
            yield service
        return
    if target.type == SQLITE_FILE:
        raise UsageError(
            "--db: a server cannot be sent a file; name one of its embedded catalogues"
        )
    try:
        parts = urlsplit(server if "://" in server else f"http://{server}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("--server: is not an address like http://127.0.0.1:8710/soap")
    if token and not parts.username:
        parts = parts._replace(netloc=f"{quote(token, safe=':')}@{parts.netloc}")
    yield SoapClient(parts.geturl()), target


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """The file may be the one that is being crawled, so it changes only at the end."""
    try:
        path.open("a").close()
    except OSError as error:
        raise UsageError(f"--failed: cannot write {path}: {error.strerror}") from None
    with tempfile.TemporaryFile("w+") as draft:
        try:
            yield draft
        finally:
            draft.seek(0)
            with path.open("w") as file:
                shutil.copyfileobj(draft, file)


def _print_summary(summary: Summary, seconds: float) -> None:
    counts = summary.counts
    parts = ", ".join(
        f"{counts[name]:,} {name}" for name in ("stored", "known", "skipped", "failed")
    )
    click.echo(f"{counted(counts['total'], 'hash', 'hashes')} in {seconds:.1f} s: {parts}")
    for outcome, count in summary.failed_as.most_common():
        click.echo(f"  {count:,} {outcome}")
        for each in [each for each in summary.failures if each["outcome"] == outcome][
            :_FAILURES_SHOWN
        ]:
            click.echo(plain(f"    {each['item']}  {each['reason']}"))
