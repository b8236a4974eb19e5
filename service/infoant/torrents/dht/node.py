"""A libtorrent session that is a DHT node and nothing more: no trackers, and no port mapping."""

import hashlib
import time
from contextlib import suppress
from importlib import import_module
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

from infoant.core import events
from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.net.routes import USER_AGENT
from infoant.torrents.dht.network import DhtNetwork

_EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]
_COUNT_SECONDS = 1
_SAVE_SECONDS = 60

_ALWAYS = {
    "user_agent": USER_AGENT,
    # By default, each of these would contact other hosts.
    "enable_lsd": False,
    "enable_upnp": False,
    "enable_natpmp": False,
    "webtorrent_stun_server": "",
    # The defaults of these suit a few downloads, not hundreds of lookups.
    "connection_speed": 1000,
    "connections_limit": 2000,
    "alert_queue_size": 100_000,
    "dht_upload_rate_limit": 200_000,
    "peer_connect_timeout": 7,
    "min_reconnect_time": 2,
    "max_failcount": 10,
    "recv_socket_buffer_size": 4 * 2**20,
}
# By default libtorrent distrusts many nodes at one address, and nodes that send many queries.
# In a private DHT both are normal.
_IN_PRIVATE = {
    "dht_restrict_routing_ips": False,
    "dht_restrict_search_ips": False,
    "dht_prefer_verified_node_ids": False,
    "dht_ignore_dark_internet": False,
    "dht_block_ratelimit": 1_000_000,
    "dht_upload_rate_limit": 100_000_000,
    "allow_multiple_connections_per_ip": True,
}

NOBODY_ANSWERS = "no DHT node answers; is UDP open, and INFOANT_DHT_BOOTSTRAP right?"


def libtorrent() -> Any:
    """Returns the libtorrent module, which is optional.

    Raises BadSetting if it is not installed.
    """
    try:
        return import_module("libtorrent")
    except ImportError:
        raise BadSetting(
            "INFOANT_DHT",
            "needs libtorrent; install the extra infoant[peers], on Python 3.11 to 3.13",
        ) from None


def require_dht(settings: Settings) -> None:
    """Raises BadSetting unless the DHT is turned on and libtorrent is installed."""
    if not settings.dht:
        problem = "is off. Joining the DHT shows your address to strangers; set it to true to do so"
        raise BadSetting("INFOANT_DHT", problem)
    libtorrent()


class Node:
    """A DHT node, whose routing table is saved in `folder` under `name`.

    Use it from one thread. With `hears_dht`, its alerts include the announces of other nodes.
    """

    def __init__(
        self, settings: Settings, folder: Path, name: str, *, hears_dht: bool = False
    ) -> None:
        self.lt = lt = libtorrent()
        self.network = network = DhtNetwork.of(settings)
        # Each DHT has its own file, since another's routing table would lead the node into that.
        routers = hashlib.sha256(repr(sorted(settings.dht_bootstrap)).encode()).hexdigest()[:8]
        self._table = folder / f"{name}-{routers if network.is_private else 'public'}.dht"

        kinds = lt.alert_category
        own = {
            "listen_interfaces": ",".join(network.listen),
            "dht_bootstrap_nodes": ",".join(settings.dht_bootstrap),
            "alert_mask": kinds.status
            | kinds.error
            | kinds.dht_operation
            | (kinds.dht if hears_dht else 0),
        }
        parameters = self._saved_state()
        parameters.settings = _ALWAYS | (_IN_PRIVATE if network.is_private else {}) | own
        parameters.disk_io_constructor = "posix_disk_io_constructor"  # this one starts no threads
        parameters.ip_filter = self._ip_filter()
        self.session = lt.session(parameters)
        self.known_nodes = 0
        self._counted = 0  # the largest in the current count, which each interface answers
        self._count_at = 0.0
        self._save_at = time.monotonic() + _SAVE_SECONDS

    def alerts(self, wait: float) -> list[Any]:
        """Returns libtorrent's new alerts, which are valid only until the next call.

        If there are none, it sleeps for `wait` seconds.
        """
        alerts: list[Any] = self.session.pop_alerts()
        if not alerts:
            # `wait_for_alert` is unsafe: libtorrent's thread may move the alert that it returns.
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
                events.dht_joined(
                    address=alert.address, port=alert.port, private=self.network.is_private
                )
        self._maintain()
        return alerts

    def neighbours(self) -> list[tuple[str, int]]:
        """Returns the address and port of each node in the routing table."""
        state = self.session.session_state(self.lt.save_state_flags_t.save_dht_state)
        saved = self.lt.write_session_params(state).get(b"dht state", {})
        compact = saved.get(b"nodes", []) + saved.get(b"nodes6", [])
        return [(str(ip_address(each[:-2])), int.from_bytes(each[-2:])) for each in compact]

    def close(self) -> None:
        self._save()
        del self.session  # this waits until its ports are free

    def _maintain(self) -> None:
        """Counts the known nodes and saves the routing table, each when it is due."""
        now = time.monotonic()
        if now > self._count_at:
            self._count_at = now + _COUNT_SECONDS
            self.known_nodes = self._counted
            self._counted = 0
            self.session.post_dht_stats()
            # Routers never enter the routing table, but in a small DHT they are most of the nodes.
            if self.network.is_private and self.known_nodes < len(self.network.routers):
                for address, port in self.network.routers:
                    self.session.add_dht_node((str(address), port))
        if now > self._save_at:
            self._save_at = now + _SAVE_SECONDS
            self._save()

    def _ip_filter(self) -> Any:
        """Returns the filter that keeps libtorrent to the addresses that the network allows."""
        rules = self.lt.ip_filter()
        layers = (
            (_EVERYTHING, self.network.is_private),
            (self.network.networks, not self.network.is_private),
        )
        for networks, blocked in layers:
            for network in networks:
                rules.add_rule(str(network[0]), str(network[-1]), int(blocked))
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
