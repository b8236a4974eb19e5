"""One GET as a libcurl transfer: its options, what it collects, and what its end means."""

import socket
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pycurl

from infoant.core.addresses import parse_address
from infoant.core.fair_queue import Groups
from infoant.core.system import socket_error
from infoant.core.text import shorten
from infoant.net.decoding import ACCEPTED_CODINGS
from infoant.net.errors import BrokenHttp2, FetchError, Miss, TimedOut, TransientError
from infoant.net.guards import AddressRefused, Guard
from infoant.net.headers import Headers
from infoant.net.routes import USER_AGENT, Login, Route, ca_bundle

_MAX_ERROR_BODY_BYTES = 2**16  # An error's body is read only so that the connection can be reused.
_MAX_COOKIE_BYTES = 8000  # libcurl refuses to send much more
_CA_OPTIONS = (pycurl.CAINFO, pycurl.CAPATH), (pycurl.PROXY_CAINFO, pycurl.PROXY_CAPATH)
_BROKEN_HTTP2 = {16, 92}  # CURLE_HTTP2 and CURLE_HTTP2_STREAM
_BROKEN_REPLY = {
    pycurl.E_UNSUPPORTED_PROTOCOL,
    pycurl.E_FTP_WEIRD_SERVER_REPLY,  # libcurl's old name for a weird reply in any protocol
    pycurl.E_PARTIAL_FILE,
    pycurl.E_GOT_NOTHING,
    pycurl.E_RECV_ERROR,
    100,  # CURLE_TOO_LARGE, for too many headers
}


# Returns how many bytes of a body to read, from the reply's headers and its first raw bytes. 0
# leaves the body unread.
LimitFor = Callable[[Mapping[str, str], bytes], int]


class Response(NamedTuple):
    """A reply as it arrived, before redirects and decoding."""

    status: int
    headers: Mapping[str, str]  # see `Headers`
    body: bytes  # as it was sent


@dataclass(slots=True, eq=False)
class Request:
    """One GET for the fetch loop, with the future that gets its response."""

    route: Route
    # The host's IP addresses. Empty if it needs no DNS, or a proxy resolves it.
    addresses: list[str]
    target: str  # the path and query, escaped
    logged_as: Mapping[str, str]
    host: str  # as the limits count hosts
    guard: Guard
    login: Login | None
    cookies: Callable[[], str]  # the header's value, at the time of sending
    timeout: float
    limit: int  # it stops reading once the body is longer
    limit_for: LimitFor | None  # If given, it replaces `limit` once the reply has begun.
    crawl_delay: float
    lane: str
    job: str
    groups: Groups
    session_id: int | None
    is_stopped: Callable[[], bool]  # If true, the request is cancelled, even while it runs.
    is_unwanted: Callable[[], bool]  # If true, the request is cancelled unless it has been sent.
    headers: Sequence[str] = ()  # more lines to send
    avoids_http2: bool = False
    response: Future[Response] = field(default_factory=Future)
    seconds: float = 0  # How long the transfer took.
    is_read: bool = False  # the caller has taken the response


