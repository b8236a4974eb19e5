"""A host's limits among all the nodes."""

import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.net.file_gate import FileGate, FileGates

_SCRIPT = files(__package__) / "permits.lua"
_DRAIN_SECONDS = 1  # when Redis goes, for the requests that it allowed to end
_SETTLE_SECONDS = 3  # when it is back, for every node to have noticed


class SharedGates:
    """A permit in Redis runs out unless it is renewed, so a dead node cannot leak it.

    While Redis is unavailable, each node keeps to an equal share of the limits by itself.
    """

    def __init__(
        self, redis: RedisConnection, local: FileGates, connections: int, nodes: Callable[[], int]
    ) -> None:
        self.redis = redis
        self.local = local
        self.connections = connections
        self.nodes = nodes
        self.held: dict[str, str] = {}  # each permit's key, by its token
        self._script = redis.client.register_script(_SCRIPT.read_bytes())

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
        """Renews this process's permits, which restores them in a Redis that came back empty."""
        held = self.held.copy()
        with suppress(RedisUnavailable), self.redis.using():
            if held:
                self._script(list(held.values()), ["renew", *held])
                for token in held.keys() - self.held.copy().keys():  # given back meanwhile
                    self.redis.client.zrem(held[token], token)


class _SharedGate:
    """One host's limits, shared through Redis."""

    def __init__(self, gates: SharedGates, host: str) -> None:
        self._gates = gates
        self._host = host
        self._key = f"{gates.redis.namespace}:host:{host}"
        self._shares: dict[int, FileGate] = {}  # by the number of nodes
        self._permits: deque[tuple[str, FileGate | None]] = deque()
        self._token = uuid.uuid4().hex  # for the next permit; it keeps its place in Redis's queue

    def try_enter(self, gap: float) -> float | None:
        """Takes a permit from Redis, or from this node's share while Redis is away."""
        gates = self._gates
        share = None
        share_wait = 0.0
        if len(self._permits) >= gates.connections:  # no need to ask
            return None
        since_change = time.monotonic() - gates.redis.changed_at
        if not gates.redis.is_up or since_change < _SETTLE_SECONDS:
            if not gates.redis.is_up and since_change < _DRAIN_SECONDS:
                return None
            nodes = gates.nodes()
            share = self._share_of(nodes)
            turn = share.try_enter(gap * nodes)
            if turn is None:
                return None
            share_wait = turn
        try:
            wait = gates.ask(self._key, self._token, gap)
        except RedisUnavailable:
            wait = 0 if share else None
        if wait is None:
            if share:
                share.leave()
            return None
        gates.held[self._token] = self._key
        self._permits.append((self._token, share))
        self._token = uuid.uuid4().hex
        return max(wait, share_wait)

    def leave(self) -> None:
        token, share = self._permits.popleft()
        self._gates.give_back(token)
        if share:
            share.leave()

    def tend(self) -> bool:
        idle = [share.tend() for share in self._shares.values()]
        return all(idle) and not self._permits

    def _share_of(self, nodes: int) -> FileGate:
        if nodes not in self._shares:
            connections = max(self._gates.connections // nodes, 1)
            self._shares[nodes] = self._gates.local(f"{self._host} among {nodes}", connections)
        return self._shares[nodes]
