"""A request gives a torrent one hit, however it is tried again."""

import json
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import pytest
from zeep.exceptions import Fault

from infoant.core.timers import timers
from infoant.jobs.work import EarlierJob, Outcome, Result
from infoant.torrents.storage.hits import HitRules, take_over_hits
from infoant.torrents.storage.writes import Entry, write_entries
from tests.support import catalogues, wait_for
from tests.support.console import Visitor
from tests.support.crawls import discover, links, magnet
from tests.support.databases import PostgreSQL
from tests.support.service import sqlite_locked
from tests.support.torrents import hashes, torrent, torrents, unknown_hash, v2_torrent
from tests.support.web import Site, hang, reply


def hits(service):
    return Counter(row["hits"] for row in service.rows("SELECT hits FROM torrent"))


def retry(service, session_id):
    """In the console, under a session id of its own."""
    visitor = Visitor(service)
    login = {"password": service.database.password} if service.database.host else {}
    visitor.send(visitor.job(session_id), "/retry", call_back=None, **login)


def wait_for_jobs(service):
    wait_for(lambda: not service.ledger("SELECT 1 FROM job WHERE finished_at IS NULL"))


@pytest.mark.both_modes
def test_a_retry_adds_no_hit_for_rows_that_were_stored_but_reported_as_cancelled(serve, cache):
    service, batch = (
        serve(workers=1),
        cache.add(*torrents(30), v2_torrent("v", [("a", 1)], hybrid=True)),
    )
    service.crawl(batch[:10])
    cache.script[batch[15]] = [hang]
    session_id = service.submit(batch)
    wait_for(lambda: service.soap.status(session_id).stored == 20)
    service.soap.cancel(session_id)
    service.receiver.wait(session_id)
    # As if the cancel had come between the catalogue's commit and the ledger's.
    service.ledger("UPDATE chunk SET outcomes = replace(replace(outcomes, 's', '.'), 'k', '.')")
    retry(service, session_id)
    wait_for_jobs(service)
    assert service.soap.jobs()[0].known == 30
    assert hits(service) == {2: 10, 1: 21}


def test_a_write_that_a_cancelled_job_still_has_under_way_is_shut_out(catalogue, db):
    catalogues.store(catalogue, some := torrents(2))
    entries, cancelled = (
        [Entry(0, at, each.hash) for at, each in enumerate(some)],
        str(uuid.uuid4()),
    )
    write = partial(write_entries, job=cancelled, rules=HitRules())
    catalogue.write(partial(write, entries=entries[:1]))
    earlier = [EarlierJob(cancelled, True, {0: hashes(some)}, [0], None)]
    for _ in range(2):  # each worker of the retry does this
        assert catalogue.write(partial(take_over_hits, earlier=earlier)) == {some[0].hash}
    catalogue.write(partial(write, entries=entries[1:]))
    assert dict(db.rows("SELECT infohash, hits FROM torrent")) == {some[0].hash: 2, some[1].hash: 1}


def test_the_same_session_id_adds_no_hit_again_for_ten_minutes(serve, cache):
    service, (first, second), late = serve(workers=1), cache.add(*torrents(2)), torrent()
    turn = iter(range(1, 9))

    def send(batch, minutes_later=0):
        service.ledger("UPDATE job SET finished_at = finished_at - ?", 60 * minutes_later)
        service.submit(batch, sessionId=7)
        service.receiver.wait(7, nth=next(turn))
        return {row["infohash"]: row["hits"] for row in service.rows("SELECT * FROM torrent")}

    for minutes in (0, 6, 6):
        assert send([first, late.hash], minutes) == {first: 1}
    cache.add(late)
    assert send([first, second, late.hash], 0)[late.hash] == 1
    assert send([second, late.hash], 6) == {first: 1, second: 1, late.hash: 1}
    # The last job added no hit, and the one that did is now twelve minutes old.
    assert send([second], 6)[second] == 2
    assert send([second, first], 11) == {first: 2, second: 3, late.hash: 1}


def test_a_retry_of_a_site_crawl_adds_no_hit(serve, cache, stack):
    service, linked, known, new = serve(workers=1, crawl_private=True, retries=0), *torrents(3)
    cache.add(known, new)
    service.crawl([known.hash])
    both = links("/a.torrent", magnet(known))
    pages = {"/": both + links("/next"), "/next": reply(503), "/a.torrent": reply(200, linked.data)}
    site = stack.enter_context(Site(pages))
    session_id = discover(service, site.url)["sessionId"]
    site.pages["/next"] = both + links(magnet(new), "/")
    retry(service, session_id)
    wait_for_jobs(service)
    assert hits(service) == {1: 2, 2: 1}