class Transfer:
    """A libcurl handle, which makes one request after another."""

    request: Request

    def __init__(self) -> None:
        self.curl = curl = pycurl.Curl()
        self._header_lines: list[bytes] = []
        self._headers: Headers | None = None  # set when the body begins
        self._pieces: list[bytes] = []
        self._bytes_left = 0
        self._refusal: AddressRefused | None = None
        self._server: tuple[Route, Guard, Login | None] | None = None
        self._sent_headers: Sequence[str] | None = None
        self._timeout: float | None = None
        self._cookies = ""
        self._avoids_http2 = False
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.PATH_AS_IS, True)
        curl.setopt(pycurl.NOPROXY, "")  # The route has already applied NO_PROXY.
        curl.setopt(pycurl.USERAGENT, USER_AGENT)
        curl.setopt(pycurl.BUFFERSIZE, 2**16)
        curl.setopt(pycurl.HEADERFUNCTION, self._header_lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._write)
        # Both the file and the folder are set, or the system's certificates would be trusted as
        # well as the operator's.
        bundle = ca_bundle()
        is_folder = Path(bundle).is_dir()
        for file, folder in _CA_OPTIONS:
            curl.setopt(file, None if is_folder else bundle)
            with suppress(pycurl.error):  # Windows's own TLS takes no folder
                curl.setopt(folder, bundle if is_folder else None)
        # Windows would refuse a private CA that publishes no revocations. OpenSSL never asks.
        for options in (pycurl.SSL_OPTIONS, pycurl.PROXY_SSL_OPTIONS):
            curl.setopt(options, pycurl.SSLOPT_NO_REVOKE)

    def begin(self, request: Request) -> None:
        """Sets the handle's options for a request, and skips those that have not changed."""
        self.request = request
        curl = self.curl
        curl.setopt(pycurl.URL, request.route.origin + request.target)
        if request.timeout != self._timeout:
            self._timeout = request.timeout
            curl.setopt(pycurl.TIMEOUT_MS, max(int(request.timeout * 1000), 1))
        cookies = request.cookies()
        if cookies != self._cookies:
            curl.setopt(pycurl.COOKIE, cookies.encode("latin-1")[:_MAX_COOKIE_BYTES] or None)
            self._cookies = cookies
        if request.headers != self._sent_headers:
            self._sent_headers = request.headers
            lines = (f"Accept-Encoding: {ACCEPTED_CODINGS}", *request.headers)
            curl.setopt(pycurl.HTTPHEADER, [line.encode("latin-1") for line in lines])
        if request.avoids_http2 != self._avoids_http2:
            self._avoids_http2 = request.avoids_http2
            version = (
                pycurl.CURL_HTTP_VERSION_1_1
                if request.avoids_http2
                else pycurl.CURL_HTTP_VERSION_NONE
            )
            curl.setopt(pycurl.HTTP_VERSION, version)
        if request.addresses:
            addresses = ",".join(f"[{each}]" if ":" in each else each for each in request.addresses)
            curl.setopt(pycurl.RESOLVE, [f"+{request.route.host}:{request.route.port}:{addresses}"])
        server = (request.route, request.guard, request.login)
        if server != self._server:
            self._server = server
            self._set_server(*server)

    def end(self, code: int, message: str) -> Response | FetchError:
        """Returns the response or the error, and readies the handle for another request.

        Call it once the handle has left the multi handle. `code` is libcurl's, and 0 for success.
        """
        curl = self.curl
        request = self.request
        request.seconds = curl.getinfo(pycurl.TOTAL_TIME)
        headers = Headers(self._header_lines) if self._headers is None else self._headers
        response = Response(curl.getinfo(pycurl.RESPONSE_CODE), headers, b"".join(self._pieces))
        error = self._error(code, message) if code and self._bytes_left >= 0 else None
        if response.status == 407 and request.route.proxy:
            error = TransientError(f"{request.route.proxy_name}: HTTP 407")
        elif not (code or self._pieces or b"".join(self._header_lines[-1:]).isspace()):
            error = TransientError("a broken reply (it ends within its headers)")
        self._header_lines.clear()
        self._headers = self._refusal = None
        self._pieces = []
        self._bytes_left = 0
        del self.request
        return error or response

    def _set_server(self, route: Route, guard: Guard, login: Login | None) -> None:
        curl = self.curl
        curl.setopt(pycurl.PROXY, route.proxy)
        curl.setopt(pycurl.USERNAME, login and login[0])
        curl.setopt(pycurl.PASSWORD, login and login[1])
        # A proxy is the operator's own choice, and the fetcher has checked what lies behind it.
        is_guarded = not (route.proxy or guard.allows_name(route.host))
        curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket if is_guarded else None)
        curl.setopt(pycurl.PREREQFUNCTION, self._check_connection if is_guarded else None)

    def _open_socket(self, _purpose: int, address: Any) -> int:
        """libcurl's callback for a new socket, which refuses addresses that the guard forbids."""
        if self._allows(address.addr[0]):
            try:
                return socket.socket(address.family, address.socktype, address.protocol).detach()
            except OSError:
                pass
        return pycurl.SOCKET_BAD

    def _check_connection(self, address: str, *_: object) -> int:
        """libcurl's callback before each request, which checks the connection's address.

        A reused connection may have been opened under another guard.
        """
        return pycurl.PREREQFUNC_OK if self._allows(address) else pycurl.PREREQFUNC_ABORT

    def _allows(self, address: str) -> bool:
        guard = self.request.guard
        host = self.request.route.host
        if _is_allowed(guard, host, address):
            return True
        self._refusal = AddressRefused(host, address, guard.setting)
        return False

    def _write(self, piece: bytes) -> int | None:
        """libcurl's callback for each piece of the body. Returning 0 ends the transfer."""
        if not self._pieces:
            self._headers = Headers(self._header_lines)
            if not self._headers.are_of_success:
                self._bytes_left = _MAX_ERROR_BODY_BYTES
            else:
                if self.request.limit_for:
                    self.request.limit = self.request.limit_for(self._headers, piece)
                self._bytes_left = self.request.limit or -1
                if self._bytes_left < 0:
                    return 0
        self._pieces.append(piece)
        self._bytes_left -= len(piece)
        return None if self._bytes_left >= 0 else 0

    def _error(self, code: int, message: str) -> FetchError:
        """Returns the error that a libcurl code means, worded for the user."""
        route = self.request.route
        errno = self.curl.getinfo(pycurl.OS_ERRNO)
        if (
            self._refusal
            and not errno
            and code in (pycurl.E_COULDNT_CONNECT, pycurl.E_ABORTED_BY_CALLBACK)
        ):
            return Miss(str(self._refusal))
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return TimedOut(self.request.timeout)
        cause = shorten(message or f"libcurl error {code}", 200)
        if route.proxy and (status := self.curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
            cause = f"HTTP {status}"
        elif errno and code in (pycurl.E_COULDNT_CONNECT, pycurl.E_RECV_ERROR, pycurl.E_SEND_ERROR):
            cause = socket_error(errno).lower()
        elif code == pycurl.E_PEER_FAILED_VERIFICATION:
            return TransientError(f"CERTIFICATE_VERIFY_FAILED: {cause}")
        elif code in _BROKEN_HTTP2:
            return BrokenHttp2(f"a broken reply ({cause})")
        elif code in _BROKEN_REPLY:
            return TransientError(f"a broken reply ({cause})")
        return TransientError(f"{route.proxy_name}: {cause}" if route.proxy else cause)


@lru_cache(1024)
def _is_allowed(guard: Guard, host: str, address: str) -> bool:
    return guard.allows(host, parse_address(address))
