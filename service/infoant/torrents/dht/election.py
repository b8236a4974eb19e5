"""Elects one worker on a machine to run the DHT node. When it exits, another takes over."""

import time
from pathlib import Path
from typing import BinaryIO

from infoant.core.files import try_lock
from infoant.core.settings import Settings
from infoant.torrents.dht.node import Node
from infoant.torrents.dht.swarm import Swarm

_CAMPAIGN_SECONDS = 0.3


class Election:
    """One worker's part in the election. The worker that holds a file lock runs the node."""

    def __init__(self, lock: Path, settings: Settings, routing_tables: Path) -> None:
        self.swarm: Swarm | None = None
        self._path = lock
        self._lock: BinaryIO | None = None
        self._settings = settings
        self._routing_tables = routing_tables

    def step(self) -> None:
        """Runs the node for a moment, or tries to take the lock.

        Call it in a loop, from one thread.
        """
        if self.swarm:
            self.swarm.step()
            return
        self._lock = self._lock or try_lock(self._path)
        if not self._lock:
            time.sleep(_CAMPAIGN_SECONDS)
        else:
            settings = self._settings
            node = Node(settings, self._routing_tables, "service")
            self.swarm = Swarm(node, lookups=settings.dht_lookups, timeout=settings.dht_timeout)

    def resign(self) -> None:
        """Stops the node, if this worker runs it, and releases the lock."""
        if self.swarm:
            self.swarm.close()  # first, so that the next worker finds the port free
        if self._lock:
            self._lock.close()