def test_a_retry_adds_no_hit_to_what_a_later_try_has_stored(serve, cache):
    service, late = serve(workers=1, retry_misses="0.2," * 200), torrent()
    sessions = [service.crawl([late.hash], keepTrying=True)["sessionId"] for _ in range(2)]
    cache.add(late)
    wait_for(lambda: hits(service))
    for count, session_id in enumerate(sessions, 1):
        retry(service, session_id)
        wait_for_jobs(service)
        assert hits(service) == {count: 1}


def test_a_request_is_not_tried_by_its_master_and_the_console_at_once(serve, cache):
    service, [known] = serve(workers=1), cache.add(torrent())
    batch = [known, unknown_hash()]
    session_id = service.crawl(batch)["sessionId"]
    cache.always = hang
    retry(service, session_id)
    with pytest.raises(Fault, match="trying the same request again") as caught:
        service.submit(batch, sessionId=session_id)
    assert caught.value.code.endswith("Server.Busy")


def test_a_watch_loses_no_hit_to_a_locked_catalogue_and_shows_that_it_waits(serve, cache, tmp_path):
    (log := tmp_path / "log.txt").touch()
    watch = '[{"name": "logs", "hashes": "log.txt", "every": 0.2}]'
    service, batch = serve(workers=1, watch=watch, db_patience=1), cache.add(*torrents(100))
    service.crawl(batch)
    with sqlite_locked(tmp_path / "data/catalogues/catalogue.sqlite3"):
        log.write_text("".join(f"{each}\n" for each in batch))
        wait_for(lambda: len(service.events("store.failed")) > 1 and service.events("watch.failed"))
        assert "its jobs wait for embedded:catalogue" in service.command("watch").stdout
        assert 'infoant_watch_failing{watch="logs"} 1' in Visitor(service).get("/metrics").text
    wait_for(lambda: service.events("watch.recovered"))
    wait_for_jobs(service)
    assert hits(service) == {2: 100}


def test_a_watch_whose_last_job_failed_is_failing(serve, cache, tmp_path):
    (tmp_path / "log.txt").write_text(f"{unknown_hash()}\n")
    cache.always = reply(503)
    service = serve(workers=1, watch='[{"name": "logs", "hashes": "log.txt"}]', retries=0)
    Visitor(service).showing("/", "its last job failed. Commonest failure, network_error")


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_a_job_that_is_stopped_reports_the_write_that_it_had_under_way(store, ending):
    job_id = store.accept(3)
    lease = store.claim(job_id)
    with ThreadPoolExecutor() as threads, mock.patch.object(timers, "drain", 60):
        if ending == "cancel":
            threads.submit(store.ledger.cancel, job_id, "cancelled")
        else:
            with store.database.write() as connection:
                connection.exec_driver_sql(f"UPDATE job SET deadline = {time.time()}")
        wait_for(lambda: not store.leases.running([job_id]))
        store.ledger.expire_overdue()
        store.recorder.record({0: lease}, [Result(lease.open_items[0], Outcome.STORED)])
        store.leases.release([lease])
        assert not store.claim(job_id)
        store.ledger.expire_overdue()
    unfinished = "cancelled" if ending == "cancel" else "timeout"
    assert store.reports.job(job_id).progress.counts == {"stored": 1, unfinished: 2}


def test_a_watch_loses_no_hit_when_its_password_changes(serve, cache, stack, tmp_path):
    server = stack.enter_context(PostgreSQL())
    db = stack.enter_context(server.database())

    def watch(password):
        url = db.as_user("ant", password).option
        return json.dumps([{"name": "logs", "hashes": "log.txt", "every": 0.2, "db": url}])

    db.run("CREATE USER ant SUPERUSER PASSWORD 'old'")
    (log := tmp_path / "log.txt").touch()
    service, batch = serve(workers=1, watch=watch("old")), cache.add(*torrents(5))
    service.crawl(batch, **db.arguments)
    with db.connect() as locker:
        locker.exec_driver_sql("LOCK TABLE torrent")
        log.write_text("".join(f"{each}\n" for each in batch))
        wait_for(lambda: service.ledger("SELECT 1 FROM job WHERE master = 'watch:logs'"))
        service.kill()
    db.run("ALTER USER ant PASSWORD 'new'")
    service.settings["watch"] = watch("new")
    service.start()
    wait_for_jobs(service)
    assert db.rows("SELECT DISTINCT hits FROM torrent") == [(2,)]
