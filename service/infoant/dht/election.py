"""Lets one worker on a machine run the DHT node. When it goes, another takes over."""

import fcntl
import time
from collections.abc import Callable
from pathlib import Path

from infoant.dht.swarm import Swarm

_CAMPAIGN_SECONDS = 0.3


class Election:
    def __init__(self, lock: Path, make_swarm: Callable[[], Swarm]) -> None:
        self.swarm: Swarm | None = None
        self._lock = lock.open("a")
        self._make_swarm = make_swarm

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
            self.swarm = self._make_swarm()

    def resign(self) -> None:
        if self.swarm:
            self.swarm.close()  # first, so that the next finds the port free
        self._lock.close()
