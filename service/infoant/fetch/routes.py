"""The way to a server: its name, the proxy and CA bundle from the environment, and its login."""

import os
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from threading import BoundedSemaphore
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, unquote_to_bytes
from urllib.request import getproxies_environment

import certifi
from requests.utils import select_proxy, should_bypass_proxies

from infoant import __version__
from infoant.fetch.errors import Miss
from infoant.util.addresses import AddressRefused, Guard, ascii_host, is_host
from infoant.util.steps import Later, Steps, in_background

USER_AGENT = f"infoant/{__version__}"

_LOOKUP_WAIT_SECONDS = 0.25
_LOOKUP_KEPT_SECONDS = 60
_lookups_at_once = BoundedSemaphore(16)

Login = tuple[bytes, bytes]


class Route(NamedTuple):
    host: str  # in ASCII
    origin: str  # without a login, or a port that is the usual one
    proxy: str  # empty for none

    @property
    def proxy_name(self) -> str:
        return f"the proxy {self.proxy.rpartition('@')[2].split('://')[-1].rstrip('/')}"


def route_to(url: SplitResult) -> Route:
    """Raises Miss."""
    try:
        host, port = ascii_host(unquote(url.hostname or "")), url.port
    except ValueError:
        host, port = "", None
    if not is_host(host):  # or libcurl might read another host in it than the guard did
        raise Miss("the address has no valid host")
    origin = f"{url.scheme}://[{host}]" if ":" in host else f"{url.scheme}://{host}"
    if port not in (None, 443 if url.scheme == "https" else 80):
        origin += f":{port}"
    return Route(host, origin, proxy_for(origin))


def proxy_for(url: str) -> str:
    """From the environment only: on macOS, asking for the system's crashes a forked process."""
    proxy = select_proxy(url, getproxies_environment())
    # While the environment names a proxy, this too leaves the system's settings alone.
    return proxy if proxy and not should_bypass_proxies(url, None) else ""


def ca_bundle() -> str:
    """A file or a folder, chosen as requests does."""
    named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return named or certifi.where()


def login_in(url: SplitResult) -> Login | None:
    """`token@host` has an empty password."""
    if not (url.username or url.password):
        return None
    return unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")


def check_behind_proxy(guard: Guard, host: str) -> Steps[None]:
    """The proxy connects, so the guard can only judge what local DNS says. A name that it does not
    resolve at once is left to the proxy. Raises Miss.
    """
    if guard.allows_name(host):
        return
    try:
        with suppress(socket.gaierror):
            is_local = f".{host.rstrip('.')}".endswith(".localhost")
            guard.resolve("127.0.0.1" if is_local else host, socket.AI_NUMERICHOST)
            return
        lookup, give_up_at = _look_up(guard, host, time.monotonic() // _LOOKUP_KEPT_SECONDS)
        while not lookup.done() and time.monotonic() < give_up_at:
            yield Later(0.02)
        if lookup.done() and isinstance(refusal := lookup.exception(), AddressRefused):
            raise Miss(str(refusal))
    except AddressRefused as refusal:
        raise Miss(str(refusal)) from None


@lru_cache(1024)
def _look_up(guard: Guard, host: str, _period: float) -> tuple[Future[list[str]], float]:
    if not _lookups_at_once.acquire(blocking=False):  # DNS is stuck
        return Future(), 0
    lookup = in_background(lambda: guard.resolve(host), "dns")
    lookup.add_done_callback(lambda _: _lookups_at_once.release())
    return lookup, time.monotonic() + _LOOKUP_WAIT_SECONDS
