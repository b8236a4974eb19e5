"""Gets one document: within the host's limits, through redirects, and decoded."""

import functools
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from string import punctuation
from typing import NamedTuple, Protocol
from urllib.parse import SplitResult, quote, urljoin, urlsplit
from uuid import uuid4

from requests.utils import parse_header_links

from infoant.core.addresses import http_parts
from infoant.core.fair_queue import Groups
from infoant.core.steps import Later, Steps
from infoant.net.cookies import Cookies, cookie_header
from infoant.net.decoding import BadContent, Unreadable, decode, inflated
from infoant.net.errors import (
    BadStatus,
    BrokenHttp2,
    Miss,
    Redirected,
    Throttled,
    TimedOut,
    TransientError,
    retry_after,
)
from infoant.net.guards import Guard
from infoant.net.loop import FetchLoop
from infoant.net.names import check_behind_proxy, fixed_addresses, look_up
from infoant.net.routes import Login, Route, escaped, login_in, route_to
from infoant.net.transfer import LimitFor, Request, Response

MAX_REDIRECTS = 5

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_SERVER_AND_TARGET = re.compile(r"([^/]*//[^/?#]*)([^#]*)")


class Requester(Protocol):
    """The job that a document is for."""

    @property
    def uuid(self) -> str: ...
    @property
    def session_id(self) -> int | None: ...
    @property
    def stopped(self) -> threading.Event: ...
    @property
    def groups(self) -> Groups: ...


@dataclass(frozen=True)
class OwnRequests:
    """A requester for what the service or a command fetches outside any job."""

    stopped: threading.Event = field(default_factory=threading.Event)
    uuid: str = field(default_factory=lambda: str(uuid4()))
    session_id: None = None
    groups: Groups = ()


