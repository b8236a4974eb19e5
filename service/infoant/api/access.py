"""Decides who a request comes from, and whether that is a master."""

import hashlib
import hmac
import os
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network
from urllib.parse import urlsplit

from werkzeug import Request
from werkzeug.datastructures import Authorization

from infoant.api.sign_ins import SignIns
from infoant.core.addresses import Network, parse_address
from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.core.text import shorten
from infoant.net.guards import Guard

SOLE_MASTER = ""  # without tokens, all allowed callers are one master
CHALLENGE = {"WWW-Authenticate": 'Basic realm="infoant", charset="UTF-8"'}

_LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
# A request with a header that starts like one of these has come through a proxy.
_FORWARDING_HEADERS = (
    "x-forwarded-",
    "forwarded",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
)
_SHORTEST_OWN_PREFIX = 8  # no organisation has a larger range of addresses
_PRIVATE_IPV6 = ip_network("fc00::/7")


@dataclass(frozen=True)
class Caller:
    """Who sent a request: its address, and either its master's name or why it is refused."""

    address: str
    master: str | None = None
    refusal: str = ""
    challenge: bool = False  # ask for a token: the caller may be a master
    wrong_token: bool = False


class Access:
    """The rules for who may use SOAP, the console and the feeds."""

    def __init__(self, settings: Settings, sign_ins: SignIns | None = None) -> None:
        self._sign_ins = sign_ins
        self._masters = settings.masters
        self._proxies = settings.trusted_proxies
        self._public_url = settings.public_url
        self._operators = settings.operator_names
        self._is_console_for_operators = bool(settings.operators)
        public = urlsplit(settings.public_url or "")
        self._public_host = public.netloc.lower()
        machine = socket.gethostname().lower()
        own = ("localhost", "*.localhost", machine, public.hostname or "localhost")
        self._own_names = Guard("", (*own, *Guard.from_list("", settings.host_names).names))
        self._tokens = {name: token.get_secret_value() for name, token in settings.tokens.items()}
        self._api_keys = [_digest("", key.get_secret_value()) for key in settings.api_keys]

    def identify(self, request: Request, login: Authorization | None = None) -> Caller:
        """Returns the caller, judged by its address and by `login` or else HTTP Basic."""
        peer = request.remote_addr or ""
        is_proxy = _within(peer, self._proxies)
        if _is_forwarded(request) and not is_proxy:
            return Caller(peer, refusal="forwarded by a proxy not in INFOANT_TRUSTED_PROXIES")
        origins = self._clients(request) if is_proxy else [peer]
        if not origins:
            refusal = "it is in INFOANT_TRUSTED_PROXIES, but names no client in X-Forwarded-For"
            return Caller(peer, refusal=refusal)
        for address in origins:
            if not _within(address, self._masters):
                return Caller(address, refusal="not in INFOANT_MASTERS")
        if not self._tokens:
            return Caller(origins[0], SOLE_MASTER)

        if not (login or "Authorization" in request.headers):
            return Caller(origins[0], refusal="no token", challenge=True)
        login = login or request.authorization
        offered = _digest(login.username or "", login.password or "") if login else b""
        known = ((name, _digest(name, token)) for name, token in self._tokens.items())
        names = [name for name, each in known if hmac.compare_digest(offered, each)]
        if not names:
            return Caller(origins[0], refusal="wrong token", wrong_token=True)
        return Caller(origins[0], names[0])

    def identify_visitor(self, request: Request, login: Authorization | None = None) -> Caller:
        """Returns the caller, judged by the console's rules.

        A session cookie counts before HTTP Basic, because browsers remember the latter.
        """
        caller = self.identify(request, login or self._session_login(request))
        return replace(caller, refusal=caller.refusal or self._console_refusal(request, caller))

    def identify_reader(self, request: Request, key: str) -> Caller:
        """Returns the caller of a feed. A valid API key admits it from any address."""
        visitor = self.identify_visitor(request)
        if not (key and self._api_keys):  # some clients insist on a key even where none is needed
            return visitor
        offered = _digest("", key)
        is_known = any(hmac.compare_digest(offered, each) for each in self._api_keys)
        return Caller(visitor.address, refusal="" if is_known else "wrong API key")

    def _session_login(self, request: Request) -> Authorization | None:
        """Returns the login that the request's session cookie stands for, if it is valid."""
        sign_ins = self._sign_ins
        if not (self._tokens and sign_ins):
            return None
        cookie = request.cookies.get(sign_ins.cookie_name)
        name = sign_ins.name_of(cookie, self._tokens) if cookie else None
        return basic_login(name, self._tokens[name]) if name else None

    def is_operator(self, caller: Caller) -> bool:
        """Returns whether the caller may see all jobs and change blocks."""
        return not self._tokens or caller.master in self._operators

    def _console_refusal(self, request: Request, caller: Caller) -> str:
        """Returns why the console refuses a master, or "" if it does not."""
        if self._is_console_for_operators and not self.is_operator(caller):
            return "not in INFOANT_OPERATORS"
        return self._foreign_name(request) or self._foreign_page(request)

    def browser_refusal(self, request: Request) -> str:
        """Returns why a request looks forged by a web page, or "" if it does not.

        Any page can make a master's browser send a request, which then has that master's address.
        """
        is_local = _within(request.remote_addr or "", _LOOPBACK) and not _is_forwarded(request)
        may_be_browser = is_local or "Origin" in request.headers
        return (may_be_browser and self._foreign_name(request)) or self._foreign_page(request)

    def prefix(self, request: Request) -> str:
        """Returns the path under which a trusted proxy serves this service, or ""."""
        return self._from_proxy(request, "prefix").rstrip("/")

    def public_url(self, request: Request) -> str:
        """Returns the address at which this caller reaches the path that it asked for."""
        if self._public_url:
            bare = urlsplit(self._public_url).path in ("", "/")
            return self._public_url.rstrip("/") + request.path if bare else self._public_url
        scheme = self._from_proxy(request, "proto") or request.scheme
        host = self._from_proxy(request, "host") or request.host
        return f"{scheme}://{host}{self.prefix(request)}{request.path}"

    def _from_proxy(self, request: Request, name: str) -> str:
        """Returns a forwarded value, such as `host`, or "" unless a trusted proxy sent it."""
        trusted = _within(request.remote_addr or "", self._proxies)
        return _forwarded_value(request, name) if trusted else ""

    def _hosts(self, request: Request) -> set[str]:
        given = request.headers.get("Host"), self._from_proxy(request, "host")
        return {host.lower() for host in given if host}

    def _foreign_name(self, request: Request) -> str:
        """Returns a refusal if the Host header is not our name, as in DNS rebinding.

        With tokens the check is not needed, since the attacking page has no token.
        """
        if self._tokens:
            return ""
        for name in map(_without_port, self._hosts(request)):
            with suppress(ValueError):
                parse_address(name)
                continue
            if not self._own_names.allows_name(name):
                return f"the name {shorten(name, 100)} is not in INFOANT_HOST_NAMES"
        return ""

    def _foreign_page(self, request: Request) -> str:
        """Returns a refusal if a page of another site sent a request that changes something."""
        if request.method in ("GET", "HEAD"):
            return ""
        origin = request.headers.get("Origin")
        ours = {*self._hosts(request), self._public_host} - {""}
        site = request.headers.get("Sec-Fetch-Site")
        if site:
            is_foreign = site not in ("same-origin", "none")
        else:
            is_foreign = origin is not None and origin.lower().partition("://")[2] not in ours
        return "sent by a page of another site" if is_foreign else ""

    def _clients(self, request: Request) -> list[str]:
        """Returns the client that each forwarding header of a trusted proxy's request names.

        A proxy that sets one header may pass on another as the client wrote it, so all count.
        """
        clients = [self._origin(hops) for hops in _forwarding_chains(request) if hops]
        real_ip = _without_port(request.headers.get("X-Real-IP", "").rpartition(",")[2].strip())
        # Behind a second proxy, X-Real-IP names that proxy, and only a chain names the client.
        if real_ip and not (clients and _within(real_ip, self._proxies)):
            clients.append(real_ip)
        return clients

    def _origin(self, hops: list[str]) -> str:
        """Returns the nearest hop that is not a trusted proxy. Earlier hops may be forged."""
        return next((hop for hop in hops[::-1] if not _within(hop, self._proxies)), hops[0])


