"""Wires each kind of work to its lane, in one worker process."""

from collections.abc import Callable
from functools import lru_cache, partial
from urllib.parse import urlsplit

from infoant.catalogue.pools import Catalogues
from infoant.dht.election import Election
from infoant.dht.node import Node
from infoant.dht.swarm import Swarm
from infoant.fetch.client import HttpClient
from infoant.fetch.fetcher import Fetcher, host_of
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import HostLimits
from infoant.fetch.stats import SourceStats
from infoant.pages import downloads, site, video
from infoant.pages.fetcher import PageFetcher, Sites
from infoant.pages.profiles import Profiles
from infoant.rules import Rules
from infoant.runtime.paths import Paths
from infoant.settings import Settings
from infoant.torrents import crawl, peers
from infoant.torrents.archive import open_archive
from infoant.torrents.caches import Cache, Caches
from infoant.torrents.reading import Reader
from infoant.torrents.store import TorrentStore
from infoant.util.addresses import Guard
from infoant.work import Job, Work
from infoant.worker.consumer import Consumer
from infoant.worker.executor import WorkerContext
from infoant.worker.periodic import PeriodicTask


class Lanes:
    def __init__(
        self,
        settings: Settings,
        paths: Paths,
        rules: Rules,
        profiles: Profiles,
        catalogues: Catalogues,
        limits: HostLimits,
        stats: SourceStats,
    ) -> None:
        self._stats = stats
        self._settings = settings
        self._paths = paths
        self._catalogues = catalogues
        self._archive = open_archive(settings)
        self._reader = Reader(rules, settings)
        self._limits = limits
        self._profiles = profiles
        self._pages = page_fetcher(settings, self._limits)
        self._election = Election(paths.peers_lock, self._make_swarm) if settings.dht else None
        self.tasks = []
        if election := self._election:
            self.tasks.append(
                PeriodicTask("asking peers", election.step, every=0, on_stop=election.resign)
            )

    def lanes(self, context: WorkerContext) -> list[Consumer]:
        return [self._torrents(context), self._peers(context), *self._page_lanes(context)]

    def _torrents(self, context: WorkerContext) -> Consumer:
        settings = self._settings
        fetcher = Fetcher(
            _client(settings, for_caches=True), self._limits, timeout=settings.fetch_timeout
        )
        caches = Caches(
            settings.caches,
            fetcher,
            self._stats,
            retries=settings.retries,
            has_fallback=settings.dht,
        )

        def work(job: Job) -> crawl.TorrentCrawl:
            return crawl.TorrentCrawl(
                job, self._store(job), self._reader, self._archive, caches, ask_peers=settings.dht
            )

        # A few more than the caches can keep busy, so that a slow one leaves threads for the rest.
        threads = settings.host_connections * len(settings.caches) + 4
        return Consumer(
            crawl.LANE,
            work,
            context,
            threads=min(threads, settings.threads),
            is_open=lambda: not context.failover.should_pause(is_stalled=caches.are_all_resting),
        )

    def _peers(self, context: WorkerContext) -> Consumer:
        election = self._election

        def work(job: Job) -> peers.PeerCrawl:
            return peers.PeerCrawl(
                job,
                self._store(job),
                self._reader,
                election.swarm if election else None,
                self._stats,
            )

        return Consumer(
            peers.LANE,
            work,
            context,
            threads=2,
            is_open=lambda: not election or bool(election.swarm),
        )

    def _page_lanes(self, context: WorkerContext) -> list[Consumer]:
        # This outlasts a shift, or robots.txt would be fetched again at each level of a site.
        sites_of: Callable[[str], Sites] = lru_cache(64)(lambda _job: {})

        def page_fetcher_of(job: Job, *, obey_robots: bool = True) -> PageFetcher:
            return PageFetcher(
                self._pages,
                job,
                sites_of(job.uuid),
                retries=self._settings.retries,
                obey_robots=obey_robots,
            )

        def videos(job: Job) -> Work:
            catalogue = self._catalogues.get(job.database)
            return video.VideoCrawl(
                job, catalogue, page_fetcher_of(job, obey_robots=False), self._profiles
            )

        def pages(job: Job) -> Work:
            return site.SiteCrawl(
                job, self._catalogues.get(job.database), page_fetcher_of(job), self._profiles
            )

        def torrent_files(job: Job) -> Work:
            return downloads.Downloads(job, page_fetcher_of(job), self._store(job), self._reader)

        # Jobs here have different hosts, so each gets threads of its own to wait with.
        share = min(self._settings.host_connections, self._settings.threads)
        kinds = {video.LANE: videos, site.LANE: pages, downloads.LANE: torrent_files}
        return [
            Consumer(name, work, context, threads=self._settings.threads, threads_per_job=share)
            for name, work in kinds.items()
        ]

    def _store(self, job: Job) -> TorrentStore:
        return TorrentStore(self._catalogues.get(job.database), job, self._archive)

    def _make_swarm(self) -> Swarm:
        settings = self._settings
        node = Node(settings, self._paths.routing_tables, "service")
        return Swarm(node, lookups=settings.dht_lookups, timeout=settings.dht_timeout)


def source_names(settings: Settings) -> list[str]:
    return [Cache(each).name for each in settings.caches] + [peers.SOURCE] * settings.dht


def host_limits(settings: Settings, paths: Paths) -> HostLimits:
    """Among this machine's processes."""
    gates = partial(FileGate, paths.locks, settings.host_connections)
    return HostLimits(gates, rate=settings.host_rate)


def page_fetcher(settings: Settings, limits: HostLimits) -> Fetcher:
    """A cache's host is allowed only at the cache's port, since masters choose these addresses."""
    caches = [host_of(urlsplit(template)) for template in settings.caches]
    special = dict.fromkeys(caches, _client(settings, for_caches=True))
    return Fetcher(
        _client(settings, for_caches=False), limits, timeout=settings.fetch_timeout, special=special
    )


def _client(settings: Settings, *, for_caches: bool) -> HttpClient:
    names = tuple(urlsplit(each).hostname or "" for each in settings.caches) if for_caches else ()
    guard = Guard("INFOANT_CRAWL_PRIVATE", names, public=True, private=settings.crawl_private)
    return HttpClient(guard, connections=settings.host_connections)