class Document(NamedTuple):
    """A successful reply, with its body decoded."""

    url: str  # after redirects
    headers: Mapping[str, str]
    body: bytes

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def language(self) -> str:
        return self.headers.get("content-language", "")

    @property
    def canonical(self) -> str:
        """The address that a `Link` header names with rel=canonical, or ""."""
        links = parse_header_links(self.headers["link"]) if "link" in self.headers else []
        named = (
            each["url"] for each in links if "canonical" in each.get("rel", "").lower().split()
        )
        return next(named, "")

    @property
    def is_surely_whole(self) -> bool:
        """Whether the reply marks its own end. If not, a broken connection looks like the end."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers

    @property
    def conditions(self) -> list[str]:
        """The header lines that ask for it again only if it has changed."""
        named = {"If-None-Match": "etag", "If-Modified-Since": "last-modified"}
        return [
            f"{name}: {value}" for name, own in named.items() if (value := self.headers.get(own))
        ]


class _Destination(NamedTuple):
    """How to reach one server, worked out once and cached."""

    route: Route
    host: str
    guard: Guard
    login: Login | None
    needs_dns: bool


class Fetcher:
    """Makes GET requests for one lane.

    `guard_for` returns the guard for a host, which it gets as `host_of` gives it, in ASCII.
    """

    def __init__(
        self, loop: FetchLoop, lane: str, guard_for: Callable[[str], Guard], *, timeout: float
    ) -> None:
        self.timeout = timeout
        self._loop = loop
        self._lane = lane
        self._guard_for = guard_for
        self._server = functools.lru_cache(1024)(self._find_server)

    def get(
        self,
        url: str,
        job: Requester,
        *,
        limit: int,
        follows: Callable[[str], bool] = lambda _: True,
        limit_for: LimitFor | None = None,
        unwanted: Callable[[], bool] = lambda: False,
        cancelled: Callable[[], bool] = lambda: False,
        crawl_delay: float = 0,
        partial: bool = False,
        cookies: Cookies | None = None,
        headers_for: Callable[[str], Sequence[str]] = lambda _: (),
        logged_as: Mapping[str, str] | None = None,
    ) -> Steps[Document]:
        """Fetches a document, and follows its redirects.

        The body may have `limit` bytes after decoding, or as many as `limit_for` says. With
        `partial`, a longer body is cut, and any 2xx status will do. Waiting for the host's turn
        does not count towards the timeout.

        `cookies` come from a `Redirected` that led here. `headers_for` gives more header lines for
        each address on the way. `logged_as` are the fields that the log shows in place of `url`.

        Raises Miss or TransientError, and Redirected if `follows` refuses a new address. Raises
        Cancelled once the job has stopped, once `cancelled()`, or if `unwanted()` before sending.
        """

        def is_stopped() -> bool:
            return job.stopped.is_set() or cancelled()

        seconds_left = self.timeout
        logins = {}
        job_cookies = self._loop.cookies_of(job.uuid)
        redirects = 0
        while redirects <= MAX_REDIRECTS:
            parts = _SERVER_AND_TARGET.match(url)
            assert parts
            route, host, guard, login, needs_dns = self._server(parts[1])
            if login:  # A login is kept for redirects to its own origin, and sent to no other.
                logins[route.origin] = login
            addresses = []
            if route.proxy:
                yield from check_behind_proxy(guard, route.host)
            elif needs_dns:
                began = time.monotonic()
                addresses = yield from _resolve(route.host, seconds_left)
                seconds_left = _left_after(seconds_left, time.monotonic() - began)
            target = escaped(parts[2])
            headers = headers_for(url)
            request = Request(
                route=route,
                addresses=addresses,
                target=target,
                logged_as=logged_as or {"url": url},
                headers=[line for line in headers if not _is_cookie(line)] if headers else (),
                host=host,
                guard=guard,
                login=logins.get(route.origin),
                cookies=functools.partial(
                    _cookies, headers, route.origin + target, job_cookies, cookies
                ),
                timeout=seconds_left,
                limit=limit,
                limit_for=limit_for,
                crawl_delay=crawl_delay,
                avoids_http2=route.origin in self._loop.without_http2,
                lane=self._lane,
                job=job.uuid,
                groups=job.groups,
                session_id=job.session_id,
                is_stopped=is_stopped,
                is_unwanted=lambda: is_stopped() or unwanted(),
            )
            self._loop.submit(request)
            try:
                # With a crawl delay, nearly all of the wait is for its turn.
                yield Later(until=request.response, under_way=not crawl_delay)
            finally:
                request.is_read = True
            try:
                response = request.response.result()
            except BrokenHttp2:
                if request.avoids_http2:
                    raise
                self._loop.without_http2.add(route.origin)
                continue
            set_cookie = response.headers.get("set-cookie")
            if set_cookie:
                cookies = cookies or Cookies()
                for jar in (job_cookies, cookies):
                    jar.keep(route.origin + target, set_cookie.split("\n"))
            if response.status not in _REDIRECTS:
                return Document(url, response.headers, _content(response, request.limit, partial))
            seconds_left = _left_after(seconds_left, request.seconds)
            url = _location(url, response)
            redirects += 1
            if not follows(url):
                raise Redirected(url, cookies, is_permanent=response.status in (301, 308))
            if not http_parts(url):
                raise Miss(f"HTTP {response.status} without a usable address")
        raise Miss(f"more than {MAX_REDIRECTS} redirects")

    def _find_server(self, written: str) -> _Destination:
        parts = urlsplit(written)
        route = route_to(parts)
        host = host_of(urlsplit(route.origin))
        return _Destination(
            route, host, self._guard_for(host), login_in(parts), not fixed_addresses(route.host)
        )


def host_of(url: SplitResult) -> str:
    """Returns the host as the limits count it: its name, and its port unless that is 80 or 443."""
    return url.netloc.rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")


def _left_after(seconds: float, spent: float) -> float:
    """Returns what is left of a timeout, rounded as an error would show it."""
    return max(round(seconds - spent, 2), 0.01)


def _is_cookie(line: str) -> bool:
    return line[:7].lower() == "cookie:"


def _cookies(headers: Sequence[str], url: str, job_cookies: Cookies, own: Cookies | None) -> str:
    """Returns one Cookie value from the cookies in `headers` and those that the site has set.

    Of two with one name, the site's is sent.
    """
    kept = cookie_header(url, job_cookies, own)
    if not headers:
        return kept
    given = "; ".join([line[7:].strip() for line in headers if _is_cookie(line)])
    names = {pair.partition("=")[0] for pair in kept.split("; ")}
    pairs = [
        pair for pair in map(str.strip, given.split(";")) if pair.partition("=")[0] not in names
    ]
    return "; ".join(filter(None, [*pairs, kept]))


def _resolve(host: str, seconds: float) -> Steps[list[str]]:
    try:
        return (yield from look_up(host, seconds))
    except TimeoutError:
        raise TimedOut(seconds) from None
    except OSError as error:
        raise TransientError(str(error)) from None


def _location(url: str, response: Response) -> str:
    """Returns the absolute address that a redirect names, or ""."""
    with suppress(ValueError):
        # Headers arrive as Latin-1, whatever the server meant; quoting keeps their bytes.
        location = quote(response.headers.get("location", ""), punctuation, "latin-1")
        if location:
            return urljoin(url, location)
    return ""


def _content(response: Response, limit: int, partial: bool) -> bytes:
    """Returns a reply's decoded body, or raises the error that its status or content means."""
    status = response.status
    codings = response.headers.get("content-encoding", "")
    if status == 429 or (status == 503 and retry_after(response.headers)):
        raise Throttled(f"HTTP {status}", retry_after=retry_after(response.headers))
    if status >= 500 or status in (408, 425):
        raise TransientError(f"HTTP {status}", retry_after=retry_after(response.headers))
    if not (status in (200, 203) or (partial and status // 100 == 2)):
        raise BadStatus(status)
    try:
        if partial:
            return decode(response.body, limit, codings)[:limit]
        return inflated(response.body, limit, codings)
    except BadContent as error:
        is_transient = partial or isinstance(error, Unreadable)
        raise (TransientError if is_transient else Miss)(f"the answer is {error}") from None
