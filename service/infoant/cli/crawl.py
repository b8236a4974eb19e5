"""`infoant crawl`"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master
from infoant.cli.output import print_json, progress_bar
from infoant.cli.service import (
    on_stop_signals,
    print_summary,
    reach_service,
    server_option,
    timeout_option,
    token_option,
)
from infoant.cli.sources import Hashes
from infoant.errors import UsageError
from infoant.soap.types import COUNTS
from infoant.torrents.infohash import MAX_BATCH


@click.command("crawl")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@db_option
@server_option
@token_option
@timeout_option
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
        client, target = stack.enter_context(reach_service(settings, target, server, token))
        on_stop_signals()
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
        print_summary(summary, seconds)
    if summary.status:
        raise SystemExit(1)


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
