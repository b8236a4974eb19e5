"""One process's membership of a cluster, as a front or as a node."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from infoant.core import events
from infoant.core.periodic import PeriodicTask
from infoant.core.timers import timers
from infoant.jobs.cluster.connection import RedisConnection
from infoant.jobs.cluster.delivery import ChunkDelivery
from infoant.jobs.cluster.failover import RedisFailover
from infoant.jobs.cluster.gates import SharedGates
from infoant.jobs.ledger.leases import Leases
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.jobs.worker.consumer import Consumer
from infoant.net.file_gate import FileGates

_DIVISOR_PER_OTHER_NODE = 16
_RECONNECT_SECONDS = 5  # the longest that Dramatiq waits before it tries Redis again


class ClusterMember:
    """One process's part in a cluster, as a front or as a node."""

    def __init__(
        self, url: str, registry: NodeRegistry, *, node: str, locks: Path, connections: int
    ) -> None:
        """A front has no `node` name."""
        self._registry = registry
        self._node = node
        self._nodes = 1
        self._delivery: ChunkDelivery | None = None
        self.redis = RedisConnection(url, registry.cluster_id())
        self.gates = SharedGates(
            self.redis, FileGates(locks, connections), connections, lambda: self._nodes
        )
        self.failover = RedisFailover(self.redis, node, lambda: self._nodes)
        self.tasks = [PeriodicTask("renewing permits", self._refresh, every=1)]
        if node:
            self._report()
            events.node_joined(node=node, nodes=self._nodes)
            leave = partial(registry.leave, node)
            self.tasks.append(
                PeriodicTask("reporting in", self._report, every=timers.heartbeat, on_stop=leave)
            )

    def start_receiving(self, leases: Leases, consumers: Mapping[str, Consumer]) -> None:
        if self._node:
            self._delivery = ChunkDelivery(self.redis, leases, consumers)
            self._delivery.start()

    def stop_receiving(self) -> None:
        if self._delivery:
            self._delivery.stop()

    def is_receiving(self) -> bool:
        """Whether chunks arrive as messages.

        Otherwise a node claims them straight from the ledger.
        """
        return self.redis.is_up and time.monotonic() - self.redis.changed_at > _RECONNECT_SECONDS

    def figures(self) -> dict[str, int]:
        return {"nodes": self._live_nodes(), "broker": self.redis.is_up}

    def chunk_divisor(self) -> int:
        """Chunks shrink to this fraction of what is left of a job, so that nodes end together."""
        return max(_DIVISOR_PER_OTHER_NODE * (self._live_nodes() - 1), 1)

    def wake(self) -> None:
        """Sends messages now, since this process may have added chunks."""
        if self._delivery:
            self._delivery.sender.wake()

    def _live_nodes(self) -> int:
        return sum(not each.is_silent for each in self._registry.nodes())

    def _refresh(self) -> None:
        self.redis.probe()
        self.gates.renew()

    def _report(self) -> None:
        self._nodes = self._registry.report(self._node)
