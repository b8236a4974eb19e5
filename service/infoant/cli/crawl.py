"""`infoant crawl`: submits hashes or video ids as jobs, and reports how they ended."""

import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, own_fetchers, quiet_settings
from infoant.cli.follow import follow_sources
from infoant.cli.hashes import Hashes
from infoant.cli.master import Call, Master, run_hashes
from infoant.cli.output import progress_bar
from infoant.cli.service import (
    on_stop_signals,
    reach_service,
    report,
    server_option,
    timeout_option,
    token_option,
)
from infoant.core.errors import InfoantError, UsageError
from infoant.core.files import replacing
from infoant.torrents.infohash import MAX_BATCH


@click.command("crawl")
@click.argument("sources", metavar="SOURCE...", nargs=-1)
@click.option(
    "--video",
    "videos",
    multiple=True,
    type=click.IntRange(-(2**63), 2**63 - 1),
    metavar="ID",
    help="In place of hashes: fill this row of the table of videos from its page. Repeatable.",
)
@click.option(
    "--follow", is_flag=True, help="Go on reading each SOURCE as it grows, each line once."
)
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
    help="Hashes or videos in each job.",
)
@click.option(
    "--failed",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the hashes to try again to this file.",
)
@json_option
def command(
    sources: tuple[str, ...],
    videos: tuple[int, ...],
    follow: bool,
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    batch_size: int,
    failed: Path | None,
    as_json: bool,
) -> None:
    """Fetch and catalogue torrents by their hashes.

    A SOURCE is a hash, a magnet link, a file of them, a folder or an address of such files,
    or - for standard input.
    """
    if bool(sources) == bool(videos) or (videos and failed):
        raise click.UsageError("give either a SOURCE, or --video without --failed")
    if follow and (videos or failed):
        raise click.UsageError("--follow goes with neither --video nor --failed")
    began = time.monotonic()
    if follow:
        summary = follow_sources(sources, target, server, token, timeout, batch_size)
        report(summary, time.monotonic() - began, as_json=as_json)
        return
    settings = quiet_settings()
    with ExitStack() as stack:
        client, target = stack.enter_context(reach_service(settings, target, server, token))
        on_stop_signals()
        with own_fetchers(settings) as fetcher_for:
            hashes = Hashes(sources, fetcher_for, with_addresses=bool(settings.geoip))
        retry_list = stack.enter_context(_scratch_for(failed)) if failed else None
        master = Master(
            client,
            target,
            timeout=timeout,
            retry_list=retry_list,
            request=_run_video if videos else run_hashes,
        )
        ids = [str(each) for each in dict.fromkeys(videos)]
        id_batches = (ids[at : at + batch_size] for at in range(0, len(ids), batch_size))
        batches = id_batches if videos else hashes.batches(batch_size)
        advance_to = stack.enter_context(progress_bar("Crawling", len(ids) or hashes.count))
        try:
            master.crawl(batches, lambda counts: advance_to(counts["done"]))
        finally:
            # The file may be the one that is being crawled, so half a list must not replace it.
            if failed and retry_list and master.has_listed_failures:
                _save_failed(retry_list, failed)
    report(
        master.summary,
        time.monotonic() - began,
        as_json=as_json,
        use_job_message=len(videos) == 1,
        linesWithoutHash=hashes.lines_without_hash,
    )


def _run_video(batch: list[str]) -> Call:
    """Returns the `run` call for a batch of video ids."""
    return "run", {"videoIds": batch} if batch[1:] else {"videoId": batch[0]}


def _scratch_for(failed: Path) -> BinaryIO:
    """Returns a temporary file for the retry list.

    It is made beside `failed`, so a folder that cannot be written raises UsageError before the
    crawl.
    """
    is_stream = failed.exists() and not failed.is_file()
    try:
        return tempfile.TemporaryFile(dir=None if is_stream else failed.resolve().parent)
    except OSError as error:
        raise UsageError(f"--failed: cannot write {failed}: {error.strerror}") from None


def _save_failed(listed: BinaryIO, failed: Path) -> None:
    """Replaces the file of `--failed` with the retry list, atomically."""
    try:
        listed.seek(0)
        with replacing(failed) as file:
            shutil.copyfileobj(listed, file)
    except OSError as error:
        problem = f"cannot write {failed}, which stays as it was: {error.strerror}"
        raise InfoantError(f"--failed: {problem}") from None