def check_access_settings(settings: Settings) -> None:
    """Raises BadSetting if the settings let anyone in, or name a master that has no token."""
    unknown = settings.master.keys() - settings.tokens.keys()
    if unknown:
        raise BadSetting(f"[master.{min(unknown)}]", "is not a name in INFOANT_TOKENS")
    if settings.tokens:
        return
    # Whoever is trusted as a proxy can claim to speak for any master.
    lists = {
        "INFOANT_MASTERS": settings.masters,
        "INFOANT_TRUSTED_PROXIES": settings.trusted_proxies,
    }
    for name, networks in lists.items():
        if _is_the_internet(networks):
            problem = "lets anyone in, since INFOANT_TOKENS is not set; set it, or list addresses"
            if os.environ.get("INFOANT_TOKEN"):
                problem += " (INFOANT_TOKEN is only what the commands send)"
            raise BadSetting(name, problem)


def _is_the_internet(networks: Sequence[Network]) -> bool:
    """Returns whether the networks together cover more than one organisation could own."""
    merged: list[Network] = [
        *collapse_addresses(each for each in networks if isinstance(each, IPv4Network)),
        *collapse_addresses(each for each in networks if isinstance(each, IPv6Network)),
    ]
    return any(each.prefixlen < _SHORTEST_OWN_PREFIX and each != _PRIVATE_IPV6 for each in merged)


