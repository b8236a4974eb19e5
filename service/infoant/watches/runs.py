"""Does one run of each kind of watch: reads a log, crawls a site, harvests or prunes."""

import json
import time
from collections.abc import Callable

from infoant.api.hashes import KEEP_TRYING
from infoant.api.pruning import PruneRequest, Pruning
from infoant.api.service import new_session_id
from infoant.catalogue.errors import NoCatalogue
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.space import give_space_back
from infoant.core.errors import InfoantError, Superseded
from infoant.core.settings.watches import Watch
from infoant.core.text import counted
from infoant.core.timers import timers
from infoant.jobs.work import Outcome
from infoant.net.fetcher import OwnRequests
from infoant.sites.items import start_items
from infoant.sites.scope import CrawlRequest
from infoant.torrents.dht.harvester import in_words
from infoant.torrents.dht.node import NOBODY_ANSWERS, Node
from infoant.watches.feeder import Feeder, LocalFeeder, RunT
from infoant.watches.harvesting import Harvest
from infoant.watches.logs.cursor import Note
from infoant.watches.logs.protocol import batches
from infoant.watches.logs.sources import FetcherFor, open_log
from infoant.watches.reports import target_of
from infoant.watches.scheduler import Run

_POLL_SECONDS = 0.25


def read_log(
    source: str, feeder: Feeder[RunT], fetcher_for: FetcherFor, note: Note, run: RunT
) -> str:
    """Submits the lines that `source` has gained since the run's state was saved.

    Returns the result in words, or "" if nothing was new. Raises UnreadableLog, but only after all
    that could be read has been submitted.
    """
    saved = run.state
    log = open_log(source, saved, note, fetcher_for, OwnRequests(run.stopped))
    count = 0
    result = ""
    for sightings, state in batches(log, feeder.batch_size):
        run.pause(0)  # raises if the run has been stopped
        if sightings:
            count += len(sightings)
            result = f"{counted(count, 'hash', 'hashes')} read"
            feeder.submit_hashes(run, sightings, state, result)
        elif json.dumps(state, sort_keys=True) != json.dumps(saved, sort_keys=True):
            run.save(state=state)
        saved = state
    return result


def crawl_site(watch: Watch, feeder: LocalFeeder, run: Run) -> str:
    """Submits a crawl of the watch's site, waits for it, and returns the job's message.

    After an interruption it waits for the job that it had submitted, and submits no other. Of the
    jobs that changed nothing, only the latest is kept, so that an unchanged site takes no space.
    """
    reports = feeder.call.service.reports
    master = feeder.call.master
    session_id = run.state.get("session")
    uneventful = run.state.get("uneventful")  # the session of the latest such job
    if not (session_id and reports.jobs(master=master, session_id=session_id, limit=1)):
        request = CrawlRequest.of_watch(watch)
        options = request.job_options()
        options["keep_trying"] = KEEP_TRYING["keep_trying"]
        # A feed lists the same torrents at every run, which is no new demand for them.
        options["adds_hits"] = False
        session_id = new_session_id()
        items = start_items(request.start_urls, options)
        state = {"session": session_id, "uneventful": uneventful}
        feeder.submit(run, items, options, session_id, state=state)
    while not (job := feeder.call.job(session_id)).finished_at:
        run.pause(_POLL_SECONDS)
    progress = job.progress
    if progress.is_uneventful:
        if uneventful:
            feeder.call.service.ledger.forget(master, uneventful)
        uneventful = session_id
    run.save(state={"uneventful": uneventful})
    if not progress.is_whole or progress.counts[Outcome.DATABASE_ERROR]:
        raise InfoantError(progress.message)
    return progress.message


def harvest(feeder: LocalFeeder, new_node: Callable[[], Node], run: Run) -> str:
    """Submits hashes from the DHT until the run is stopped, or no node has answered for a while."""
    feeder.check_database()
    with_addresses = feeder.call.service.countries is not None
    with Harvest(
        new_node(), run.stopped, batch_size=feeder.batch_size, with_addresses=with_addresses
    ) as harvested:
        heard_at = time.monotonic()
        for batch in harvested.batches():
            run.pause(0)  # raises if the run has been stopped
            if batch or harvested.counts["nodes"]:
                heard_at = time.monotonic()
                run.save(result=in_words(harvested.counts), error="")
            elif time.monotonic() > heard_at + timers.dht_silence:
                raise InfoantError(NOBODY_ANSWERS)
            if batch:
                feeder.submit_hashes(run, batch)
    raise Superseded  # The batches end only when the run is stopped.


def prune(watch: Watch, catalogues: Catalogues, run: Run) -> str:
    """Deletes the torrents that the watch selects now, and returns their number in words."""
    try:
        catalogue = catalogues.check(target_of(watch), reading=True)
    except NoCatalogue:
        return f"nothing to prune, since there is no catalogue in {target_of(watch)}"
    pruning = Pruning(catalogue, PruneRequest.of_watch(watch.prune or {}))
    pruning.look(lambda _: run.pause(0))  # That raises if the run has been stopped.
    deleted = pruning.delete(catalogues, lambda _: run.pause(0))
    if not deleted:
        return ""
    give_space_back(catalogue)
    return f"{counted(deleted, 'torrent')} deleted"
