"""`infoant crawl --follow`"""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from infoant.catalogue.target import Target
from infoant.cli.common import own_fetchers, quiet_settings
from infoant.cli.master import Master, Summary, run_hashes
from infoant.cli.output import live_line, note
from infoant.cli.private import command_folder
from infoant.cli.service import on_stop_signals, reach_service
from infoant.core.errors import UsageError
from infoant.core.masking.addresses import masked
from infoant.core.text import counted
from infoant.torrents.infohash import parse_infohash
from infoant.watches.logs.addresses import is_address
from infoant.watches.logs.following import Bookmark, FollowedLogs
from infoant.watches.logs.pipes import is_pipe, pipe_batches

_LARGEST_BATCH = 10_000


def follow_sources(
    sources: Sequence[str],
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    batch_size: int,
) -> Summary:
    """Until a pipe ends, or a signal comes."""
    if (has_pipe := any(map(is_pipe, sources))) and sources[1:]:
        raise UsageError("--follow takes a pipe alone, not beside other sources")
    if any(parse_infohash(each) or each.lower().startswith("magnet:") for each in sources):
        raise UsageError("--follow takes files, folders, addresses or -, not a hash")
    settings, stopped, size = quiet_settings(), threading.Event(), min(batch_size, _LARGEST_BATCH)
    with (
        reach_service(settings, target, server, token, lasting="follow") as (client, known_as),
        own_fetchers(settings) as fetcher_for,
        live_line() as show,
    ):
        logs = FollowedLogs(fetcher_for, stopped, note)
        master = Master(
            client,
            known_as,
            timeout=timeout,
            request=partial(run_hashes, keep_trying=True),
            submitting=nullcontext if has_pipe else logs.submitting,
        )

        def bookmark(source: str) -> Bookmark:
            folder = command_folder(settings, source, str(target), client.name if server else "")
            shown = masked(source) if is_address(source) else source
            if not (kept := Bookmark(folder, shown, master.has_job)).state:
                note(f"Reading {shown} from its start: it is new for this --server and --db.")
            return kept

        def leave(*_: object) -> None:
            stopped.set()
            master.is_leaving = True
            on_stop_signals()

        def progress(counts: Counter[str]) -> None:
            show(f"Following: {counts['done']:,} of {counts['total']:,} hashes done")

        on_stop_signals(leave)
        master.check_database()
        if has_pipe:
            batches = pipe_batches(sources[0], size, stopped, note)
        else:
            whole = {each if is_address(each) else str(Path(each).absolute()) for each in sources}
            batches = logs.batches({each: bookmark(each) for each in sorted(whole)}, size)
        if left := master.follow(batches, progress):
            where = "at the server" if server else "with the next --follow"
            note(f"{counted(left, 'job')} will go on {where}.")
    if stopped.is_set():
        master.summary.statuses.clear()  # being stopped is how it should end
    return master.summary
