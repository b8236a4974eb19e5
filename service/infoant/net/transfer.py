"""One GET as a libcurl transfer: its options, what it collects, and what its end means."""

import re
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
from infoant.net.errors import FetchError, Miss, TimedOut, TransientError
from infoant.net.guards import AddressRefused, Guard
from infoant.net.routes import USER_AGENT, Login, Route, ca_bundle

_MAX_ERROR_BODY_BYTES = 2**16  # read only so that the connection can be used again
_MAX_COOKIE_BYTES = 8000  # libcurl refuses to send much more
_WANTED_HEADER = re.compile(
    r"\n(content-[a-z]+|transfer-encoding|location|retry-after|set-cookie|etag|last-modified|date)"
    r":([^\r\n\0]*)",
    re.IGNORECASE,
)
_JOINED_BY = {"content-encoding": ",", "set-cookie": "\n"}  # of other repeats, the last counts
_CA_OPTIONS = (pycurl.CAINFO, pycurl.CAPATH), (pycurl.PROXY_CAINFO, pycurl.PROXY_CAPATH)
_BROKEN_REPLY = {
    pycurl.E_UNSUPPORTED_PROTOCOL,
    pycurl.E_FTP_WEIRD_SERVER_REPLY,  # libcurl's old name for a weird reply in any protocol
    pycurl.E_PARTIAL_FILE,
    pycurl.E_GOT_NOTHING,
    pycurl.E_RECV_ERROR,
    100,  # CURLE_TOO_LARGE, for too many headers
}


# From a reply's headers and its first bytes as they were sent. 0 leaves the body unread.
LimitFor = Callable[[Mapping[str, str], bytes], int]


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # the wanted ones, by their names in lower case
    body: bytes  # as it was sent


@dataclass(slots=True, eq=False)
class Request:
    route: Route
    addresses: list[str]  # of its host; none if libcurl or a proxy can tell without DNS
    target: str  # the path and query, escaped
    logged_as: Mapping[str, str]
    host: str  # as the limits count hosts
    guard: Guard
    login: Login | None
    cookies: Callable[[], str]  # the header's value, at the time of sending
    timeout: float
    limit: int  # it stops reading once the body is longer
    limit_for: LimitFor | None  # sets `limit` anew
    crawl_delay: float
    lane: str
    job: str
    groups: Groups
    session_id: int | None
    is_stopped: Callable[[], bool]  # ends it at any time
    is_unwanted: Callable[[], bool]  # ends it before it is sent
    headers: Sequence[str] = ()  # more lines to send
    response: Future[Response] = field(default_factory=Future)
    seconds: float = 0  # that the transfer took
    is_read: bool = False  # the caller has taken the response


