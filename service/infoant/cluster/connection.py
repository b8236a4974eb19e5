"""One process's connection to Redis, and whether Redis is there."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from dramatiq.errors import BrokerConnectionError
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from infoant import events
from infoant.errors import BadSetting

_TIMEOUT_SECONDS = 2


class RedisUnavailable(Exception):
    """Redis cannot be used just now."""


class _DramatiqClient(redis.Redis):
    """Dramatiq waits out a BrokerConnectionError. Any other error may end its consumer for good."""

    def execute_command(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().execute_command(*arguments, **options)  # type: ignore[no-untyped-call]
        except NoScriptError:  # the caller loads the script, and calls again
            raise
        except redis.RedisError as error:
            raise BrokerConnectionError(str(error)) from None  # type: ignore[no-untyped-call]


class RedisConnection:
    """Once a call has failed, only `probe` tries again, so that no thread waits on a dead Redis."""

    def __init__(self, url: str, cluster_id: str) -> None:
        self.namespace = f"infoant:{cluster_id}"
        self._probe_key = f"{self.namespace}:probe"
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

    def client_for_dramatiq(self) -> redis.Redis:
        return _DramatiqClient(connection_pool=self.client.connection_pool)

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
        """Raises BadSetting for a Redis that cannot serve. An unreachable one may come back."""
        try:
            self._try_out()
        except redis.exceptions.NoPermissionError as error:
            problem = f"Redis refuses it: {error}; its login needs `~infoant:* +@all`, and of"
            raise BadSetting("INFOANT_BROKER", f"{problem} @dangerous only `+keys`") from None
        except (redis.AuthenticationError, redis.ResponseError, TypeError) as error:
            raise BadSetting("INFOANT_BROKER", f"Redis refuses it: {error}") from None
        except redis.RedisError:
            pass

    def probe(self) -> None:
        if self.is_up:
            with suppress(RedisUnavailable), self.using():
                self.client.set(self._probe_key, 1, ex=1)
        else:
            self.client.connection_pool.disconnect(inuse_connections=False)
            try:
                self._try_out()
            except (redis.RedisError, BadSetting):
                return
            self.is_up, self.changed_at = True, time.monotonic()
            events.broker_back()

    def _try_out(self) -> None:
        """Does as Dramatiq will. A Redis that is full, or is a replica, still answers PING."""
        with suppress(redis.ResponseError):  # which is how any other Redis answers
            self.client.execute_command("CLUSTER", "MYID")  # type: ignore[no-untyped-call]
            problem = "Redis runs in cluster mode, which Dramatiq cannot use"
            raise BadSetting("INFOANT_BROKER", f"{problem}; it needs `cluster-enabled no`")
        self.client.set(self._probe_key, 1, ex=1)
        self.client.keys(self._probe_key)
        self.client.script_load("return 1")
