"""A host's limits, as the gates of several processes share them through a real Redis."""

import pytest

from infoant.jobs.cluster.connection import RedisConnection
from infoant.jobs.cluster.gates import Demand, SharedGates, fair_shares
from infoant.net.file_gate import FileGates
from tests.support import wait_for
from tests.support.cluster import Redis


@pytest.mark.parametrize(
    ("connections", "wanted", "shares"),
    [
        (8, [8, 8], [4, 4]),
        (8, [8, 1, 8], [4, 1, 3]),
        (1, [1, 1, 1], [1, 0, 0]),
        (8, [2, 0], [2, 0]),
    ],
)
def test_permits_are_dealt_out_evenly_and_the_earliest_gets_the_rest(connections, wanted, shares):
    demands = {f"p{place}": Demand(each, place) for place, each in enumerate(wanted)}
    assert list(fair_shares(connections, demands).values()) == shares


@pytest.fixture
def gates(tmp_path, stack, monkeypatch):
    monkeypatch.setattr("infoant.jobs.cluster.gates._SETTLE_SECONDS", 0)
    redis = stack.enter_context(Redis())

    def make(connections):
        local = FileGates(tmp_path, connections)
        stack.callback(local.close)
        return SharedGates(RedisConnection(redis.url, "id"), local, connections, lambda: 2)("host")

    make.redis = redis
    return make


def enter_all(gate):
    count = 0
    while gate.try_enter(0) is not None:
        count += 1
    return count


def test_a_permit_serves_many_requests_without_asking_redis(gates):
    gate = gates(8)
    assert enter_all(gate) == 8
    for _ in range(1000):
        gate.leave()
        assert gate.try_enter(0) == 0
    assert gates.redis.client.info("commandstats")["cmdstat_evalsha"]["calls"] < 50


@pytest.mark.parametrize(("connections", "share"), [(8, 4), (1, 1)])
def test_a_busy_process_gives_a_newcomer_its_share_and_never_more_are_in_use(
    gates, connections, share
):
    busy, newcomer = gates(connections), gates(connections)
    in_use = {busy: enter_all(busy), newcomer: 0}

    def step():
        for gate in in_use:
            for _ in range(in_use[gate]):
                gate.leave()
            in_use[gate] = enter_all(gate)
            assert sum(in_use.values()) <= connections
        return in_use[newcomer] == share

    wait_for(step)


def test_turns_of_all_processes_are_a_gap_apart(gates):
    first, second = gates(8), gates(8)
    waits = [gate.try_enter(100) for gate in (first, second, first)]
    assert [round(each, -2) for each in waits] == [0, 100, 200]
