"""Gets one document politely: within the host's limits, through redirects, inflated."""

import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from string import punctuation
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from infoant import events
from infoant.fetch.client import HttpClient, Response
from infoant.fetch.errors import Miss, Redirected, Throttled, TransientError
from infoant.fetch.inflate import BadContent, inflated
from infoant.fetch.limits import HostLimits
from infoant.util.addresses import http_parts
from infoant.util.text import without_credentials

MAX_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip"}


class Document(NamedTuple):
    url: str  # after redirects
    headers: Mapping[str, str]
    body: bytes

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def is_surely_whole(self) -> bool:
        """Without these, a broken connection looks like the body's end."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers


class Fetcher:
    def __init__(
        self,
        client: HttpClient,
        limits: HostLimits,
        *,
        timeout: float,
        special: Mapping[str, HttpClient] | None = None,
    ) -> None:
        """`special` has the hosts that get another client, with another guard."""
        self._special = special or {}
        self._client = client
        self._limits = limits
        self._timeout = timeout

    def get(
        self,
        url: str,
        *,
        limit: int,
        job: Hashable,
        cancelled: Callable[[], bool],
        unwanted: Callable[[], bool],
        follows: Callable[[str], bool],
        reads: Callable[[str], bool] = lambda _: True,
        gap: float = 0,
    ) -> Document:
        """Its body has at most `limit` bytes after inflating, and none unless it `reads` that type.

        `gap` is the least time since the host's last request. Waiting for that, or for a permit,
        does not count as fetch time.

        Raises Miss, TransientError, or Redirected unless it `follows` the new address. Raises
        Cancelled when `unwanted()` while waiting, or `cancelled()` during a request.
        """
        seconds_left = self._timeout
        parts = urlsplit(url)
        for _ in range(MAX_REDIRECTS + 1):
            with self._limits.permit(host := host_of(parts), job, unwanted, gap):
                events.fetch_started(url=without_credentials(url))
                began = time.monotonic()
                reply = self._special.get(host, self._client).request(
                    parts,
                    timeout=seconds_left,
                    limit=limit,
                    headers=_HEADERS,
                    cancelled=cancelled,
                    reads=reads,
                )
            if reply.status not in _REDIRECTS:
                return Document(url, reply.headers, _content(reply, limit))
            seconds_left = max(round(seconds_left - (time.monotonic() - began), 2), 0.01)
            url = _location(url, reply)
            if not follows(url):
                raise Redirected(url)
            if not (target := http_parts(url)):
                raise Miss(f"HTTP {reply.status} without a usable address")
            parts = target
        raise Miss(f"more than {MAX_REDIRECTS} redirects")


def host_of(url: SplitResult) -> str:
    """What the limits count as one host: its name, and its port unless that is a usual one."""
    return url.netloc.rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")


def _location(url: str, reply: Response) -> str:
    with suppress(ValueError):
        # Headers arrive as Latin-1, whatever the server meant; quoting keeps their bytes.
        if location := quote(reply.headers.get("location", ""), punctuation, "latin-1"):
            return urljoin(url, location)
    return ""


def _content(reply: Response, limit: int) -> bytes:
    cause = f"HTTP {reply.status}"
    if reply.status == 429:
        raise Throttled(cause, retry_after=_retry_after(reply))
    if reply.status >= 500 or reply.status in (408, 425):
        raise TransientError(cause, retry_after=_retry_after(reply))
    if reply.status not in (200, 203):
        raise Miss(cause)
    try:
        return inflated(reply.body, limit)
    except BadContent as error:
        raise Miss(f"the answer is {error}") from None


def _retry_after(reply: Response) -> float:
    try:
        return Retry().parse_retry_after(reply.headers.get("retry-after", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
