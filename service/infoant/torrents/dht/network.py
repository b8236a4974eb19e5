"""Tells from the settings whether a DHT is private, and so which addresses it may contact."""

import socket
from dataclasses import dataclass
from ipaddress import ip_network

from infoant.core import events
from infoant.core.addresses import Address, Network, parse_address, split_endpoint
from infoant.core.settings import Settings
from infoant.net.guards import is_public

_LOOPBACK = ("127.0.0.0/8", "::1/128")
_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
_LINK_LOCAL = ("0.0.0.0/8", "169.254.0.0/16", "fe80::/10")


@dataclass(frozen=True)
class DhtNetwork:
    """The DHT that the settings name: its routers, where to listen, and whom to contact."""

    routers: list[tuple[Address, int]]
    listen: tuple[str, ...]
    is_private: bool
    # All that a private DHT may contact, or all that the public one may not.
    networks: list[Network]

    @classmethod
    def of(cls, settings: Settings) -> "DhtNetwork":
        """Resolves the routers. The DHT is private if none of them has a public address."""
        routers = _resolve(settings.dht_bootstrap)
        named = routers if settings.dht_bootstrap else _resolve(settings.dht_listen)
        addresses = [address for address, _ in named]
        is_private = bool(named) and not any(is_public(a) or a.is_unspecified for a in addresses)
        default_listen: tuple[str, ...] = ("0.0.0.0:6881", "[::]:6881")
        networks: tuple[str, ...] = _LOOPBACK + _PRIVATE
        if not is_private:  # in the public DHT, strangers name the addresses to contact
            networks = _LINK_LOCAL + (() if settings.crawl_private else networks)
        elif all(address.is_loopback for address in addresses):
            default_listen = ("127.0.0.1:6881",)
            networks = _LOOPBACK
        return cls(
            routers,
            settings.dht_listen or default_listen,
            is_private,
            list(map(ip_network, networks)),
        )

    def allows(self, address: str) -> bool:
        """Returns whether a node or a peer at this IP address may be contacted."""
        parsed = parse_address(address)
        return any(parsed in network for network in self.networks) == self.is_private


def _resolve(endpoints: tuple[str, ...]) -> list[tuple[Address, int]]:
    """Returns the addresses of "host:port" texts.

    A name that is not found is logged and skipped.
    """
    found = []
    for host, port in map(split_endpoint, endpoints):
        try:
            entries = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except OSError as error:
            events.dht_error(cause=f"cannot find {host}: {error.strerror}")
        else:
            found += [(parse_address(str(entry[4][0])), port) for entry in entries]
    return found
