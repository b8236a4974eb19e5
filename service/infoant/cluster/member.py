"""One process's part in a cluster, as a front or as a node."""

import threading
from functools import partial
from pathlib import Path

from infoant import events
from infoant.cluster.gates import SharedGates
from infoant.cluster.link import Link
from infoant.cluster.queues import Queues
from infoant.cluster.relief import NodeRelief
from infoant.jobs.chore import POLL_SECONDS, Chore
from infoant.jobs.leases import Leases
from infoant.jobs.roster import HEARTBEAT_SECONDS, Roster

_SPREAD_FOR_EACH_OTHER_NODE = 16


class Member:
    def __init__(
        self,
        url: str,
        roster: Roster,
        leases: Leases,
        *,
        node: str,
        locks: Path,
        connections: int,
    ) -> None:
        """A front has no `node` name."""
        self._roster = roster
        self._node = node
        self._nodes = 1
        self._has_news = threading.Event()
        self.link = Link(url, roster.cluster_id())
        self.queues = Queues(self.link, leases)
        self.gates = SharedGates(self.link, locks, connections, lambda: self._nodes)
        self.relief = NodeRelief(self.link, node, lambda: self._nodes)
        self._sweeping = Chore("sending chunks", self._sweep, every=POLL_SECONDS)
        self.chores = [self._sweeping, Chore("renewing permits", self._keep_in_touch, every=1)]
        if node:
            self._report()
            events.node_joined(node=node, nodes=self._nodes)
            leave = partial(roster.leave, node)
            self.chores.append(
                Chore("reporting in", self._report, every=HEARTBEAT_SECONDS, finally_=leave)
            )

    def figures(self) -> dict[str, int]:
        return {"nodes": self._live_nodes(), "broker": self.link.is_up}

    def spread(self) -> int:
        """Chunks shrink to this fraction of what is left of a job, so that nodes end together."""
        return max(_SPREAD_FOR_EACH_OTHER_NODE * (self._live_nodes() - 1), 1)

    def wake(self) -> None:
        """This process may have added chunks."""
        self._has_news.set()
        self._sweeping.wake()

    def _live_nodes(self) -> int:
        return sum(not each.is_silent for each in self._roster.nodes())

    def _sweep(self) -> None:
        urgent = self._has_news.is_set()
        self._has_news.clear()
        self.queues.sweep(urgent=urgent)

    def _keep_in_touch(self) -> None:
        self.link.probe()
        self.gates.renew()

    def _report(self) -> None:
        self._nodes = self._roster.report(self._node)
