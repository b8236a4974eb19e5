"""One run of each kind of watch."""

import json
import time
from collections.abc import Callable
from contextlib import closing

from infoant.api.hashes import KEEP_TRYING
from infoant.api.service import new_session_id
from infoant.core import events
from infoant.core.errors import InfoantError
from infoant.core.settings.watches import Watch
from infoant.core.text import counted
from infoant.jobs.ledger.outcomes import status_of
from infoant.jobs.work import Outcome
from infoant.net.fetcher import OwnRequests
from infoant.sites.items import start_items
from infoant.sites.scope import scope_options, start_links
from infoant.torrents.dht.harvester import Harvester, in_words
from infoant.torrents.dht.node import NOBODY_ANSWERS, Node
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.feeder import Feeder
from infoant.watches.logs.protocol import batches
from infoant.watches.logs.sources import FetcherFor, open_log
from infoant.watches.scheduler import Run

_POLL_SECONDS = 0.25
_HARVEST_BATCH_SECONDS = 3
_SILENT_DHT_SECONDS = 60


def read_hashes(watch: Watch, feeder: Feeder, fetcher_for: FetcherFor, run: Run) -> str:
    def note(text: str) -> None:
        events.watch_noted(watch=watch.name, note=text)

    log = open_log(watch.hashes, run.state, note, fetcher_for, OwnRequests(run.stopped))
    count, saved = 0, run.state
    for sightings, state in batches(log, feeder.batch_size):
        if sightings:
            count += len(sightings)
            feeder.submit_hashes(run, sightings, state=state, result=_read(count))
        elif json.loads(json.dumps(state)) != saved:
            run.save(state=state)
        saved = state
    return _read(count) if count else ""


def _read(count: int) -> str:
    return f"{counted(count, 'hash', 'hashes')} read"


def crawl_site(watch: Watch, feeder: Feeder, run: Run) -> str:
    """It lasts as long as its job. After an interruption, it waits for the job that it had."""
    reports, master = feeder.call.service.reports, feeder.call.master
    session_id = run.state.get("session")
    if not (session_id and reports.jobs(master=master, session_id=session_id, limit=1)):
        starts = start_links(watch.site)
        options = scope_options(
            starts,
            watch.max_depth,
            watch.max_pages,
            watch.allow,
            watch.deny,
            sitemaps=watch.sitemaps,
            full=watch.full,
            strict=watch.strict,
        )
        options["keep_trying"] = KEEP_TRYING["keep_trying"]
        options["adds_hits"] = False  # that a feed still lists a torrent is no new demand for it
        session_id = new_session_id()
        items = start_items(starts, options)
        feeder.submit(run, items, options, session_id, state={"session": session_id})
    while not (job := feeder.call.job(session_id)).finished_at:
        run.pause(_POLL_SECONDS)
    run.save(state={})
    progress = job.progress
    if status_of(progress.verdicts) or progress.counts[Outcome.DATABASE_ERROR]:
        raise InfoantError(progress.message)
    if not progress.pages[Outcome.STORED] and not progress.total:  # as when robots.txt forbids it
        raise InfoantError(progress.message)
    return progress.message


def harvest(feeder: Feeder, new_node: Callable[[], Node], run: Run) -> str:
    """It goes on until it is stopped, or fails."""
    feeder.check_database()
    with closing(new_node()) as node:
        harvester = Harvester(node, with_addresses=feeder.call.service.countries is not None)
        heard_at = time.monotonic()
        while True:
            batch: list[Sighting] = []
            submit_at = time.monotonic() + _HARVEST_BATCH_SECONDS
            while time.monotonic() < submit_at and len(batch) < feeder.batch_size:
                run.pause(0)
                found = harvester.step(room=feeder.batch_size - len(batch))
                batch += [Sighting(infohash, None, address) for infohash, address in found]
            if batch or node.known_nodes:
                heard_at = time.monotonic()
                run.save(result=in_words(harvester.counts), error="")
            elif time.monotonic() > heard_at + _SILENT_DHT_SECONDS:
                raise InfoantError(NOBODY_ANSWERS)
            if batch:
                feeder.submit_hashes(run, batch)
