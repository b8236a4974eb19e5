"""The service keeps a catalogue current by itself."""

import json
import os
import signal
import time
from datetime import date, datetime

import pytest
import requests
import sqlalchemy as sa
import zeep

from infoant.catalogue import tables
from tests.support import wait_for
from tests.support.crawls import links, with_etag
from tests.support.geoip import geoip_file
from tests.support.service import Service, infoant
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import Site


def configure(folder, *watches):
    texts = ["".join(f"{key} = {json.dumps(each[key])}\n" for key in each) for each in watches]
    (folder / "infoant.toml").write_text("".join(f"[[watch]]\n{each}\n" for each in texts))


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(f"{each}\n" for each in lines)


def listed(service):
    return {each["name"]: each for each in json.loads(service.command("watch", "--json").stdout)}


def is_idle(service, items):
    jobs = service.ledger("SELECT progress, finished_at FROM job WHERE master LIKE ?", "watch:%")
    progresses = [
        json.loads(each["progress"]) if isinstance(each["progress"], str) else each["progress"]
        for each in jobs
    ]
    return (
        all(each["finished_at"] for each in jobs)
        and sum(each["total"] for each in progresses) >= items
    )


def test_a_log_is_read_once_through_kills_and_rotation(serve, cache, tmp_path):
    log, hashes = tmp_path / "HashList.txt", cache.add(*torrents(400))
    configure(tmp_path, {"name": "logs", "hashes": f"{tmp_path}/HashList*.txt", "every": "0.2s"})
    append(log, *hashes[:200])
    service = serve(max_queue=40)
    wait_for(lambda: service.ledger("SELECT 1 FROM job WHERE id > 3"))
    service.kill()
    append(log, *hashes[200:300])
    log.rename(tmp_path / "HashList.txt.1")
    append(log, *hashes[300:])
    service.start()
    wait_for(lambda: service.ledger("SELECT 1 FROM job WHERE id > 15"))
    for pid in service.workers():
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: is_idle(service, 400), 60)
    assert service.rows("SELECT count(*) n, max(hits) hits FROM torrent") == [{"n": 400, "hits": 1}]
    assert not service.events("service.error")


