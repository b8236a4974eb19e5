import time

import pytest

from infoant.net.health import HealthPolicy, RemoteHealth


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

        time = monotonic

    monkeypatch.setattr("infoant.net.health.time", clock := Clock())
    return clock


def test_only_failures_in_a_row_take_a_remote_down():
    health = RemoteHealth(HealthPolicy(failures=3))
    assert [health.failed("a"), health.failed("b"), health.succeeded()] == [False] * 3
    assert [health.failed(cause) for cause in "cdef"] == [False, False, True, False]
    assert (health.is_down, health.cause) == (True, "f")
    assert [health.succeeded(), health.succeeded(), health.is_down] == [True, False, False]


def test_a_burst_of_failures_is_not_enough_where_they_must_last(clock):
    health = RemoteHealth(HealthPolicy(failures=2, failing_for=10))
    assert not any(health.failed("timeout") for _ in range(5))
    clock.now += 10
    assert health.failed("timeout")


def test_one_caller_probes_after_each_rest_and_the_rests_double(clock):
    health = RemoteHealth(HealthPolicy(first_rest=2, longest_rest=15))
    health.failed("refused")
    for rest in (2, 4, 8, 15, 15):
        clock.now += rest - 0.5
        health.failed("refused")
        assert not health.take_probe()
        clock.now += 0.5
        assert [health.take_probe(), health.take_probe()] == [True, False]


def test_a_pause_holds_back_even_a_probe():
    health = RemoteHealth(HealthPolicy())
    health.pause(60)
    health.pause(0)
    assert (health.is_down, health.is_available, health.take_probe()) == (False, False, False)
    assert health.paused_until > time.monotonic() + 30


def test_a_stored_rest_goes_on_doubling_and_ends_if_the_clock_is_set_back(clock):
    policy = HealthPolicy(
        first_rest=30, longest_rest=3600, rests_after_each_failure=True, is_stored=True
    )
    health = RemoteHealth(policy)
    health.restore(1100, 120, "banned")
    assert (health.is_resting, health.retry_at, health.cause) == (True, 1100, "banned")
    clock.now = 500
    assert not health.is_resting
    health.failed("banned")
    assert health.rest_seconds == 240
    health.failed("HTTP 429", retry_after=9999)
    assert health.rest_seconds == 3600
