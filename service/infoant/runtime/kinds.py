"""The kinds of work, and the sources of torrents. A new one is added here and nowhere else."""

from collections.abc import Callable
from functools import partial

from infoant.pages import downloads, items, site, video
from infoant.pages.scope import MAX_FOUND, CrawlOptions
from infoant.runtime.resources import Resources
from infoant.settings import Settings
from infoant.torrents import crawl, peers
from infoant.torrents.briefs import HashBrief
from infoant.torrents.sources import Source
from infoant.work import Cap, Concurrency, Job, Kind


def _torrent_crawl(lane: str, shared: Resources, job: Job) -> crawl.TorrentCrawl:
    return crawl.TorrentCrawl(lane, job, shared.sources, shared.reader, shared.store(job))


def _video_crawl(shared: Resources, job: Job) -> video.VideoCrawl:
    catalogue, pages = (
        shared.catalogues.get(job.database),
        shared.pages(job, video.LANE, obey_robots=False),
    )
    return video.VideoCrawl(job, catalogue, pages, shared.profiles)


def _site_crawl(shared: Resources, job: Job[CrawlOptions]) -> site.SiteCrawl:
    catalogue = shared.catalogues.get(job.database)
    return site.SiteCrawl(
        job, catalogue, shared.memory(job), shared.pages(job, items.LANE), shared.profiles
    )


def _downloads(shared: Resources, job: Job[CrawlOptions]) -> downloads.Downloads:
    pages = shared.pages(job, downloads.LANE)
    return downloads.Downloads(job, shared.memory(job), pages, shared.store(job), shared.reader)


def _for_caches(settings: Settings) -> Concurrency:
    """Twice the items that can be fetched at once, so that the next request is always queued."""
    fetches = min(settings.host_connections * len(settings.caches), settings.threads)
    return Concurrency(threads=2, per_job=max(2 * fetches, 64), enough=2 * fetches)


def _for_sites(settings: Settings) -> Concurrency:
    """Many items are under way, and many jobs, so that a slow host holds up only its own."""
    return Concurrency(threads=3, per_job=max(settings.threads, 256), jobs=1000)


# Asked in this order, until one has the torrent. None is a source that is switched off.
SOURCES: list[Callable[[Resources], Source | None]] = [
    lambda shared: shared.archive,
    lambda shared: shared.caches,
    lambda shared: peers.Peers(shared.election, shared.stats),
]

KINDS: list[Kind[Resources]] = [
    Kind[Resources, HashBrief | None](
        crawl.LANE,
        partial(_torrent_crawl, crawl.LANE),
        _for_caches,
        Cap("torrents", MAX_FOUND),
        HashBrief.from_json,
        is_enabled=lambda shared: (
            not shared.failover.should_pause(is_stalled=shared.caches.are_all_down)
        ),
    ),
    Kind[Resources, HashBrief | None](
        peers.LANE,
        partial(_torrent_crawl, peers.LANE),
        lambda _: Concurrency(2),
        read_brief=HashBrief.from_json,
        is_enabled=lambda shared: not shared.election or bool(shared.election.swarm),
        retry_lane=crawl.LANE,
    ),
    Kind[Resources, None](video.LANE, _video_crawl, _for_sites, needs_video_table=True),
    Kind[Resources, items.PageBrief](
        items.LANE,
        _site_crawl,
        _for_sites,
        Cap("pages", MAX_FOUND),
        lambda stored: items.PageBrief(*stored),
        is_decisive=lambda brief: brief.is_start,
    ),
    Kind[Resources, downloads.RedirectedFrom](
        downloads.LANE, _downloads, _for_sites, Cap("torrents", MAX_FOUND)
    ),
]
