"""Makes one HTTP request, on a kept-alive connection, within a deadline."""

import os
import re
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from http.client import HTTPException, IncompleteRead
from typing import Any, cast
from urllib.parse import SplitResult, quote, unquote

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from infoant import __version__
from infoant.fetch.connections import POOL_CLASSES, Pool
from infoant.fetch.errors import Miss, TimedOut, TransientError
from infoant.fetch.replies import Bounds, Reply, current_bounds
from infoant.util.addresses import AddressRefused, Guard
from infoant.util.text import shorten

USER_AGENT = f"infoant/{__version__}"

_MAX_ORIGINS = 256
_READ_BYTES = 1024 * 1024
_UNFIT_FOR_A_TARGET = re.compile(r"[^\w!$&'()*+,;=:@/?.~%-]+|%(?![0-9a-fA-F]{2})", re.ASCII)


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]  # by their names in lower case
    body: bytes


@dataclass(frozen=True)
class _Route:
    pool: Pool
    proxied: bool


class _Adapter(HTTPAdapter):
    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs)
        self.poolmanager.pool_classes_by_scheme = POOL_CLASSES

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **kwargs)
        if not isinstance(manager, urllib3.ProxyManager):
            raise requests.exceptions.InvalidProxyURL("only HTTP proxies are supported")
        manager.pool_classes_by_scheme = POOL_CLASSES
        return manager


class HttpClient:
    """Thread-safe. Follows no redirect and tries nothing twice.

    requests picks the proxy, the CA bundle and the pool, once for each origin. Requests then go
    straight to that pool, at a fraction of the CPU cost of going through a Session.
    """

    def __init__(self, guard: Guard, *, connections: int = 8, use_proxies: bool = True) -> None:
        self._guard = guard
        self._use_proxies = use_proxies
        self._adapter = _Adapter(pool_connections=_MAX_ORIGINS, pool_maxsize=connections)
        self._route = lru_cache(_MAX_ORIGINS)(self._find_route)

    def request(
        self,
        url: SplitResult,
        *,
        timeout: float,
        limit: int,
        headers: Mapping[str, str],
        body: bytes | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        reads: Callable[[str], bool] = lambda _: True,
    ) -> Response:
        """GETs, or POSTs `body`. Reads at most one byte past `limit`, of a type that it `reads`.

        Raises Miss, TransientError, or Cancelled as soon as `cancelled()` is true.
        """
        bounds = Bounds(self._guard, time.monotonic() + timeout, cancelled)
        current_bounds.set(bounds)
        try:
            return self._exchange(
                url, {"User-Agent": USER_AGENT, **headers}, body, timeout, limit, reads
            )
        except AddressRefused as refusal:
            raise Miss(str(refusal)) from None
        except (OSError, HTTPError, HTTPException, ValueError) as error:
            cause = _root_cause(error)
            if isinstance(cause, TimeoutError):
                raise TimedOut(timeout) from None
            raise TransientError(_describe(cause)) from None

    def close(self) -> None:
        self._route.cache_clear()
        self._adapter.close()

    def _exchange(
        self,
        url: SplitResult,
        headers: dict[str, str],
        body: bytes | None,
        timeout: float,
        limit: int,
        reads: Callable[[str], bool],
    ) -> Response:
        userinfo, _, host = url.netloc.rpartition("@")
        if userinfo:
            headers |= urllib3.make_headers(
                basic_auth=unquote(userinfo), basic_auth_encoding="utf-8"
            )
        origin = f"{url.scheme}://{host}"
        written = (url.path or "/") + (url.query and f"?{url.query}")
        target = _UNFIT_FOR_A_TARGET.sub(lambda unfit: quote(unfit[0]), written)
        route = self._route(origin)
        if route.proxied:
            with suppress(socket.gaierror):  # a name that only the proxy knows is left to it
                self._guard.resolve(url.hostname or "")
            if url.scheme == "http":
                target, headers = origin + target, {**headers, **route.pool.proxy_headers}

        with route.pool.exchange(target, headers, body) as reply:
            wanted = reply.status != 200 or reads(reply.fields.get("content-type", ""))
            return Response(reply.status, reply.fields, _read(reply, limit + 1) if wanted else b"")

    def _find_route(self, origin: str) -> _Route:
        with requests.Session() as session:
            chosen = session.merge_environment_settings(origin, {}, None, None, None)
        proxies = chosen["proxies"] if self._use_proxies else {}
        request = requests.Request("GET", origin).prepare()
        pool = self._adapter.get_connection_with_tls_context(request, chosen["verify"], proxies)
        self._adapter.cert_verify(pool, origin, chosen["verify"], None)
        return _Route(cast(Pool, pool), proxied=pool.proxy is not None)


def _read(reply: Reply, most: int) -> bytes:
    pieces = []
    while most and not reply.isclosed():
        pieces.append(piece := reply.read(min(most, _READ_BYTES)))
        most -= len(piece)
    if most and reply.length:
        raise IncompleteRead(b"")
    return b"".join(pieces)


def _root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps an error in its own, sometimes twice."""
    inner = next((each for each in error.args if isinstance(each, Exception)), error.__cause__)
    return _root_cause(inner) if inner and isinstance(error, HTTPError) else error


def _describe(error: BaseException) -> str:
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, HTTPException) and not isinstance(error, OSError):
        return f"a broken reply ({type(error).__name__})"
    return shorten(getattr(error, "strerror", None) or str(error) or type(error).__name__, 200)
