"""A host's limits among all the nodes.

Each process holds some of a host's connection permits in Redis, and uses them for one request after
another. A few times a second it reports how many it wants, and takes or gives up the difference.
"""

import json
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import NamedTuple

from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.net.file_gate import FileGate, FileGates

_SCRIPT = files(__package__) / "permits.lua"
_DRAIN_SECONDS = 1  # when Redis goes, for the requests that it allowed to end
_SETTLE_SECONDS = 3  # when it is back, for every node to have noticed
_REPORT_SECONDS = 0.2
# At a high rate, several turns are reserved at once, since each report costs as much as a request.
_RESERVED_SECONDS = 0.02
_MOST_TURNS = 8
_LATEST_TURN_SECONDS = 0.05  # A turn that has not been used by then lapses.
_ROTATION_SECONDS = 1  # for which a process keeps its place, when permits do not divide evenly


class Demand(NamedTuple):
    """How many permits a process wants. The earliest `place` gets a permit that is left over."""

    wanted: int
    place: float


def fair_shares(connections: int, demands: Mapping[str, Demand]) -> dict[str, int]:
    """Deals the permits out evenly, but to no process more than it wants."""
    shares = dict.fromkeys(demands, 0)
    takers = sorted(demands, key=lambda name: (demands[name].place, name))
    while connections and (takers := [n for n in takers if shares[n] < demands[n].wanted]):
        each = max(connections // len(takers), 1)
        for name in takers:
            given = min(each, demands[name].wanted - shares[name], connections)
            shares[name] += given
            connections -= given
    return shares


class SharedGates:
    """Makes the gate for each host.

    While Redis is unavailable, each node keeps to an equal share of the limits by itself.
    """

    def __init__(
        self, redis: RedisConnection, local: FileGates, connections: int, nodes: Callable[[], int]
    ) -> None:
        self.redis = redis
        self.local = local
        self.connections = connections
        self.nodes = nodes
        self.process = uuid.uuid4().hex[:12]
        self.script = redis.client.register_script(_SCRIPT.read_bytes())

    def __call__(self, host: str) -> "_SharedGate":
        return _SharedGate(self, host)


class _Permits:
    """The permits that this process holds in Redis for one host.

    Its requests show how many it *needs*, and it reports that as what it *wants*. Everyone's wants
    give it a fair *share*. It *holds* as many of those as were free, and some of them are *in use*.
    """

    def __init__(self, gates: SharedGates, host: str) -> None:
        self.in_use = 0
        self._gates = gates
        self._key = f"{gates.redis.namespace}:permits:{host}"
        self._held = 0
        self._share = 0  # It may be less than is held, until some requests have ended.
        self._wanted = 0  # as last reported
        self._needed = 0  # since then
        self._others: dict[str, Demand] = {}
        self._place = time.time()
        self._served_since = 0.0
        self._report_at = 0.0
        self._turns: deque[float] = deque()  # the times that are reserved for requests

    @property
    def is_idle(self) -> bool:
        return not (self.in_use or self._held or self._wanted)

    def take(self, gap: float) -> float | None:
        """Returns the seconds until a request may use a permit, or None if none is free.

        Raises RedisUnavailable.
        """
        is_short = self.in_use >= self._share
        # Asking for double reaches any number in a few steps, without taking all for one request.
        self._needed = max(self._needed, 2 * self.in_use if is_short else 0, self.in_use + 1)
        has_all_it_asked_for = self._share >= self._wanted
        needs_more = self._wanted < min(self._needed, self._gates.connections)
        now = time.monotonic()
        while self._turns and self._turns[0] < now - _LATEST_TURN_SECONDS:
            self._turns.popleft()
        needs_turn = bool(gap) and not self._turns
        may_gain = (has_all_it_asked_for and needs_more) if is_short else needs_turn
        if may_gain or now >= self._report_at:
            self._report(gap if needs_turn else 0)
        if self.in_use >= self._share:
            return None
        return max(self._turns.popleft() - time.monotonic(), 0) if gap else 0

    def renew(self) -> None:
        """Keeps the permits that are in use, and frees the rest. Raises RedisUnavailable."""
        if time.monotonic() >= self._report_at + _REPORT_SECONDS / 2 and not self.is_idle:
            self._report(0)

    def forget(self) -> None:
        """Gives the permits up without Redis, where they run out by themselves."""
        self._held = self._share = self._wanted = 0

    def _report(self, gap: float) -> None:
        """Trades permits with Redis. With a `gap`, it also reserves turns if a permit is free."""
        gates = self._gates
        is_due = time.monotonic() >= self._report_at
        wanted = min(max(self._needed, self.in_use), gates.connections)
        self._move_in_line()
        demands = self._others | {gates.process: Demand(wanted, self._place)}
        share = fair_shares(gates.connections, demands)[gates.process]
        own = {"wanted": wanted, "place": self._place, "share": share, "in_use": self.in_use}
        turns = min(max(int(_RESERVED_SECONDS / gap), 1), _MOST_TURNS) if gap else 0
        with gates.redis.using():
            arguments = [gates.process, json.dumps(own), gates.connections, gap, turns]
            self._held, wait, others = gates.script([self._key], arguments)  # type: ignore[arg-type]
        entries = json.loads(others) or {}
        self._others = {name: Demand(e["wanted"], e["place"]) for name, e in entries.items()}
        self._share = min(share, self._held)
        self._wanted = wanted
        if is_due:
            self._needed = 0
            self._report_at = time.monotonic() + _REPORT_SECONDS
        if self.in_use < self._share:
            first = time.monotonic() + float(wait)
            self._turns.extend(first + number * gap for number in range(turns))

    def _move_in_line(self) -> None:
        """Goes to the back of the line after having held permits for a while."""
        now = time.time()
        if not self._share or not self._served_since:
            self._served_since = now
        elif now > self._served_since + _ROTATION_SECONDS:
            self._place = self._served_since = now


class _SharedGate:
    """One host's `HostGate`, shared through Redis."""

    def __init__(self, gates: SharedGates, host: str) -> None:
        self._gates = gates
        self._host = host
        self._permits = _Permits(gates, host)
        self._shares: dict[int, FileGate] = {}  # by the number of nodes
        self._entered: deque[FileGate | None] = deque()  # the share that each request is under

    def try_enter(self, gap: float) -> float | None:
        """Takes a permit from Redis, or from this node's share while Redis is away."""
        gates = self._gates
        share = None
        share_wait = 0.0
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
            wait = self._permits.take(gap)
        except RedisUnavailable:
            self._permits.forget()
            wait = 0 if share else None
        if wait is None:
            if share:
                share.leave()
            return None
        self._permits.in_use += 1
        self._entered.append(share)
        return max(wait, share_wait)

    def leave(self) -> None:
        self._permits.in_use -= 1
        share = self._entered.popleft()
        if share:
            share.leave()

    def tend(self) -> bool:
        try:
            self._permits.renew()
        except RedisUnavailable:
            self._permits.forget()
        idle = [share.tend() for share in self._shares.values()]
        return all(idle) and self._permits.is_idle

    def _share_of(self, nodes: int) -> FileGate:
        if nodes not in self._shares:
            connections = max(self._gates.connections // nodes, 1)
            self._shares[nodes] = self._gates.local(f"{self._host} among {nodes}", connections)
        return self._shares[nodes]
