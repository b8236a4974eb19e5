"""`infoant harvest`: a `dht` watch in the foreground."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master
from infoant.cli.output import live_line, note, print_json
from infoant.cli.service import (
    on_stop_signals,
    print_summary,
    reach_service,
    server_option,
    token_option,
)
from infoant.cli.summary import Summary
from infoant.core.errors import UsageError
from infoant.core.settings import Settings
from infoant.server.paths import Paths
from infoant.torrents.dht.harvester import SAMPLES_PER_SECOND, in_words
from infoant.torrents.dht.node import NOBODY_ANSWERS, Node, require_dht
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.feeder import MAX_JOB_HASHES
from infoant.watches.foreground import ForegroundRun
from infoant.watches.harvesting import Harvest

_COUNTS = ("new", "announced", "sampled", "nodes")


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
    run = ForegroundRun()
    with ExitStack() as stack:
        master = None
        if output:
            write = _open_output(stack, output)
        else:
            # A private service runs a node of its own, which must leave the port to this one.
            client, target = stack.enter_context(
                reach_service(settings.on_any_dht_port(), target, server, token, lasting="harvest")
            )
            master = Master(client, target, timeout=0)
            master.check_database()

        def wind_up(*_: object) -> None:
            run.stopped.set()
            on_stop_signals()  # A second signal raises KeyboardInterrupt.
            note("Stopping; press Ctrl-C again to cancel what is left.")

        def show_counts(harvest: Harvest) -> None:
            show(f"{in_words(harvest.counts)}, {len(harvest.backlog):,} waiting")

        def leave_jobs_to_server() -> None:
            if master and server:
                master.is_leaving = True

        show = stack.enter_context(live_line())
        harvest = Harvest(
            _new_node(settings),
            run.stopped,
            batch_size=MAX_JOB_HASHES,
            with_addresses=bool(master and settings.geoip),
            rate=rate,
            duration=duration,
            limit=limit,
            on_step=show_counts,
            on_end=leave_jobs_to_server,
        )
        on_stop_signals(wind_up)
        began = time.monotonic()
        with harvest:
            if master:
                _submit_all(harvest, master, run)
            else:
                for batch in harvest.batches():
                    write(batch)

    summary = master.summary if master and not server else None  # a server's jobs go on
    seconds = time.monotonic() - began
    _report(harvest.counts, summary, seconds, as_json=as_json, to_stderr=output == "-")


def _new_node(settings: Settings) -> Node:
    paths = Paths.within(settings.data_dir)
    paths.create()
    return Node(settings, paths.routing_tables, "harvest", hears_dht=True)


def _submit_all(harvest: Harvest, master: Master, run: ForegroundRun) -> None:
    with master.cancelling_on_interrupt():
        for batch in harvest.batches():
            if batch:
                master.submit_hashes(run, batch)
            else:
                master.poll()
        master.wait_for_jobs()


def _open_output(stack: ExitStack, output: str) -> Callable[[list[Sighting]], None]:
    """Opens the file of `--output`, and returns a function that appends a batch to it."""
    try:
        file = stack.enter_context(click.open_file(output, "a"))
    except OSError as error:
        raise UsageError(f"--output: cannot write {output}: {error.strerror}") from None

    if file.seekable() and file.tell():  # in case its last line has no end
        file.write("\n")

    def write(batch: list[Sighting]) -> None:
        file.writelines(f"{each}\n" for each in batch)
        file.flush()

    return write


def _report(
    harvested: Counter[str],
    summary: Summary | None,
    seconds: float,
    *,
    as_json: bool,
    to_stderr: bool,
) -> None:
    """Prints what was collected and, if there is a `summary`, what became of it."""
    counts = {name: harvested[name] for name in _COUNTS}
    if not (counts["nodes"] or counts["new"]):
        note(f"Nothing came: {NOBODY_ANSWERS}")
    if as_json:
        print_json(counts | dict(summary.counts if summary else {}))
        return
    click.echo(in_words(counts), err=to_stderr)
    if summary:
        print_summary(summary, seconds)
