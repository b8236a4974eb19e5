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
    """The reply to a POST, with its body decoded."""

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
    """Sends a POST, and returns the reply. Raises Miss or TransientError.

    It follows no redirect, and reads little more than `limit` bytes.
    """
    parts = urlsplit(url)
    deadline = time.monotonic() + timeout
    route = route_to(parts) if use_proxies else route_to(parts)._replace(proxy="")
    headers = {"Host": route.origin.partition("://")[2], "User-Agent": USER_AGENT, **headers}
    target = route.origin + escaped(parts.path + (parts.query and f"?{parts.query}"))
    login: Any = login_in(parts)  # These are bytes, since requests would send text as Latin-1.
    request = requests.Request("POST", target, headers, data=body, auth=login)
    adapter = _Adapter(route, guard, deadline)
    try:
        # The timeout of requests applies to each read, so a server that trickles would never meet
        # it. A second thread lets this one enforce a deadline for the whole exchange.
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
    """A response that skips the interim replies 102 and 103. http.client skips only 100."""

    def begin(self) -> None:
        super().begin()
        while self.status in (102, 103):
            self.headers = None  # type: ignore[assignment]
            super().begin()


class _Adapter(HTTPAdapter):
    """Makes one request. It connects to the very address that the guard has allowed."""

    def __init__(self, route: Route, guard: Guard, deadline: float) -> None:
        super().__init__()
        self._route = route
        self._guard = guard
        self._deadline = deadline
        self._address = ""
        self._sockets: list[socket.socket] = []
        self._is_aborted = threading.Event()

    def exchange(self, request: requests.Request, limit: int) -> Reply:
        """Sends the request and reads the reply, on the caller's thread."""
        prepared = request.prepare()
        # requests normalises the URL, which would break a signed one.
        prepared.url = str(request.url)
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
        """Also checks an https proxy's certificate for an http address, unlike requests."""
        secured = self._route.proxy if self._route.proxy.startswith("https:") else url
        super().cert_verify(conn, secured, verify, cert)

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        """Connects to the allowed IP address, while TLS still checks the host's name."""
        place, options = super().build_connection_pool_key_attributes(*args, **kwargs)
        if self._route.proxy:
            return place, options
        names = {"server_hostname": place["host"]} if place["scheme"] == "https" else {}
        return {**place, "host": self._address}, {**options, **names}

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        """Returns a pool whose connections note their sockets, for `abort`."""
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        sockets = self._sockets
        is_aborted = self._is_aborted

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
        """Sends through the proxy, or else to each allowed address until one connects."""
        host = self._route.host
        proxy = self._route.proxy
        send = partial(self.send, request, stream=True, verify=ca_bundle())
        if proxy:
            run_blocking(check_behind_proxy(self._guard, host))
            return send(timeout=self._seconds_left(), proxies={"all": proxy})
        *others, last = self._guard.resolve(host)
        for self._address in others:
            # Connecting gets half the time, so that a silent address leaves some for the next.
            try:
                return send(timeout=(self._seconds_left() / 2, self._seconds_left()))
            except requests.ConnectionError:
                if self._sockets:  # It did connect, so the request may have arrived.
                    raise
        self._address = last
        return send(timeout=self._seconds_left())

    def _seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise requests.Timeout
        return left


def _describe(error: BaseException) -> str:
    """Describes an error by its root cause. The others repeat the URL, which may hold a secret."""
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
