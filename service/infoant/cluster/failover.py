"""Keeps a node that is cut off from the caches, or from a job's database, from spoiling jobs."""

import time
from collections.abc import Callable
from contextlib import suppress

from infoant.cluster.connection import RedisConnection, RedisUnavailable
from infoant.worker.context import Failover

_TELL_SECONDS, _ABLE_SECONDS = 1, 3
# Only its own items can show that a cache is back, so a stalled process takes some now and then.
_ASIDE_SECONDS, _TRIAL_SECONDS = 25, 5
_PASSED_SECONDS = 3600


class RedisFailover(Failover):
    """While Redis is away, each node fends for itself."""

    def __init__(self, redis: RedisConnection, node: str, nodes: Callable[[], int]) -> None:
        self._redis = redis
        self._node = node.encode()
        self._nodes = nodes
        self._able_key = f"{redis.namespace}:able"
        self._told_at = time.monotonic() - _TELL_SECONDS

    def should_pause(self, *, is_stalled: bool) -> bool:
        since_told = time.monotonic() - self._told_at
        with suppress(RedisUnavailable), self._redis.using():
            if is_stalled:
                is_on_trial = since_told % (_ASIDE_SECONDS + _TRIAL_SECONDS) > _ASIDE_SECONDS
                return not is_on_trial and bool(self._redis.client.exists(self._able_key))
            if since_told >= _TELL_SECONDS:
                self._redis.client.set(self._able_key, 1, ex=_ABLE_SECONDS)
                self._told_at += since_told
        return False

    def hand_off(self, job_id: int) -> bool:
        """When a second node fails too, the fault lies with the database."""
        with suppress(RedisUnavailable), self._redis.using():
            self._redis.client.set(
                self._passed_key(job_id), self._node, nx=True, ex=_PASSED_SECONDS
            )
        return self.was_handed_off(job_id)

    def was_handed_off(self, job_id: int) -> bool:
        with suppress(RedisUnavailable), self._redis.using():
            if self._nodes() > 1:
                return bool(self._redis.client.get(self._passed_key(job_id)) == self._node)
        return False

    def _passed_key(self, job_id: int) -> str:
        return f"{self._redis.namespace}:passed:{job_id}"
