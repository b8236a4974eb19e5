"""A host's limits among all the nodes."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path

from infoant.cluster.connection import RedisConnection, RedisUnavailable
from infoant.fetch.errors import Cancelled
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import Leave, nap

_SCRIPT = files(__package__) / "permits.lua"
_POLL_SECONDS = 0.01
_DRAIN_SECONDS = 1  # when Redis goes, for the requests that it allowed to end
_SETTLE_SECONDS = 3  # when it is back, for every node to have noticed


class SharedGates:
    """A permit in Redis runs out unless it is renewed, so a dead node cannot leak it.

    While Redis is away, each node keeps to an equal share of the limits by itself.
    """

    def __init__(
        self, redis: RedisConnection, folder: Path, connections: int, nodes: Callable[[], int]
    ) -> None:
        self.redis = redis
        self.folder = folder
        self.connections = connections
        self.nodes = nodes
        self.held: dict[str, str] = {}  # each permit's key, by its token
        self._script = redis.client.register_script(_SCRIPT.read_text())

    def __call__(self, host: str) -> "_SharedGate":
        return _SharedGate(self, host)

    def ask(self, key: str, token: str, gap: float) -> float | None:
        """Seconds to wait before using the permit, or None if no permit is free."""
        with self.redis.using():
            keys = [key, f"{key}:waiting", f"{key}:last"]
            wait = float(self._script(keys, ["take", token, self.connections, gap]))
        return wait if wait >= 0 else None

    def give_back(self, token: str) -> None:
        key = self.held.pop(token, None)
        with suppress(RedisUnavailable), self.redis.using():
            if key:
                self.redis.client.zrem(key, token)

    def renew(self) -> None:
        """This also tells a Redis that has come back empty what is under way."""
        held = self.held.copy()
        with suppress(RedisUnavailable), self.redis.using():
            if held:
                self._script(list(held.values()), ["renew", *held])
                for token in held.keys() - self.held.copy().keys():  # given back meanwhile
                    self.redis.client.zrem(held[token], token)


class _SharedGate:
    def __init__(self, gates: SharedGates, host: str) -> None:
        self._gates = gates
        self._host = host
        self._key = f"{gates.redis.namespace}:host:{host}"
        self._shares: dict[int, FileGate] = {}  # by the number of nodes
        self._freed = threading.Event()

    def enter(self, cancelled: Callable[[], bool], gap: float) -> Leave:
        redis, token, has_share = self._gates.redis, uuid.uuid4().hex, False
        with ExitStack() as taken:
            taken.callback(self._freed.set)
            taken.callback(self._gates.give_back, token)
            while not cancelled():
                is_settled = redis.is_up and time.monotonic() > redis.changed_at + _SETTLE_SECONDS
                if not (is_settled or has_share):
                    taken.callback(self._enter_share(cancelled, gap))
                    has_share = True
                self._freed.clear()
                try:
                    wait = self._gates.ask(self._key, token, gap)
                except RedisUnavailable:
                    wait = 0 if has_share else None
                if wait is not None:
                    self._gates.held[token] = self._key
                    nap(wait, cancelled)
                    if not cancelled():
                        return taken.pop_all().close
                self._freed.wait(_POLL_SECONDS)
        raise Cancelled

    def close(self) -> None:
        for gate in self._shares.values():
            gate.close()

    def _enter_share(self, cancelled: Callable[[], bool], gap: float) -> Leave:
        gates, nodes = self._gates, self._gates.nodes()
        if not gates.redis.is_up:
            nap(gates.redis.changed_at + _DRAIN_SECONDS - time.monotonic(), cancelled)
        if nodes not in self._shares:
            share = max(gates.connections // nodes, 1)
            self._shares[nodes] = FileGate(gates.folder / f"one-of-{nodes}", share, self._host)
        return self._shares[nodes].enter(cancelled, gap * nodes)
