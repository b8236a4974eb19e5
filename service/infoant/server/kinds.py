"""The kinds of work, and the sources of torrents. A new one is added here and nowhere else."""

from collections.abc import Callable
from functools import partial

from infoant.core.settings import Settings
from infoant.jobs.work import Cap, Concurrency, Job, Kind, Standing
from infoant.server.resources import Resources
from infoant.sites import closing, downloads, items
from infoant.sites import crawl as site
from infoant.sites.scope import MAX_FOUND, CrawlOptions
from infoant.torrents import crawl
from infoant.torrents.payloads import HashPayload
from infoant.torrents.sources import peers
from infoant.torrents.sources.protocol import Source
from infoant.videos import crawl as video


def _torrent_crawl(lane: str, shared: Resources, job: Job) -> crawl.TorrentCrawl:
    return crawl.TorrentCrawl(lane, job, shared.sources, shared.reader, shared.store(job))


def _video_crawl(shared: Resources, job: Job) -> video.VideoCrawl:
    catalogue = shared.catalogues.get(job.database)
    videos = shared.videos.of(job.database, job.master)
    pages = shared.pages(job, video.LANE, obey_robots=False)
    return video.VideoCrawl(job, catalogue, videos, pages, shared.profiles.of(job.master))


def _site_crawl(shared: Resources, job: Job[CrawlOptions]) -> site.SiteCrawl:
    catalogue = shared.catalogues.get(job.database)
    pages = shared.pages(job, items.LANE)
    return site.SiteCrawl(job, catalogue, shared.memory(job), pages, shared.profiles.of(job.master))


def _closing(shared: Resources, job: Job[CrawlOptions]) -> closing.Closing:
    catalogue = shared.catalogues.get(job.database)
    return closing.Closing(job, catalogue, shared.profiles.of(job.master))


def _downloads(shared: Resources, job: Job[CrawlOptions]) -> downloads.Downloads:
    pages = shared.pages(job, downloads.LANE)
    return downloads.Downloads(job, shared.memory(job), pages, shared.store(job), shared.reader)


def _for_caches(settings: Settings) -> Concurrency:
    """The limits for hashes: twice what can be fetched at once, to keep requests queued."""
    fetches = min(settings.host_connections * len(settings.caches), settings.threads)
    return Concurrency(threads=2, per_job=max(2 * fetches, 64), enough=2 * fetches)


def _for_sites(settings: Settings) -> Concurrency:
    """The limits for pages: many items and many jobs, so that a slow host holds up only its own."""
    return Concurrency(threads=3, per_job=max(settings.threads, 256), jobs=1000)


# Asked in this order, until one has the torrent. None is a source that is switched off.
SOURCES: list[Callable[[Resources], Source | None]] = [
    lambda shared: shared.archive,
    lambda shared: shared.caches,
    lambda shared: peers.Peers(shared.election, shared.stats),
]

KINDS: list[Kind[Resources]] = [
    Kind[Resources, HashPayload | None](
        crawl.LANE,
        partial(_torrent_crawl, crawl.LANE),
        _for_caches,
        Cap("torrents", MAX_FOUND),
        HashPayload.from_json,
        is_enabled=lambda shared: (
            not shared.failover.should_pause(is_stalled=shared.caches.are_all_down)
        ),
    ),
    Kind[Resources, HashPayload | None](
        peers.LANE,
        partial(_torrent_crawl, peers.LANE),
        lambda _: Concurrency(2),
        read_payload=HashPayload.from_json,
        is_enabled=lambda shared: not shared.election or bool(shared.election.swarm),
        retry_lane=crawl.LANE,
    ),
    Kind[Resources, None](video.LANE, _video_crawl, _for_sites, needs_video_table=True),
    Kind[Resources, items.PagePayload](
        items.LANE,
        _site_crawl,
        _for_sites,
        Cap("pages", MAX_FOUND),
        lambda stored: items.PagePayload(*stored),
        is_decisive=lambda payload: payload.is_start,
    ),
    Kind[Resources, Standing](
        closing.LANE,
        _closing,
        lambda _: Concurrency(threads=1, jobs=1000),
        read_payload=lambda stored: Standing(*stored),
        closing_step=closing.next_step,
    ),
    Kind[Resources, downloads.RedirectedFrom](
        downloads.LANE, _downloads, _for_sites, Cap("torrents", MAX_FOUND)
    ),
]
