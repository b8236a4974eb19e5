"""Fetches a job's pages: with retries, and for a crawl within each site's robots.txt."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

from infoant.core import events
from infoant.core.steps import Later, SharedSteps, Steps
from infoant.jobs.work import Item, Job, Outcome, Result, with_last_error
from infoant.net.cookies import Cookies
from infoant.net.errors import BadStatus, Cancelled, Miss, Throttled, TimedOut, TransientError
from infoant.net.fetcher import Document, Fetcher, host_of
from infoant.net.health import HealthPolicy, RemoteHealth
from infoant.net.retries import LONGEST_WAIT_SECONDS, Retries
from infoant.net.transfer import LimitFor
from infoant.profiles.page import MAX_PAGE_BYTES
from infoant.sites.backlog import Backlog
from infoant.sites.robots import MAX_ROBOTS_BYTES, Robots

_TIMEOUTS_OF_A_SILENT_SITE = 5


HeadersFor = Callable[[str], Sequence[str]]


class Unchanged(Exception):
    """The answer to a conditional request was 304."""


class Gone(Result):
    """The result for a page that no longer exists: its server answered 404 or 410."""

    __slots__ = ()


@dataclass
class _Site:
    """What one job knows of one origin."""

    health: RemoteHealth  # An answer for robots.txt is not noted here as a success.
    backlog: Backlog
    last_error: str = ""
    robots: Robots | None = None
    reading_robots: SharedSteps[None] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def is_resting(self) -> bool:
        """Whether its pages fail at once, without being tried."""
        return self.health.is_resting

    def mark_down(self, cause: str, failing_since: float) -> None:
        """Rests it for as long as it has been failing, so that a short outage costs few pages."""
        self.health.mark_down(cause, rest_at_least=max(time.monotonic() - failing_since, 1))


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
        # A site gets as long to answer any request as one request gets with all its retries.
        self._policy = HealthPolicy(
            failures=_TIMEOUTS_OF_A_SILENT_SITE, failing_for=(retries - 0.5) * fetcher.timeout
        )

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
        """Returns the page, or the item's result if there is none. Raises Redirected and Unchanged.

        `headers_for` replaces this fetcher's own. `conditions` are header lines such as
        If-None-Match, and are not sent after a redirect.
        """
        origin = _origin(url)
        retries = Retries(self._retries)
        site = self._site(origin)
        usual_headers = headers_for or self._headers_for

        def headers_at(at: str) -> Sequence[str]:
            return [*usual_headers(at), *conditions] if at == url else usual_headers(at)

        get = partial(
            self._get,
            url,
            limit=limit,
            limit_for=limit_for,
            follows=follows,
            cancelled=site.is_resting,
            headers_for=headers_at,
        )

        def must_wait() -> bool:
            return site.health.is_paused or (self._obey_robots and not site.robots)

        while True:
            while not site.is_resting() and must_wait():
                yield from self._wait_for(site, origin)
            if site.is_resting():
                return _failed(item, url, site.health.cause)
            robots = site.robots if self._obey_robots else None
            refusal = _refusal(robots, url) if robots else ""
            if refusal:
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
                pause = _pause_after(fault, retries, site, url)
                if pause is None:
                    return _failed(item, url, str(fault))
                yield Later(pause)
            except Miss as miss:
                site.health.succeeded()
                return _missed(item, url, miss, is_conditional=bool(conditions))
            else:
                site.health.succeeded()
                events.fetch_succeeded(url=url, bytes=len(document.body))
                return document

    def robots_at(self, url: str) -> Steps[Robots | None]:
        """Returns the rules of the site's robots.txt, or None if that cannot be read."""
        origin = _origin(url)
        site = self._site(origin)
        while not (site.robots or site.is_resting()):
            yield from self._wait_for(site, origin)
            if not site.robots:
                yield Later(0.01)
        return site.robots

    def waiting_for(self, url: str) -> str:
        """Names an address's site, with the last error that this job has had from it."""
        site = self._sites.get(_origin(url))
        return with_last_error(
            f"the site {host_of(urlsplit(url))}", site.last_error if site else ""
        )

    def may_be_allowed(self, url: str) -> bool:
        """Returns False only if a robots.txt that has already been read forbids the address."""
        site = self._sites.get(_origin(url))
        robots = site and site.robots
        return not robots or robots.allows(url)

    def _site(self, origin: str) -> _Site:
        site = self._sites.get(origin)
        if site:
            return site
        health = RemoteHealth(self._policy)
        return self._sites.setdefault(origin, _Site(health, Backlog(self._most_queued, health)))

    def _wait_for(self, site: _Site, origin: str) -> Steps[None]:
        """Waits until the site's pause ends, or else until its robots.txt has been read."""
        pause = site.health.paused_until - time.monotonic()
        if pause > 0:
            yield Later(pause)
        elif self._obey_robots:
            with site.lock:
                if site.robots or site.is_resting():
                    return
                reading = site.reading_robots
                if not reading:
                    reading = site.reading_robots = SharedSteps(self._read_robots(site, origin))
            yield from reading.result()

    def _read_robots(self, site: _Site, origin: str) -> Steps[None]:
        """Reads robots.txt into `site`.

        As RFC 9309 says, everything is allowed if there is no such file, and nothing while it
        fails.
        """
        url = f"{origin}/robots.txt"
        retries = Retries(self._retries)
        began = time.monotonic()
        try:
            while not site.robots:
                try:
                    document = yield from self._get(url, limit=2 * MAX_ROBOTS_BYTES, partial=True)
                    site.robots = Robots(document.body)
                except Miss:
                    site.robots = Robots(b"")
                except TransientError as fault:
                    pause = _pause_after(fault, retries, site, url)
                    if pause is None:
                        site.mark_down(f"robots.txt: {fault}", began)
                        return
                    yield Later(pause)
            if site.robots.crawl_delay:
                events.fetch_delayed(url=url, crawlDelay=f"{site.robots.crawl_delay:g}")
        except Cancelled:
            # This process has stopped working on the job. The next one reads the file again.
            pass
        finally:
            site.reading_robots = None

    def _note_fault(self, site: _Site, fault: TransientError) -> None:
        """Counts a timeout, and acts once there are so many that the site seems silent."""
        health = site.health
        if not (isinstance(fault, TimedOut) and health.count_failure()):
            return
        first_sent_at = health.failing_since - self._timeout
        health.forget_failures()
        if health.answered_at is None:
            site.mark_down(f"its host is silent: {fault}", first_sent_at)
        else:
            # Perhaps only some pages hang. Reading robots.txt again shows if the host is dead.
            site.robots = None


