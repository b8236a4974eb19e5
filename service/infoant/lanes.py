"""Wires each kind of work to its lane, in one worker process."""

from collections.abc import Callable
from functools import lru_cache, partial
from urllib.parse import urlsplit

from infoant.addresses import Guard
from infoant.catalogue.pools import Catalogues
from infoant.fetch.client import HttpClient
from infoant.fetch.dht.election import Election
from infoant.fetch.dht.node import Node
from infoant.fetch.dht.swarm import Swarm
from infoant.fetch.fetcher import Fetcher, host_of
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import HostLimits
from infoant.fetch.meter import Meter
from infoant.jobs.chore import Chore
from infoant.jobs.lane import Lane
from infoant.jobs.shift import Workshop
from infoant.pages import downloads, site, video
from infoant.pages.profiles import Profiles
from infoant.pages.visits import Sites, Visits
from infoant.places import Places
from infoant.rules import Rules
from infoant.settings import Settings
from infoant.torrents import crawl, peers
from infoant.torrents.archive import open_archive
from infoant.torrents.caches import Cache, Caches
from infoant.torrents.filing import Filing
from infoant.torrents.reading import Reader
from infoant.work import Job, Work


class Lanes:
    def __init__(
        self,
        settings: Settings,
        places: Places,
        rules: Rules,
        profiles: Profiles,
        catalogues: Catalogues,
        limits: HostLimits,
        meter: Meter,
    ) -> None:
        self._meter = meter
        self._settings = settings
        self._places = places
        self._catalogues = catalogues
        self._archive = open_archive(settings)
        self._reader = Reader(rules, settings)
        self._limits = limits
        self._profiles = profiles
        self._pages = page_fetcher(settings, self._limits)
        self._election = Election(places.peers_lock, self._make_swarm) if settings.dht else None
        self.chores = []
        if election := self._election:
            self.chores.append(
                Chore("asking peers", election.step, every=0, finally_=election.resign)
            )

    def lanes(self, shop: Workshop) -> list[Lane]:
        return [self._torrents(shop), self._peers(shop), *self._page_lanes(shop)]

    def _torrents(self, shop: Workshop) -> Lane:
        settings = self._settings
        fetcher = Fetcher(
            _client(settings, for_caches=True), self._limits, timeout=settings.fetch_timeout
        )
        caches = Caches(
            settings.caches,
            fetcher,
            self._meter,
            retries=settings.retries,
            has_fallback=settings.dht,
        )

        def work(job: Job) -> crawl.TorrentCrawl:
            return crawl.TorrentCrawl(
                job, self._filing(job), self._reader, self._archive, caches, ask_peers=settings.dht
            )

        # A few more than the caches can keep busy, so that a slow one leaves threads for the rest.
        threads = settings.host_connections * len(settings.caches) + 4
        return Lane(
            crawl.LANE,
            work,
            shop,
            threads=min(threads, settings.threads),
            is_open=lambda: not shop.relief.stands_aside(is_stalled=caches.are_all_resting),
        )

    def _peers(self, shop: Workshop) -> Lane:
        election = self._election

        def work(job: Job) -> peers.PeerCrawl:
            return peers.PeerCrawl(
                job,
                self._filing(job),
                self._reader,
                election.swarm if election else None,
                self._meter,
            )

        return Lane(
            peers.LANE, work, shop, threads=2, is_open=lambda: not election or bool(election.swarm)
        )

    def _page_lanes(self, shop: Workshop) -> list[Lane]:
        # This outlasts a shift, or robots.txt would be fetched again at each level of a site.
        sites_of: Callable[[str], Sites] = lru_cache(64)(lambda _job: {})

        def visits(job: Job, *, obey_robots: bool = True) -> Visits:
            return Visits(
                self._pages,
                job,
                sites_of(job.uuid),
                retries=self._settings.retries,
                obey_robots=obey_robots,
            )

        def videos(job: Job) -> Work:
            catalogue = self._catalogues.get(job.database)
            return video.VideoCrawl(job, catalogue, visits(job, obey_robots=False), self._profiles)

        def pages(job: Job) -> Work:
            return site.SiteCrawl(
                job, self._catalogues.get(job.database), visits(job), self._profiles
            )

        def torrent_files(job: Job) -> Work:
            return downloads.Downloads(job, visits(job), self._filing(job), self._reader)

        # Jobs here have different hosts, so each gets threads of its own to wait with.
        share = min(self._settings.host_connections, self._settings.threads)
        kinds = {video.LANE: videos, site.LANE: pages, downloads.LANE: torrent_files}
        return [
            Lane(name, work, shop, threads=self._settings.threads, threads_a_job=share)
            for name, work in kinds.items()
        ]

    def _filing(self, job: Job) -> Filing:
        return Filing(self._catalogues.get(job.database), job, self._archive)

    def _make_swarm(self) -> Swarm:
        settings = self._settings
        node = Node(settings, self._places.routing_tables, "service")
        return Swarm(node, lookups=settings.dht_lookups, timeout=settings.dht_timeout)


def source_names(settings: Settings) -> list[str]:
    return [Cache(each).name for each in settings.caches] + [peers.SOURCE] * settings.dht


def host_limits(settings: Settings, places: Places) -> HostLimits:
    """Among this machine's processes."""
    gates = partial(FileGate, places.locks, settings.host_connections)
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
