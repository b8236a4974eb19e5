"""One process's membership of a cluster, as a front or as a node."""

from functools import partial
from pathlib import Path

from infoant.core import events
from infoant.core.periodic import PeriodicTask
from infoant.core.timers import timers
from infoant.jobs.cluster.connection import RedisConnection
from infoant.jobs.cluster.failover import RedisFailover
from infoant.jobs.cluster.gates import SharedGates
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.net.file_gate import FileGates

_DIVISOR_PER_OTHER_NODE = 16


class ClusterMember:
    """One process's part in a cluster, as a front or as a node."""

    def __init__(
        self, url: str, registry: NodeRegistry, *, node: str, locks: Path, connections: int
    ) -> None:
        """A front has no `node` name."""
        self._registry = registry
        self._node = node
        self._nodes = 1
        self.redis = RedisConnection(url, registry.cluster_id())
        self.gates = SharedGates(
            self.redis, FileGates(locks, connections), connections, lambda: self._nodes
        )
        self.failover = RedisFailover(self.redis, node, lambda: self._nodes)
        self.tasks = [PeriodicTask("checking Redis", self.redis.probe, every=1)]
        if node:
            self._report()
            events.node_joined(node=node, nodes=self._nodes)
            leave = partial(registry.leave, node)
            self.tasks.append(
                PeriodicTask("reporting in", self._report, every=timers.heartbeat, on_stop=leave)
            )

    def figures(self) -> dict[str, int]:
        return {"nodes": self._live_nodes(), "broker": self.redis.is_up}

    def chunk_divisor(self) -> int:
        """Chunks shrink to this fraction of what is left of a job, so that nodes end together."""
        return max(_DIVISOR_PER_OTHER_NODE * (self._live_nodes() - 1), 1)

    def nodes(self) -> int:
        """Returns the number of live nodes. A node knows it from its last heartbeat."""
        return self._nodes if self._node else self._live_nodes()

    def _live_nodes(self) -> int:
        return sum(not each.is_silent for each in self._registry.nodes())

    def _report(self) -> None:
        self._nodes = self._registry.report(self._node)
