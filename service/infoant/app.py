"""Wires the parts of one worker process together from the settings."""

from functools import partial
from urllib.parse import urlsplit

from infoant.access import Access
from infoant.addresses import Guard
from infoant.catalogue.pools import Catalogues
from infoant.fetch.client import HttpClient
from infoant.fetch.fetcher import Fetcher
from infoant.fetch.limits import HostLimits
from infoant.jobs.chore import Chore
from infoant.jobs.courier import Courier
from infoant.jobs.lane import Lane
from infoant.jobs.ledger import Ledger
from infoant.jobs.outbox import Outbox
from infoant.jobs.reports import Reports
from infoant.jobs.runner import Runner
from infoant.jobs.storage import open_ledger
from infoant.jobs.vault import Vault, key_from_file
from infoant.places import Places
from infoant.rules import Rules
from infoant.settings import Settings
from infoant.soap.callback import CallbackSender
from infoant.soap.desk import Desk
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents import crawl
from infoant.torrents.archive import open_archive
from infoant.torrents.caches import Caches
from infoant.torrents.reading import Reader
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.upkeep import Upkeep
from infoant.web.monitoring import Monitoring
from infoant.web.router import Router

_MAX_CRAWL_THREADS = 256


class App:
    def __init__(self, settings: Settings, places: Places, rules: Rules) -> None:
        database = open_ledger(places.ledger)
        vault = open_vault(settings, places)
        ledger = Ledger(database, vault, max_queue=settings.max_queue)
        reports = Reports(database)
        db_guard = Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts)
        self._catalogues = Catalogues(settings, folder=places.catalogues, guard=db_guard)

        callback_guard = Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts)
        sender = CallbackSender(HttpClient(callback_guard), detail=settings.callback_detail)
        archive = open_archive(settings)
        torrents = partial(
            crawl.TorrentCrawl,
            catalogues=self._catalogues,
            caches=Caches(settings.caches, _fetcher(settings, places), retries=settings.retries),
            reader=Reader(rules, settings),
            archive=archive,
        )
        upkeep = Upkeep(self._catalogues, Reclassifier(rules, archive))
        self._upkeep = Chore("tending catalogues", upkeep, every=0.5)
        # A few more than the caches can keep busy, so that a slow one leaves threads for the rest.
        threads = settings.host_connections * len(settings.caches) + 4
        self._runner = Runner(
            database,
            ledger,
            vault,
            Courier(Outbox(database), reports, vault, sender),
            keep_seconds=settings.keep_jobs_days * 86_400,
        )

        self._lanes = [
            Lane(crawl.LANE, torrents, self._runner.shop, threads=min(threads, _MAX_CRAWL_THREADS))
        ]
        access = Access(settings)
        desk = Desk(
            ledger, reports, self._catalogues, callback_guard, settings.db_type, self._runner.wake
        )
        monitoring = Monitoring(ledger, reports, access)
        self.wsgi = Router(
            {
                **dict.fromkeys(PATHS, SoapEndpoint(desk, access)),
                "/healthz": monitoring.health,
                "/metrics": monitoring.metrics,
            }
        )

    def start(self) -> None:
        self._runner.start(self._lanes)
        self._upkeep.start()

    def stop(self) -> None:
        self._runner.stop()
        self._upkeep.stop()
        self._catalogues.close()


def open_vault(settings: Settings, places: Places) -> Vault:
    key = settings.secret_key
    return Vault(key.get_secret_value() if key else key_from_file(places.secret_key))


def _fetcher(settings: Settings, places: Places) -> Fetcher:
    guard = Guard(
        "INFOANT_CRAWL_PRIVATE",
        names=tuple(urlsplit(template).hostname or "" for template in settings.caches),
        public=True,
        private=settings.crawl_private,
    )
    return Fetcher(
        HttpClient(guard, connections=settings.host_connections),
        HostLimits(places.locks, connections=settings.host_connections, rate=settings.host_rate),
        timeout=settings.fetch_timeout,
    )
