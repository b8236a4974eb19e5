"""Decides who a request comes from, and whether that is a master."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from werkzeug import Request

from infoant.addresses import Network, parse_address
from infoant.settings import Settings

SOLE_MASTER = ""  # without tokens, all allowed callers are one master
CHALLENGE = {"WWW-Authenticate": 'Basic realm="infoant", charset="UTF-8"'}


@dataclass(frozen=True)
class Caller:
    address: str
    master: str | None = None
    refusal: str = ""
    challenge: bool = False  # it may yet be a master, if it is asked for its token


class Access:
    def __init__(self, settings: Settings) -> None:
        self._masters = settings.masters
        self._proxies = settings.trusted_proxies
        self._public_url = settings.public_url
        self._tokens = {
            name: _digest(name, token.get_secret_value()) for name, token in settings.tokens.items()
        }

    def identify(self, request: Request) -> Caller:
        peer = request.remote_addr or ""
        if _is_forwarded(request) and not _within(peer, self._proxies):
            return Caller(peer, refusal="forwarded by a proxy not in INFOANT_TRUSTED_PROXIES")
        # A proxy that sets one header may pass on the other as the client wrote it, so both count.
        origins = [self._origin(hops) for hops in _forwarding_chains(request) if hops] or [peer]
        for address in origins:
            if not _within(address, self._masters):
                return Caller(address, refusal="not in INFOANT_MASTERS")
        if not self._tokens:
            return Caller(origins[0], SOLE_MASTER)

        login = request.authorization
        if "Authorization" not in request.headers:
            return Caller(origins[0], refusal="no token", challenge=True)
        offered = _digest(login.username or "", login.password or "") if login else b""
        names = [
            name for name, known in self._tokens.items() if hmac.compare_digest(offered, known)
        ]
        return Caller(origins[0], names[0]) if names else Caller(origins[0], refusal="wrong token")

    def public_url(self, request: Request) -> str:
        """The address at which this caller reaches the path that it asked for."""
        if self._public_url:
            bare = urlsplit(self._public_url).path in ("", "/")
            return self._public_url.rstrip("/") + request.path if bare else self._public_url
        scheme, host, prefix = request.scheme, request.host, ""
        if _within(request.remote_addr or "", self._proxies):
            scheme = _last_told(request, "proto") or scheme
            host = _last_told(request, "host") or host
            prefix = _last_told(request, "prefix").rstrip("/")
        return f"{scheme}://{host}{prefix}{request.path}"

    def _origin(self, hops: list[str]) -> str:
        """The nearest hop that is not a trusted proxy. Those before it are only its word."""
        return next((hop for hop in hops[::-1] if not _within(hop, self._proxies)), hops[0])


def _digest(name: str, token: str) -> bytes:
    """Of one length whatever the token's, so that comparing them gives nothing away."""
    return hashlib.sha256(f"{name}:{token}".encode()).digest()


def _within(address: str, networks: Iterable[Network]) -> bool:
    try:
        parsed = parse_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)


def _is_forwarded(request: Request) -> bool:
    return any(key.startswith(("HTTP_X_FORWARDED_", "HTTP_FORWARDED")) for key in request.environ)


def _forwarded_elements(request: Request) -> list[dict[str, str]]:
    """Split at every comma, so that a client's stray quote cannot hide the proxy's part."""
    return [
        {key.lower(): value for key, value in re.findall(r'(\w+)="?([^";]*)', element)}
        for element in request.headers.get("Forwarded", "").split(",")
        if element.strip()
    ]


def _forwarding_chains(request: Request) -> list[list[str]]:
    chains = (
        [hop for hop in request.headers.get("X-Forwarded-For", "").split(",") if hop.strip()],
        [element.get("for", "unknown") for element in _forwarded_elements(request)],
    )
    return [[_without_port(hop.strip()) for hop in chain] for chain in chains]


def _without_port(hop: str) -> str:
    match = re.fullmatch(r"\[(.*)\](?::\w+)?|([\d.]+):\w+", hop)
    return (match[1] or match[2] or "") if match else hop


def _last_told(request: Request, name: str) -> str:
    if header := request.headers.get(f"X-Forwarded-{name}"):
        return header.rpartition(",")[2].strip()
    elements = _forwarded_elements(request)
    return elements[-1].get(name, "") if elements else ""
