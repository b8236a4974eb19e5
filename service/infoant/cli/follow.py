"""`infoant crawl --follow`: a `hashes` watch in the foreground."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from infoant.catalogue.target import Target
from infoant.cli.common import own_fetchers, quiet_settings
from infoant.cli.master import Master
from infoant.cli.output import live_line, note
from infoant.cli.private import command_folder
from infoant.cli.service import on_stop_signals, reach_service
from infoant.cli.summary import Summary
from infoant.core.errors import UsageError
from infoant.core.masking.addresses import masked
from infoant.core.text import counted
from infoant.net.errors import Cancelled
from infoant.torrents.infohash import parse_infohash
from infoant.watches.foreground import Bookmark, ForegroundRun
from infoant.watches.logs.addresses import is_address
from infoant.watches.logs.pipes import is_pipe, pipe_batches
from infoant.watches.logs.protocol import UnreadableLog
from infoant.watches.logs.sources import FetcherFor
from infoant.watches.runs import read_log

# The time between two readings of a file, and of an address.
_FILE_SECONDS = 1
_ADDRESS_SECONDS = 60


def follow_sources(
    sources: Sequence[str],
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    batch_size: int,
) -> Summary:
    """Submits the sources' new lines until a signal comes, or a pipe ends. It cancels no job."""
    _check_sources(sources)
    settings = quiet_settings()
    stopped = threading.Event()
    with (
        reach_service(settings, target, server, token, lasting="follow") as (client, known_as),
        own_fetchers(settings) as fetcher_for,
        live_line() as show,
    ):
        master = Master(client, known_as, timeout=timeout, batch_size=batch_size, unattended=True)

        def resume(source: str) -> ForegroundRun:
            folder = command_folder(settings, source, str(target), client.name if server else "")
            shown = masked(source) if is_address(source) else source
            bookmark = Bookmark(folder, shown, master.has_job)
            if not bookmark.state:
                note(f"Reading {shown} from its start: it is new for this --server and --db.")
            return ForegroundRun(stopped, bookmark)

        def leave(*_: object) -> None:
            stopped.set()
            master.is_leaving = True
            on_stop_signals()  # A second signal raises KeyboardInterrupt.

        def progress(counts: Counter[str]) -> None:
            show(f"Following: {counts['done']:,} of {counts['total']:,} hashes done")

        master.on_progress = progress
        on_stop_signals(leave)
        master.check_database()
        with suppress(Cancelled, KeyboardInterrupt):
            if is_pipe(sources[0]):
                _follow_pipe(master, sources[0], stopped)
            else:
                runs = {each: resume(each) for each in sorted(set(map(_absolute, sources)))}
                _follow_logs(master, runs, fetcher_for, stopped)
        if master.running_jobs:
            where = "at the server" if server else "with the next --follow"
            note(f"{counted(master.running_jobs, 'job')} will go on {where}.")
    if stopped.is_set():
        master.summary.statuses.clear()  # A signal is the normal way to end, so the exit code is 0.
    return master.summary


def _check_sources(sources: Sequence[str]) -> None:
    if len(sources) > 1 and any(map(is_pipe, sources)):
        raise UsageError("--follow takes a pipe alone, not beside other sources")
    if any(parse_infohash(each) or each.lower().startswith("magnet:") for each in sources):
        raise UsageError("--follow takes files, folders, addresses or -, not a hash")


def _absolute(source: str) -> str:
    return source if is_address(source) else str(Path(source).absolute())


def _follow_pipe(master: Master, source: str, stopped: threading.Event) -> None:
    """Submits a pipe's lines until it closes, and then waits for the jobs."""
    run = ForegroundRun(stopped)
    for batch in pipe_batches(source, master.batch_size, stopped, note):
        if batch:
            master.submit_hashes(run, batch)
        else:
            master.poll()
    master.wait_for_jobs()


def _follow_logs(
    master: Master,
    runs: dict[str, ForegroundRun],
    fetcher_for: FetcherFor,
    stopped: threading.Event,
) -> None:
    """Reads each source whenever it is due, as the service's scheduler does for its watches."""
    due_at = dict.fromkeys(runs, 0.0)
    last_problems: dict[str, str] = {}  # so that a lasting problem is printed only once
    while not stopped.is_set():
        for source, run in runs.items():
            if time.monotonic() < due_at[source]:
                continue
            try:
                read_log(source, master, fetcher_for, note, run)
                last_problems.pop(source, None)
            except UnreadableLog as error:
                if str(error) != last_problems.get(source):
                    note(f"{error}; still following")
                last_problems[source] = str(error)
            if is_address(source):
                due_at[source] = time.monotonic() + _ADDRESS_SECONDS
        master.poll()
        stopped.wait(_FILE_SECONDS)