def test_a_lines_time_and_address_are_used_but_the_address_is_not_kept(serve, cache, tmp_path):
    film, known = cache.add(torrent("film.mkv", size=2**30), torrent("song.mp3"))
    lines = [
        f"Hash[{infohash}] Time#2013-08-0{day} 12:00:00# ip:{address}:6881.1#"
        for infohash, day, address in [
            (film, 2, "192.0.2.77"),
            (film, 1, "192.0.2.78"),
            (film, 1, "192.0.2.79"),
            (known, 1, "198.51.100.77"),
            (unknown_hash(), 1, "198.51.100.78"),
        ]
    ]
    configure(tmp_path, {"name": "logs", "hashes": "log.txt", "every": "1h"})
    append(tmp_path / "log.txt", known)
    service = serve(geoip=geoip_file(tmp_path), log_level="debug")
    wait_for(lambda: is_idle(service, 1))
    append(tmp_path / "log.txt", *lines)
    result = service.command("watch", "--run", "logs")
    assert "logs: 5 hashes read\n  3 items: 1 stored, 1 known, 1 not_found" in result.stdout

    rows = service.rows("SELECT hits, first_seen FROM torrent ORDER BY id")
    assert [(row["hits"], row["first_seen"][:19]) for row in rows] == [
        (2, "2013-08-01 12:00:00"),
        (1, "2013-08-01 12:00:00"),
    ]
    assert {tuple(row.values()) for row in service.rows("SELECT * FROM demand")} == {
        ("2013-08-01", "NL", "movie", 2),
        ("2013-08-02", "NL", "movie", 1),
        ("2013-08-01", "JP", "music", 1),
    }
    kept = service.ledger("SELECT payloads FROM chunk UNION SELECT payload FROM miss")
    assert not any(word in str(kept) for word in ("NL", "JP"))
    files = [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert not any(b"100.77" in path.read_bytes() for path in [*files, tmp_path / "log"])


def test_sightings_reach_every_database_and_a_masters_own_demand_is_left_alone(
    serve, cache, db, tmp_path
):
    service, hashes = serve(workers=1, geoip=geoip_file(tmp_path)), cache.add(torrent("a.mp3"))
    db = db if db.target.host else db.embedded_in(service, db.arguments["dbname"])
    for day in (2, 1, 3, 1):
        sighting = f"{hashes[0]} 2013-08-0{day}T12:00:00Z 192.0.2.1"
        assert service.crawl([], sightings=[sighting], **db.arguments)["status"] == 0
    assert db.rows(sa.select(tables.torrent.c.first_seen)) == [(datetime(2013, 8, 1, 12),)]
    totals = db.rows(sa.select(tables.demand).order_by("day"))
    assert totals == [(date(2013, 8, n), "NL", "music", 1 + (n == 1)) for n in (1, 2, 3)]

    db.run("DROP TABLE demand", "CREATE TABLE demand (wish INT)")
    assert service.crawl([], sightings=[sighting], **db.arguments)["known"] == 1
    assert service.events("demand.dropped")
    with pytest.raises(
        zeep.exceptions.Fault, match="sightings: entry 1 does not start with a hash"
    ):
        service.submit([], sightings=["192.0.2.1"])


def test_runs_that_change_nothing_store_nothing(serve, cache, tmp_path, stack):
    magnets = [f"magnet:?xt=urn:btih:{each}" for each in cache.add(*torrents(100))]
    site = stack.enter_context(Site({"/feed": with_etag(links(*magnets))}))
    configure(tmp_path, {"name": "feed", "site": f"{site.url}/feed", "every": "0.1s"})
    service = serve(crawl_private=True, workers=1)
    wait_for(lambda: len(site.paths) >= 2)
    receipts = service.rows("SELECT * FROM infoant_receipt")
    wait_for(lambda: len(site.paths) >= 7)
    assert service.rows("SELECT * FROM infoant_receipt") == receipts
    # The job that stored them, the last one that changed nothing, and the one under way.
    assert len(service.ledger("SELECT id FROM job")) <= 3
    assert service.ledger("SELECT min(id) AS id FROM job") == [{"id": 1}]
    assert service.rows("SELECT count(*) AS n, max(hits) AS hits FROM torrent") == [
        {"n": 100, "hits": 1}
    ]


def test_a_failing_watch_is_shown_and_stops_no_other(serve, cache, tmp_path, stack):
    hashes, missing = cache.add(*torrents(2)), tmp_path / "later.txt"
    site = stack.enter_context(Site({"/feed": links(f"magnet:?xt=urn:btih:{hashes[0]}")}))
    configure(
        tmp_path,
        {"name": "typo", "hashes": str(missing), "every": 0.2},
        {"name": "feed", "site": f"{site.url}/feed?passkey=hush", "every": "1d"},
        {"name": "releases", "site": f"{site.url}/feed", "every": "0.3s", "max_depth": 0},
        {"name": "dht", "dht": True},
        {"name": "away", "site": site.url, "every": 0.1, "db": "postgresql://127.0.0.1:1/x"},
    )
    service = serve(crawl_private=True, workers=1)
    wait_for(lambda: site.paths.count("/feed") >= 3)
    assert service.rows("SELECT infohash, hits FROM torrent") == [
        {"infohash": hashes[0], "hits": 1}
    ]
    watches = listed(service)
    assert watches["typo"]["error"] == f"{missing} does not exist"
    assert "HTTP 404" in watches["feed"]["error"]
    assert "INFOANT_DHT: is off" in watches["dht"]["error"]
    last, upcoming = (
        datetime.fromisoformat(watches["feed"][key]) for key in ("lastRun", "nextRun")
    )
    assert round((upcoming - last).total_seconds()) == 86_400
    assert [level for level, _ in service.events("watch.failed")] == ["ERROR"] * 4
    assert len(service.events("db.connect_failed")) == 1
    pages = [requests.get(service.base + path).text for path in ("/", "/metrics")]
    assert "later.txt does not exist" in pages[0]
    assert 'infoant_watch_failing{watch="typo"} 1' in pages[1]
    assert "hush" not in str([watches, pages, service.log])
    assert service.command("watch", "--run", "typo").returncode == 1

    append(missing, hashes[1])
    wait_for(
        lambda: (
            service.events("watch.recovered") and len(service.rows("SELECT 1 FROM torrent")) == 2
        )
    )


def test_two_fronts_of_a_cluster_share_a_watch(cluster, cache, tmp_path, stack, database_servers):
    db = stack.enter_context(database_servers("postgresql").database())
    configure(tmp_path, {"name": "logs", "hashes": "log.txt", "every": 0.1, "db": db.option})
    (log := tmp_path / "log.txt").touch()
    first = cluster()
    stack.enter_context(Service(tmp_path, workers=1, **first.settings))
    for each in (hashes := cache.add(*torrents(20))):
        append(log, each)
        time.sleep(0.05)
    wait_for(lambda: is_idle(first, len(hashes)))
    assert db.rows("SELECT count(*), max(hits) FROM torrent") == [(20, 1)]


def test_a_watch_can_be_run_without_a_service(tmp_path, cache):
    configure(tmp_path, {"name": "logs", "hashes": "log.txt", "db": "sqlite:///mine.db"})
    append(tmp_path / "log.txt", *cache.add(*torrents(3)))
    assert "never" in infoant(tmp_path, "watch").stdout
    runs = [infoant(tmp_path, "watch", "--run", "logs", caches=cache.template) for _ in range(2)]
    assert ("3 stored" in runs[0].stdout, runs[1].stdout) == (True, "logs: nothing new\n")
    append(tmp_path / "log.txt", unknown_hash())
    away = {"caches": "http://127.0.0.1:1/{hash}", "retries": 0}
    assert infoant(tmp_path, "watch", "--run", "logs", **away).returncode == 1
    assert "did you mean logs?" in infoant(tmp_path, "watch", "--run", "log").stderr


@pytest.mark.parametrize(
    ("watch", "problem"),
    [
        ({"hashes": "a", "dht": True}, "number 1: needs just one of hashes, site, prune"),
        ({"hashes": "a", "every": "often"}, "number 1, every: 'often' is not a time like"),
        ({"hashes": "a", "caches": "x"}, "other settings go above the first [[watch]]"),
        ({"hashes": "a", "max_depth": 1}, "max_depth goes only with site"),
        ({"hashes": "ftp://x/a"}, "the watch w: hashes: is neither a path nor"),
        ({"site": "example.org"}, "the watch w: site: 'example.org' is not an http(s)"),
        ({"dht": True, "db": "oracle://u:hush@h/x"}, "the watch w: db: the scheme must be"),
    ],
)
def test_a_mistake_in_a_watch_is_named(tmp_path, watch, problem):
    configure(tmp_path, {"name": "w"} | watch)
    result = infoant(tmp_path, "watch")
    assert (result.returncode, "hush" in result.stderr) == (2, False)
    assert problem in result.stderr


@pytest.mark.both_modes
def test_misses_are_tried_again_across_a_restart_without_adding_hits(serve, cache):
    late, never, other = torrent("late"), unknown_hash(), unknown_hash()
    service = serve(retry_misses="2s,0.5")
    for _ in range(2):
        assert service.crawl([late.hash, never], keepTrying=True)["notFound"] == 2
    service.crawl([other])
    assert "infoant_retry_queue_items 2.0" in requests.get(f"{service.base}/metrics").text
    service.kill()
    cache.add(late)
    service.start()
    wait_for(
        lambda: "infoant_retry_queue_items 0.0" in requests.get(f"{service.base}/metrics").text
    )
    assert service.rows("SELECT name, hits FROM torrent") == [{"name": "late", "hits": 1}]
    assert len(service.events("fetch.failed")) == 1  # of the job that does not keep trying
    assert [len(cache.asked(each)) for each in (never, other)] == [4, 1]
    assert len(service.receiver.acknowledged) == len(service.soap.jobs()) == 3


def test_scraping_is_listed_while_it_fails(serve, cache):
    service = serve(workers=1, trackers="http://127.0.0.1:1/announce")
    assert listed(service) == {}
    service.crawl(cache.add(torrent()))
    service.ledger("UPDATE schedule SET started_at = 0")
    assert wait_for(lambda: listed(service).get("(trackers)"))["state"] == "failing"
