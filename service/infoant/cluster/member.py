"""One process's membership of a cluster, as a front or as a node."""

import threading
from functools import partial
from pathlib import Path

from infoant import events
from infoant.cluster.connection import RedisConnection
from infoant.cluster.failover import RedisFailover
from infoant.cluster.gates import SharedGates
from infoant.cluster.queues import Queues
from infoant.fetch.file_gate import FileGates
from infoant.ledger.leases import Leases
from infoant.ledger.nodes import HEARTBEAT_SECONDS, NodeRegistry
from infoant.worker.periodic import POLL_SECONDS, PeriodicTask

_DIVISOR_PER_OTHER_NODE = 16


class ClusterMember:
    def __init__(
        self,
        url: str,
        registry: NodeRegistry,
        leases: Leases,
        *,
        node: str,
        locks: Path,
        connections: int,
    ) -> None:
        """A front has no `node` name."""
        self._registry = registry
        self._node = node
        self._nodes = 1
        self._has_news = threading.Event()
        self.redis = RedisConnection(url, registry.cluster_id())
        self.queues = Queues(self.redis, leases)
        self.gates = SharedGates(
            self.redis, FileGates(locks, connections), connections, lambda: self._nodes
        )
        self.failover = RedisFailover(self.redis, node, lambda: self._nodes)
        self._sweeping = PeriodicTask("sending chunks", self._sweep, every=POLL_SECONDS)
        self.tasks = [self._sweeping, PeriodicTask("renewing permits", self._refresh, every=1)]
        if node:
            self._report()
            events.node_joined(node=node, nodes=self._nodes)
            leave = partial(registry.leave, node)
            self.tasks.append(
                PeriodicTask("reporting in", self._report, every=HEARTBEAT_SECONDS, on_stop=leave)
            )

    def figures(self) -> dict[str, int]:
        return {"nodes": self._live_nodes(), "broker": self.redis.is_up}

    def chunk_divisor(self) -> int:
        """Chunks shrink to this fraction of what is left of a job, so that nodes end together."""
        return max(_DIVISOR_PER_OTHER_NODE * (self._live_nodes() - 1), 1)

    def wake(self) -> None:
        """This process may have added chunks."""
        self._has_news.set()
        self._sweeping.wake()

    def _live_nodes(self) -> int:
        return sum(not each.is_silent for each in self._registry.nodes())

    def _sweep(self) -> None:
        urgent = self._has_news.is_set()
        self._has_news.clear()
        self.queues.sweep(urgent=urgent)

    def _refresh(self) -> None:
        self.redis.probe()
        self.gates.renew()

    def _report(self) -> None:
        self._nodes = self._registry.report(self._node)
