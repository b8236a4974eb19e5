"""Fetches a job's pages: with retries, and for a crawl within each site's robots.txt."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus

from infoant.core import events
from infoant.core.steps import Later, SharedSteps, Steps
from infoant.jobs.work import Item, Job, Outcome, Result
from infoant.net.cookies import Cookies
from infoant.net.errors import BadStatus, Cancelled, Miss, Throttled, TimedOut, TransientError
from infoant.net.fetcher import Document, Fetcher
from infoant.net.retries import LONGEST_WAIT_SECONDS, Retries
from infoant.net.transfer import LimitFor
from infoant.profiles.page import MAX_PAGE_BYTES
from infoant.sites.backlog import Backlog
from infoant.sites.robots import MAX_ROBOTS_BYTES, Robots

_TIMEOUTS_OF_A_SILENT_SITE = 5


HeadersFor = Callable[[str], Sequence[str]]


class Unchanged(Exception):
    """The answer to a conditional request was 304."""


@dataclass
class _Site:
    """What one job knows of one origin."""

    backlog: Backlog
    robots: Robots | None = None
    reading_robots: SharedSteps[None] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    paused_until: float = 0  # at its own request
    has_answered: bool = False  # with more than its robots.txt
    timeouts: list[float] = field(default_factory=list)  # their times, since its last answer
    down_until: float = 0
    cause: str = ""  # of its being down

    def is_down(self) -> bool:
        return time.monotonic() < self.down_until

    def is_paused(self) -> bool:
        return time.monotonic() < self.paused_until

    def mark_down(self, cause: str, failing_since: float) -> None:
        """For as long again as it has been failing, so that a short outage costs few pages."""
        now = time.monotonic()
        self.cause, self.down_until = cause, now + max(now - failing_since, 1)


Sites = dict[str, _Site]  # by origin


class PageFetcher:
    """Fetches one job's pages in one process."""

    def __init__(
        self,
        fetcher: Fetcher,
        job: Job,
        sites: Sites,
        *,
        retries: int,
        connections: int,
        obey_robots: bool,
        headers_for: HeadersFor = lambda _: (),
    ) -> None:
        self._get = partial(fetcher.get, job=job, headers_for=headers_for)
        self._headers_for = headers_for
        self._timeout = fetcher.timeout
        self._retries = retries
        self._most_queued = 4 * connections
        self._obey_robots = obey_robots
        self._sites = sites

    def get(
        self,
        item: Item,
        url: str,
        *,
        limit: int = MAX_PAGE_BYTES,
        limit_for: LimitFor | None = None,
        follows: Callable[[str], bool] = lambda _: True,
        cookies: Cookies | None = None,
        headers_for: HeadersFor | None = None,
        conditions: Sequence[str] = (),
    ) -> Steps[Document | Result]:
        """The page, or the item's result if there is no page. Raises Redirected, and Unchanged.

        `headers_for` replaces this fetcher's own. `conditions` are not sent after a redirect.
        """
        origin, retries = _origin(url), Retries(self._retries)
        site = self._site(origin)
        get = partial(
            self._get,
            url,
            limit=limit,
            limit_for=limit_for,
            follows=follows,
            cancelled=site.is_down,
        )
        usual = headers_for or self._headers_for
        get = partial(
            get, headers_for=lambda at: [*usual(at), *conditions] if at == url else usual(at)
        )

        def must_wait() -> bool:
            return site.is_paused() or (self._obey_robots and not site.robots)

        while True:
            while not site.is_down() and must_wait():
                yield from self._wait_for(site, origin)
            if site.is_down():
                return _failed(item, url, site.cause)
            robots = site.robots if self._obey_robots else None
            if refusal := robots and _refusal(robots, url):
                return Result(item, Outcome.SKIPPED, refusal)
            try:
                delay = robots.crawl_delay if robots else 0
                yield from site.backlog.wait_for_room()
                with site.backlog.request():
                    document = yield from get(
                        unwanted=must_wait, crawl_delay=delay, cookies=cookies
                    )
            except Cancelled:
                yield Later(0.01)
            except TransientError as fault:
                self._note_fault(site, fault)
                if (pause := _pause_after(fault, retries, site, url)) is None:
                    return _failed(item, url, str(fault))
                yield Later(pause)
            except Miss as miss:
                site.has_answered, site.timeouts = True, []
                if (
                    conditions
                    and isinstance(miss, BadStatus)
                    and miss.status == HTTPStatus.NOT_MODIFIED
                ):
                    raise Unchanged from None
                return Result(item, Outcome.NOT_FOUND, str(miss))
            else:
                site.has_answered, site.timeouts = True, []
                events.fetch_succeeded(url=url, bytes=len(document.body))
                return document

    def robots_at(self, url: str) -> Steps[Robots | None]:
        """None if the site's robots.txt cannot be read."""
        site = self._site(origin := _origin(url))
        while not (site.robots or site.is_down()):
            yield from self._wait_for(site, origin)
            if not site.robots:
                yield Later(0.01)
        return site.robots

    def may_be_allowed(self, url: str) -> bool:
        """Without fetching: false only where a robots.txt that has been read forbids it."""
        robots = (site := self._sites.get(_origin(url))) and site.robots
        return not robots or robots.allows(url)

    def _site(self, origin: str) -> _Site:
        site = self._sites.get(origin)
        return site or self._sites.setdefault(origin, _Site(Backlog(self._most_queued)))

    def _wait_for(self, site: _Site, origin: str) -> Steps[None]:
        if (pause := site.paused_until - time.monotonic()) > 0:
            yield Later(pause)
        elif self._obey_robots:
            with site.lock:
                if site.robots or site.is_down():
                    return
                if not (reading := site.reading_robots):
                    reading = site.reading_robots = SharedSteps(self._read_robots(site, origin))
            yield from reading.result()

    def _read_robots(self, site: _Site, origin: str) -> Steps[None]:
        """As RFC 9309 has it: without the file all is allowed, and while it fails, nothing."""
        url, retries, began = f"{origin}/robots.txt", Retries(self._retries), time.monotonic()
        try:
            while not site.robots:
                try:
                    document = yield from self._get(url, limit=2 * MAX_ROBOTS_BYTES, partial=True)
                    site.robots = Robots(document.body)
                except Miss:
                    site.robots = Robots(b"")
                except TransientError as fault:
                    if (pause := _pause_after(fault, retries, site, url)) is None:
                        site.mark_down(f"robots.txt: {fault}", began)
                        return
                    yield Later(pause)
            if site.robots.crawl_delay:
                events.fetch_delayed(url=url, crawlDelay=f"{site.robots.crawl_delay:g}")
        except Cancelled:  # this job's executor has ended; the next one will start again
            pass
        finally:
            site.reading_robots = None

    def _note_fault(self, site: _Site, fault: TransientError) -> None:
        """A site gets as long to answer any request as one request gets with its retries."""
        if not isinstance(fault, TimedOut):
            return
        (timeouts := site.timeouts).append(time.monotonic())
        is_long = timeouts[-1] - timeouts[0] >= (self._retries - 0.5) * self._timeout
        if is_long and len(timeouts) >= _TIMEOUTS_OF_A_SILENT_SITE:
            site.timeouts = []
            if site.has_answered:  # only some of its pages may hang, and its robots.txt will tell
                site.robots = None
            else:
                site.mark_down(f"its host is silent: {fault}", timeouts[0] - self._timeout)


def _refusal(robots: Robots, url: str) -> str:
    if not robots.allows(url):
        return "robots.txt forbids it"
    if (delay := robots.crawl_delay) > LONGEST_WAIT_SECONDS:
        return (
            f"robots.txt has a Crawl-delay of {delay:g} s, over the cap of {LONGEST_WAIT_SECONDS} s"
        )
    return ""


def _pause_after(fault: TransientError, retries: Retries, site: _Site, url: str) -> float | None:
    if (pause := retries.after(fault, url=url)) and isinstance(fault, Throttled):
        site.paused_until = time.monotonic() + pause
    return pause


def _failed(item: Item, url: str, cause: str) -> Result:
    events.fetch_failed(url=url, cause=cause)
    return Result(item, Outcome.NETWORK_ERROR, cause)


def _origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])