def _missed(item: Item, url: str, miss: Miss, *, is_conditional: bool) -> Result:
    """Returns the result for a final answer that is no page. Raises Unchanged."""
    if isinstance(miss, BadStatus):
        if is_conditional and miss.status == HTTPStatus.NOT_MODIFIED:
            raise Unchanged from None
        if miss.is_gone:
            return Gone(item, Outcome.NOT_FOUND, str(miss))
        # A refusal does not say that the page is not there. But 400 and 414 mean a bad link.
        if miss.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_URI_TOO_LONG):
            return _failed(item, url, str(miss))
    return Result(item, Outcome.NOT_FOUND, str(miss))


def _refusal(robots: Robots, url: str) -> str:
    """Returns why robots.txt keeps the crawl from this address, or "" if it does not."""
    if not robots.allows(url):
        return "robots.txt forbids it"
    delay = robots.crawl_delay
    if delay > LONGEST_WAIT_SECONDS:
        return (
            f"robots.txt has a Crawl-delay of {delay:g} s, over the cap of {LONGEST_WAIT_SECONDS} s"
        )
    return ""


def _pause_after(fault: TransientError, retries: Retries, site: _Site, url: str) -> float | None:
    """Returns the seconds until the next try, or None for no more.

    A 429, or a 503 with Retry-After, pauses the whole site. If that is for too long to wait, the
    site's other pages fail without being tried.
    """
    site.last_error = str(fault)
    pause = retries.after(fault, url=url)
    if pause and isinstance(fault, Throttled):
        site.health.pause(pause)
    elif isinstance(fault, Throttled) and fault.retry_after > LONGEST_WAIT_SECONDS:
        cause = f"{fault}, with a Retry-After of {fault.retry_after:.0f} s"
        site.health.mark_down(cause, rest_at_least=fault.retry_after)
    elif isinstance(fault, Throttled):
        site.health.pause(fault.retry_after)
    return pause


def _failed(item: Item, url: str, cause: str) -> Result:
    events.fetch_failed(url=url, cause=cause)
    return Result(item, Outcome.NETWORK_ERROR, cause)


def _origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])
