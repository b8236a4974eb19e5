"""Tells every process which jobs have messages waiting, so that none has to look for itself."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from infoant.core.periodic import PeriodicTask
from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.jobs.ledger.leases import WaitingJob

_WAIT_MILLISECONDS = 500  # well within the connection's timeout

WaitingJobs = dict[str, list[WaitingJob]]  # by lane


class Announcements:
    """A Redis stream that keeps only its latest entry, and the task that waits for the next.

    Unlike publishing to a channel, a stream needs no right beyond that to the cluster's keys.
    """

    def __init__(self, redis: RedisConnection, on_news: Callable[[WaitingJobs], None]) -> None:
        self.latest: WaitingJobs = {}
        self.task = PeriodicTask("waiting for chunks", self._listen, every=0.5)
        self._redis = redis
        self._on_news = on_news
        self._key = f"{redis.namespace}:waiting"
        self._last_id = b"0"

    def announce(self, waiting: WaitingJobs) -> None:
        """Call it within `RedisConnection.using`."""
        entry = json.dumps(waiting)
        self._redis.client.xadd(self._key, {"jobs": entry}, maxlen=1, approximate=False)

    def _listen(self) -> None:
        with suppress(RedisUnavailable), self._redis.using():
            streams = self._redis.client.xread({self._key: self._last_id}, block=_WAIT_MILLISECONDS)
            self.task.wake()  # It rests only while Redis is away.
            for _, entries in cast(list[Any], streams):
                self._last_id, fields = entries[-1]
                lanes = json.loads(fields[b"jobs"])
                self.latest = {lane: list(map(WaitingJob._make, lanes[lane])) for lane in lanes}
                self._on_news(self.latest)
