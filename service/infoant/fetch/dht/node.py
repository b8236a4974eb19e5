"""A libtorrent session that is a DHT node and nothing more: no trackers, and no port mapping."""

import hashlib
import socket
import time
from contextlib import suppress
from importlib import import_module
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

from infoant import events
from infoant.addresses import Address, is_public, parse_address, split_endpoint
from infoant.errors import BadSetting
from infoant.fetch.client import USER_AGENT
from infoant.settings import Settings

_LOOPBACK = ("127.0.0.0/8", "::1/128")
_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
_LINK_LOCAL = ("0.0.0.0/8", "169.254.0.0/16", "fe80::/10")
_EVERYTHING = ("0.0.0.0/0", "::/0")
_CENSUS_SECONDS = 1
_SAVE_SECONDS = 60

_ALWAYS = {
    "user_agent": USER_AGENT,
    # These defaults would all reach out.
    "enable_lsd": False,
    "enable_upnp": False,
    "enable_natpmp": False,
    "webtorrent_stun_server": "",
    # These are set for a few downloads, not for hundreds of lookups.
    "connection_speed": 500,
    "connections_limit": 2000,
    "alert_queue_size": 100_000,
    "dht_upload_rate_limit": 200_000,
    "peer_connect_timeout": 7,
    "min_reconnect_time": 2,
    "max_failcount": 10,
    "recv_socket_buffer_size": 4 * 2**20,
}
# The public DHT distrusts many nodes at one address, and nodes that ask much.
_IN_PRIVATE = {
    "dht_restrict_routing_ips": False,
    "dht_restrict_search_ips": False,
    "dht_prefer_verified_node_ids": False,
    "dht_ignore_dark_internet": False,
    "dht_block_ratelimit": 1_000_000,
    "dht_upload_rate_limit": 100_000_000,
    "allow_multiple_connections_per_ip": True,
}


def libtorrent() -> Any:
    try:
        return import_module("libtorrent")
    except ImportError:
        raise BadSetting(
            "INFOANT_DHT", "needs libtorrent; install the extra infoant[peers]"
        ) from None


class Node:
    """Use it from one thread. Its routing table is kept in `folder`, under `name`."""

    def __init__(
        self, settings: Settings, folder: Path, name: str, *, hears_dht: bool = False
    ) -> None:
        self.lt = lt = libtorrent()
        self._routers = [found for each in settings.dht_bootstrap for found in _resolve(each)]
        listen = [found for each in settings.dht_listen for found in _resolve(each)]
        named = [address for address, _ in (self._routers if settings.dht_bootstrap else listen)]
        self.is_private = bool(named) and not any(
            is_public(each) or each.is_unspecified for each in named
        )
        on_loopback = self.is_private and all(each.is_loopback for each in named)
        # A table from another DHT would lead out of this one.
        network = hashlib.sha256(repr(sorted(settings.dht_bootstrap)).encode()).hexdigest()[:8]
        self._table = folder / f"{name}-{network if self.is_private else 'public'}.dht"

        anywhere = ["127.0.0.1:6881"] if on_loopback else ["0.0.0.0:6881", "[::]:6881"]
        alerts = (
            lt.alert_category.status | lt.alert_category.error | lt.alert_category.dht_operation
        )
        parameters = self._saved_state()
        parameters.settings = (
            _ALWAYS
            | (_IN_PRIVATE if self.is_private else {})
            | {
                "listen_interfaces": ",".join(settings.dht_listen or anywhere),
                "dht_bootstrap_nodes": ",".join(settings.dht_bootstrap),
                "alert_mask": alerts | (lt.alert_category.dht if hears_dht else 0),
            }
        )
        parameters.disk_io_constructor = "posix_disk_io_constructor"  # which starts no threads
        if self.is_private:
            self._rules = self._filter(
                _EVERYTHING, _LOOPBACK if on_loopback else _LOOPBACK + _PRIVATE
            )
        else:  # where strangers say which addresses to contact
            self._rules = self._filter(
                _LINK_LOCAL + (() if settings.crawl_private else _LOOPBACK + _PRIVATE), ()
            )
        parameters.ip_filter = self._rules
        self.session = lt.session(parameters)
        self.known_nodes = self._counted = 0  # a census has an answer from each interface
        self._census_at, self._save_at = 0.0, time.monotonic() + _SAVE_SECONDS

    def alerts(self, wait: float) -> list[Any]:
        """They are good only until the next call."""
        alerts: list[Any] = self.session.pop_alerts()
        if not alerts:  # not `wait_for_alert`, whose result libtorrent's thread may move meanwhile
            time.sleep(wait)
        for alert in alerts:
            if isinstance(alert, self.lt.dht_stats_alert):
                self._counted = max(
                    self._counted, sum(each["num_nodes"] for each in alert.routing_table)
                )
                self.known_nodes = max(self.known_nodes, self._counted)
            elif isinstance(alert, self.lt.listen_failed_alert):
                events.dht_error(cause=alert.message())
            elif (
                isinstance(alert, self.lt.listen_succeeded_alert)
                and alert.socket_type != self.lt.socket_type_t.tcp
            ):
                events.dht_joined(address=alert.address, port=alert.port, private=self.is_private)
        self._keep_house()
        return alerts

    def neighbours(self) -> list[tuple[str, int]]:
        """The nodes in the routing table."""
        state = self.session.session_state(self.lt.save_state_flags_t.save_dht_state)
        saved = self.lt.write_session_params(state).get(b"dht state", {})
        compact = saved.get(b"nodes", []) + saved.get(b"nodes6", [])
        return [(str(ip_address(each[:-2])), int.from_bytes(each[-2:])) for each in compact]

    def may_contact(self, address: str) -> bool:
        return not self._rules.access(address)

    def close(self) -> None:
        self._save()
        del self.session  # which waits until its ports are free

    def _keep_house(self) -> None:
        if (now := time.monotonic()) > self._census_at:
            self._census_at = now + _CENSUS_SECONDS
            self.known_nodes, self._counted = self._counted, 0
            self.session.post_dht_stats()
            # Routers never enter the routing table, but in a small DHT they are most of the nodes.
            if self.is_private and self.known_nodes < len(self._routers):
                for address, port in self._routers:
                    self.session.add_dht_node((str(address), port))
        if now > self._save_at:
            self._save_at = now + _SAVE_SECONDS
            self._save()

    def _filter(self, blocked: tuple[str, ...], but: tuple[str, ...]) -> Any:
        rules = self.lt.ip_filter()
        for networks, flag in ((blocked, 1), (but, 0)):
            for network in map(ip_network, networks):
                rules.add_rule(str(network[0]), str(network[-1]), flag)
        return rules

    def _saved_state(self) -> Any:
        with suppress(OSError, RuntimeError):  # a lost table is soon made again
            return self.lt.read_session_params(
                self._table.read_bytes(), self.lt.save_state_flags_t.save_dht_state
            )
        return self.lt.session_params()

    def _save(self) -> None:
        if not self.known_nodes:  # an outage must not wipe out a good table
            return
        only_dht = self.lt.save_state_flags_t.save_dht_state
        try:
            self._table.write_bytes(
                self.lt.write_session_params_buf(self.session.session_state(only_dht), only_dht)
            )
        except OSError as error:
            events.dht_error(cause=f"cannot write {self._table}: {error.strerror}")


def _resolve(endpoint: str) -> list[tuple[Address, int]]:
    host, port = split_endpoint(endpoint)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except OSError as error:
        events.dht_error(cause=f"cannot find {host}: {error.strerror}")
        return []
    return [(parse_address(str(entry[4][0])), port) for entry in found]
