"""What only a cluster does. The job and fault tests in service/ run on one too."""

import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
import requests
from zeep.exceptions import Fault

from tests.support import wait_for
from tests.support.cluster import REDIS_PASSWORD
from tests.support.console import Visitor
from tests.support.crawls import start
from tests.support.service import Service, infoant
from tests.support.torrents import torrent, torrents
from tests.support.web import Cache, Site, hang, reply, typed

BY_NODE = "SELECT name, sum(value) AS n FROM history WHERE kind = 'node' GROUP BY name"
# Chunk 0 holds only the start page.
OWNERS = (
    "SELECT DISTINCT owner FROM chunk WHERE owner IS NOT NULL AND lane = 'pages' AND number > 0"
)
HITS = "SELECT hits, count(*) AS n FROM torrent GROUP BY hits"


def most_at_once(seen, seconds):
    """Each took at least `seconds`."""
    changes = [(each.at, 1) for each in seen] + [(each.at + seconds, -1) for each in seen]
    return max(accumulate(change for _, change in sorted(changes)))


def test_a_fast_node_takes_more_and_a_small_job_does_not_wait(cluster, cache, stack):
    service, slow_cache = cluster(workers=0, threads=4), stack.enter_context(Cache())
    slow_cache.files, cache.delay, slow_cache.delay = cache.files, 0.01, 0.3
    service.add_nodes("fast")
    service.add_nodes("slow", caches=slow_cache.template)
    large = service.submit(cache.add(*torrents(700)))
    wait_for(lambda: slow_cache.seen)
    assert service.crawl(cache.add(*torrents(10)))["stored"] == 10
    assert not service.receiver.callbacks(large)
    assert service.receiver.wait(large)["stored"] == 700
    shares = {row["name"]: row["n"] for row in service.ledger(BY_NODE)}
    assert 0 < shares["slow"] < shares["fast"] / 2
    assert service.rows(HITS) == [{"hits": 1, "n": 710}]
    page = Visitor(service).get("/").words
    assert f"items a second · {shares['fast']:,} in the last hour · heard just now" in page


def test_limits_hold_and_jobs_finish_while_redis_goes_and_comes_back_empty(cluster, cache):
    service, cache.delay = cluster(workers=0, host_connections=4), 0.1
    service.add_nodes("a", "b")
    session_id = service.submit(cache.add(*torrents(280)))
    wait_for(lambda: len(service.ledger(BY_NODE)) == 2 and len(cache.seen) > 60)
    service.redis.kill()
    asked = len(cache.seen)
    assert service.crawl(cache.add(*torrents(20)))["stored"] == 20
    wait_for(lambda: len(cache.seen) > asked + 40)
    assert "Redis does not answer" in Visitor(service).get("/").words
    service.redis.start()
    wait_for(lambda: len(service.events("broker.back")) == 3)
    service.redis.client.flushall()
    assert service.receiver.wait(session_id)["stored"] == 280
    assert (len(cache.seen), most_at_once(cache.seen, cache.delay)) == (300, 4)
    assert REDIS_PASSWORD not in service.log


def test_a_site_is_crawled_once_and_at_its_rate_by_all_nodes(cluster, cache, stack):
    service = cluster(workers=0, crawl_private=True, host_rate=200, host_connections=2)
    service.add_nodes("a", "b")
    linked, served, go = torrent(), torrent(), threading.Event()
    cache.add(linked)
    links = "".join(f'<a href="/{n}">x</a>' for n in range(1700))
    page = typed("text/html", '<a href="/0">x</a>')
    pages = {f"/{n}": lambda handler: go.wait() and page(handler) for n in range(1700)}
    pages["/"] = links
    pages["/7"] = f'<a href="magnet:?xt=urn:btih:{linked.hash}">m</a><a href="t.torrent">t</a>'
    pages["/video"] = (
        '<meta property="og:type" content="video"><meta property="og:title" content="V">'
    )
    site = stack.enter_context(Site(pages | {"/t.torrent": reply(200, served.data)}))
    session_id = start(service, site.url, maxDepth=5)
    wait_for(lambda: len(service.ledger(OWNERS)) == 2)
    assert len(service.ledger(OWNERS.replace("DISTINCT", ""))) <= 14  # 700 pages for each
    went_at = time.time()
    go.set()
    callback = service.receiver.wait(session_id)
    assert (callback["status"], callback["pages"], callback["stored"]) == (0, 1701, 2)
    assert set(Counter(site.paths).values()) == {1}
    assert site.seen[-1].at - went_at > 8.4
    assert [row["n"] >= 500 for row in service.ledger(BY_NODE)] == [True, True]

    assert service.command("migrate", "--db", service.db.option).returncode == 0
    service.rows("INSERT INTO video (id, title, url) VALUES (1, 'V', ?)", f"{site.url}/video")
    assert service.crawl([], videoId=1)["status"] == 0


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_nodes_chunks_are_taken_over(cluster, cache, fate):
    service, go = cluster(workers=0), threading.Event()
    [lost] = service.add_nodes("lost")
    batch = cache.add(*torrents(400))
    for infohash in batch[100:108]:  # they hold every connection when the node is lost
        cache.script[infohash] = [lambda handler: go.wait() and cache.answer(handler)]
    session_id = service.submit(batch)
    wait_for(lambda: not any(cache.script.values()))
    os.killpg(lost.process.pid, fate)
    lost_at = time.time()
    service.add_nodes("heir")
    callback = service.receiver.wait(session_id)
    assert cache.asked(batch[100])[1].at - lost_at < 15
    go.set()
    if fate == signal.SIGSTOP:
        os.killpg(lost.process.pid, signal.SIGCONT)
        time.sleep(1.5)
    assert (callback["status"], callback["stored"]) == (0, 400)
    assert service.rows(HITS) == [{"hits": 1, "n": 400}]
    assert service.soap.status(session_id).stored == 400


