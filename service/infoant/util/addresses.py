"""Decides which network addresses the service may connect to."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

import idna

from infoant.errors import InfoantError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_HOST_NAME = re.compile(r"\w[\w.-]{0,252}")
_NAT64 = IPv6Network("64:ff9b::/96")


class AddressRefused(InfoantError):
    def __init__(self, host: str, address: str, setting: str) -> None:
        place = host if host == address else f"{host} ({address})"
        super().__init__(f"{setting} does not allow {place}")


def parse_address(text: str) -> Address:
    """Raises ValueError. An IPv4-mapped IPv6 address is returned as IPv4."""
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_host(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return bool(_HOST_NAME.fullmatch(text))
    return "%" not in text or bool(_HOST_NAME.fullmatch(text.partition("%")[2]))


def ascii_host(host: str) -> str:
    """The name as DNS knows it. Raises ValueError."""
    return host if host.isascii() else idna.encode(host, uts46=True).decode()


def addresses_of(host: str, flags: int = 0) -> list[str]:
    """Raises OSError."""
    try:
        found = socket.getaddrinfo(ascii_host(host), None, type=socket.SOCK_STREAM, flags=flags)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a valid host name") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def split_endpoint(text: str) -> tuple[str, int]:
    """Raises ValueError."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", text)
    if not match or not is_host(host := match[1] or match[2]) or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, as in 127.0.0.1:8710 or [::]:8710")
    return host, int(match[3])


def http_parts(url: str) -> SplitResult | None:
    """None for what is not an absolute http(s) address."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    return None


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour:
            return is_public(address.sixtofour)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


@dataclass(frozen=True)
class Guard:
    """Allows the listed host names and networks and, if asked, whole classes of address."""

    setting: str
    names: tuple[str, ...] = ()
    networks: tuple[Network, ...] = ()
    public: bool = False
    private: bool = False
    link_local: bool = False

    @classmethod
    def from_list(cls, setting: str, entries: Iterable[str]) -> "Guard":
        """Host names (`*.example.org` too), addresses and ranges. None: any but link-local."""
        names: list[str] = []
        networks: list[Network] = []
        for entry in entries:
            try:
                networks.append(ip_network(entry, strict=False))
            except ValueError:
                if not is_host(entry.removeprefix("*.")) or entry.replace(".", "").isdigit():
                    raise ValueError(f"{entry!r} is not a host name, address or range") from None
                names.append(entry.lower().rstrip("."))
        anywhere = not names and not networks
        return cls(setting, tuple(names), tuple(networks), public=anywhere, private=anywhere)

    def allows_name(self, host: str) -> bool:
        return any(fnmatchcase(host.lower().rstrip("."), pattern) for pattern in self.names)

    def allows(self, host: str, address: Address) -> bool:
        if self.allows_name(host) or any(address in network for network in self.networks):
            return True
        if address.is_link_local:
            return self.link_local
        return self.public if is_public(address) else self.private

    def resolve(self, host: str) -> list[str]:
        """The allowed addresses of `host`. Connect to these: a second look-up may differ.

        Raises AddressRefused when there is none, and OSError when the name does not resolve.
        """
        return self.select(host, addresses_of(host))

    def select(self, host: str, addresses: list[str]) -> list[str]:
        """Those that are allowed. Raises AddressRefused when there is none."""
        if not (allowed := [each for each in addresses if self.allows(host, parse_address(each))]):
            raise AddressRefused(host, addresses[0], self.setting)
        return allowed


ANYWHERE = Guard("", public=True, private=True, link_local=True)
