"""`infoant harvest`"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master, run_hashes
from infoant.cli.output import live_line, note, print_json
from infoant.cli.service import (
    on_stop_signals,
    print_summary,
    reach_service,
    server_option,
    token_option,
)
from infoant.core.errors import UsageError
from infoant.core.settings import Settings
from infoant.server.paths import Paths
from infoant.torrents.dht.harvester import SAMPLES_PER_SECOND, Harvester, in_words
from infoant.torrents.dht.node import NOBODY_ANSWERS, Node, require_dht
from infoant.torrents.hashfiles.sightings import Sighting

_COUNTS = ("new", "announced", "sampled", "nodes")
_MAX_BATCH = 10_000
_MAX_BACKLOG = 2 * _MAX_BATCH
_BATCH_SECONDS = 3


class _Harvest:
    """Collects on a thread of its own, so that it goes on while the service is busy."""

    def __init__(
        self,
        settings: Settings,
        on_end: Callable[[], None],
        *,
        rate: float,
        duration: float | None,
        limit: int | None,
        with_addresses: bool,
    ) -> None:
        paths = Paths.within(settings.data_dir)
        paths.create()
        self._node = Node(settings, paths.routing_tables, "harvest", hears_dht=True)
        self.harvester = Harvester(
            self._node, samples_per_second=rate, with_addresses=with_addresses
        )
        self._on_end = on_end
        self.backlog: deque[str] = deque()
        self._end_at = time.monotonic() + (duration or float("inf"))
        self._limit = limit or 2**63

    def batches(self) -> Iterator[list[str]]:
        """Every few seconds, the hashes collected since the last batch, which may be none."""
        with ThreadPoolExecutor(1) as thread:
            collecting = thread.submit(self._collect)
            try:
                while not collecting.done() or self.backlog:
                    wait([collecting], _BATCH_SECONDS if len(self.backlog) < _MAX_BATCH else 0)
                    count = min(len(self.backlog), _MAX_BATCH)
                    yield [self.backlog.popleft() for _ in range(count)]
            finally:
                self.end()
        collecting.result()

    def end(self) -> None:
        self._end_at = 0

    def _collect(self) -> None:
        counts = self.harvester.counts
        with live_line() as show:
            while time.monotonic() < self._end_at and counts["new"] < self._limit:
                room = min(_MAX_BACKLOG - len(self.backlog), self._limit - counts["new"])
                for infohash, address in self.harvester.step(room=room):
                    self.backlog.append(str(Sighting(infohash, None, address)))
                show(f"{in_words(counts)}, {len(self.backlog):,} waiting")
        self._on_end()
        self._node.close()


@click.command("harvest")
@db_option
@server_option
@token_option
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Append the hashes to this file, or -, and submit none.",
)
@click.option(
    "--duration",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Stop after this long.  [default: at Ctrl-C]",
)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Stop after this many new hashes."
)
@click.option(
    "--rate",
    type=click.FloatRange(0),
    default=SAMPLES_PER_SECOND,
    show_default=True,
    metavar="N",
    help="Nodes to ask for a sample each second; 0 only listens.",
)
@json_option
def command(
    target: Target,
    server: str | None,
    token: str | None,
    output: str | None,
    duration: float | None,
    limit: int | None,
    rate: float,
    as_json: bool,
) -> None:
    """Collect hashes from the DHT, and submit them to the service or write them to a file."""
    if output and server:
        raise click.UsageError("give --output or --server, not both")
    settings = quiet_settings()
    require_dht(settings)
    with ExitStack() as stack:
        deliver = _writer(stack, output) if output else None
        master = None
        if not deliver:
            # A private service runs a node of its own, which must leave the port to this one.
            client, target = stack.enter_context(
                reach_service(settings.on_any_dht_port(), target, server, token, lasting="harvest")
            )
            master = Master(
                client, target, timeout=0, request=partial(run_hashes, keep_trying=True)
            )
            master.check_database()

        def on_end() -> None:
            if master and server:
                master.is_leaving = True

        harvest = _Harvest(
            settings,
            on_end,
            rate=rate,
            duration=duration,
            limit=limit,
            with_addresses=bool(master and settings.geoip),
        )

        def wind_up(*_: object) -> None:
            harvest.end()
            on_stop_signals()
            note("Stopping; press Ctrl-C again to cancel what is left.")

        on_stop_signals(wind_up)
        stack.callback(harvest.end)
        began = time.monotonic()
        if master:
            master.crawl(harvest.batches(), lambda _: None, endless=True)
        elif deliver:
            for batch in harvest.batches():
                deliver(batch)

    counts = {name: harvest.harvester.counts[name] for name in _COUNTS}
    summary = master.summary if master and not server else None  # a server's jobs go on
    if not (counts["nodes"] or counts["new"]):
        note(f"Nothing came: {NOBODY_ANSWERS}")
    if as_json:
        print_json(counts | dict(summary.counts if summary else {}))
        return
    click.echo(in_words(counts), err=output == "-")
    if summary:
        print_summary(summary, time.monotonic() - began)


def _writer(stack: ExitStack, output: str) -> Callable[[list[str]], None]:
    try:
        file = stack.enter_context(click.open_file(output, "a"))
    except OSError as error:
        raise UsageError(f"--output: cannot write {output}: {error.strerror}") from None

    if file.seekable() and file.tell():  # in case its last line has no end
        file.write("\n")

    def write(batch: list[str]) -> None:
        file.writelines(f"{each}\n" for each in batch)
        file.flush()

    return write
