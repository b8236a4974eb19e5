"""One process's connection to Redis, and whether Redis is there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from dramatiq.errors import BrokerConnectionError
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError, NoScriptError
from redis.retry import Retry

from infoant.core import events
from infoant.core.errors import BadSetting
from infoant.net.health import HealthPolicy, RemoteHealth

_TIMEOUT_SECONDS = 2


class RedisUnavailable(Exception):
    """Redis cannot be used just now."""


class _DramatiqClient(redis.Redis):
    """A Redis client that raises BrokerConnectionError for every failure.

    Dramatiq waits that error out, while any other may end its consumer for good.
    """

    def execute_command(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().execute_command(*arguments, **options)  # type: ignore[no-untyped-call]
        except NoScriptError:  # the caller loads the script, and calls again
            raise
        except redis.RedisError as error:
            raise BrokerConnectionError(str(error)) from None  # type: ignore[no-untyped-call]


class RedisConnection:
    """A Redis client with a health record.

    Once a call has failed, only `probe` tries again, so that no thread waits on a dead Redis.
    """

    def __init__(self, url: str, cluster_id: str) -> None:
        self.namespace = f"infoant:{cluster_id}"
        self._probe_key = f"{self.namespace}:probe"
        self._health = RemoteHealth(HealthPolicy(failures=1))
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

    @property
    def is_up(self) -> bool:
        return not self._health.is_down

    @property
    def changed_at(self) -> float:
        """When Redis last went away or came back, by the monotonic clock."""
        return self._health.changed_at

    def client_for_dramatiq(self) -> redis.Redis:
        return _DramatiqClient(connection_pool=self.client.connection_pool)

    @contextmanager
    def using(self) -> Iterator[None]:
        """Wraps calls to Redis. Raises RedisUnavailable if it is down, or if a call fails."""
        if not self.is_up:
            raise RedisUnavailable
        try:
            yield
        except (redis.RedisError, BrokerConnectionError) as error:
            if self.is_up and self._health.failed(str(error)):
                events.broker_away(cause=error)
            raise RedisUnavailable from None

    def check(self) -> None:
        """Raises BadSetting for a Redis that cannot serve. An unreachable one may come back."""
        with suppress(redis.RedisError):
            self._try_out()

    def probe(self) -> None:
        """Checks whether Redis has gone away or come back, and logs a change."""
        if self.is_up:
            with suppress(RedisUnavailable), self.using():
                self.client.set(self._probe_key, 1, ex=1)
            return
        self.client.connection_pool.disconnect(inuse_connections=False)
        try:
            self._try_out()
        except BadSetting as error:
            if self._health.cause != str(error):  # Each new cause is logged once.
                self._health.failed(str(error))
                events.broker_away(cause=error)
        except redis.RedisError:
            pass
        else:
            self._health.succeeded()
            events.broker_back()

    def _try_out(self) -> None:
        """Runs the kinds of command that Dramatiq needs. Raises BadSetting if one is refused.

        PING would not do, since a Redis that is full, or is a replica, still answers it.
        """
        try:
            # In cluster mode, these two keys are in different slots.
            self.client.exists(f"{self._probe_key}{{a}}", f"{self._probe_key}{{b}}")
            self.client.set(self._probe_key, 1, ex=1)
            self.client.script_load("return 1")
            # Redis checks the right to KEYS as it queues it. Running it would scan every key.
            commands = self.client.pipeline(transaction=False)
            for command in (["MULTI"], ["KEYS", self._probe_key], ["DISCARD"]):
                commands.execute_command(*command)  # type: ignore[no-untyped-call]
            commands.execute()
        except (redis.AuthenticationError, redis.ResponseError, TypeError) as error:
            raise BadSetting("INFOANT_BROKER", _explain(error)) from None


def _explain(error: Exception) -> str:
    """Returns a refusal from Redis in words that tell the operator what to change."""
    if isinstance(error, redis.AuthenticationError):
        return "Redis refuses it: its user or password is missing or wrong"
    cause = str(error).rpartition("caused error: ")[2]  # a pipeline quotes the command first
    if isinstance(error, NoPermissionError):
        rights = "`~infoant:* +@all`, and of @dangerous only `+keys`"
        return f"Redis refuses it: {cause}; its login needs {rights}"
    if re.search("slot|cluster", cause, re.IGNORECASE):
        return "Redis runs in cluster mode, which Dramatiq cannot use; set `cluster-enabled no`"
    return f"Redis refuses it: {cause}"
