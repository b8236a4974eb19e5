"""Dramatiq's part, and the servers that it can use."""

import json
import os
import signal
import threading

import pytest

from infoant.core.errors import BadSetting
from infoant.jobs.cluster.connection import RedisConnection
from tests.support import free_port, wait_for
from tests.support.cluster import Redis
from tests.support.crawls import start
from tests.support.databases import from_conda
from tests.support.torrents import torrents


def messages(redis):
    """Those that are not acknowledged, by their id."""
    stored = [each for key in redis.client.keys("*.msgs") for each in redis.client.hvals(key)]
    return {each["message_id"]: each for each in map(json.loads, stored)}


def is_quiet(redis):
    return not messages(redis) and not redis.client.keys("*__acks__*")


def test_a_message_outlives_its_node_and_ends_with_its_outcomes(cluster, cache):
    service, go = cluster(workers=0), threading.Event()
    [lost] = service.add_nodes("lost")
    cache.always = lambda handler: go.wait() and handler.reply(404)
    session_id = service.submit(cache.add(*torrents(3)))
    wait_for(lambda: len(cache.seen) == 3)
    [(message_id, message)] = messages(service.redis).items()
    assert (message["actor_name"], message["args"][-1]) == ("crawl_chunk", 0)

    os.killpg(lost.process.pid, signal.SIGKILL)
    [mark] = service.redis.client.keys("*:sent:*")
    service.redis.client.persist(mark)  # so that only Dramatiq can bring the chunk back
    service.add_nodes("lost")  # a killed node's name is free
    wait_for(lambda: len(cache.seen) == 6)
    assert list(messages(service.redis)) == [message_id]
    go.set()
    assert service.receiver.wait(session_id)["failed"] == 3
    wait_for(lambda: is_quiet(service.redis))


def test_more_waiting_chunks_than_threads_hold_up_no_other_job(cluster, cache, web):
    service, go = cluster(crawl_private=True, host_connections=50), threading.Event()
    silent = web(lambda handler: go.wait() and handler.reply(404))
    waiting = [start(service, silent.url, maxDepth=0) for _ in range(20)]
    wait_for(lambda: len(silent.seen) == 20)
    assert service.crawl(cache.add(*torrents(3)))["stored"] == 3
    go.set()
    assert all(service.receiver.wait(each) for each in waiting)
    wait_for(lambda: is_quiet(service.redis))
    assert not service.events("job.resumed")


@pytest.mark.matrix
@pytest.mark.parametrize("package", ["redis-server-6.2", "redis-server-8", "valkey-server-9"])
def test_other_servers(cluster, cache, package):
    server = Redis(server=from_conda(package) / "bin" / package.rpartition("-")[0])
    service = cluster(redis=server)
    assert service.crawl(cache.add(*torrents(3)))["stored"] == 3
    wait_for(lambda: is_quiet(server))
    assert not service.events("broker.away")


@pytest.mark.parametrize("rights", [[], ["-@dangerous", "+keys", "-cluster"]])
@pytest.mark.parametrize("slots", [[], ["ADDSLOTSRANGE", 0, 16383]])
def test_cluster_mode_is_refused_by_name(tmp_path, rights, slots):
    options = "--cluster-enabled", "yes", "--dir", tmp_path, "--cluster-port", str(free_port())
    with Redis(*options) as redis:
        if slots:
            redis.client.execute_command("CLUSTER", *slots)
        redis.client.execute_command("ACL", "SETUSER", "default", *rights)
        with pytest.raises(BadSetting, match="Redis runs in cluster mode"):
            RedisConnection(redis.url, "id").check()


def test_the_check_scans_no_keys_and_names_a_missing_password():
    with Redis() as redis:
        RedisConnection(redis.url, "id").check()
        assert "cmdstat_keys" not in redis.client.info("commandstats")
        with pytest.raises(BadSetting, match="password is missing"):
            RedisConnection(f"redis://127.0.0.1:{redis.port}", "id").check()


def test_a_redis_that_comes_back_refusing_is_logged_once_with_the_cause(caplog):
    redis = Redis()
    connection = RedisConnection(redis.url, "id")
    connection.probe()
    with redis:
        redis.client.execute_command("ACL", "SETUSER", "default", "-keys")
        connection.probe()
        connection.probe()
        assert (connection.is_up, caplog.text.count("'keys'")) == (False, 1)
        redis.client.execute_command("ACL", "SETUSER", "default", "+keys")
        connection.probe()
        assert connection.is_up


def test_a_login_needs_keys_and_nothing_else_that_is_dangerous(cluster, cache):
    service = cluster(workers=0)
    rights = ["ACL", "SETUSER", "ant", "on", ">hush", "~infoant:*", "+@all", "-@dangerous"]
    service.redis.client.execute_command(*rights)
    url = f"redis://ant:hush@127.0.0.1:{service.redis.port}"
    refused = service.command("worker", broker=url)
    assert refused.returncode == 2
    assert "'keys'" in refused.stderr
    assert "hush" not in refused.stderr

    service.redis.client.execute_command(*rights, "+keys")
    service.add_nodes("limited", broker=url)
    assert service.crawl(cache.add(*torrents(3)))["stored"] == 3
    assert not service.events("broker.away")


def test_each_chunk_is_delivered_once_however_long_it_waits(cluster, cache):
    service, cache.delay = cluster(workers=0, threads=4), 0.02
    service.add_nodes("a", "b")
    assert service.crawl(cache.add(*torrents(600)))["stored"] == 600
    [chunks] = service.ledger("SELECT count(*) AS n FROM chunk")
    sent = service.redis.client.info("commandstats")["cmdstat_rpush"]["calls"]
    assert chunks["n"] <= sent <= 1.5 * chunks["n"]
    assert not service.events("service.error")


def test_a_lost_message_does_not_lose_its_chunk_and_a_cancelled_job_leaves_none(cluster, cache):
    service = cluster(workers=0)
    lost, cancelled = (service.submit(cache.add(*torrents(3))) for _ in range(2))
    wait_for(lambda: len(messages(service.redis)) == 2)
    service.soap.cancel(cancelled)
    service.redis.client.delete(
        *service.redis.client.keys("*.1"), *service.redis.client.keys("*.1.msgs")
    )
    service.add_nodes("late")
    assert service.receiver.wait(lost)["stored"] == 3
    wait_for(lambda: is_quiet(service.redis))
