"""What all kinds of work and all jobs share within one worker process."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import cast
from urllib.parse import urlsplit

from infoant.catalogue.pools import Catalogues
from infoant.core.addresses import ascii_host
from infoant.core.settings import Settings
from infoant.jobs.work import Job
from infoant.jobs.worker.context import Failover
from infoant.net.fetcher import Fetcher, host_of
from infoant.net.file_gate import FileGates
from infoant.net.guards import Guard
from infoant.net.limits import HostGate
from infoant.net.loop import FetchLoop
from infoant.net.stats import SourceStats
from infoant.profiles.loading import ProfilesByMaster
from infoant.server.paths import Paths
from infoant.sites.fetcher import PageFetcher, Sites
from infoant.sites.memory import Memory
from infoant.sites.scope import CrawlOptions
from infoant.torrents import crawl
from infoant.torrents.dht.election import Election
from infoant.torrents.reading import Reader
from infoant.torrents.rules import Rules
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.sources.caches import Caches
from infoant.torrents.sources.protocol import Source
from infoant.torrents.storage.store import TorrentStore
from infoant.videos.checks import VideoTables


class Resources:
    """The parts from which each kind of work is built."""

    def __init__(
        self,
        settings: Settings,
        paths: Paths,
        rules: Rules,
        profiles: ProfilesByMaster,
        catalogues: Catalogues,
        videos: VideoTables,
        stats: SourceStats,
        failover: Failover,
        loop: FetchLoop,
        sources: Sequence[Callable[["Resources"], Source | None]],
    ) -> None:
        self.settings = settings
        self.profiles = profiles
        self.catalogues = catalogues
        self.videos = videos
        self.stats = stats
        self.failover = failover
        self.archive = open_archive(settings)
        self.reader = Reader(rules, settings)
        self.election = (
            Election(paths.peers_lock, settings, paths.routing_tables) if settings.dht else None
        )
        self._fetchers = cache(partial(fetcher, settings, loop))
        for_caches = fetcher(settings, loop, crawl.LANE, for_caches=True)
        self.caches = Caches(
            settings.caches, for_caches, stats, retries=settings.retries, has_fallback=settings.dht
        )
        self.sources = [source for make in sources if (source := make(self))]
        # A job's executor ends with each level of a site. This keeps its robots.txt for the next.
        self._sites_of: Callable[[str], Sites] = lru_cache(256)(lambda _job: {})

    def pages(self, job: Job, lane: str, *, obey_robots: bool = True) -> PageFetcher:
        """A fetcher for one job's pages in one lane."""
        hosts = cast(CrawlOptions, job.options).get("hosts", [])
        return PageFetcher(
            self._fetchers(lane),
            job,
            self._sites_of(job.uuid),
            retries=self.settings.retries,
            connections=self.settings.host_connections,
            obey_robots=obey_robots,
            headers_for=partial(self.profiles.of(job.master).headers_for, start_hosts=hosts),
        )

    def memory(self, job: Job) -> Memory:
        return Memory(self.catalogues.get(job.database), job)

    def store(self, job: Job) -> TorrentStore:
        return TorrentStore(self.catalogues.get(job.database), job, self.archive)


def fetch_loop(
    settings: Settings, paths: Paths, gates: Callable[[str], HostGate] | None = None
) -> FetchLoop:
    """A new fetch loop. Without `gates`, its host limits hold on this machine only."""
    gates = gates or FileGates(paths.locks, settings.host_connections)
    return FetchLoop(gates, rate=settings.host_rate, per_lane=settings.threads)


def fetcher(settings: Settings, loop: FetchLoop, lane: str, *, for_caches: bool = False) -> Fetcher:
    """A fetcher for one lane, with its address guard.

    Caches may be private. Masters choose the addresses of pages, so those may reach a cache's host
    only at the cache's port.
    """
    names = set()
    hosts = set()
    for url in map(urlsplit, settings.caches):
        with suppress(ValueError):  # then its requests fail, and say why
            name = ascii_host(url.hostname or "")
            names.add(name)
            hosts.add(host_of(url).replace(url.hostname or "", name))
    strict = Guard("INFOANT_CRAWL_PRIVATE", public=True, private=settings.crawl_private)
    trusting = replace(strict, names=tuple(names))

    def guard_for(host: str) -> Guard:
        return trusting if for_caches or host in hosts else strict

    return Fetcher(loop, lane, guard_for, timeout=settings.fetch_timeout)


def own_fetcher(settings: Settings, loop: FetchLoop, url: str) -> Fetcher:
    """A fetcher for an address that the operator has given, whose host may be private."""
    names = []
    with suppress(ValueError):
        names.append(ascii_host(urlsplit(url).hostname or ""))
    guard = Guard(
        "INFOANT_CRAWL_PRIVATE", tuple(names), public=True, private=settings.crawl_private
    )
    return Fetcher(loop, "own", lambda _: guard, timeout=settings.fetch_timeout)
