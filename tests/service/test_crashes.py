"""An answer of 0 is a promise, whatever then happens to the processes."""

import contextlib
import os
import random
import signal
import threading
import time

import pytest
import requests
from zeep.exceptions import Fault

from infoant.core.timers import timers
from tests.support import wait_for
from tests.support.torrents import torrent, torrents
from tests.support.web import hang

pytestmark = pytest.mark.both_modes

HITS = "SELECT hits, count(*) AS n FROM torrent GROUP BY hits ORDER BY hits"
_REFUSING_ROWS = {
    "embedded": (
        "CREATE TRIGGER full_{0} BEFORE INSERT ON {0} BEGIN SELECT RAISE(ABORT, 'full'); END",
        "DROP TRIGGER full_{0}",
    ),
    "cluster": (
        "ALTER TABLE {0} ADD CONSTRAINT is_full CHECK (false) NOT VALID",
        "ALTER TABLE {0} DROP CONSTRAINT is_full",
    ),
}


def assert_whole(service, session_id, count):
    callback = service.receiver.wait(session_id, seconds=90)
    assert (callback["status"], callback["total"], callback["stored"]) == (0, count, count)
    assert service.rows(HITS) == [{"hits": 1, "n": count}]
    assert service.rows("SELECT count(*) AS n FROM torrent_file") == [{"n": 2 * count}]


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def test_workers_killed_at_random_lose_nothing_and_count_nothing_twice(serve, cache):
    service, chance = serve(workers=2, host_rate=400), random.Random(4)
    old, new = cache.add(*torrents(500)), cache.add(*torrents(1500))
    service.crawl(old)
    session_id = service.submit(chance.sample(old + new, 2000))
    for _ in range(6):
        time.sleep(chance.uniform(0.1, 0.7))
        kill(chance.choice(wait_for(service.workers)))
    callback = service.receiver.wait(session_id)
    assert (callback["status"], callback["stored"], callback["known"]) == (0, 1500, 500)
    assert service.rows(HITS) == [{"hits": 1, "n": 1500}, {"hits": 2, "n": 500}]
    assert service.events("job.resumed")


def test_the_whole_service_killed_just_after_the_answer_and_then_at_random(serve, cache):
    service, chance = serve(host_rate=300), random.Random(5)
    session_id = service.submit(cache.add(*torrents(900)))
    for pause in (0, chance.uniform(0.1, 0.6), chance.uniform(0.1, 0.6)):
        time.sleep(pause)
        service.kill()
        time.sleep(0.1)
        asked = len(cache.seen)
        service.start()
        wait_for(lambda asked=asked: len(cache.seen) > asked, 5)
    assert_whole(service, session_id, 900)


def test_killed_between_the_catalogues_commit_and_the_ledgers(serve, cache):
    service, cache.delay = serve(), 0.3
    batch = cache.add(*torrents(8))
    session_id = service.submit(batch)
    wait_for(lambda: cache.seen)
    with service.ledger_locked():
        stored = wait_for(lambda: service.rows("SELECT infohash FROM torrent"))
        service.kill()
    assert service.ledger("SELECT open FROM job") == [{"open": 8}]
    service.start()
    assert_whole(service, session_id, 8)
    assert all(len(cache.asked(row["infohash"])) == 1 for row in stored)


