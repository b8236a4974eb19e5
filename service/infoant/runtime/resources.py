"""What all kinds of work and all jobs share within one worker process."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from urllib.parse import urlsplit

from infoant.catalogue.pools import Catalogues
from infoant.dht.election import Election
from infoant.fetch.client import HttpClient
from infoant.fetch.fetcher import Fetcher, host_of
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import Gate, HostLimits
from infoant.fetch.stats import SourceStats
from infoant.pages.fetcher import PageFetcher, Sites
from infoant.pages.profiles import Profiles
from infoant.rules import Rules
from infoant.runtime.paths import Paths
from infoant.settings import Settings
from infoant.torrents.archive import open_archive
from infoant.torrents.caches import Caches
from infoant.torrents.reading import Reader
from infoant.torrents.sources import Source
from infoant.torrents.store import TorrentStore
from infoant.util.addresses import Guard
from infoant.work import Job
from infoant.worker.context import Failover


class Resources:
    def __init__(
        self,
        settings: Settings,
        paths: Paths,
        rules: Rules,
        profiles: Profiles,
        catalogues: Catalogues,
        stats: SourceStats,
        failover: Failover,
        gates: Callable[[str], Gate] | None,
        sources: Sequence[Callable[["Resources"], Source | None]],
    ) -> None:
        self.settings, self.profiles, self.catalogues = settings, profiles, catalogues
        self.stats, self.failover = stats, failover
        self.archive = open_archive(settings)
        self.reader = Reader(rules, settings)
        self.election = (
            Election(paths.peers_lock, settings, paths.routing_tables) if settings.dht else None
        )
        for_caches, self._for_pages = fetchers(settings, paths, gates)
        self.caches = Caches(
            settings.caches, for_caches, stats, retries=settings.retries, has_fallback=settings.dht
        )
        self.sources = [source for make in sources if (source := make(self))]
        # A job's executor ends with each level of a site. This keeps its robots.txt for the next.
        self._sites_of: Callable[[str], Sites] = lru_cache(64)(lambda _job: {})

    def pages(self, job: Job, *, obey_robots: bool = True) -> PageFetcher:
        sites, retries = self._sites_of(job.uuid), self.settings.retries
        return PageFetcher(self._for_pages, job, sites, retries=retries, obey_robots=obey_robots)

    def store(self, job: Job) -> TorrentStore:
        return TorrentStore(self.catalogues.get(job.database), job, self.archive)


def fetchers(
    settings: Settings, paths: Paths, gates: Callable[[str], Gate] | None = None
) -> tuple[Fetcher, Fetcher]:
    """One for caches and one for pages. Without `gates`, host limits hold on this machine only."""
    connections, timeout = settings.host_connections, settings.fetch_timeout
    limits = HostLimits(
        gates or partial(FileGate, paths.locks, connections), rate=settings.host_rate
    )
    caches = list(map(urlsplit, settings.caches))

    def client(*names: str) -> HttpClient:
        guard = Guard("INFOANT_CRAWL_PRIVATE", names, public=True, private=settings.crawl_private)
        return HttpClient(guard, connections=connections)

    trusting = client(*(each.hostname or "" for each in caches))
    # Masters choose page addresses, so those may reach a cache's host only at the cache's port.
    special = dict.fromkeys(map(host_of, caches), trusting)
    return Fetcher(trusting, limits, timeout=timeout), Fetcher(
        client(), limits, timeout=timeout, special=special
    )