class Transfer:
    """A libcurl handle, which makes one request after another."""

    request: Request

    def __init__(self) -> None:
        self.curl = curl = pycurl.Curl()
        self._header_lines: list[bytes] = []
        self._headers: dict[str, str] | None = None
        self._pieces: list[bytes] = []
        self._room = 0
        self._refusal: AddressRefused | None = None
        self._server: tuple[Route, Guard, Login | None] | None = None
        self._sends: Sequence[str] | None = None
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.PATH_AS_IS, True)
        curl.setopt(pycurl.NOPROXY, "")  # the route has decided that
        curl.setopt(pycurl.USERAGENT, USER_AGENT)
        curl.setopt(pycurl.BUFFERSIZE, 2**16)
        curl.setopt(pycurl.HEADERFUNCTION, self._header_lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._write)
        # Both are set, or the system's own would be trusted beside the operator's.
        is_folder = Path(bundle := ca_bundle()).is_dir()
        for file, folder in _CA_OPTIONS:
            curl.setopt(file, None if is_folder else bundle)
            with suppress(pycurl.error):  # Windows's own TLS takes no folder
                curl.setopt(folder, bundle if is_folder else None)
        # Windows would refuse a private CA that publishes no revocations. OpenSSL never asks.
        for options in (pycurl.SSL_OPTIONS, pycurl.PROXY_SSL_OPTIONS):
            curl.setopt(options, pycurl.SSLOPT_NO_REVOKE)

    def begin(self, request: Request) -> None:
        self.request, curl = request, self.curl
        curl.setopt(pycurl.URL, request.route.origin + request.target)
        curl.setopt(pycurl.TIMEOUT_MS, max(int(request.timeout * 1000), 1))
        curl.setopt(pycurl.COOKIE, request.cookies().encode("latin-1")[:_MAX_COOKIE_BYTES] or None)
        if request.headers != self._sends:
            self._sends = request.headers
            lines = (f"Accept-Encoding: {ACCEPTED_CODINGS}", *request.headers)
            curl.setopt(pycurl.HTTPHEADER, [line.encode("latin-1") for line in lines])
        if request.addresses:
            addresses = ",".join(f"[{each}]" if ":" in each else each for each in request.addresses)
            curl.setopt(pycurl.RESOLVE, [f"+{request.route.host}:{request.route.port}:{addresses}"])
        if (server := (request.route, request.guard, request.login)) != self._server:
            self._server = server
            self._set_server(*server)

    def end(self, code: int, message: str) -> Response | FetchError:
        """Call it once the handle has left the multi handle. `code` is libcurl's, 0 for success."""
        curl, request = self.curl, self.request
        request.seconds = curl.getinfo(pycurl.TOTAL_TIME)
        response = Response(
            curl.getinfo(pycurl.RESPONSE_CODE), self._read_headers(), b"".join(self._pieces)
        )
        error = self._error(code, message) if code and self._room >= 0 else None
        if response.status == 407 and request.route.proxy:
            error = TransientError(f"{request.route.proxy_name}: HTTP 407")
        elif not (code or self._pieces or b"".join(self._header_lines[-1:]).isspace()):
            error = TransientError("a broken reply (it ends within its headers)")
        self._header_lines.clear()
        self._headers, self._pieces, self._room, self._refusal = None, [], 0, None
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
        if self._allows(address.addr[0]):
            try:
                return socket.socket(address.family, address.socktype, address.protocol).detach()
            except OSError:
                pass
        return pycurl.SOCKET_BAD

    def _check_connection(self, address: str, *_: object) -> int:
        """A kept connection may have been opened under another guard."""
        return pycurl.PREREQFUNC_OK if self._allows(address) else pycurl.PREREQFUNC_ABORT

    def _allows(self, address: str) -> bool:
        guard, host = self.request.guard, self.request.route.host
        if _is_allowed(guard, host, address):
            return True
        self._refusal = AddressRefused(host, address, guard.setting)
        return False

    def _write(self, piece: bytes) -> int | None:
        """Returning 0 ends the transfer."""
        if not self._pieces:
            self._headers = self._read_headers()
            if not self._headers[":status"].startswith("2"):
                self._room = _MAX_ERROR_BODY_BYTES
            else:
                if self.request.limit_for:
                    self.request.limit = self.request.limit_for(self._headers, piece)
                self._room = self.request.limit or -1
                if self._room < 0:
                    return 0
        self._pieces.append(piece)
        self._room -= len(piece)
        return None if self._room >= 0 else 0

    def _read_headers(self) -> dict[str, str]:
        """Those of the last reply: a proxy's, and interim ones, come before it."""
        if self._headers is not None:
            return self._headers
        block = b"".join([b"\n", *self._header_lines]).decode("latin-1").rpartition("\nHTTP/")[2]
        headers = {":status": block.partition(" ")[2][:3]}
        for name, value in _WANTED_HEADER.findall(block):
            name, value = name.lower(), value.strip(" \t")
            is_repeat = name in _JOINED_BY and name in headers
            headers[name] = headers[name] + _JOINED_BY[name] + value if is_repeat else value
        return headers

    def _error(self, code: int, message: str) -> FetchError:
        route, errno = self.request.route, self.curl.getinfo(pycurl.OS_ERRNO)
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
        elif code in _BROKEN_REPLY:
            return TransientError(f"a broken reply ({cause})")
        return TransientError(f"{route.proxy_name}: {cause}" if route.proxy else cause)


@lru_cache(1024)
def _is_allowed(guard: Guard, host: str, address: str) -> bool:
    return guard.allows(host, parse_address(address))