def test_a_frozen_worker_that_wakes_late_counts_nothing_twice(serve, cache):
    service, go = serve(workers=2, host_connections=32), threading.Event()
    batch = cache.add(*torrents(8))
    for infohash in batch:
        cache.script[infohash] = [lambda handler: go.wait() and cache.answer(handler)]
    session_id = service.submit(batch)
    wait_for(lambda: len(cache.seen) == 8)
    frozen = int(service.ledger("SELECT owner FROM chunk")[0]["owner"].split()[1])
    service.freeze(frozen)
    go.set()
    service.receiver.wait(session_id)
    os.kill(frozen, signal.SIGCONT)
    time.sleep(1.5)
    assert_whole(service, session_id, 8)
    assert len(service.receiver.callbacks(session_id)) == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_hands_the_work_on_without_waiting_for_it(serve, cache, stop):
    service = serve(host_rate=300, fetch_timeout=100)
    batch = cache.add(*torrents(600))
    cache.script[batch[0]] = [hang]
    session_id, before = service.submit(batch), set(service.workers())
    wait_for(lambda: len(cache.seen) > 100 and cache.asked(batch[0]))
    service.crawler.process.send_signal(stop)
    if stop == signal.SIGHUP:
        wait_for(lambda: not before & set(service.workers()), 10)
    else:
        assert service.crawler.process.wait(10) == 0
        assert not service.ledger("SELECT 1 FROM chunk WHERE owner IS NOT NULL")
        service.crawler.launch()
    assert_whole(service, session_id, 600)
    assert not service.events("job.resumed")


def test_a_deadline_that_passed_while_the_service_was_down(serve, cache):
    service, cache.always = serve(), hang
    session_id = service.submit([torrent().hash], timeout=1)
    service.kill()
    time.sleep(1)
    service.start()
    assert service.receiver.wait(session_id)["failures"][0]["outcome"] == "timeout"


def test_when_the_ledger_cannot_be_written_run_does_not_answer_zero(serve, cache, mode):
    service = serve()
    request = service.request(cache.add(*torrents(3)))
    refuse, allow = _REFUSING_ROWS[mode]
    for table in ("chunk", "counter"):
        service.ledger(refuse.format(table))
    with pytest.raises(Fault, match="ledger") as caught:
        service.soap.run(**request)
    assert caught.value.code.endswith(":Server")
    assert not service.ledger("SELECT id FROM job")
    wait_for(lambda: requests.get(f"{service.base}/healthz").status_code == 503)

    for table in ("chunk", "counter"):
        service.ledger(allow.format(table))
    assert service.soap.run(**request) == 0
    assert_whole(service, request["sessionId"], 3)


def test_a_job_outlasts_a_ledger_that_is_locked_for_a_while(serve, cache):
    service = serve(host_rate=100)
    session_id = service.submit(cache.add(*torrents(200)))
    wait_for(lambda: cache.seen)
    with service.ledger_locked():
        time.sleep(timers.lease + 1.5)  # and longer than a write to SQLite waits
    assert_whole(service, session_id, 200)


def test_an_item_that_kills_its_worker_ends_as_crashed_alone(serve, cache):
    service, cache.delay = serve(), 0.02
    batch, bystanders = cache.add(*torrents(60)), cache.add(*torrents(40))
    poison = batch[20]

    submitted = threading.Event()

    def kill_every_worker(handler):
        submitted.wait(30)
        for pid in service.workers():
            kill(pid)
        hang(handler)

    cache.script[poison] = [kill_every_worker] * 50
    session_id, other = service.submit(batch), service.submit(bystanders)
    submitted.set()
    callback = service.receiver.wait(session_id, seconds=120)
    assert (callback["status"], callback["stored"]) == (-2, 59)
    assert [(each["item"], each["outcome"]) for each in callback["failures"]] == [
        (poison, "crashed")
    ]
    assert service.receiver.wait(other)["stored"] == 40
    assert service.rows(HITS) == [{"hits": 1, "n": 99}]
    assert len(cache.asked(poison)) <= 7
    assert poison in service.events("item.crashed")[0][1]


def test_the_other_worker_goes_on_when_one_is_frozen(serve, cache):
    service, cache.delay = serve(workers=2, host_connections=2), 0.01
    session_id = service.submit(cache.add(*torrents(600)))
    wait_for(lambda: len(cache.seen) > 50)
    frozen = service.crawler.workers()[0]
    service.freeze(frozen)
    asked = len(cache.seen)
    wait_for(lambda: len(cache.seen) > asked + 10, 3 * timers.lease)
    os.kill(frozen, signal.SIGCONT)
    assert_whole(service, session_id, 600)