def basic_login(name: str, token: str) -> Authorization:
    return Authorization("basic", {"username": name, "password": token})


def _digest(name: str, token: str) -> bytes:
    """Returns a login's hash. All have one length, so comparing them leaks no timing."""
    return hashlib.sha256(f"{name}:{token}".encode()).digest()


def _within(address: str, networks: Iterable[Network]) -> bool:
    try:
        parsed = parse_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)


def _is_forwarded(request: Request) -> bool:
    return any(name.lower().startswith(_FORWARDING_HEADERS) for name, _ in request.headers)


def _forwarded_elements(request: Request) -> list[dict[str, str]]:
    """Returns the parameters of each hop in the Forwarded header.

    It splits at every comma, so that a client's stray quote cannot hide the proxy's part.
    """
    return [
        {key.lower(): value for key, value in re.findall(r'(\w+)="?([^";]*)', element)}
        for element in request.headers.get("Forwarded", "").split(",")
        if element.strip()
    ]


def _forwarding_chains(request: Request) -> list[list[str]]:
    """Returns the hops in X-Forwarded-For and those in Forwarded, each with the client first."""
    chains = (
        [hop for hop in request.headers.get("X-Forwarded-For", "").split(",") if hop.strip()],
        [element.get("for", "unknown") for element in _forwarded_elements(request)],
    )
    return [[_without_port(hop.strip()) for hop in chain] for chain in chains]


def _without_port(hop: str) -> str:
    match = re.fullmatch(r"\[(.*)\](?::\w+)?|([^:]+):\w+", hop)
    return (match[1] or match[2] or "") if match else hop


def _forwarded_value(request: Request, name: str) -> str:
    """Returns the nearest proxy's value, from X-Forwarded-`name` or else from Forwarded."""
    header = request.headers.get(f"X-Forwarded-{name}")
    if header:
        return header.rpartition(",")[2].strip()
    elements = _forwarded_elements(request)
    return elements[-1].get(name, "") if elements else ""
