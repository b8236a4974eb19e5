"""Collects infohashes from the DHT: those announced to this node, and samples (BEP 51)."""

import heapq
import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from infoant.core.bloom import RecentKeys
from infoant.torrents.dht.node import Node

Endpoint = tuple[str, int]

SAMPLES_PER_SECOND = 20
REMEMBERED_HASHES = 2_000_000
REPEAT_ERROR_RATE = 1e-4

_MAX_NODES = 100_000
_TICK_SECONDS = 0.05
_NEIGHBOURS_SECONDS = 2
_LEAST_INTERVAL_SECONDS = 5
_SILENT_NODE_SECONDS = 3600  # A node that does not reply most likely lacks BEP 51.


class Harvester:
    """Collects hashes through one DHT node. Use it from one thread.

    It has one node id, answers queries as any node does, and asks a node for a sample no sooner
    than that node says. It reads an announcer's address only if `with_addresses` is set.
    """

    def __init__(
        self,
        node: Node,
        *,
        samples_per_second: float = SAMPLES_PER_SECOND,
        with_addresses: bool = False,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._node = node
        self._with_addresses = with_addresses
        self._gap = 1 / samples_per_second if samples_per_second else None
        self._recent = RecentKeys(REMEMBERED_HASHES, REPEAT_ERROR_RATE)
        self._due: dict[Endpoint, float] = {}
        # A heap of (due time, node). An entry is out of date if `_due` has another time.
        self._agenda: list[tuple[float, Endpoint]] = []
        self._ask_at = self._neighbours_at = 0.0

    def step(self, *, room: int) -> list[tuple[str, str | None]]:
        """Handles the node's alerts, and returns up to `room` pairs of a hash and an address.

        A pair is returned if its hash is new, or its address is new for that hash today. Those
        beyond `room` are not remembered, so they can be found again.
        """
        lt = self._node.lt
        new: list[tuple[str, str | None]] = []
        for alert in self._node.alerts(_TICK_SECONDS):
            heard: list[Any] = []
            address = None
            if isinstance(alert, lt.dht_announce_alert):
                heard = [alert.info_hash]
                address = str(alert.ip) if self._with_addresses else None
                self.counts["announced"] += 1
            elif isinstance(alert, lt.dht_sample_infohashes_alert):
                heard = alert.samples
                self.counts["sampled"] += len(heard)
                self._schedule(
                    tuple(alert.endpoint),
                    max(alert.interval.total_seconds(), _LEAST_INTERVAL_SECONDS),
                )
                self._meet(tuple(node["endpoint"]) for node in alert.nodes)
            for digest in (each.to_bytes() for each in heard):
                if len(new) < room and self._is_news(digest, address):
                    new.append((digest.hex(), address))
        self.counts["nodes"] = self._node.known_nodes
        if self._gap and len(new) < room:
            self._ask(self._gap)
        return new

    def _is_news(self, digest: bytes, address: str | None) -> bool:
        """Returns whether the hash, or this address for it today, is new, and remembers both."""
        keys = [digest]
        if address:  # a peer announces again every few minutes
            keys.append(digest + f"{address} {time.time() // 86_400}".encode())
        unseen = [key for key in keys if key not in self._recent]
        for key in unseen:
            self._recent.add(key)
        self.counts["new"] += digest in unseen
        return bool(unseen)

    def _ask(self, gap: float) -> None:
        """Asks the nodes that are due for samples, `gap` seconds apart on average."""
        session = self._node.session
        now = time.monotonic()
        if now > self._neighbours_at:
            self._neighbours_at = now + _NEIGHBOURS_SECONDS
            self._meet(self._node.neighbours())
        self._ask_at = max(self._ask_at, now - 2 * _TICK_SECONDS)
        while self._ask_at <= now and self._agenda and self._agenda[0][0] <= now:
            due, endpoint = heapq.heappop(self._agenda)
            if self._due.get(endpoint) == due:
                # A random target makes the reply name nodes in a new part of the DHT.
                session.dht_sample_infohashes(endpoint, self._node.lt.sha1_hash(os.urandom(20)))
                self._schedule(endpoint, _SILENT_NODE_SECONDS)
                self._ask_at += gap

    def _meet(self, endpoints: Iterable[Endpoint]) -> None:
        """Schedules a first request to each node that is new and may be contacted."""
        for endpoint in endpoints:
            if endpoint not in self._due and self._node.network.allows(endpoint[0]):
                self._schedule(endpoint, 0)

    def _schedule(self, endpoint: Endpoint, seconds: float) -> None:
        """Makes a node due for a request in `seconds`."""
        due = self._due[endpoint] = time.monotonic() + seconds
        heapq.heappush(self._agenda, (due, endpoint))
        if len(self._agenda) > 2 * _MAX_NODES:
            # Forget those asked longest ago. The DHT has millions of nodes, so few come up again.
            self._due = dict(list(self._due.items())[-_MAX_NODES:])
            self._agenda = sorted((due, endpoint) for endpoint, due in self._due.items())


def in_words(counts: Mapping[str, int]) -> str:
    """Returns a harvester's counts as a phrase for the user."""
    return (
        f"{counts['new']:,} new hashes, of {counts['announced']:,} announced and "
        f"{counts['sampled']:,} sampled; {counts['nodes']:,} nodes known"
    )
