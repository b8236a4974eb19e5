"""POSTs with requests, for callbacks and SOAP calls, within an address guard and a deadline."""

import socket
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPResponse
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from infoant.core.steps import in_background, run_blocking
from infoant.core.text import shorten
from infoant.net.decoding import BadContent, decode
from infoant.net.errors import Miss, TimedOut, TransientError
from infoant.net.guards import AddressRefused, Guard
from infoant.net.names import check_behind_proxy
from infoant.net.routes import USER_AGENT, Route, ca_bundle, escaped, login_in, route_to


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    guard: Guard,
    timeout: float,
    limit: int,
    use_proxies: bool = True,
) -> Reply:
    """Follows no redirect, and reads little more than `limit`. Raises Miss or TransientError."""
    parts, deadline = urlsplit(url), time.monotonic() + timeout
    route = route_to(parts) if use_proxies else route_to(parts)._replace(proxy="")
    headers = {"Host": route.origin.partition("://")[2], "User-Agent": USER_AGENT, **headers}
    target = route.origin + escaped(parts.path + (parts.query and f"?{parts.query}"))
    login: Any = login_in(parts)  # as bytes, since requests would send text as Latin-1
    request = requests.Request("POST", target, headers, data=body, auth=login)
    adapter = _Adapter(route, guard, deadline)
    try:
        # The timeout of requests is for each read, so a server that trickles never meets it.
        exchange = in_background(partial(adapter.exchange, request, limit), "post")
        if not wait([exchange], timeout).done:
            adapter.abort()
            raise TimedOut(timeout)
        reply = exchange.result()
    except AddressRefused as refusal:
        raise Miss(str(refusal)) from None
    except BadContent as error:
        raise TransientError(f"the answer is {error}") from None
    except (requests.Timeout, urllib3.exceptions.ReadTimeoutError):
        raise TimedOut(timeout) from None
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        cause = _describe(error)
        raise TransientError(f"{route.proxy_name}: {cause}" if route.proxy else cause) from None
    if reply.status == 407 and route.proxy:
        raise TransientError(f"{route.proxy_name}: HTTP 407")
    return reply


class _FinalResponse(HTTPResponse):
    """Of the interim replies, http.client passes over only 100."""

    def begin(self) -> None:
        super().begin()
        while self.status in (102, 103):
            self.headers = None  # type: ignore[assignment]
            super().begin()


class _Adapter(HTTPAdapter):
    """Makes one request. It connects to the very address that the guard has allowed."""

    def __init__(self, route: Route, guard: Guard, deadline: float) -> None:
        super().__init__()
        self._route, self._guard, self._deadline = route, guard, deadline
        self._address = ""
        self._sockets: list[socket.socket] = []
        self._is_aborted = threading.Event()

    def exchange(self, request: requests.Request, limit: int) -> Reply:
        prepared = request.prepare()
        prepared.url = str(request.url)  # requests would tidy it, and break a signed address
        with closing(self), self._send(prepared) as response:
            body = bytearray()
            for piece in response.raw.stream(2**16, decode_content=False):
                body += piece
                if len(body) > limit:
                    break
            codings = response.headers.get("content-encoding", "")
            return Reply(
                response.status_code, response.headers, decode(bytes(body), limit, codings)
            )

    def abort(self) -> None:
        """Ends the request from another thread."""
        self._is_aborted.set()
        for each in self._sockets:
            with suppress(OSError, AttributeError):  # TLS within a TLS proxy has no `shutdown`
                each.shutdown(socket.SHUT_RDWR)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """For an http address, requests would not check the certificate of an https proxy."""
        secured = self._route.proxy if self._route.proxy.startswith("https:") else url
        super().cert_verify(conn, secured, verify, cert)

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        place, options = super().build_connection_pool_key_attributes(*args, **kwargs)
        if self._route.proxy:
            return place, options
        names = {"server_hostname": place["host"]} if place["scheme"] == "https" else {}
        return {**place, "host": self._address}, {**options, **names}

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        sockets, is_aborted = self._sockets, self._is_aborted

        class Connection(pool.ConnectionCls):
            response_class = _FinalResponse

            def connect(self) -> None:
                super().connect()
                sockets.append(self.sock)
                if is_aborted.is_set():
                    raise TimeoutError

        pool.ConnectionCls = Connection
        return pool

    def _send(self, request: requests.PreparedRequest) -> requests.Response:
        host, proxy = self._route.host, self._route.proxy
        send = partial(self.send, request, stream=True, verify=ca_bundle())
        if proxy:
            run_blocking(check_behind_proxy(self._guard, host))
            return send(timeout=self._seconds_left(), proxies={"all": proxy})
        *others, last = self._guard.resolve(host)
        for self._address in others:
            try:  # with half the time to connect, so that a silent address leaves some for the next
                return send(timeout=(self._seconds_left() / 2, self._seconds_left()))
            except requests.ConnectionError:
                if self._sockets:  # it did connect, so the request may have arrived
                    raise
        self._address = last
        return send(timeout=self._seconds_left())

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise requests.Timeout
        return left


def _describe(error: BaseException) -> str:
    """By its first cause. The errors around that repeat the URL, which may hold a secret."""
    *_, cause = _causes(error)
    if isinstance(cause, urllib3.exceptions.SSLError):  # as from a proxy
        return shorten(str(cause), 200)
    if isinstance(cause, ConnectionError) and cause.strerror:
        return cause.strerror.lower()
    if isinstance(cause, OSError) and not isinstance(cause, requests.RequestException):
        return shorten(cause.strerror or str(cause), 200)
    return (
        f"a broken reply ({type(cause).__name__})" if cause is not error else type(cause).__name__
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
