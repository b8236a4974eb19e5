"""The way to a server: its name, the proxy and CA bundle from the environment, and its login."""

import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

import certifi
from requests.utils import select_proxy, should_bypass_proxies

from infoant import __version__
from infoant.core.addresses import ascii_host, is_host
from infoant.net.errors import Miss

USER_AGENT = f"infoant/{__version__}"

_USUAL_PORTS = {"http": 80, "https": 443}
_UNFIT_FOR_A_TARGET = re.compile(r"[^\w!$&'()*+,;=:@/?.~%-]+|%(?![0-9a-fA-F]{2})", re.ASCII)

Login = tuple[bytes, bytes]


class Route(NamedTuple):
    """A server, and the proxy through which it is reached."""

    host: str  # in ASCII
    port: int
    origin: str  # without a login, or a port that is the usual one
    proxy: str  # empty for none

    @property
    def proxy_name(self) -> str:
        return f"the proxy {self.proxy.rpartition('@')[2].split('://')[-1].rstrip('/')}"


def route_to(url: SplitResult) -> Route:
    """Returns the route to an address. Raises Miss if it has no valid host."""
    try:
        host = ascii_host(unquote(url.hostname or ""))
        port = url.port
    except ValueError:
        host = ""
        port = None
    # In an invalid name, libcurl might find another host than the one that the guard has checked.
    if not is_host(host):
        raise Miss("the address has no valid host")
    origin = f"{url.scheme}://[{host}]" if ":" in host else f"{url.scheme}://{host}"
    usual_port = _USUAL_PORTS.get(url.scheme, 80)
    if port not in (None, usual_port):
        origin += f":{port}"
    return Route(host, port or usual_port, origin, proxy_for(origin))


def escaped(target: str) -> str:
    """Returns a path and query with only those characters escaped that cannot be sent."""
    return _UNFIT_FOR_A_TARGET.sub(lambda unfit: quote(unfit[0]), target)


def proxy_for(url: str) -> str:
    """Returns the proxy that the environment names for `url`, or "".

    The system's settings are not read, since on macOS that crashes a forked process.
    """
    proxy = select_proxy(url, getproxies_environment())
    # should_bypass_proxies does not read the system's settings either, if the environment has a
    # proxy.
    return _with_port(proxy) if proxy and not should_bypass_proxies(url, None) else ""


def _with_port(proxy: str) -> str:
    """Gives a proxy its scheme's usual port, as requests does. libcurl would take 1080."""
    with suppress(ValueError):  # The request that uses it says what is wrong.
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parts.port is None and parts.scheme in _USUAL_PORTS:
            netloc = f"{parts.netloc.removesuffix(':')}:{_USUAL_PORTS[parts.scheme]}"
            return parts._replace(netloc=netloc).geturl()
    return proxy


def ca_bundle() -> str:
    """Returns the file or folder of trusted certificates, chosen as requests chooses it."""
    named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return named or certifi.where()


def login_in(url: SplitResult) -> Login | None:
    """Returns an address's user and password, if it has any. `token@host` has an empty password."""
    if not (url.username or url.password):
        return None
    return unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")
