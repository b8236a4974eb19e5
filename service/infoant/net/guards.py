"""Address guards: they decide which network addresses the service may connect to."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, IPv6Network

from infoant.core.addresses import Address, Network, ascii_host, parse_address, parse_host_entry
from infoant.core.errors import InfoantError

_NAT64 = IPv6Network("64:ff9b::/96")


class AddressRefused(InfoantError):
    """A setting forbids connecting to this address."""

    def __init__(self, host: str, address: str, setting: str) -> None:
        place = host if host == address else f"{host} ({address})"
        super().__init__(f"{setting} does not allow {place}")


def addresses_of(host: str, flags: int = 0) -> list[str]:
    """Returns the IP addresses of a host, without repeats. Raises OSError."""
    try:
        found = socket.getaddrinfo(ascii_host(host), None, type=socket.SOCK_STREAM, flags=flags)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a valid host name") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: Address) -> bool:
    """Returns whether an address is on the internet, judging a wrapped IPv4 address as such."""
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
        """Makes a guard from a setting's host names (`*.example.org` too), addresses and ranges.

        An empty list allows every address that is not link-local.
        """
        parsed = list(map(parse_host_entry, entries))
        names = [each for each in parsed if isinstance(each, str)]
        networks = [each for each in parsed if not isinstance(each, str)]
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
        """Returns the allowed addresses of `host`.

        Connect to these, since a second look-up may differ. Raises AddressRefused when there is
        none, and OSError when the name does not resolve.
        """
        return self.select(host, addresses_of(host))

    def select(self, host: str, addresses: list[str]) -> list[str]:
        """Returns those of the addresses that are allowed. Raises AddressRefused if none is."""
        allowed = [each for each in addresses if self.allows(host, parse_address(each))]
        if not allowed:
            raise AddressRefused(host, addresses[0], self.setting)
        return allowed


ANYWHERE = Guard("", public=True, private=True, link_local=True)
