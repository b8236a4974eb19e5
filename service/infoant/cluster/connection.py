"""One process's connection to Redis, and whether Redis is there."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from dramatiq.errors import BrokerConnectionError
from redis.backoff import NoBackoff
from redis.retry import Retry

from infoant import events
from infoant.errors import BadSetting

_TIMEOUT_SECONDS = 2


class RedisUnavailable(Exception):
    """Redis cannot be used just now."""


class RedisConnection:
    """Once a call has failed, only `probe` tries again, so that no thread waits on a dead Redis."""

    def __init__(self, url: str, cluster_id: str) -> None:
        self.namespace = f"infoant:{cluster_id}"
        self.is_up = True
        self.changed_at = -float("inf")
        try:
            self.client = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
                max_connections=2000,
            )
        except ValueError:
            raise BadSetting("INFOANT_BROKER", "is not a URL like redis://host:6379/0") from None

    @contextmanager
    def using(self) -> Iterator[None]:
        """Raises RedisUnavailable."""
        if not self.is_up:
            raise RedisUnavailable
        try:
            yield
        except (redis.RedisError, BrokerConnectionError) as error:
            if self.is_up:
                self.is_up, self.changed_at = False, time.monotonic()
                events.broker_away(cause=error)
            raise RedisUnavailable from None

    def check(self) -> None:
        """Raises BadSetting if Redis refuses the login. An unreachable Redis may come back."""
        try:
            self._write()
        except (redis.AuthenticationError, redis.ResponseError, TypeError) as error:
            raise BadSetting("INFOANT_BROKER", f"Redis refuses it: {error}") from None
        except redis.RedisError:
            pass

    def probe(self) -> None:
        if not self.is_up:
            self.client.connection_pool.disconnect(inuse_connections=False)
            try:
                self._write()
            except redis.RedisError:
                return
            self.is_up, self.changed_at = True, time.monotonic()
            events.broker_back()

    def _write(self) -> None:
        """A Redis that is full, or has become a replica, still answers PING."""
        self.client.set(f"{self.namespace}:probe", 1, ex=1)
