"""Wires up a front's background tasks: watches, scraping, and later tries of misses."""

from collections.abc import Callable
from functools import partial

from infoant.api.service import JobService
from infoant.core import events
from infoant.core.periodic import PeriodicTask
from infoant.core.settings import Settings
from infoant.core.settings.watches import Watch
from infoant.core.sql.database import Database
from infoant.jobs.ledger.misses import Misses
from infoant.jobs.ledger.sources import Sources
from infoant.jobs.ledger.vault import Vault
from infoant.net.loop import FetchLoop
from infoant.server.bootstrap import own_targets
from infoant.server.paths import Paths
from infoant.server.resources import own_fetcher
from infoant.torrents.dht.node import Node, require_dht
from infoant.watches import runs, scraping
from infoant.watches.feeder import LocalFeeder
from infoant.watches.health import JobsHealth
from infoant.watches.reports import SCRAPE_EVERY_SECONDS, SCRAPING, master_of, target_of
from infoant.watches.retries import Retrier
from infoant.watches.scheduler import TICK_SECONDS, Run, Scheduler, Task
from infoant.watches.schedules import Schedules


def background_tasks(
    settings: Settings,
    paths: Paths,
    service: JobService,
    database: Database,
    vault: Vault,
    loop: FetchLoop,
    sources: Sources,
) -> list[PeriodicTask]:
    """Returns the periodic tasks that the settings call for, not yet started."""
    fetcher_for = partial(own_fetcher, settings, loop)

    def new_node() -> Node:
        require_dht(settings)
        # The configured port belongs to the node that fetches metadata from peers.
        return Node(settings.on_any_dht_port(), paths.routing_tables, "watch", hears_dht=True)

    def run_of(watch: Watch) -> Callable[[Run], str]:
        feeder = LocalFeeder(service, master_of(watch), target_of(watch), settings.max_queue)

        def note(text: str) -> None:
            events.watch_noted(watch=watch.name, note=text)

        return {
            "hashes": partial(runs.read_log, watch.hashes, feeder, fetcher_for, note),
            "site": partial(runs.crawl_site, watch, feeder),
            "dht": partial(runs.harvest, feeder, new_node),
            "prune": partial(runs.prune, watch, service.catalogues),
        }[watch.kind]

    recurring = {each.name: Task(each.seconds, run_of(each)) for each in settings.watch}
    if settings.trackers:
        targets = own_targets(settings)
        scrape = partial(scraping.scrape_due, settings, service.catalogues, targets, fetcher_for)
        recurring[SCRAPING] = Task(SCRAPE_EVERY_SECONDS, scrape)
    retrier = Retrier(service, Misses(database, vault, settings.retry_misses), settings.max_queue)
    tasks = [PeriodicTask("retrying misses", retrier, every=2 if settings.in_cluster else 0.5)]
    if recurring:
        scheduler = Scheduler(Schedules(database), recurring)
        tasks.append(
            PeriodicTask(
                "starting watches", scheduler.tick, every=TICK_SECONDS, on_stop=scheduler.hand_over
            )
        )
    if settings.watch:
        health = JobsHealth(settings.watch, Schedules(database), service.reports, sources)
        tasks.append(PeriodicTask("checking watches", health, every=2))
    return tasks
