"""Fetches a job's pages: with retries, and for a crawl within each site's robots.txt."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from protego import Protego

from infoant import events
from infoant.fetch.errors import Cancelled, Miss, Throttled, TransientError
from infoant.fetch.fetcher import Document, Fetcher
from infoant.fetch.retries import Retries
from infoant.pages.page import MAX_PAGE_BYTES
from infoant.util.text import without_credentials
from infoant.work import Item, Job, Later, Outcome, Result, Steps

ROBOT_NAME = "infoant"


@dataclass
class _Site:
    lock: threading.Lock = field(default_factory=threading.Lock)
    robots: Protego | None = None
    paused_until: float = 0


Sites = dict[str, _Site]  # one job's robots.txt rules and pauses, by origin


class PageFetcher:
    """Fetches one job's pages in one process."""

    def __init__(
        self, fetcher: Fetcher, job: Job, sites: Sites, *, retries: int, obey_robots: bool
    ) -> None:
        stopped = job.stopped.is_set
        self._get = partial(
            fetcher.get, job=job.uuid, cancelled=stopped, unwanted=stopped, follows=lambda _: True
        )
        self._retries = retries
        self._obey_robots = obey_robots
        self._sites = sites

    def get(
        self,
        item: Item,
        url: str,
        *,
        limit: int = MAX_PAGE_BYTES,
        reads: Callable[[str], bool] = lambda _: True,
        follows: Callable[[str], bool] = lambda _: True,
    ) -> Steps[Document | Result]:
        """The page, or the item's result if there is no page. Raises Redirected."""
        site, retries = self._sites.setdefault(_origin(url), _Site()), Retries(self._retries)
        shown = without_credentials(url)
        while True:
            while (paused := site.paused_until - time.monotonic()) > 0:
                yield Later(paused)
            try:
                robots = self._robots(site, url) if self._obey_robots else None
                if robots and not robots.can_fetch(url, ROBOT_NAME):
                    return Result(item, Outcome.SKIPPED, "robots.txt forbids it")
                gap = (robots and robots.crawl_delay(ROBOT_NAME)) or 0
                document = self._get(url, limit=limit, reads=reads, follows=follows, gap=gap)
            except Cancelled:
                yield Later(1)
            except Miss as miss:
                return Result(item, Outcome.NOT_FOUND, str(miss))
            except TransientError as fault:
                if (pause := retries.after(fault, url=shown)) is None:
                    events.fetch_failed(url=shown, cause=fault)
                    return Result(item, Outcome.NETWORK_ERROR, str(fault))
                if isinstance(fault, Throttled):
                    site.paused_until = time.monotonic() + pause
                yield Later(pause)
            else:
                events.fetch_succeeded(url=shown, bytes=len(document.body))
                return document

    def may_be_allowed(self, url: str) -> bool:
        """Without fetching: false only where a robots.txt that has been read forbids it."""
        site = self._sites.get(_origin(url))
        return not (site and site.robots) or site.robots.can_fetch(url, ROBOT_NAME)

    def _robots(self, site: _Site, url: str) -> Protego:
        """As RFC 9309 has it: without the file all is allowed, and while it fails, nothing."""
        with site.lock:
            if not site.robots:
                try:
                    body = self._get(f"{_origin(url)}/robots.txt", limit=MAX_PAGE_BYTES).body
                except Miss:
                    body = b""
                except TransientError as fault:
                    fault.args = (f"robots.txt: {fault}",)
                    raise
                site.robots = Protego.parse(body[: 2**19].decode("utf-8-sig", "replace"))
            return site.robots


def _origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])