def test_a_node_that_cannot_reach_the_cache_leaves_the_work_to_others(cluster, cache):
    service = cluster(workers=0)
    [cut_off] = service.add_nodes("cut off", caches="http://127.0.0.1:1/{HASH}", retries=9)
    session_id = service.submit(cache.add(*torrents(300)))
    wait_for(lambda: service.events("cache.resting"))
    service.add_nodes("healthy")
    assert service.receiver.wait(session_id, seconds=20)["stored"] == 300
    assert not service.events("job.resumed")

    metrics = f"{service.base}/metrics"
    assert "infoant_live_nodes 2.0\n" in requests.get(metrics).text
    cut_off.process.send_signal(signal.SIGTERM)
    assert cut_off.process.wait(10) == 0
    assert "infoant_live_nodes 1.0\n" in requests.get(metrics).text


def test_a_database_ends_a_job_only_when_a_second_node_cannot_use_it(cluster, cache):
    service, cache.delay = cluster(workers=0, threads=4), 0.02
    cut_off = {"db_options": "postgresql.sslmode=require", "db_patience": 1}
    [healthy] = service.add_nodes("healthy")
    service.add_nodes("cut off", **cut_off)
    assert service.crawl(cache.add(*torrents(300)))["stored"] == 300
    assert "SSL" in service.events("job.passed_on")[0][1]
    healthy.kill()
    service.add_nodes("cut off too", **cut_off)
    assert service.crawl(cache.add(torrent()))["status"] == -3


def test_any_front_answers_and_those_that_do_not_belong_are_refused(cluster, cache, stack):
    service, cache.always = cluster(workers=1), hang
    (folder := service.folder / "second").mkdir()
    second = stack.enter_context(Service(folder, workers=1, **service.settings))
    heard = []
    monitor = stack.enter_context(service.redis.client.monitor())
    request = service.request([torrent().hash], callbackAddr="http://me:hush@127.0.0.1:1/")
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(front.client().run, **request) for front in [service, second] * 3]
    assert [each.result() for each in calls] == [0] * 6
    wait_for(lambda: cache.seen)
    assert [each.state for each in second.soap.jobs()] == ["running"]
    second.soap.cancel(request["sessionId"])
    assert service.soap.status(request["sessionId"]).status == -4
    while "crawl_chunk" not in "".join(heard) or " ack " not in "".join(heard):
        heard.append(monitor.next_command()["command"])
    assert not any(secret in "".join(heard) for secret in ("hush", "w%40rd", "127.0.0.1:1/"))

    with pytest.raises(Fault, match=r"^dbip: .* a cluster cannot use an embedded catalogue"):
        service.soap.run("", 0, "catalogue", "", "", ["x"], 5, 0, "")
    for wrong, cause in (
        ({"secret_key": "not the key of the others"}, "INFOANT_SECRET_KEY: is not the key"),
        ({}, "--name: a running node is already called 'first'"),
        ({"broker": service.redis.url.replace("-password", "-guess")}, "Redis refuses it"),
    ):
        refused = service.command("worker", "--name=first", **wrong)
        assert (refused.returncode, cause in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ({}, 2, "a node needs INFOANT_BROKER and INFOANT_LEDGER"),
        ({"broker": "redis://127.0.0.1:1"}, 2, "INFOANT_LEDGER: is not set"),
        ({"broker": "x", "ledger": "mysql://me:hush@127.0.0.1/a"}, 2, "not a URL like postgresql"),
        ({"broker": "x", "ledger": "postgres://me:hush@127.0.0.1:1/a"}, 1, "Connection refused"),
    ],
)
def test_bad_settings_are_named(tmp_path, settings, code, cause):
    refused = infoant(tmp_path, "worker", **settings)
    assert (refused.returncode, cause in refused.stderr) == (code, True)
    assert "hush" not in refused.stderr


def test_a_ledger_is_not_made_among_another_systems_tables(tmp_path, database_servers):
    with database_servers("postgresql").database() as db:
        db.run("CREATE TABLE job (title TEXT)")
        refused = infoant(tmp_path, "worker", broker="x", ledger=db.option, secret_key="k" * 30)
        assert "a table job, which is not infoant's; give the ledger a database" in refused.stderr
        assert db.tables() == {"job"}
