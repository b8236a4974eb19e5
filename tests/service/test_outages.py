"""Caches, receivers and databases that fail under a running service."""

import gzip
import signal
import threading
import time

import pytest

from tests.support import free_port, wait_for
from tests.support.databases import PostgreSQL
from tests.support.service import envelope
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import (
    Receiver,
    endless,
    hang,
    redirect,
    reply,
    reset,
    trickle,
    trickle_headers,
)

pytestmark = pytest.mark.both_modes

SOAP_FAULT = envelope("x").replace(
    b'<x xmlns="urn:infoant:crawl:1"></x>',
    b"<s:Fault><faultcode>s:Server</faultcode><faultstring>not now</faultstring></s:Fault>",
)
HITS = "SELECT hits, count(*) FROM torrent GROUP BY hits"


def test_the_deadline_holds_whatever_a_cache_does(serve, cache):
    service = serve(retries=9)
    bomb = gzip.compress(gzip.compress(bytes(2**27), 1))
    faults = {
        hang: "timeout",
        trickle: "timeout",
        trickle_headers: "timeout",
        reset: "timeout",
        lambda handler: redirect(handler.path)(handler): "not_found",
        endless: "not_found",
        reply(200, bomb): "not_found",
    }
    healthy, *batch = cache.add(*torrents(len(faults) + 1))
    for infohash, behaviour in zip(batch, faults, strict=True):
        cache.script[infohash] = [behaviour] * 50
    session_id = service.submit([healthy, *batch], timeout=4)
    callback = service.receiver.wait(session_id)
    assert (
        service.receiver.seen[-1].at - service.ledger("SELECT deadline FROM job")[0]["deadline"] < 2
    )
    assert (callback["status"], callback["stored"]) == (-1, 1)
    assert [each["outcome"] for each in callback["failures"]] == list(faults.values())
    assert all("larger than 32 MiB" in each["reason"] for each in callback["failures"][-2:])
    assert service.rows("SELECT infohash, hits FROM torrent") == [{"infohash": healthy, "hits": 1}]


def test_a_cancelled_job_frees_the_connections_that_it_held(serve, cache):
    service, cache.always = serve(host_connections=2, fetch_timeout=100), hang
    session_id = service.submit([each.hash for each in torrents(10)])
    wait_for(lambda: len(cache.seen) == 2)
    service.soap.cancel(session_id)
    cache.always = None
    assert service.crawl(cache.add(torrent()), timeout=10)["stored"] == 1


def test_a_callback_is_retried_until_it_is_acknowledged(service, stack, web):
    elsewhere, session_ids = web(reply()), {}
    for failure in (
        reply(500),
        reply(200, SOAP_FAULT),
        reset,
        reply(307, headers={"Location": elsewhere.url}),
    ):
        receiver = stack.enter_context(Receiver())
        receiver.script = [failure, failure]
        session_ids[receiver] = service.submit(["junk"], callbackAddr=receiver.url)
    for receiver, session_id in session_ids.items():
        receiver.wait(session_id, seconds=15)
        assert len({each.body for each in receiver.seen}) == 1
        wait_for(lambda each=session_id: service.soap.status(each).callbackState == "delivered")
        assert service.soap.status(session_id).callbackAttempts == 3
    assert not elsewhere.seen
    assert "not now" in service.log


def test_callbacks_that_are_owed_outlive_a_restart(serve, cache, stack):
    service, port, slow = serve(), free_port(), stack.enter_context(Receiver())
    slow.script = [hang]
    batch = cache.add(torrent())
    to_down = service.submit(batch, callbackAddr=f"http://me:secret@127.0.0.1:{port}/")
    to_slow = service.submit(batch, callbackAddr=slow.url)
    wait_for(
        lambda: slow.seen and service.soap.status(to_down).callbackError == "connection refused"
    )
    service.kill()
    back = stack.enter_context(Receiver(port=port))
    service.start()
    assert back.wait(to_down)["status"] == slow.wait(to_slow)["status"] == 0
    assert back.seen[0].headers["Authorization"] == "Basic bWU6c2VjcmV0"
    assert service.rows("SELECT hits FROM torrent") == [{"hits": 2}]


def test_a_dead_receiver_delays_no_other(serve, cache, web):
    service, dead, go = serve(), web(hang), threading.Event()
    cache.always = lambda handler: go.wait() and handler.reply(404)
    for _ in range(40):
        service.submit([unknown_hash()], callbackAddr=dead.url)
    go.set()  # they end together, however long it took to submit them
    wait_for(lambda: not service.ledger("SELECT 1 FROM job WHERE finished_at IS NULL"))
    assert service.crawl(["junk"])["status"] == -2
    assert not service.events("callback.retry")  # none of the dead one's has even timed out yet
    assert len(dead.seen) <= 8 * 3  # for each process


def test_giving_up_on_a_callback_notifies(service, web):
    session_id = service.submit(["junk"], callbackAddr=web(reply(500)).url)
    wait_for(lambda: service.events("callback.retry", session_id))
    service.ledger(
        "UPDATE outbox SET give_up_at = 0 WHERE job_id = (SELECT id FROM job WHERE session_id = ?)",
        session_id,
    )
    assert wait_for(lambda: service.events("callback.abandoned", session_id))[0][0] == "ERROR"
    assert service.soap.status(session_id).callbackState == "abandoned"


@pytest.fixture
def postgresql():
    with PostgreSQL() as server, server.database() as server.db:
        yield server


def test_a_job_rides_out_a_database_restart(serve, cache, postgresql):
    service, db = serve(host_rate=300), postgresql.db
    session_id = service.submit(cache.add(*torrents(900)), **db.arguments)
    wait_for(lambda: service.soap.status(session_id).stored)
    postgresql.crash()
    wait_for(lambda: service.events("store.retry"))
    time.sleep(1)
    postgresql.start()
    callback = service.receiver.wait(session_id)
    assert (callback["status"], callback["stored"]) == (0, 900)
    assert db.rows(HITS) == [(1, 900)]
    assert db.rows("SELECT count(*) FROM torrent_file") == [(1800,)]


@pytest.mark.parametrize("trouble", ["down", "stalled"])
def test_a_database_that_stays_away_ends_only_its_own_jobs(serve, cache, postgresql, trouble):
    service, db = serve(host_rate=200, db_patience=6), postgresql.db
    patient = service.submit(cache.add(*torrents(1500)), **db.arguments)
    wait_for(lambda: service.soap.status(patient).stored)
    hurried = service.submit(cache.add(*torrents(900)), **db.arguments, timeout=2)
    if trouble == "down":
        postgresql.crash()
    else:
        postgresql.signal(signal.SIGSTOP)

    assert service.crawl(cache.add(*torrents(20)))["stored"] == 20
    assert service.receiver.wait(hurried)["failures"][0]["outcome"] == "timeout"
    assert not service.receiver.callbacks(patient)
    callback = service.receiver.wait(patient)
    assert (callback["status"], callback["stored"] + callback["retryable"]) == (-3, 1500)
    assert "gave up after 6 s" in callback["message"]

    if trouble == "down":
        postgresql.start()
    else:
        postgresql.signal(signal.SIGCONT)
    confirmed = {each.item for each in service.soap.results(patient, "stored", 0, 2000)}
    assert confirmed <= {
        infohash for (infohash,) in db.rows("SELECT infohash FROM torrent WHERE hits = 1")
    }
    assert service.soap.status(patient).stored == callback["stored"] == len(confirmed)
