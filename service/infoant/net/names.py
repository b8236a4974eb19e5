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

_KEPT_SECONDS, _FAILURE_KEPT_SECONDS = 60, 1
_WAIT_BEHIND_PROXY_SECONDS = 0.25
_MAX_KEPT = 1024


class _NameLookup(NamedTuple):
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
    """Those of a host that needs no DNS: an address in any notation, or localhost. Else none."""
    if f".{host.rstrip('.')}".endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    with suppress(OSError):
        return addresses_of(host, socket.AI_NUMERICHOST)
    return []


def look_up(host: str, seconds: float) -> Steps[list[str]]:
    """Raises OSError, which is TimeoutError once the look-up has taken `seconds`."""
    with _lock:
        if not (lookup := _lookups.get(host)) or not lookup.is_current():
            lookup = _NameLookup(
                in_background(partial(addresses_of, host), "dns"), time.monotonic()
            )
            _lookups.pop(host, None)
            _lookups[host] = lookup
            if len(_lookups) > _MAX_KEPT:
                del _lookups[next(iter(_lookups))]
    while not lookup.addresses.done():
        if (age := time.monotonic() - lookup.began) >= seconds:
            raise TimeoutError
        yield Later(min(0.003 + age / 4, 0.25))
    if error := lookup.addresses.exception():  # a new one, or all callers would add to its trace
        raise OSError(f"cannot resolve {host}: {getattr(error, 'strerror', error)}")
    return lookup.addresses.result()


def check_behind_proxy(guard: Guard, host: str) -> Steps[None]:
    """The proxy connects, so the guard can only judge what local DNS says. A name that it does not
    resolve at once is left to the proxy. Raises Miss.
    """
    if not guard.allows_name(host):
        try:
            guard.select(
                host,
                fixed_addresses(host) or (yield from look_up(host, _WAIT_BEHIND_PROXY_SECONDS)),
            )
        except AddressRefused as refusal:
            raise Miss(str(refusal)) from None
        except OSError:
            pass
