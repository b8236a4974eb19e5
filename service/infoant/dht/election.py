"""Elects one worker on a machine to run the DHT node. When it exits, another takes over."""

import fcntl
import time
from pathlib import Path

from infoant.dht.node import Node
from infoant.dht.swarm import Swarm
from infoant.settings import Settings

_CAMPAIGN_SECONDS = 0.3


class Election:
    def __init__(self, lock: Path, settings: Settings, routing_tables: Path) -> None:
        self.swarm: Swarm | None = None
        self._lock = lock.open("a")
        self._settings, self._routing_tables = settings, routing_tables

    def step(self) -> None:
        """Call this over and over, from one thread."""
        if self.swarm:
            self.swarm.step()
            return
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_CAMPAIGN_SECONDS)
        else:
            settings = self._settings
            node = Node(settings, self._routing_tables, "service")
            self.swarm = Swarm(node, lookups=settings.dht_lookups, timeout=settings.dht_timeout)

    def resign(self) -> None:
        if self.swarm:
            self.swarm.close()  # first, so that the next worker finds the port free
        self._lock.close()
