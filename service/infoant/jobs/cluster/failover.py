"""Failover: hands work to other nodes when this one cannot reach its caches or a database."""

import time
from collections.abc import Callable
from contextlib import suppress

from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.jobs.worker.context import Failover

_REPORT_SECONDS, _HEALTHY_SECONDS = 1, 3
# Only a request can show that a cache is back, so a stalled process takes items now and then.
_PAUSE_SECONDS, _PROBE_SECONDS = 25, 5
_HAND_OFF_SECONDS = 3600


class RedisFailover(Failover):
    """A cluster's failover, which nodes agree on through Redis.

    While Redis is unavailable, nothing is handed off.
    """

    def __init__(self, redis: RedisConnection, node: str, nodes: Callable[[], int]) -> None:
        self._redis = redis
        self._node = node.encode()
        self._nodes = nodes
        self._healthy_key = f"{redis.namespace}:able"
        self._reported_at = time.monotonic() - _REPORT_SECONDS

    def should_pause(self, *, is_stalled: bool) -> bool:
        """True while this node's caches are all down and another node's are not, except for a
        probe.
        """
        since_report = time.monotonic() - self._reported_at
        with suppress(RedisUnavailable), self._redis.using():
            if is_stalled:
                is_probing = since_report % (_PAUSE_SECONDS + _PROBE_SECONDS) > _PAUSE_SECONDS
                return not is_probing and bool(self._redis.client.exists(self._healthy_key))
            if since_report >= _REPORT_SECONDS:
                self._redis.client.set(self._healthy_key, 1, ex=_HEALTHY_SECONDS)
                self._reported_at += since_report
        return False

    def hand_off(self, job_id: int) -> bool:
        """Offers the job to the other nodes.

        Only the first node to fail hands the job off. If a second fails, the job ends.
        """
        with suppress(RedisUnavailable), self._redis.using():
            self._redis.client.set(self._key_of(job_id), self._node, nx=True, ex=_HAND_OFF_SECONDS)
        return self.was_handed_off(job_id)

    def was_handed_off(self, job_id: int) -> bool:
        with suppress(RedisUnavailable), self._redis.using():
            if self._nodes() > 1:
                return bool(self._redis.client.get(self._key_of(job_id)) == self._node)
        return False

    def _key_of(self, job_id: int) -> str:
        return f"{self._redis.namespace}:passed:{job_id}"
