"""Looks host names up, once for all the requests that need one.

libcurl's own resolver has 20 threads, so 20 names whose DNS is dead would hold up every other.
"""

import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from infoant.core.steps import Later, Steps, in_background
from infoant.net.errors import Miss
from infoant.net.guards import AddressRefused, Guard, addresses_of

_KEPT_SECONDS = 60
_FAILURE_KEPT_SECONDS = 1
_WAIT_BEHIND_PROXY_SECONDS = 0.25
_MAX_KEPT = 1024


class _NameLookup(NamedTuple):
    """A DNS look-up that is running or cached."""

    addresses: Future[list[str]]
    began: float

    def is_current(self) -> bool:
        if not self.addresses.done():
            return True
        kept = _FAILURE_KEPT_SECONDS if self.addresses.exception() else _KEPT_SECONDS
        return time.monotonic() < self.began + kept


_lookups: dict[str, _NameLookup] = {}
_lock = threading.Lock()


def fixed_addresses(host: str) -> list[str]:
    """Returns the addresses of a host that needs no DNS: an IP address, or localhost. Else []."""
    if f".{host.rstrip('.')}".endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    with suppress(OSError):
        return addresses_of(host, socket.AI_NUMERICHOST)
    return []


def look_up(host: str, seconds: float) -> Steps[list[str]]:
    """Returns a host's addresses. Raises OSError, or TimeoutError after `seconds`."""
    with _lock:
        lookup = _lookups.get(host)
        if not lookup or not lookup.is_current():
            lookup = _NameLookup(
                in_background(partial(addresses_of, host), "dns"), time.monotonic()
            )
            _lookups.pop(host, None)
            _lookups[host] = lookup
            if len(_lookups) > _MAX_KEPT:
                del _lookups[next(iter(_lookups))]
    while not lookup.addresses.done():
        age = time.monotonic() - lookup.began
        if age >= seconds:
            raise TimeoutError
        yield Later(min(0.003 + age / 4, 0.25))
    # A new error is raised, since every caller would lengthen the traceback of a shared one.
    error = lookup.addresses.exception()
    if error:
        raise OSError(f"cannot resolve {host}: {getattr(error, 'strerror', error)}")
    return lookup.addresses.result()


def check_behind_proxy(guard: Guard, host: str) -> Steps[None]:
    """Raises Miss if the guard refuses a host that will be reached through a proxy.

    The proxy makes the connection, so the guard can only judge what local DNS says. A name that
    does not resolve at once is left to the proxy.
    """
    if not guard.allows_name(host):
        try:
            addresses = fixed_addresses(host)
            if not addresses:
                addresses = yield from look_up(host, _WAIT_BEHIND_PROXY_SECONDS)
            guard.select(host, addresses)
        except AddressRefused as refusal:
            raise Miss(str(refusal)) from None
        except OSError:
            pass
